//! `nightmend approve`, `reject` and `rollback`

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use nightmend_config::Policy;
use nightmend_core::manifest::PATCH;
use nightmend_core::text::{first_few, one_line};
use nightmend_core::{
    Approval, Candidate, CandidateState, CandidateSummary, Codefix, Decision, Lane, NewJob,
    Repository, TargetKind,
};
use nightmend_jobs::folders::{self, Applied, FolderWriter};
use nightmend_scan::Redaction;
use nightmend_server::routes::candidates::{CandidateDetail, NewApproval};
use nightmend_store::Store;

use super::publishing::see_through;
use super::review::{find, write_package};
use crate::client::{Client, escaped};
use crate::invocation::{EXPORTS, INTERRUPTED, Invocation, actor_name, private_folder};
use crate::{Exit, arguments, embedded, output};

struct PendingDecision {
    client: Client,
    candidate: Candidate,
    target_kind: TargetKind,
    approval: Approval,
}

impl PendingDecision {
    async fn begin(
        invocation: &Invocation,
        arguments: &arguments::Decision,
        decision: Decision,
    ) -> Result<Self> {
        let client = invocation.client_for(arguments.actor.as_deref()).await?;
        let CandidateDetail { candidate, target_kind, .. } = find(&client, &arguments.id).await?;
        let actor = actor_name(arguments.actor.as_deref());
        let approval = Approval::of(&candidate, decision, &actor, &one_line(&arguments.note, 500));
        Ok(Self { client, candidate, target_kind, approval })
    }

    /// For a decision that writes to no folder.
    async fn record(&mut self) -> Result<()> {
        let Approval {
            candidate: id, decision, base, patch_sha256, note, accept_unverifiable, ..
        } = self.approval.clone();
        let new =
            NewApproval { decision, base, patch_sha256, note, accept_unverifiable, state: None };
        let path = format!("candidates/{}/approvals", escaped(id.as_str()));
        let decided = self.client.post::<CandidateSummary>(&path, &new).await;
        let verb = if decision == Decision::Rollback { "roll back" } else { decision.as_str() };
        self.candidate.state = decided.with_context(|| format!("cannot {verb} {id}"))?.state;
        Ok(())
    }

    /// Reports a decision that a publish job carries out: here if there is no fleet to do it.
    async fn carry_out(mut self, invocation: &Invocation, done: &str) -> Result<Exit> {
        let id = self.candidate.id.clone();
        let mut lines = vec![format!("{done} {id}.")];
        if invocation.is_alone() {
            let (store, repository) = self.on_this_machine(invocation).await?;
            let notes = see_through(invocation, &store, &repository, false).await;
            lines.extend(notes.with_context(|| {
                format!("the decision on {id} is recorded, but has not reached the forge")
            })?);
            self.candidate = store.candidate(&invocation.project, id.as_str()).await?;
            if matches!(
                self.candidate.state,
                CandidateState::Failed | CandidateState::AwaitingApproval
            ) {
                let checked = &self.candidate.checked;
                lines.push(format!(
                    "On the new base it is {} ({}), so the approval has lapsed.",
                    checked.verdict, checked.reason
                ));
            }
        } else {
            lines.push(format!(
                "A worker takes it to the forge; `{} pulls --all` shows the result.",
                invocation.program()
            ));
        }
        output::outcome(invocation, &self.candidate, &lines.join("\n"))
    }

    async fn on_this_machine(&self, invocation: &Invocation) -> Result<(Store, Repository)> {
        let store = invocation.store().await?.acting_as(&self.approval.actor);
        let repository = store.repository(&invocation.project, &self.candidate.repository).await?;
        Ok((store, repository))
    }

