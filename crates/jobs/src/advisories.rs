//! One scheduler downloads and compiles the advisories, and workers get the index from the store.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use nightmend_core::digest::sha256;
use nightmend_core::job::{Lane, NewJob, Triage};
use nightmend_core::package::Ecosystem;
use nightmend_core::stage::Fault;
use nightmend_scan::advisories::{Feed, Index, Loaded, News, Supplier};
use nightmend_store::{SharedFile, Store, Turn};
use serde::{Deserialize, Serialize};

use crate::{Engine, Result};

/// How long one scheduler has a refresh to itself, and so also the wait after a failed one.
const CLAIM: Duration = Duration::from_secs(300);

const CLAIM_ON_A_FOLDER: Duration = Duration::from_secs(5);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Description {
    gaps: Vec<String>,
    notes: Vec<String>,
    /// Whether it is worth another look before `feeds.refresh_hours` have passed.
    provisional: bool,
}

/// Releases whose indexes differ in format can run side by side during an upgrade.
fn name(feed: Feed) -> String {
    format!("advisories-{}-{}", feed.name(), Index::FORMAT)
}

fn describe(file: &SharedFile) -> Description {
    serde_json::from_value(file.description.clone()).unwrap_or_default()
}

/// Refreshes each feed that is due, unless another scheduler is doing so.
pub async fn share_advisories(engine: &Engine, store: &Store) -> Result<()> {
    let claim = if engine.settings.feeds.folder.is_some() { CLAIM_ON_A_FOLDER } else { CLAIM };
    for feed in Feed::all() {
        let name = name(feed);
        let stored = store.shared_file(&name).await?;
        let fresh =
            |file: &SharedFile| file.age < engine.refresh_interval() && !describe(file).provisional;
        if stored.as_ref().is_some_and(fresh)
            || matches!(store.take_turn(&name, claim, Duration::ZERO).await?, Turn::Left(_))
        {
            continue;
        }
        let Loaded { index, gaps, notes, stale } = engine.feeds().load(feed).await?;
        let said = stored.as_ref().map(describe).unwrap_or_default();
        for trouble in gaps
            .iter()
            .chain(&notes)
            .filter(|trouble| !said.gaps.contains(trouble) && !said.notes.contains(trouble))
        {
            tracing::warn!(feed = feed.name(), "a scan would say of a lockfile: {trouble}");
        }
        let failed = stale || index.is_none();
        if failed && stored.as_ref().is_some_and(|file| file.parts > 0) {
            continue;
        }
        let description = Description {
            provisional: failed || engine.settings.feeds.folder.is_some(),
            gaps,
            notes,
        };
        let content = index.as_ref().map_or(&[][..], Index::bytes);
        let is_new = stored.as_ref().is_none_or(|old| old.sha256 != sha256(content));
        let jobs = match (feed, &stored, &index) {
            (Feed::Advisories(ecosystem), Some(old), Some(new)) if is_new => {
                triages(engine, store, ecosystem, old, new).await?
            }
            _ => Vec::new(),
        };
        store.share_file(&name, content, &serde_json::json!(description), &jobs).await?;
        if is_new && index.is_some() {
            tracing::info!(triages = jobs.len(), "stored new {} advisories", feed.name());
        }
    }
    Ok(())
}

/// One for each repository whose stored packages the new index judges differently. None fetches.
async fn triages(
    engine: &Engine,
    store: &Store,
    ecosystem: Ecosystem,
    old: &SharedFile,
    new: &Index,
) -> Result<Vec<NewJob>> {
    let old = engine.advisories_in(store).index(old).await.ok();
    let mut news = News::between(old.as_ref(), new);
    let concerned = store.repositories_locking(ecosystem, |package| news.concerns(package)).await?;
    Ok(concerned.iter().map(|one| NewJob::triage(one, &Triage::FROM_STORED, Lane::Batch)).collect())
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

    async fn index(&self, file: &SharedFile) -> Result<Index, Fault> {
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
impl Supplier for SharedAdvisories {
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
