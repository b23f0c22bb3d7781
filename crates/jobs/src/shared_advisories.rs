//! The advisory indexes that a scheduler has stored, as workers read them.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use nightmend_core::Fault;
use nightmend_scan::advisories::{Feed, FeedSource, Index, Loaded};
use nightmend_store::{SharedFile, Store};
use serde::{Deserialize, Serialize};

use crate::Result;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Description {
    pub gaps: Vec<String>,
    pub notes: Vec<String>,
    /// Whether it is worth another look before `feeds.refresh_hours` have passed.
    pub provisional: bool,
}

/// Releases whose indexes differ in format can run side by side during an upgrade.
pub(crate) fn name(feed: Feed) -> String {
    format!("advisories-{}-{}", feed.name(), Index::FORMAT)
}

pub(crate) fn describe(file: &SharedFile) -> Description {
    serde_json::from_value(file.description.clone()).unwrap_or_default()
}

#[derive(Clone)]
pub(crate) struct SharedAdvisories {
    pub store: Store,
    pub folder: PathBuf,
    pub refresh_interval: Duration,
}

impl SharedAdvisories {
    /// Whether a scheduler has had a first try at each feed.
    pub async fn are_there(&self) -> Result<bool> {
        for feed in Feed::all() {
            if self.store.shared_file(&name(feed)).await?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub async fn index(&self, file: &SharedFile) -> Result<Index, Fault> {
        let path = self.folder.join(format!("{}-{}", file.name, file.sha256));
        if let Some(index) = Index::open(&path) {
            return Ok(index);
        }
        let fault = |error| Fault::io("write the advisory index", &error);
        std::fs::create_dir_all(&self.folder).map_err(fault)?;
        let mut copy = tempfile::NamedTempFile::new_in(&self.folder).map_err(fault)?;
        for number in 0..file.parts {
            copy.write_all(&self.store.shared_part(file, number).await.map_err(Fault::new)?)
                .map_err(fault)?;
        }
        copy.as_file().sync_all().map_err(fault)?;
        let index =
            Index::open(copy.path()).ok_or(Fault::new("the stored advisory index is damaged"))?;
        for older in self.folder.read_dir().map_err(fault)?.flatten() {
            if older.file_name().to_string_lossy().starts_with(&file.name) {
                let _ = std::fs::remove_file(older.path());
            }
        }
        copy.persist(path).map_err(|error| fault(error.error))?;
        Ok(index)
    }
}

#[async_trait]
impl FeedSource for SharedAdvisories {
    async fn load(&self, feed: Feed) -> Result<Loaded, Fault> {
        let file = self.store.shared_file(&name(feed)).await.map_err(Fault::new)?;
        let file = file.ok_or(Fault::new("no scheduler has stored the advisories yet"))?;
        let Description { gaps, mut notes, .. } = describe(&file);
        let stale = file.age > self.refresh_interval + Duration::from_secs(3600);
        if stale {
            let hours = file.age.as_secs() / 3600;
            notes.push(format!("the advisories are {hours} hours old; see the scheduler's log"));
        }
        let index = if file.parts == 0 { None } else { Some(self.index(&file).await?) };
        Ok(Loaded { index, gaps, notes, stale })
    }
}
