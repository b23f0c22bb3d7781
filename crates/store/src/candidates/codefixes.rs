//! How codefix jobs end.

use nightmend_core::workflow::FixResult;
use nightmend_core::{
    Approval, Candidate, CandidateState, Decision, Event, EventKind, JobId, Lane, Lease, LeftOut,
    Maker, NewJob, PackageFiles, RemediationId, RemediationStatus, RepairReport, RepairRequest,
    Repository, TargetKind, Verdict,
};
use serde_json::json;

use crate::db::Db;
use crate::{Attempt, Finished, Result, Store};

/// The key of an attempt whose search has not ended. Nobody has been told of its candidate, and no triage takes it for done.
const UNDER_WAY: &str = "under way";

pub struct CodefixRecord<'a> {
    pub repository: &'a Repository,
    /// Absent for a patch that a person brought, or a defect that one described.
    pub attempt: Option<Attempt>,
    pub candidate: Option<(&'a Candidate, &'a PackageFiles)>,
    pub unreached: Option<Unreached>,
    pub left_out: &'a [LeftOut],
    pub repair: Option<&'a RepairReport>,
    /// The agent's jobs for what this one could not fix, most urgent first.
    pub repairs: Vec<NewJob>,
    /// How many repairs one fetch of the repository may lead to.
    pub max_repairs: usize,
    /// Added to the job's result.
    pub report: serde_json::Value,
}

/// A codemod's fixes that no test runs, which have a slot of their own.
pub struct Unreached {
    pub attempt: Attempt,
    pub sealed: Option<(Candidate, PackageFiles)>,
}

impl<'a> CodefixRecord<'a> {
    /// One that came to nothing.
    pub fn of(repository: &'a Repository) -> Self {
        Self {
            repository,
            attempt: None,
            candidate: None,
            unreached: None,
            left_out: &[],
            repair: None,
            repairs: Vec::new(),
            max_repairs: 0,
            report: serde_json::Value::Null,
        }
    }

    fn offered(&self) -> Option<&Candidate> {
        self.candidates().find(|candidate| candidate.checked.verdict != Verdict::Failed)
    }

    fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.candidate.map(|(candidate, _)| candidate).into_iter().chain(self.unreached_candidate())
    }

    fn unreached_candidate(&self) -> Option<&Candidate> {
        self.unreached.as_ref()?.sealed.as_ref().map(|(candidate, _)| candidate)
    }

    fn result(&'a self, job: &'a JobId) -> FixResult<'a> {
        let has_offer = self.offered().is_some();
        FixResult { job, has_offer, left_out: self.left_out, repair: self.repair }
    }
}

impl Store {
    /// Stores a codefix job's outcome and ends the job, all or nothing.
    pub async fn complete_codefix(
        &self,
        lease: &Lease,
        record: CodefixRecord<'_>,
    ) -> Result<Finished> {
        let mut db = self.fenced(lease).await?;
        let (candidate, result) =
            (record.candidate.map(|(candidate, _)| candidate), record.result(&lease.job));
        let slot = record.attempt.as_ref().map(|a| &a.slot).or(candidate.map(|c| &c.slot));
        let rivals = db.lock_rivals(record.repository, slot).await?;
        // A candidate that is checked again on a newer base keeps its id.
        let (same, rivals): (Vec<_>, Vec<_>) =
            rivals.into_iter().partition(|rival| candidate.is_some_and(|own| own.id == rival.id));
        let was_decided = same.iter().any(|one| one.state != CandidateState::AwaitingApproval);
        let fixes = Vec::from_iter(record.candidates().flat_map(|fix| fix.remediations.clone()));
        let was_refused = record.attempt.is_some()
            && !result.was_asked_for()
            && !fixes.is_empty()
            && db.any_declined(&fixes).await?;
        if was_refused || was_decided {
            db.enqueue_triage(record.repository, Lane::Batch).await?;
            let why = if was_refused {
                "one of its fixes was refused meanwhile"
            } else {
                "its candidate was decided meanwhile"
            };
            return db.finish(lease, &json!({"skipped": why})).await;
        }
        let attempts = db.attempts(&record.repository.id).await?;
        let was_announced =
            attempts.iter().any(|one| Some(&one.slot) == slot && one.key != UNDER_WAY);
        if result.supersedes_its_slot() {
            db.supersede(rivals).await?;
        }
        if let Some((candidate, package)) = record.candidate {
            db.put_sealed(candidate, package).await?;
        }
        db.put_unreached(&record).await?;
        if let Some(attempt) = &record.attempt {
            if !result.is_inconclusive() {
                db.put_attempt(record.repository, attempt).await?;
            }
            db.note_fix(record.repository, result, &attempt.remediations).await?;
        }
        if let Some(candidate) = candidate {
            let is_known = was_announced
                && same.iter().any(|one| one.checked.verdict == candidate.checked.verdict);
            db.seek_approval(record.repository, candidate, is_known).await?;
        }
        db.enqueue_repairs(record.repository, &record.repairs, record.max_repairs).await?;
        let status = match record.offered() {
            Some(_) => RemediationStatus::CodeReview.as_str(),
            None if result.is_inconclusive() => "error",
            None => RemediationStatus::NoFix.as_str(),
        };
        let id = record.offered().or(candidate).map(|candidate| &candidate.id);
        let mut payload = json!({"status": status, "candidate_id": id, "pr_url": null});
        if let Some(repair) = record.repair {
            (payload["outcome"], payload["description"]) =
                (json!(repair.outcome), json!(repair.to_string()));
        }
        db.append_event(&lease.job, &Event::new(EventKind::CodefixComplete, payload)).await?;
        db.finish(
            lease,
            &json!({"candidate": id, "report": record.report, "repair": record.repair}),
        )
        .await
    }

