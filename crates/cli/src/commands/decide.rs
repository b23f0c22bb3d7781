//! `nightmend approve`, `reject` and `rollback`

use anyhow::{Context, Result, bail};
use nightmend_core::candidate::{Approval, Candidate, CandidateState, Decision};
use nightmend_core::job::{Codefix, Lane, NewJob};
use nightmend_core::manifest::PATCH;
use nightmend_core::target::{Repository, TargetKind};
use nightmend_core::text::{first_few, one_line};
use nightmend_jobs::decisions::{self, Applied};
use nightmend_store::Store;

use super::review::{find, write_package};
use crate::session::Session;
use crate::{Exit, arguments, embedded, output};

struct Deciding {
    store: Store,
    repository: Repository,
    candidate: Candidate,
    approval: Approval,
}

async fn begin(
    session: &Session,
    arguments: &arguments::Decision,
    decision: Decision,
) -> Result<Deciding> {
    let store = session.store().await?;
    let candidate = find(session, &store, &arguments.id).await?;
    let repository = store.repository(&session.project, &candidate.repository).await?;
    let account = || Some(nix::unistd::User::from_uid(nix::unistd::getuid()).ok()??.name);
    let actor = arguments.actor.clone().filter(|actor| !actor.trim().is_empty()).or_else(account);
    let actor = actor.unwrap_or_else(|| format!("uid {}", nix::unistd::getuid()));
    let approval =
        Approval::of(&candidate, decision, &one_line(&actor, 100), &one_line(&arguments.note, 500));
    Ok(Deciding { store, repository, candidate, approval })
}

pub async fn approve(
    session: &Session,
    arguments: &arguments::Decision,
    unverified: bool,
    expected: Option<String>,
) -> Result<Exit> {
    let Deciding { store, repository, candidate, mut approval } =
        begin(session, arguments, Decision::Approve).await?;
    approval.accept_unverifiable = unverified;
    approval.patch_sha256 =
        expected.map_or(approval.patch_sha256, |hash| hash.to_ascii_lowercase());
    let id = candidate.id.clone();
    let refused = || format!("cannot approve {id}");
    candidate.state_after(&approval).with_context(refused)?;
    if repository.target.kind == TargetKind::Url {
        let candidate = store.decide(&session.project, &approval).await.with_context(refused)?;
        let folder = session.home.join("exports").join(id.as_str());
        write_package(&store, &candidate, &folder).await?;
        let message = format!(
            "Approved {id}. In a checkout of the repository, run:\n  git apply {}",
            folder.join(PATCH).display()
        );
        return output::outcome(session, &candidate, &message);
    }
    decisions::check_untouched(&store, &repository, &candidate).await.with_context(refused)?;
    let candidate = store.decide(&session.project, &approval).await.with_context(refused)?;
    let applied = apply(session, &store, &repository, candidate).await?;
    let (files, program) =
        (first_few(applied.checked.files.iter().map(|file| &file.path), 4), output::program());
    let message = format!(
        "Applied {id} to {}: {files}.\nTo undo it: {program} rollback {id}",
        repository.target.location
    );
    output::outcome(session, &applied, &message)
}

async fn apply(
    session: &Session,
    store: &Store,
    repository: &Repository,
    candidate: Candidate,
) -> Result<Candidate> {
    let mut settings = session.settings.clone();
    settings.feeds.folder = settings.feeds.folder.or(candidate.advisories.clone());
    let engine = session.engine_with(settings)?;
    if let Applied::Done(applied) = decisions::apply(&engine, store, repository, &candidate).await?
    {
        return Ok(*applied);
    }
    let id = &candidate.id;
    output::progress(
        repository.short_name(),
        "other files have changed since the gates ran, so they run again",
    );
    let job = NewJob {
        max_attempts: 2,
        ..NewJob::alone(repository, &Codefix::Recheck { candidate: id.clone() }, Lane::Interactive)
    };
    if let Some(error) =
        embedded::work(session, store, &engine, &[(repository, job)]).await?.remove(0).first.error
    {
        bail!("{id} was not applied: {error}");
    }
    let rechecked = store.candidate(&session.project, id.as_str()).await?;
    if rechecked.state != CandidateState::Approved {
        let checked = &rechecked.checked;
        bail!(
            "{id} was not applied: with the other changes it is {} ({}); see `nightmend show {id}`",
            checked.verdict,
            checked.reason
        );
    }
    match decisions::apply(&engine, store, repository, &rechecked).await? {
        Applied::Done(applied) => Ok(*applied),
        Applied::BaseMoved => bail!(
            "{id} was not applied: the folder changed again meanwhile; approve it once the folder is still"
        ),
    }
}

pub async fn reject(session: &Session, arguments: &arguments::Decision) -> Result<Exit> {
    let Deciding { store, candidate, approval, .. } =
        begin(session, arguments, Decision::Reject).await?;
    let rejected = store
        .decide(&session.project, &approval)
        .await
        .with_context(|| format!("cannot reject {}", candidate.id))?;
    let message = format!(
        "Rejected {}. It will not be offered again unless its fixes change, or you run with --retry.",
        rejected.id
    );
    output::outcome(session, &rejected, &message)
}

pub async fn rollback(session: &Session, arguments: &arguments::Decision) -> Result<Exit> {
    let Deciding { store, repository, candidate, approval } =
        begin(session, arguments, Decision::Rollback).await?;
    let undone = decisions::roll_back(&store, &repository, &candidate, &approval).await;
    let undone = undone.with_context(|| format!("cannot roll back {}", candidate.id))?;
    let files = first_few(undone.checked.files.iter().map(|file| &file.path), 4);
    output::outcome(session, &undone, &format!("Rolled back {}: restored {files}.", undone.id))
}
