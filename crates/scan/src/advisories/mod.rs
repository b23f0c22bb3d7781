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
use nightmend_config::settings;
use nightmend_core::package::Ecosystem;
use nightmend_core::stage::Fault;
use nightmend_core::text::first_few;
use nightmend_packages::Readers;

use sources::Sources;

pub use advisory::{Advisory, Exposure};
pub use changes::IndexChanges;
pub use index::Index;
pub use signals::Threat;

#[derive(Clone)]
pub struct Feeds {
    settings: settings::Feeds,
    /// Holds the downloads and the indexes.
    cache: PathBuf,
    readers: Readers,
}

/// What one index holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Feed {
    Advisories(Ecosystem),
    /// KEV and EPSS by CVE, for what other scanners report.
    Threats,
}

impl Feed {
    pub fn all() -> impl Iterator<Item = Self> {
        Ecosystem::ALL.iter().copied().map(Self::Advisories).chain([Self::Threats])
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Advisories(ecosystem) => ecosystem.as_str(),
            Self::Threats => "threats",
        }
    }
}

/// One feed's index, with whatever is wrong with them.
#[derive(Default)]
pub struct Loaded {
    pub index: Option<Index>,
    /// Why vulnerabilities may have been missed.
    pub gaps: Vec<String>,
    /// Lesser problems, such as a stale download or a missing KEV catalogue.
    pub notes: Vec<String>,
    /// Newer advisories should have come, and have not.
    pub stale: bool,
}

/// Where a scanner gets its advisories.
#[async_trait]
pub trait FeedSource: Send + Sync {
    async fn load(&self, feed: Feed) -> Result<Loaded, Fault>;
}

#[async_trait]
impl FeedSource for Feeds {
    async fn load(&self, feed: Feed) -> Result<Loaded, Fault> {
        match feed {
            Feed::Advisories(ecosystem) => self.advisories(ecosystem).await,
            Feed::Threats => self.threats().await,
        }
    }
}

impl Feeds {
    pub fn new(settings: &settings::Feeds, cache: &Path, readers: Readers) -> Self {
        Self { settings: settings.clone(), cache: cache.to_owned(), readers }
    }

    /// Where OSV's archives are, each in its ecosystem's folder.
    pub fn archives(&self) -> PathBuf {
        self.settings.folder.clone().unwrap_or_else(|| self.cache.join("downloads")).join("osv")
    }

    async fn threats(&self) -> Result<Loaded, Fault> {
        let (folder, indexes) = (
            self.settings.folder.clone().unwrap_or_else(|| self.cache.join("downloads")),
            self.cache.join("indexes"),
        );
        let mut notes = Vec::new();
        if self.settings.folder.is_none() {
            (notes, _) = download::refresh(&self.settings, &folder, Feed::Threats).await?;
        }
        let open = tokio::task::spawn_blocking(move || {
            let sources = Sources { osv: Vec::new(), ..Sources::find(&folder, Feed::Threats) };
            index::open_or_build(&indexes, &sources, || compile::threats(&sources))
        });
        let (index, stale) = (open.await.map_err(Fault::new)??, !notes.is_empty());
        notes.extend(index.summary.notes.iter().cloned());
        Ok(Loaded { index: Some(index), gaps: Vec::new(), notes, stale })
    }

    async fn advisories(&self, ecosystem: Ecosystem) -> Result<Loaded, Fault> {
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
                let refreshed =
                    download::refresh(&self.settings, &folder, Feed::Advisories(ecosystem)).await?;
                let cause = refreshed.0.first().cloned().unwrap_or_default();
                (
                    folder,
                    refreshed,
                    format!("{cause}; check your network, or give --advisories DIR"),
                )
            }
        };
        let (indexes, reader) = (self.cache.join("indexes"), self.readers.of(ecosystem));
        let open = tokio::task::spawn_blocking(move || {
            let sources = Sources::find(&folder, Feed::Advisories(ecosystem));
            index::open_or_build(&indexes, &sources, || compile::compile(&sources, reader))
        });
        let index = open.await.map_err(Fault::new)??;
        let mut gaps = Vec::new();
        if !index.summary.unreadable.is_empty() {
            let files = first_few(&index.summary.unreadable, 2);
            gaps.push(format!("may have more findings, since some advisories cannot be read: {files}; fetch them again"));
        } else if index.summary.advisories == 0 && index.summary.malformed.is_empty() {
            gaps.push(format!(
                "was not checked, since there are no {ecosystem} advisories: {absence}"
            ));
            return Ok(Loaded { gaps, ..Loaded::default() });
        }
        notes.extend(index.summary.notes.iter().cloned());
        Ok(Loaded { index: Some(index), gaps, notes, stale })
    }
}
