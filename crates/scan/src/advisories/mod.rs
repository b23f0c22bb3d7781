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
use nightmend_core::text::first_few;
use nightmend_core::{Ecosystem, Fault};
use nightmend_packages::Readers;

use sources::Sources;

pub use advisory::{Advisory, Exposure};
pub use changes::IndexChanges;
pub use index::Index;
pub use signals::Threat;

#[derive(Clone)]
pub struct Feeds {
    settings: nightmend_config::Feeds,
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
        let (mut notes, stale) = match self.settings.folder {
            Some(_) => (Vec::new(), false),
            None => download::refresh(&self.settings, &self.folder(), feed).await?,
        };
        let feeds = self.clone();
        let index = tokio::task::spawn_blocking(move || feeds.index(feed));
        let index = index.await.map_err(Fault::new)??;
        let (summary, mut gaps) = (&index.summary, Vec::new());
        if !summary.unreadable.is_empty() {
            let files = first_few(&summary.unreadable, 2);
            gaps.push(format!("may have more findings, since some advisories cannot be read: {files}; fetch them again"));
        } else if let Feed::Advisories(ecosystem) = feed
            && summary.advisories == 0
            && summary.malformed.is_empty()
        {
            let remedy =
                self.remedy_for_absence(ecosystem, notes.first().map_or("", String::as_str));
            gaps.push(format!(
                "was not checked, since there are no {ecosystem} advisories: {remedy}"
            ));
            return Ok(Loaded { gaps, ..Loaded::default() });
        }
        notes.extend(summary.notes.iter().cloned());
        Ok(Loaded { index: Some(index), gaps, notes, stale })
    }
}

impl Feeds {
    pub fn new(settings: &nightmend_config::Feeds, cache: &Path, readers: Readers) -> Self {
        Self { settings: settings.clone(), cache: cache.to_owned(), readers }
    }

    /// Where OSV's archives are, each in its ecosystem's folder.
    pub fn archives(&self) -> PathBuf {
        self.folder().join("osv")
    }

    fn folder(&self) -> PathBuf {
        self.settings.folder.clone().unwrap_or_else(|| self.cache.join("downloads"))
    }

    /// Blocks.
    fn index(&self, feed: Feed) -> Result<Index, Fault> {
        let (mut sources, indexes) =
            (Sources::find(&self.folder(), feed), self.cache.join("indexes"));
        match feed {
            Feed::Advisories(ecosystem) => {
                let reader = self.readers.of(ecosystem);
                index::open_or_build(&indexes, &sources, || compile::compile(&sources, reader))
            }
            Feed::Threats => {
                sources.osv.clear();
                index::open_or_build(&indexes, &sources, || compile::threats(&sources))
            }
        }
    }

    fn remedy_for_absence(&self, ecosystem: Ecosystem, cause: &str) -> String {
        match self.settings.folder {
            Some(_) => format!(
                "put OSV's {ecosystem}/all.zip under {}, or leave --advisories out to download it",
                self.archives().display()
            ),
            None => format!("{cause}; check your network, or give --advisories DIR"),
        }
    }
}
