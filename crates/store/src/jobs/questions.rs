//! Decision requests: parking a job on a question, and resuming it with the answer.

use std::time::Duration;

use nightmend_core::{
    Answer, DecisionRequest, Event, EventKind, Job, JobId, JobState, Lease, ProjectId, Question,
    RequestId,
};
use serde_json::json;

use crate::db::{Db, Listing, json};
use crate::{Page, Paging, Result, Store, StoreError};

const OPEN_OF_JOB: &str =
    "SELECT document FROM decision_requests WHERE job_id = $1 AND state = 'open'";

impl Store {
    pub async fn open_requests(
        &self,
        project: &ProjectId,
        paging: &Paging,
    ) -> Result<Page<DecisionRequest>> {
        let sql = "SELECT * FROM decision_requests WHERE project_id = $1 AND state = 'open'";
        Listing::new(sql, args![project], &["id"])
            .page(self, paging, |row| row.json("document"))
            .await
    }

    /// Asks without parking, for a job that waits a while. `None` if it has its answer already.
    pub async fn ask(
        &self,
        lease: &Lease,
        job: &Job,
        question: &Question,
    ) -> Result<Option<RequestId>> {
        let mut db = self.fenced(lease).await?;
        if db.is_answered(&job.id, question).await? {
            return Ok(None);
        }
        let id = db.request(job, question).await?;
        db.commit().await.map(|()| Some(id))
    }

    /// Stores the first answer and, if the job has parked, queues it again for any worker.
    pub async fn answer(
        &self,
        project: &ProjectId,
        id: &RequestId,
        answer: &Answer,
    ) -> Result<DecisionRequest> {
        let mut db = self.transaction().await?;
        let sql = "SELECT document FROM decision_requests WHERE project_id = $1 AND id = $2";
        let found = db.document(sql, args![project, id]).await?;
        let asked: DecisionRequest =
            found.ok_or_else(|| StoreError::not_found("decision request", id))?;
        if !asked.question.choices.contains(&answer.choice) {
            return Err(StoreError::NoSuchChoice(asked.question.choices.join(", ")));
        }
        // The job's row first, as in a cancellation, so that the two cannot deadlock.
        let job = db.lock_job(project, &asked.job).await?;
        let request = DecisionRequest { answer: Some(answer.clone()), ..asked };
        let sql = "UPDATE decision_requests SET state = 'answered', document = $2 WHERE id = $1 AND state = 'open'";
        if db.rows_changed(sql, args![id, json(&request)]).await? == 0 {
            return Err(StoreError::Conflict(
                "it has been answered already, or its job was cancelled",
            ));
        }
        db.put_memo(project, request.job.as_str(), &request.question.checkpoint(), &json(answer))
            .await?;
        db.record_holds(&request, answer).await?;
        let description = format!("{} answered: {}", answer.actor, answer.choice);
        let event =
            Event::new(EventKind::Resumed, json!({"request": id, "description": description}));
        db.append_event(&request.job, &event).await?;
        db.audit(project, "request.answer", format!("{id}: {}", answer.choice)).await?;
        db.announce("decision.answered", project, &request).await?;
        if job.state == JobState::Parked {
            db.requeue(&request.job, Duration::ZERO, false, None).await?;
        }
        db.commit().await.map(|()| request)
    }

    /// What a job has asked, and nobody has answered.
    pub async fn requests_of(&self, job: &JobId) -> Result<Vec<DecisionRequest>> {
        self.documents(OPEN_OF_JOB, args![job]).await
    }
}

impl Db {
    /// The job's open request for this question, made now if there is none.
    async fn request(&mut self, job: &Job, question: &Question) -> Result<RequestId> {
        let open: Vec<DecisionRequest> = self.documents(OPEN_OF_JOB, args![&job.id]).await?;
        if let Some(same) = open.into_iter().find(|open| open.question.key == question.key) {
            return Ok(same.id);
        }
        let request = DecisionRequest {
            id: RequestId::generate(),
            project: job.project.clone(),
            job: job.id.clone(),
            question: question.clone(),
            answer: None,
            created_at: nightmend_core::time::now(),
        };
        let sql = "INSERT INTO decision_requests (id, project_id, job_id, state, document)
                   VALUES ($1, $2, $3, 'open', $4)";
        self.execute(sql, args![&request.id, &job.project, &job.id, json(&request)]).await?;
        self.announce("decision.requested", &job.project, &request).await.map(|()| request.id)
    }

    /// The job's row must be locked, so that no answer can come between this and what follows.
    pub(crate) async fn is_answered(&mut self, job: &JobId, question: &Question) -> Result<bool> {
        let sql = "SELECT name FROM memos WHERE owner_id = $1 AND name = $2";
        self.exists(sql, args![job, question.checkpoint()]).await
    }

    pub(crate) async fn withdraw_requests(&mut self, job: &JobId) -> Result<()> {
        let sql =
            "UPDATE decision_requests SET state = 'withdrawn' WHERE job_id = $1 AND state = 'open'";
        self.execute(sql, args![job]).await
    }

    pub(crate) async fn park(&mut self, job: &Job, question: &Question) -> Result<()> {
        let sql = "UPDATE jobs SET state = 'parked', attempts = attempts - 1, worker = NULL,
                       lease_expires_at = NULL WHERE id = $1";
        self.execute(sql, args![&job.id]).await?;
        let description = format!("waiting for a person: {}", question.summary);
        let payload =
            json!({"request": self.request(job, question).await?, "description": description});
        self.append_event(&job.id, &Event::new(EventKind::Parked, payload)).await
    }
}
