//! Reading pull requests, and asking for a repository's to be brought up to date.

use std::time::Duration;

use nightmend_core::address::identity;
use nightmend_core::campaign::Permission;
use nightmend_core::{
    Candidate, CandidateState, Finding, Lane, Lease, NewJob, ProjectId, Publish, PullRequest,
    PullState, Repository, RepositoryId, TargetKind,
};

use crate::db::{Db, Listing, Row, any_of};
use crate::{Finished, Page, Paging, Result, Store, repositories};

/// How a publish job ended.
pub struct PublishRecord<'a> {
    pub repository: &'a RepositoryId,
    pub jobs: &'a [NewJob],
    /// When to look again unasked.
    pub again: Option<Duration>,
    pub notes: &'a [String],
    /// Why something could not be published. It fails the job.
    pub refusal: Option<String>,
}

impl Store {
    /// Newest first.
    pub async fn pull_requests(
        &self,
        project: &ProjectId,
        state: Option<PullState>,
        repository: Option<&RepositoryId>,
        paging: &Paging,
    ) -> Result<Page<PullRequest>> {
        Listing::new(
            "SELECT id, document FROM pull_requests WHERE project_id = $1",
            args![project],
            &["id"],
        )
        .narrow("state", state.map(PullState::as_str))
        .narrow("repository_id", repository)
        .descending()
        .page(self, paging, |row| row.json("document"))
        .await
    }

    /// All that a repository ever had, oldest first.
    pub async fn pulls_of(&self, repository: &RepositoryId) -> Result<Vec<PullRequest>> {
        let sql = "SELECT document FROM pull_requests WHERE repository_id = $1 ORDER BY id";
        self.documents(sql, args![repository]).await
    }

    /// The patch that undoes what a pull request carries.
    pub async fn reverse_patch(&self, pull: &PullRequest) -> Result<String> {
        let sql = "SELECT patch FROM reverse_patches WHERE candidate_id = $1";
        self.connection().await?.one_row(sql, args![&pull.candidate]).await?.get("patch")
    }

    /// Those that are approved and free to go, published or being reverted, oldest first.
    pub async fn live_candidates(&self, repository: &RepositoryId) -> Result<Vec<Candidate>> {
        use CandidateState::{Approved, Published, Publishing, Reverting};
        let (mut db, mut live) = (self.connection().await?, Vec::new());
        for candidate in
            db.candidates_in(repository, &[Approved, Publishing, Published, Reverting], "").await?
        {
            if candidate.state != Approved
                || db.campaign_permission(&candidate).await? == Permission::MayGo
            {
                live.push(candidate);
            }
        }
        Ok(live)
    }

    /// The findings that a candidate claims, each with whether a scan has proved it gone.
    pub async fn claimed_findings(&self, candidate: &Candidate) -> Result<Vec<(Finding, bool)>> {
        let read = |row: &Row| Ok((row.json("document")?, row.get::<String>("state")? == "closed"));
        let mut found = Vec::new();
        for fingerprints in candidate.checked.findings.chunks(512) {
            let mut args = args![&candidate.repository];
            let these = any_of("fingerprint", fingerprints, &mut args);
            let sql = format!(
                "SELECT state, document FROM findings WHERE repository_id = $1 AND {these}"
            );
            found.extend(self.read_rows::<(Finding, bool)>(&sql, args, read).await?);
        }
        Ok(found)
    }

    pub async fn complete_publish(
        &self,
        lease: &Lease,
        record: PublishRecord<'_>,
    ) -> Result<Finished> {
        let (mut db, mut ids) = (self.fenced(lease).await?, Vec::new());
        let sql = "UPDATE repositories SET sync_at = {now} + $2 WHERE id = $1";
        db.execute(sql, args![record.repository, record.again]).await?;
        for job in record.jobs {
            ids.push(db.enqueue(job).await?);
        }
        match record.refusal {
            Some(cause) => db.fail(lease, &cause).await,
            None => {
                db.finish(lease, &serde_json::json!({"notes": record.notes, "jobs": ids})).await
            }
        }
    }

    /// Enqueues a publish job for each repository whose time has come. If one fails, the next is
    /// `interval` later. Returns how many.
    pub async fn enqueue_due_syncs(&self, interval: Duration) -> Result<usize> {
        let due = "SELECT id FROM repositories WHERE sync_at IS NOT NULL AND sync_at + 0 <= {now} LIMIT 500";
        if !self.exists(due, args![]).await? {
            return Ok(0);
        }
        let mut db = self.transaction().await?;
        let sql = format!(
            "UPDATE repositories SET sync_at = {{now}} + $1 WHERE id IN ({due} {{skip_locked}}) RETURNING *"
        );
        let due = db.read_rows(&sql, args![interval], repositories::read).await?;
        for repository in &due {
            db.enqueue(&NewJob::publish(repository, &Publish::default(), Lane::Batch)).await?;
        }
        db.commit().await.map(|()| due.len())
    }

    /// Acts on a forge's word that something happened at one of these URLs, in whichever projects have it.
    pub async fn take_hint(&self, urls: &[String], default_branch_moved: bool) -> Result<usize> {
        let (mut db, mut args) = (self.transaction().await?, args![]);
        let these = any_of("identity_key", urls.iter().map(|url| identity(url)), &mut args);
        let rows =
            db.rows(&format!("SELECT * FROM repositories WHERE {these} ORDER BY id"), args).await?;
        for row in &rows {
            let repository = repositories::read(row)?;
            if default_branch_moved && row.count("enrolled")? == 1 {
                db.enqueue_triage(&repository, Lane::Batch).await?;
            } else {
                db.sync_if_published(&repository, Lane::Batch).await?;
            }
        }
        db.commit().await.map(|()| rows.len())
    }
}

impl Db {
    pub(crate) async fn enqueue_publish(
        &mut self,
        repository: &Repository,
        lane: Lane,
    ) -> Result<()> {
        if repository.target.kind == TargetKind::Url {
            self.enqueue(&NewJob::publish(repository, &Publish::default(), lane)).await?;
        }
        Ok(())
    }

    /// If it has a pull request to follow, or a decision that has yet to reach its forge.
    pub(crate) async fn sync_if_published(
        &mut self,
        repository: &Repository,
        lane: Lane,
    ) -> Result<()> {
        let publishes = self.policy(&repository.project).await?.publish;
        let sql = "SELECT id FROM pull_requests WHERE repository_id = $1 AND state IN ('opening', 'open')
                   UNION ALL SELECT id FROM candidates
                   WHERE repository_id = $1 AND (state = 'reverting' OR (state = 'approved' AND campaign_id IS NULL AND $2 = 1))";
        if self.exists(sql, args![&repository.id, publishes]).await? {
            self.enqueue_publish(repository, lane).await
        } else {
            Ok(())
        }
    }
}
