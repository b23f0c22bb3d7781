//! Installing a project's packages, as of today or of the day that it last worked.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use nightmend_core::Fault;
use nightmend_core::digest::short_key;
use nightmend_core::metrics::process::Phase;
use nightmend_core::time::{DAY, Millis};
use nightmend_sandbox::Command;
use serde::{Deserialize, Serialize};

use crate::env::TestEnv;
use crate::error::{EnvError, Result};

/// An install whose unpinned packages are those of a past date.
#[derive(Serialize, Deserialize)]
pub struct DatedInstall {
    as_of: Millis,
    installed: BTreeSet<(String, String)>,
    /// What it would get today, if that resolves.
    todays: Option<Vec<(String, String)>>,
}

impl<'a> TestEnv<'a> {
    /// `None` unless its unpinned packages were installed as of a past date.
    pub async fn dated_install(&self) -> Result<Option<DatedInstall>> {
        let Some(as_of) = self.as_of else { return Ok(None) };
        let todays = match self.manager().todays_versions(self).await {
            Ok(versions) => Some(versions),
            Err(EnvError::Blocked(_)) => None,
            Err(fault) => return Err(fault),
        };
        Ok(Some(DatedInstall { as_of, installed: self.installed(), todays }))
    }

    /// Has this candidate keep the past versions that its base needed. What the patch would move
    /// in a fresh install still moves: a cap that it lifts can let a breaking release in.
    pub async fn follow(&mut self, base: &DatedInstall) -> Result<()> {
        let mut moved = BTreeMap::new();
        if let Some(before) = &base.todays {
            let after = self.manager().todays_versions(self).await?;
            moved.extend(after.into_iter().filter(|one| !before.contains(one)));
        }
        self.as_of = self.date_of_pins().await?.max(Some(base.as_of)).max(self.as_of);
        self.undated = moved.keys().cloned().collect();
        let kept = base.installed.iter().filter(|(name, _)| !self.undated.contains(name));
        self.preferred = kept.cloned().chain(moved).collect();
        Ok(())
    }

    /// Just after its newest pin was published; `None` if nothing floats or the registry gives no dates.
    pub async fn date_of_pins(&self) -> Result<Option<Millis>> {
        let entries = self.entries().filter(|_| self.manager().floats());
        let pins = Vec::from_iter(entries.map(|entry| (entry.name.clone(), entry.version.clone())));
        let dates = self.catalogue.dates(&pins).await?;
        Ok(dates.into_iter().flatten().max().map(|newest| newest + DAY))
    }

    /// Installs by one of the manager's recipes, then runs the repository's own set-up.
    pub async fn install(&self, recipe: &str) -> Result<()> {
        self.enter(Phase::Install);
        self.manager().install(self, recipe).await?;
        self.refuse_malicious(self.installed()).await?;
        for script in &self.plan.config.test.setup {
            let command = self.runtime.setup_command(self).await?;
            self.fetch(command.shell(script)).await?;
            self.refuse_malicious(self.installed()).await?;
        }
        Ok(())
    }

    pub fn installed(&self) -> BTreeSet<(String, String)> {
        self.runtime.installed(self).into_iter().collect()
    }

    /// Where a tool is kept. On first use `install` makes it, as the folder `tool`, in a sandbox
    /// that holds no repository, so that all may share it. `identity` starts with its packages.
    pub async fn keep_tool(
        &self,
        name: &str,
        identity: &[&str],
        install: impl Future<Output = Result<Command>>,
    ) -> Result<PathBuf> {
        let kept = self.toolbox.cache.join(format!("tools/{name}-{}", short_key(identity)));
        if !kept.is_dir() {
            let install = Command { folder: String::new(), ..install.await? };
            let install = install.online(&self.registry().await?.egress);
            let workspace = self.toolbox.sandbox.workspace()?;
            self.require_success(self.toolbox.sandbox.run(&workspace, &install).await?)
                .map_err(|cause| Fault::new(format!("cannot install {}: {cause}", identity[0])))?;
            workspace.keep("tool", &kept)?;
        }
        Ok(kept)
    }
}