    /// Offers what a search has so far, unless its slot has as much on offer. The job goes on.
    pub async fn offer_so_far(
        &self,
        lease: &Lease,
        repository: &Repository,
        candidate: &Candidate,
        package: &PackageFiles,
    ) -> Result<()> {
        let mut db = self.fenced(lease).await?;
        let rivals = db.lock_rivals(repository, Some(&candidate.slot)).await?;
        let has_as_much = |rival: &Candidate| {
            CandidateState::LIVE.contains(&rival.state)
                && rival.checked.findings.len() >= candidate.checked.findings.len()
        };
        if !rivals.iter().any(has_as_much) && !db.any_declined(&candidate.remediations).await? {
            db.supersede(rivals).await?;
            db.put_sealed(candidate, package).await?;
            let attempt = Attempt::new(candidate.slot.clone(), UNDER_WAY.to_owned(), Vec::new());
            db.put_attempt(
                repository,
                &Attempt { candidate: Some(candidate.id.clone()), ..attempt },
            )
            .await?;
        }
        db.commit().await
    }

    /// Ends a codefix job that has nothing new for its slot, such as a change that is already approved.
    pub async fn complete_as_before(
        &self,
        lease: &Lease,
        record: CodefixRecord<'_>,
        attempt: &Attempt,
        why: &str,
    ) -> Result<Finished> {
        let mut db = self.fenced(lease).await?;
        let rivals = db.lock_rivals(record.repository, Some(&attempt.slot)).await?;
        db.supersede(rivals).await?;
        db.put_attempt(record.repository, attempt).await?;
        db.put_unreached(&record).await?;
        let left_out = record.left_out.iter().map(|left| &left.remediation);
        let unreached = record.unreached_candidate().into_iter().flat_map(|one| &one.remediations);
        let changed = Vec::from_iter(left_out.chain(unreached).cloned());
        db.note_fix(record.repository, record.result(&lease.job), &changed).await?;
        db.enqueue_repairs(record.repository, &record.repairs, record.max_repairs).await?;
        db.finish(lease, &json!({"candidate": attempt.candidate, "skipped": why})).await
    }
}

impl Db {
    async fn lock_rivals(
        &mut self,
        repository: &Repository,
        slot: Option<&String>,
    ) -> Result<Vec<Candidate>> {
        let sql = "SELECT document FROM candidates WHERE repository_id = $1 AND slot = $2 ORDER BY id {for_update}";
        self.documents(sql, args![&repository.id, slot]).await
    }

    async fn put_unreached(&mut self, record: &CodefixRecord<'_>) -> Result<()> {
        let Some(Unreached { attempt, sealed }) = &record.unreached else { return Ok(()) };
        let rivals = self.lock_rivals(record.repository, Some(&attempt.slot)).await?;
        self.supersede(rivals).await?;
        self.put_attempt(record.repository, attempt).await?;
        let Some((candidate, package)) = sealed else { return Ok(()) };
        self.put_sealed(candidate, package).await?;
        self.request_approval(candidate).await
    }

    async fn note_fix(
        &mut self,
        repository: &Repository,
        result: FixResult<'_>,
        remediations: &[RemediationId],
    ) -> Result<()> {
        let tried = self.attempts(&repository.id).await?;
        let blocks =
            if result.repair.is_some() { Some(self.blocks_of(result.job).await?) } else { None };
        self.change_remediations(remediations, |one| {
            blocks.iter().for_each(|blocks| one.progress.file_changes.clone_from(blocks));
            let agents_slot = RepairRequest::slot_of(&one.id);
            one.note_fix(result, tried.iter().any(|done| done.slot == agents_slot));
        })
        .await
    }

    /// A policy may stand in for a person only on a plain upgrade.
    async fn seek_approval(
        &mut self,
        repository: &Repository,
        candidate: &Candidate,
        is_known: bool,
    ) -> Result<()> {
        let by_policy =
            candidate.made_by == Maker::Upgrade && repository.target.kind == TargetKind::Url;
        let policy = self.policy(&repository.project).await?;
        let Some(name) = policy.approver_of(&candidate.checked).filter(|_| by_policy) else {
            return if is_known { Ok(()) } else { self.request_approval(candidate).await };
        };
        self.actor = Some(name.as_str().into());
        self.decide(
            &repository.project,
            &Approval::of(candidate, Decision::Approve, &name, ""),
            Lane::Batch,
        )
        .await
        .map(drop)
    }
}
