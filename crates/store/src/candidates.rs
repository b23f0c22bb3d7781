//! Candidates, their approval packages, and the memory of what was already tried.

use nightmend_core::candidate::{
    Approval, Candidate, CandidateState, CandidateSummary, Decision, LeftOut, PackageFiles,
};
use nightmend_core::event::{Event, EventKind};
use nightmend_core::gate::Verdict;
use nightmend_core::ids::{CandidateId, ProjectId, RemediationId, RepositoryId};
use nightmend_core::job::{Lane, Lease, NewJob, Triage};
use nightmend_core::page::{Page, Paging};
use nightmend_core::remediation::RemediationStatus;
use nightmend_core::target::{Repository, TargetKind};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::db::Db;
use crate::paging::Listing;
use crate::values::{any_of, json};
use crate::{Finished, Result, Store, StoreError};

/// The newest try at one slot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub slot: String,
    /// Names the base, the remedies and the environment.
    pub key: String,
    pub remediations: Vec<RemediationId>,
    pub candidate: Option<CandidateId>,
}

impl Attempt {
    /// Whether this try leaves nothing new in the one described.
    pub fn covers(&self, slot: &str, key: &str, remediations: &[RemediationId]) -> bool {
        self.slot == slot
            && self.key == key
            && remediations.iter().all(|id| self.remediations.contains(id))
    }
}

pub struct CodefixRecord<'a> {
    pub repository: &'a Repository,
    /// Absent for a patch that a person brought.
    pub attempt: Option<Attempt>,
    pub candidate: Option<(&'a Candidate, &'a PackageFiles)>,
    pub left_out: &'a [LeftOut],
    /// Added to the job's result.
    pub report: serde_json::Value,
}

impl Store {
    /// Stores a codefix job's outcome and ends the job, all or nothing.
    pub async fn complete_codefix(
        &self,
        lease: &Lease,
        record: CodefixRecord<'_>,
    ) -> Result<Finished> {
        let Repository { id: repository, project, .. } = record.repository;
        let mut db = self.fenced(lease).await?;
        let candidate = record.candidate.map(|(candidate, _)| candidate);
        let slot = record.attempt.as_ref().map(|a| &a.slot).or(candidate.map(|c| &c.slot));
        let sql = "SELECT document FROM candidates WHERE repository_id = $1 AND slot = $2 ORDER BY id {for_update}";
        let rivals = db.documents(sql, args![repository, slot]).await?;
        if let Some(upgrade) = candidate.filter(|_| record.attempt.is_some())
            && db.any_dismissed(&upgrade.remediations).await?
        {
            db.enqueue(&NewJob::triage(record.repository, &Triage::default(), Lane::Batch)).await?;
            return db
                .finish(lease, &json!({"skipped": "one of its fixes was refused meanwhile"}))
                .await;
        }
        db.supersede(rivals).await?;
        if let Some((candidate, package)) = record.candidate {
            db.put_candidate(candidate).await?;
            db.put_package(candidate, package).await?;
        }
        let offered = candidate.filter(|candidate| candidate.checked.verdict != Verdict::Failed);
        if let Some(attempt) = &record.attempt {
            db.put_attempt(record.repository, attempt).await?;
            db.change_remediations(&attempt.remediations, |remediation| {
                let left_out =
                    record.left_out.iter().find(|left| left.remediation == remediation.id);
                let included = offered.is_some_and(|c| c.remediations.contains(&remediation.id));
                let progress = &mut remediation.progress;
                progress.agent_notes = left_out.map(LeftOut::to_string).unwrap_or_default();
                progress.agent_session_id = lease.job.to_string();
                if !matches!(
                    progress.status,
                    RemediationStatus::Dismissed
                        | RemediationStatus::Resolved
                        | RemediationStatus::PrCreated
                ) {
                    progress.status = if included {
                        RemediationStatus::CodeReview
                    } else {
                        RemediationStatus::NoFix
                    };
                }
            })
            .await?;
        }
        if let Some(candidate) = candidate {
            let by_policy =
                record.attempt.is_some() && record.repository.target.kind == TargetKind::Url;
            match db
                .policy(project, "")
                .await?
                .approver_of(&candidate.checked)
                .filter(|_| by_policy)
            {
                Some(name) => {
                    db.actor = Some(name.as_str().into());
                    db.decide(
                        project,
                        &Approval::of(candidate, Decision::Approve, &name, ""),
                        Lane::Batch,
                    )
                    .await?;
                }
                None => db.request_approval(candidate).await?,
            }
        }
        let status = if offered.is_some() {
            RemediationStatus::CodeReview
        } else {
            RemediationStatus::NoFix
        };
        let id = candidate.map(|candidate| &candidate.id);
        let payload = json!({"status": status, "candidate_id": id, "pr_url": null});
        db.append_event(&lease.job, &Event::new(EventKind::CodefixComplete, payload)).await?;
        db.finish(lease, &json!({"candidate": id, "report": record.report})).await
    }

