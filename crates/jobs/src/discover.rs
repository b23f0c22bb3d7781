//! The discover job: lists an organisation's repositories, and follows those that are wanted.

use nightmend_core::{Discover, Source};
use nightmend_queue::JobContext;
use nightmend_store::{Finished, ListedRepository};

use crate::remote::ForgeSession;
use crate::{Engine, JobError, Result};

pub(crate) async fn discover(
    engine: &Engine,
    context: &JobContext,
    request: &Discover,
) -> Result<Finished> {
    let JobContext { store, job, lease, .. } = context;
    let source =
        store.sources(&job.project).await?.into_iter().find(|source| source.url == request.source);
    let source = source
        .ok_or_else(|| JobError::Invalid(format!("{} is no longer followed", request.source)))?;
    let any_repository = format!("{}/any", source.url);
    engine.require_configured_host(&any_repository)?;
    let session = ForgeSession::open(engine, context, &any_repository).await?;
    let sightings = session.snooze_if_limited(list(engine, &session, &source).await).await?;
    Ok(store.complete_discovery(lease, job, &source.url, &sightings).await?)
}

async fn list(
    engine: &Engine,
    session: &ForgeSession<'_>,
    source: &Source,
) -> Result<Vec<ListedRepository>> {
    let (forge, mut sightings) = (&session.place.forge, Vec::new());
    let mut remotes = forge.repositories(&session.place.owner).await?;
    // A repository that is made while the pages are read pushes another onto two of them.
    remotes.sort_by_key(|remote| remote.id);
    remotes.dedup_by_key(|remote| remote.id);
    for remote in remotes {
        // Made from the source's own address, so that an answer cannot name another host.
        let url = format!("{}/{}.git", source.url, remote.name);
        let skipped = if remote.is_archived {
            Some("archived")
        } else if remote.is_fork {
            Some("a fork")
        } else if !source.selects(&remote.name, &remote.topics) {
            Some("not selected")
        } else if engine.settings.git.credential_entry(&url).is_none() {
            Some("oddly named")
        } else {
            forge.is_empty(&remote).await?.then_some("empty")
        };
        sightings.push(ListedRepository {
            forge_id: remote.id,
            url,
            default_branch: remote.default_branch,
            topics: remote.topics,
            skipped,
        });
    }
    Ok(sightings)
}