    /// Waits until nobody else writes to its folder, and reads the candidate as it is by then.
    async fn take_turn(
        &mut self,
        invocation: &Invocation,
    ) -> Result<(FolderWriter, Store, Repository)> {
        let (store, repository) = self.on_this_machine(invocation).await?;
        let mut notice = Some("waiting for another approve or rollback in this folder");
        loop {
            if let Some(turn) =
                FolderWriter::try_take(&invocation.home, &repository, &self.candidate)?
            {
                self.candidate =
                    store.candidate(&invocation.project, self.candidate.id.as_str()).await?;
                return Ok((turn, store, repository));
            }
            notice.take().inspect(|notice| output::progress(repository.short_name(), notice));
            ensure!(!invocation.interrupted.is_cancelled(), INTERRUPTED);
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

pub async fn approve(
    invocation: &Invocation,
    arguments: &arguments::Decision,
    unverified: bool,
    expected: Option<String>,
) -> Result<Exit> {
    let mut deciding = PendingDecision::begin(invocation, arguments, Decision::Approve).await?;
    deciding.approval.accept_unverifiable = unverified;
    if let Some(hash) = expected {
        deciding.approval.patch_sha256 = hash.to_ascii_lowercase();
    }
    let id = deciding.candidate.id.clone();
    let refused = || format!("cannot approve {id}");
    deciding.candidate.state_after(&deciding.approval).with_context(refused)?;
    if deciding.target_kind == TargetKind::Url || invocation.server.is_some() {
        deciding.record().await?;
        if let Some(campaign) = &deciding.candidate.campaign {
            let approved =
                Candidate { state: CandidateState::Approved, ..deciding.candidate.clone() };
            return output::outcome(
                invocation,
                &approved,
                &format!("Approved {id}. It goes out with a wave of the campaign {campaign}."),
            );
        }
        if deciding.client.get::<Policy>("policy").await?.publish {
            return deciding.carry_out(invocation, "Approved").await;
        }
        let folder = invocation.home.join(EXPORTS).join(escaped(id.as_str()));
        let write = async {
            private_folder(&folder)?;
            write_package(&deciding.client, &deciding.candidate, &folder).await
        };
        write.await.with_context(|| {
            format!("{id} is approved, but its patch was not saved (`nightmend export` saves it)")
        })?;
        let how = match Redaction::may_be_in(&deciding.candidate.checked.diff) {
            false => "run:\n  git apply",
            true => {
                "verify and approve it, since only nightmend can put back the secrets that it masks:\n  nightmend verify . --patch"
            }
        };
        let message = format!(
            "Approved {id}. In a checkout of the repository, {how} {}",
            folder.join(PATCH).display()
        );
        return output::outcome(invocation, &deciding.candidate, &message);
    }
    let ((turn, store, repository), PendingDecision { candidate, approval, .. }) =
        (deciding.take_turn(invocation).await?, deciding);
    candidate.state_after(&approval).with_context(refused)?;
    folders::check_untouched(&store, &repository, &candidate).await.with_context(refused)?;
    let candidate =
        store.decide(&invocation.project, &approval, None).await.with_context(refused)?;
    let applied = apply(invocation, &turn, &store, &repository, candidate).await?;
    let (files, program) =
        (first_few(applied.checked.files.iter().map(|file| &file.path), 4), invocation.program());
    let message = format!(
        "Applied {id} to {}: {files}.\nTo undo it: {program} rollback {id}",
        repository.target.location
    );
    output::outcome(invocation, &applied, &message)
}

async fn apply(
    invocation: &Invocation,
    turn: &FolderWriter,
    store: &Store,
    repository: &Repository,
    candidate: Candidate,
) -> Result<Candidate> {
    let mut settings = invocation.settings.clone();
    settings.feeds.folder = settings.feeds.folder.or(candidate.advisories_folder.clone());
    let engine = Arc::new(invocation.engine_with(settings)?);
    if let Applied::Done(applied) =
        folders::apply(turn, &engine, store, repository, &candidate).await?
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
    let ended = embedded::work_one(invocation, store, &engine, repository, job).await?;
    if let Some(error) = ended.first.error {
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
    match folders::apply(turn, &engine, store, repository, &rechecked).await? {
        Applied::Done(applied) => Ok(*applied),
        Applied::BaseMoved => bail!(
            "{id} was not applied: the folder changed again meanwhile; approve it once the folder is still"
        ),
    }
}

pub async fn reject(invocation: &Invocation, arguments: &arguments::Decision) -> Result<Exit> {
    let mut deciding = PendingDecision::begin(invocation, arguments, Decision::Reject).await?;
    let was_published = deciding.candidate.state == CandidateState::Published;
    deciding.record().await?;
    let tries_again = deciding.candidate.repair.is_some()
        && deciding.candidate.campaign.is_none()
        && deciding.approval.asks_for_changes();
    if was_published {
        return deciding.carry_out(invocation, "Rejected").await;
    }
    if tries_again && invocation.is_alone() && invocation.engine()?.has_model() {
        let (store, repository) = deciding.on_this_machine(invocation).await?;
        output::progress(
            repository.short_name(),
            &format!("rejected {}; the agent tries again with your note", deciding.candidate.id),
        );
        return super::fix::carry_on(invocation, &store, &repository, &deciding.candidate.slot)
            .await;
    }
    let rejected = deciding.candidate;
    let next = match tries_again {
        true if invocation.is_alone() => {
            "The agent tries again with your note, at the next `run` or `fix` of this repository."
        }
        true => "The agent tries again with your note.",
        false => {
            "Its flaws stay open. It is not offered again unless its fixes change, or you run with --retry."
        }
    };
    let message = format!("Rejected {}. {next}", rejected.id);
    output::outcome(invocation, &rejected, &message)
}

pub async fn rollback(invocation: &Invocation, arguments: &arguments::Decision) -> Result<Exit> {
    let mut deciding = PendingDecision::begin(invocation, arguments, Decision::Rollback).await?;
    if deciding.target_kind == TargetKind::Url {
        deciding.record().await?;
        return deciding.carry_out(invocation, "Approved a rollback of").await;
    }
    let ((turn, store, _), PendingDecision { candidate, approval, .. }) =
        (deciding.take_turn(invocation).await?, deciding);
    let undone = folders::roll_back(turn, &store, &candidate, &approval).await;
    let undone = undone.with_context(|| format!("cannot roll back {}", candidate.id))?;
    let files = first_few(undone.checked.files.iter().map(|file| &file.path), 4);
    output::outcome(invocation, &undone, &format!("Rolled back {}: restored {files}.", undone.id))
}
