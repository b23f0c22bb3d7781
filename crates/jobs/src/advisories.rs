//! One scheduler downloads and compiles the advisories, and workers get the index from the store.

use std::time::Duration;

use nightmend_core::digest::sha256;
use nightmend_core::{Ecosystem, Lane, NewJob, Triage};
use nightmend_ecosystems::READERS;
use nightmend_scan::advisories::{Feed, FeedSource, Index, IndexChanges, Loaded};
use nightmend_store::{Permit, SharedFile, Store};

use crate::shared_advisories::{Description, describe, name};
use crate::{Engine, Result};

/// How long one scheduler has a refresh to itself, and so also the wait after a failed one.
const CLAIM: Duration = Duration::from_secs(300);

const CLAIM_ON_A_FOLDER: Duration = Duration::from_secs(5);

/// Refreshes each feed that is due, unless another scheduler is doing so.
pub async fn share_advisories(engine: &Engine, store: &Store) -> Result<()> {
    let claim = if engine.settings.feeds.folder.is_some() { CLAIM_ON_A_FOLDER } else { CLAIM };
    for feed in Feed::all() {
        let name = name(feed);
        let stored = store.shared_file(&name).await?;
        let fresh =
            |file: &SharedFile| file.age < engine.refresh_interval() && !describe(file).provisional;
        if stored.as_ref().is_some_and(fresh)
            || matches!(
                store.acquire_permit(&name, claim, Duration::ZERO).await?,
                Permit::Denied(_)
            )
        {
            continue;
        }
        let Loaded { index, gaps, notes, stale } = engine.feeds().load(feed).await?;
        let said = stored.as_ref().map(describe).unwrap_or_default();
        for problem in gaps
            .iter()
            .chain(&notes)
            .filter(|problem| !said.gaps.contains(problem) && !said.notes.contains(problem))
        {
            tracing::warn!(feed = feed.name(), "a scan would say of a lockfile: {problem}");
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
    let mut changes = IndexChanges::between(READERS.of(ecosystem), old.as_ref(), new);
    let concerned =
        store.repositories_locking(ecosystem, |package| changes.concerns(package)).await?;
    Ok(concerned.iter().map(|one| NewJob::triage(one, &Triage::FROM_STORED, Lane::Batch)).collect())
}
