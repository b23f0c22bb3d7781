//! OSV, KEV and EPSS: found or downloaded, then compiled once into an index for each ecosystem.

mod advisory;
mod changes;
mod compile;
mod download;
mod index;
mod osv;
mod signals;
mod sources;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use nightmend_core::package::Ecosystem;
use nightmend_core::settings;
use nightmend_core::stage::Fault;
use nightmend_core::text::first_few;

pub use advisory::{Advisory, Exposure};
pub use changes::affected_anew;
pub use index::Index;
use sources::Sources;

#[derive(Clone)]
pub struct Feeds {
    settings: settings::Feeds,
    /// Holds the downloads and the indexes.
    cache: PathBuf,
}

/// One ecosystem's advisories, with whatever is wrong with them.
#[derive(Default)]
pub struct Loaded {
    pub index: Option<Index>,
    /// Why vulnerabilities may have been missed.
    pub gaps: Vec<String>,
    /// Lesser troubles, such as a stale download or a missing KEV catalogue.
    pub notes: Vec<String>,
    /// Newer advisories should have come, and have not.
    pub stale: bool,
}

/// Where a scanner gets its advisories.
#[async_trait]
pub trait Supplier: Send + Sync {
    async fn load(&self, ecosystem: Ecosystem) -> Result<Loaded, Fault>;
}

#[async_trait]
impl Supplier for Feeds {
    async fn load(&self, ecosystem: Ecosystem) -> Result<Loaded, Fault> {
        Feeds::load(self, ecosystem).await
    }
}

impl Feeds {
    pub fn new(settings: &settings::Feeds, cache: &Path) -> Self {
        Self { settings: settings.clone(), cache: cache.to_owned() }
    }

    /// Where OSV's archives are, each in its ecosystem's folder.
    pub fn archives(&self) -> PathBuf {
        self.settings.folder.clone().unwrap_or_else(|| self.cache.join("downloads")).join("osv")
    }

    pub async fn load(&self, ecosystem: Ecosystem) -> Result<Loaded, Fault> {
        let (folder, (mut notes, stale), absence) = match &self.settings.folder {
            Some(folder) => {
                let remedy = format!(
                    "put OSV's {ecosystem}/all.zip under {}, or leave --advisories out to download it",
                    folder.join("osv").display()
                );
                (folder.clone(), (Vec::new(), false), remedy)
            }
            None => {
                let folder = self.cache.join("downloads");
                let refreshed = download::refresh(&self.settings, &folder, ecosystem).await?;
                let cause = refreshed.0.first().cloned().unwrap_or_default();
                (
                    folder,
                    refreshed,
                    format!("{cause}; check your network, or give --advisories DIR"),
                )
            }
        };
        let indexes = self.cache.join("indexes");
        let open = tokio::task::spawn_blocking(move || {
            let sources = Sources::find(&folder, ecosystem);
            index::open_or_build(&indexes, &sources, || compile::compile(&sources, ecosystem))
        });
        let index = open.await.map_err(Fault::new)??;
        let mut gaps = Vec::new();
        if !index.summary.unreadable.is_empty() {
            let files = first_few(&index.summary.unreadable, 2);
            gaps.push(format!("may have more findings, since some advisories cannot be read: {files}; fetch them again"));
        } else if index.summary.advisories == 0 {
            gaps.push(format!(
                "was not checked, since there are no {ecosystem} advisories: {absence}"
            ));
            return Ok(Loaded { gaps, ..Loaded::default() });
        }
        notes.extend(index.summary.notes.iter().cloned());
        Ok(Loaded { index: Some(index), gaps, notes, stale })
    }
}
