//! What a process's jobs share: settings, caches on disk, and the sandbox.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use nightmend_core::finding::Problem;
use nightmend_core::job::Base;
use nightmend_core::settings::Settings;
use nightmend_core::target::Repository;
use nightmend_ecosystems::Toolbox;
use nightmend_git::Mirror;
use nightmend_sandbox::{Bubblewrap, Unavailable};
use nightmend_scan::Scanner;
use nightmend_scan::advisories::Feeds;
use tokio::sync::OnceCell;

use crate::{Result, blocking};

pub struct Engine {
    pub settings: Settings,
    /// Everything in it can be made again.
    cache: PathBuf,
    /// The binary that sandboxes use as their helper.
    helper: PathBuf,
    toolbox: OnceCell<Toolbox>,
}

impl Engine {
    pub fn new(settings: Settings, cache: &Path, helper: &Path) -> Self {
        Self {
            settings,
            cache: cache.to_owned(),
            helper: helper.to_owned(),
            toolbox: OnceCell::new(),
        }
    }

    pub fn feeds(&self) -> Feeds {
        Feeds::new(&self.settings.feeds, &self.cache.join("advisories"))
    }

    pub fn scanner(&self) -> Scanner {
        Scanner::new(self.feeds())
    }

    /// Fails if no sandbox starts here. Repository code never runs without one.
    pub async fn toolbox(&self) -> Result<&Toolbox, Unavailable> {
        self.toolbox
            .get_or_try_init(async || {
                let sandbox = Bubblewrap::probe(
                    &self.settings.sandbox,
                    &self.helper,
                    &self.cache.join("workspaces"),
                )
                .await?;
                Ok(Toolbox::new(
                    Arc::new(sandbox),
                    &self.settings.toolchains,
                    &self.cache.join("tools"),
                ))
            })
            .await
    }

    pub(crate) fn mirror(&self, repository: &Repository) -> Result<Mirror> {
        Ok(Mirror::open(
            &self.cache.join("mirrors").join(repository.id.as_str()),
            &self.settings.limits,
        )?)
    }

    /// The repository as it is now, in its mirror.
    pub(crate) async fn update(
        &self,
        repository: &Repository,
    ) -> Result<(Mirror, Base, Vec<Problem>)> {
        update(self.mirror(repository)?, repository).await
    }
}

pub(crate) async fn update(
    mirror: Mirror,
    repository: &Repository,
) -> Result<(Mirror, Base, Vec<Problem>)> {
    let target = repository.target.clone();
    blocking(move || mirror.update(&target).map(|(base, problems)| (mirror, base, problems))).await
}