    /// Ends a codefix job that came to the same change as `attempt`'s candidate, which is already approved.
    pub async fn complete_as_before(
        &self,
        lease: &Lease,
        repository: &Repository,
        attempt: &Attempt,
    ) -> Result<Finished> {
        let mut db = self.fenced(lease).await?;
        let sql = "SELECT document FROM candidates WHERE repository_id = $1 AND slot = $2 ORDER BY id {for_update}";
        let rivals = db.documents(sql, args![&repository.id, &attempt.slot]).await?;
        db.supersede(rivals).await?;
        db.put_attempt(repository, attempt).await?;
        db.finish(lease, &json!({"candidate": attempt.candidate, "skipped": "the same change is already approved"})).await
    }

    pub async fn attempts(&self, repository: &Repository) -> Result<Vec<Attempt>> {
        let sql = "SELECT document FROM attempts WHERE repository_id = $1 ORDER BY slot";
        self.connection().await?.documents(sql, args![&repository.id]).await
    }

    /// The candidate whose id is, or uniquely starts with, `prefix`.
    pub async fn candidate(&self, project: &ProjectId, prefix: &str) -> Result<Candidate> {
        let sql = "SELECT document FROM candidates WHERE project_id = $1 AND id >= $2 ORDER BY id LIMIT 2";
        let wanted = prefix.to_ascii_lowercase();
        let next: Vec<Candidate> =
            self.connection().await?.documents(sql, args![project, &wanted]).await?;
        let mut matching =
            next.into_iter().filter(|c| !wanted.is_empty() && c.id.as_str().starts_with(&wanted));
        match (matching.next(), matching.next()) {
            (Some(only), None) => Ok(only),
            (Some(_), Some(_)) => Err(StoreError::Ambiguous(prefix.to_owned())),
            (None, _) => Err(StoreError::not_found("candidate", prefix)),
        }
    }

    /// Newest first.
    pub async fn candidates(
        &self,
        project: &ProjectId,
        state: Option<CandidateState>,
        repository: Option<&RepositoryId>,
        paging: &Paging,
    ) -> Result<Page<CandidateSummary>> {
        let sql = "SELECT id, created_at, document,
                       (SELECT location FROM repositories WHERE repositories.id = repository_id) AS location
                   FROM candidates WHERE project_id = $1";
        Listing::new(sql, args![project], &["created_at", "id"])
            .narrow("state", state.map(CandidateState::as_str))
            .narrow("repository_id", repository)
            .descending()
            .page(self, paging, |row| {
                Ok(row.json::<Candidate>("document")?.summary(row.get("location")?))
            })
            .await
    }

    /// The approval package, checked against its manifest.
    pub async fn package(&self, candidate: &Candidate) -> Result<PackageFiles> {
        self.connection().await?.checked_package(candidate).await
    }
}

impl Db {
    /// Lets the next triage try its slot again.
    pub(crate) async fn forget_attempt_at(&mut self, candidate: &Candidate) -> Result<()> {
        let sql = "DELETE FROM attempts WHERE repository_id = $1 AND slot = $2";
        self.execute(sql, args![&candidate.repository, &candidate.slot]).await.map(drop)
    }

