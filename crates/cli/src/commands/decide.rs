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
use crate::invocation::Invocation;
use crate::{Exit, arguments, embedded, output};

struct Deciding {
    store: Store,
    repository: Repository,
    candidate: Candidate,
    approval: Approval,
}

async fn begin(
    invocation: &Invocation,
    arguments: &arguments::Decision,
    decision: Decision,
) -> Result<Deciding> {
    let store = invocation.store().await?;
    let candidate = find(invocation, &store, &arguments.id).await?;
    let repository = store.repository(&invocation.project, &candidate.repository).await?;
    let account = || Some(nix::unistd::User::from_uid(nix::unistd::getuid()).ok()??.name);
    let actor = arguments.actor.clone().filter(|actor| !actor.trim().is_empty()).or_else(account);
    let actor = actor.unwrap_or_else(|| format!("uid {}", nix::unistd::getuid()));
    let approval =
        Approval::of(&candidate, decision, &one_line(&actor, 100), &one_line(&arguments.note, 500));
    Ok(Deciding { store, repository, candidate, approval })
}

pub async fn approve(
    invocation: &Invocation,
    arguments: &arguments::Decision,
    unverified: bool,
    expected: Option<String>,
) -> Result<Exit> {
    let Deciding { store, repository, candidate, mut approval } =
        begin(invocation, arguments, Decision::Approve).await?;
    approval.accept_unverifiable = unverified;
    approval.patch_sha256 =
        expected.map_or(approval.patch_sha256, |hash| hash.to_ascii_lowercase());
    let id = candidate.id.clone();
    let refused = || format!("cannot approve {id}");
    candidate.state_after(&approval).with_context(refused)?;
    if repository.target.kind == TargetKind::Url {
        let candidate = store.decide(&invocation.project, &approval).await.with_context(refused)?;
        let folder = invocation.home.join("exports").join(id.as_str());
        write_package(&store, &candidate, &folder).await?;
        let message = format!(
            "Approved {id}. In a checkout of the repository, run:\n  git apply {}",
            folder.join(PATCH).display()
        );
        return output::outcome(invocation, &candidate, &message);
    }
    decisions::check_untouched(&store, &repository, &candidate).await.with_context(refused)?;
    let candidate = store.decide(&invocation.project, &approval).await.with_context(refused)?;
    let applied = apply(invocation, &store, &repository, candidate).await?;
    let (files, program) =
        (first_few(applied.checked.files.iter().map(|file| &file.path), 4), output::program());
    let message = format!(
        "Applied {id} to {}: {files}.\nTo undo it: {program} rollback {id}",
        repository.target.location
    );
    output::outcome(invocation, &applied, &message)
}

async fn apply(
    invocation: &Invocation,
    store: &Store,
    repository: &Repository,
    candidate: Candidate,
) -> Result<Candidate> {
    let mut settings = invocation.settings.clone();
    settings.feeds.folder = settings.feeds.folder.or(candidate.advisories.clone());
    let engine = invocation.engine_with(settings)?;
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
    if let Some(error) = embedded::work(invocation, store, &engine, &[(repository, job)])
        .await?
        .remove(0)
        .first
        .error
    {
        bail!("{id} was not applied: {error}");
    }
    let rechecked = store.candidate(&invocation.project, id.as_str()).await?;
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

pub async fn reject(invocation: &Invocation, arguments: &arguments::Decision) -> Result<Exit> {
    let Deciding { store, candidate, approval, .. } =
        begin(invocation, arguments, Decision::Reject).await?;
    let rejected = store
        .decide(&invocation.project, &approval)
        .await
        .with_context(|| format!("cannot reject {}", candidate.id))?;
    let message = format!(
        "Rejected {}. It will not be offered again unless its fixes change, or you run with --retry.",
        rejected.id
    );
    output::outcome(invocation, &rejected, &message)
}

pub async fn rollback(invocation: &Invocation, arguments: &arguments::Decision) -> Result<Exit> {
    let Deciding { store, repository, candidate, approval } =
        begin(invocation, arguments, Decision::Rollback).await?;
    let undone = decisions::roll_back(&store, &repository, &candidate, &approval).await;
    let undone = undone.with_context(|| format!("cannot roll back {}", candidate.id))?;
    let files = first_few(undone.checked.files.iter().map(|file| &file.path), 4);
    output::outcome(invocation, &undone, &format!("Rolled back {}: restored {files}.", undone.id))
}