    async fn put_attempt(&mut self, repository: &Repository, attempt: &Attempt) -> Result<()> {
        let sql = "INSERT INTO attempts (repository_id, slot, project_id, document) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (repository_id, slot) DO UPDATE SET document = excluded.document";
        self.execute(sql, args![&repository.id, &attempt.slot, &repository.project, json(attempt)])
            .await
            .map(drop)
    }

    pub(crate) async fn lock_candidate(
        &mut self,
        project: &ProjectId,
        id: &CandidateId,
    ) -> Result<Candidate> {
        let sql = "SELECT document FROM candidates WHERE project_id = $1 AND id = $2 {for_update}";
        let found = self.documents(sql, args![project, id]).await?.pop();
        found.ok_or_else(|| StoreError::not_found("candidate", id))
    }

    pub(crate) async fn put_candidate(&mut self, candidate: &Candidate) -> Result<()> {
        let sql = "INSERT INTO candidates (id, project_id, repository_id, slot, state, verdict, document, created_at)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
                   ON CONFLICT (id) DO UPDATE SET state = excluded.state, verdict = excluded.verdict,
                       document = excluded.document";
        let Candidate { id, project, repository, slot, state, checked, created_at, .. } = candidate;
        let args = args![
            id,
            project,
            repository,
            slot,
            state.as_str(),
            checked.verdict.as_str(),
            json(candidate),
            *created_at
        ];
        self.execute(sql, args).await.map(drop)
    }

    /// Tells other systems, if the candidate now awaits a person.
    pub(crate) async fn request_approval(&mut self, candidate: &Candidate) -> Result<()> {
        if candidate.state != CandidateState::AwaitingApproval {
            return Ok(());
        }
        let sql = "SELECT location FROM repositories WHERE id = $1";
        let row =
            self.row(sql, args![&candidate.repository]).await?.ok_or(sqlx::Error::RowNotFound)?;
        self.announce(
            "approval.requested",
            &candidate.project,
            json!(candidate.summary(row.get("location")?)),
        )
        .await
    }

    pub(crate) async fn put_package(
        &mut self,
        candidate: &Candidate,
        package: &PackageFiles,
    ) -> Result<()> {
        self.execute("DELETE FROM package_files WHERE candidate_id = $1", args![&candidate.id])
            .await?;
        let rows = package
            .iter()
            .map(|(name, content)| args![&candidate.id, name, &candidate.project, &content[..]]);
        self.insert_all("package_files (candidate_id, name, project_id, content)", rows.collect())
            .await
    }

    pub(crate) async fn checked_package(&mut self, candidate: &Candidate) -> Result<PackageFiles> {
        let sql = "SELECT name, content FROM package_files WHERE candidate_id = $1";
        let rows = self.rows(sql, args![&candidate.id]).await?;
        let files = rows
            .iter()
            .map(|row| Ok((row.get("name")?, row.get("content")?)))
            .collect::<Result<_>>()?;
        nightmend_core::manifest::check(candidate, &files)?;
        Ok(files)
    }

    /// Drops the attempts, and the undecided candidates, of slots that have no work any more.
    pub(crate) async fn retire_candidates(
        &mut self,
        repository: &Repository,
        slots: &[String],
    ) -> Result<()> {
        let mut args = args![&repository.id];
        let idle = format!("repository_id = $1 AND NOT ({})", any_of("slot", slots, &mut args));
        let sql = format!(
            "SELECT document FROM candidates WHERE repository_id = $1
             AND slot IN (SELECT slot FROM attempts WHERE {idle}) {{for_update}}"
        );
        let candidates = self.documents(&sql, args.clone()).await?;
        self.supersede(candidates).await?;
        self.execute(&format!("DELETE FROM attempts WHERE {idle}"), args).await.map(drop)
    }

    async fn supersede(&mut self, candidates: Vec<Candidate>) -> Result<()> {
        for candidate in
            candidates.into_iter().filter(|c| c.state.may_become(CandidateState::Superseded))
        {
            self.put_candidate(&Candidate { state: CandidateState::Superseded, ..candidate })
                .await?;
        }
        Ok(())
    }
}
