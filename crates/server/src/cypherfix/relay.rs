//! A job's events as CypherFix's frames, and what follows the job's end.

use std::time::Duration;

use nightmend_core::text::count;
use nightmend_core::{
    CandidateId, CandidateState, Codefix, Event, EventKind, FileChange, Job, JobState, Payload,
    ProjectId, RemediationId, RemediationType, Repository, ScanStatus, StoredEvent, time,
};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::Api;
use crate::error::{ApiError, Result};

const LOOK_EVERY: Duration = Duration::from_millis(500);

pub(super) enum Subject {
    Job {
        job: Box<Job>,
        after: i64,
    },
    /// A fix that was already made.
    Offer(CandidateId),
}

pub(super) struct Relay {
    pub api: Api,
    pub project: ProjectId,
    /// The one that the subject fixes, if any.
    pub remediation: Option<RemediationId>,
    pub frames: mpsc::Sender<String>,
}

pub(super) fn error_frame(message: &str, recoverable: bool) -> Value {
    json!(Event::error(message, recoverable))
}

fn above_zero<'a>(counts: impl Iterator<Item = (&'a str, i64)>) -> Value {
    counts.filter(|(_, count)| *count > 0).collect()
}

/// `job_id` and `number` are what `attach` takes.
fn frame(StoredEvent { job, number, event, .. }: &StoredEvent) -> Value {
    match event.kind {
        EventKind::Stopped => json!({"type": event.kind}),
        _ => json!({"type": event.kind, "payload": event.payload, "job_id": job, "number": number}),
    }
}

impl Relay {
    pub async fn run(self, subject: Subject) {
        let outcome = match subject {
            Subject::Job { job, after } => self.job(&job, after).await,
            Subject::Offer(candidate) => {
                let _ = self.complete("code_review", json!({"candidate_id": candidate})).await;
                self.offer(&candidate).await
            }
        };
        if let Err(error) = outcome {
            let _ = self
                .send(error_frame(&format!("{}; then attach again", error.message), true))
                .await;
        }
    }

    async fn send(&self, frame: Value) -> Result<()> {
        self.frames
            .send(frame.to_string())
            .await
            .map_err(|_| ApiError::invalid("the socket has closed"))
    }

    async fn complete(&self, status: &str, more: Value) -> Result<()> {
        let mut payload =
            json!({"remediation_id": self.remediation, "status": status, "pr_url": null});
        for (name, value) in more.as_object().into_iter().flatten() {
            payload[name] = value.clone();
        }
        self.send(json!(Event::new(EventKind::CodefixComplete, payload))).await
    }

    async fn job(&self, job: &Job, after: i64) -> Result<()> {
        let is_projects = job.repository == Some(Repository::graph_of(&self.project).id);
        let mut follower = self.api.feeds.follow(&self.project, &job.id, after);
        while !follower.has_ended() {
            for event in follower.next().await? {
                let mut frame = frame(&event);
                match event.event.kind {
                    EventKind::CodefixComplete => {
                        frame["payload"]["remediation_id"] = json!(self.remediation)
                    }
                    EventKind::TriageComplete if is_projects => {
                        self.sum_up(&mut frame["payload"]).await?
                    }
                    _ => {}
                }
                self.send(frame).await?;
            }
        }
        let ended = self.api.store.job(&self.project, &job.id).await?;
        let result = ended.result.unwrap_or_default();
        let candidate = result["candidate"].as_str().map(CandidateId::from);
        match ended.state {
            _ if job.kind != Codefix::KIND => return Ok(()),
            JobState::Failed => self.complete("error", json!({"description": ended.error})).await?,
            JobState::Done if result["skipped"].is_string() => {
                let status = if candidate.is_some() { "code_review" } else { "no_fix" };
                let why = json!({"description": result["skipped"], "candidate_id": candidate});
                self.complete(status, why).await?;
            }
            _ => {}
        }
        match candidate {
            Some(candidate) => self.offer(&candidate).await,
            None => Ok(()),
        }
    }

    /// Waits for the repositories' triages too, and then speaks for the whole project.
    async fn sum_up(&self, payload: &mut Value) -> Result<()> {
        let store = &self.api.store;
        while !store.awaited_triages(&self.project).await?.is_empty() {
            tokio::time::sleep(LOOK_EVERY).await;
        }
        let (tallies, overview) = (
            store.tallies(&self.project).await?,
            store.overview(&self.project, time::now()).await?,
        );
        for one in &overview.unscanned.items {
            self.send(error_frame(&format!("{} is {}: {}", one.target, one.status, one.why), true))
                .await?;
            payload["status"] = json!(ScanStatus::Incomplete);
        }
        let total = tallies.work(None, None, None);
        let by_severity = tallies.open_by_severity().into_iter();
        let of_type =
            |kind: &RemediationType| (kind.as_str(), tallies.work(None, None, Some(*kind)));
        payload["total_remediations"] = total.into();
        payload["by_severity"] =
            above_zero(by_severity.map(|(severity, n)| (severity.as_str(), n)));
        payload["by_type"] = above_zero(RemediationType::ALL.iter().map(of_type));
        let graphs = payload["summary"].as_str().unwrap_or_default();
        payload["summary"] = format!(
            "{} open in the project. In the evidence graph: {graphs}",
            count(total as usize, "remediation")
        )
        .into();
        Ok(())
    }

    /// Tells of the pull request, once a person has approved the candidate and it has gone out.
    async fn offer(&self, id: &CandidateId) -> Result<()> {
        use CandidateState::{Approved, AwaitingApproval, Merged, Published, Publishing};
        let store = &self.api.store;
        let candidate = loop {
            let candidate = store.candidate(&self.project, id.as_str()).await?;
            match candidate.state {
                Published | Merged => break candidate,
                AwaitingApproval | Approved | Publishing => {
                    tokio::time::sleep(4 * LOOK_EVERY).await
                }
                CandidateState::Failed => return Ok(()),
                state => {
                    let why = json!({"description": format!("its candidate is {state}"), "candidate_id": id});
                    return self.complete("no_fix", why).await;
                }
            }
        };
        let pulls = store.pulls_of(&candidate.repository).await?;
        let Some(pull) = pulls.iter().rfind(|pull| pull.candidate == *id && !pull.reverts) else {
            return Ok(());
        };
        let files = &candidate.checked.files;
        let lines = |of: fn(&FileChange) -> usize| files.iter().map(of).sum::<usize>();
        let payload = json!({
            "pr_url": pull.url, "pr_number": pull.number, "branch": pull.branch, "title": pull.title,
            "files_changed": files.len(), "additions": lines(|file| file.added_lines), "deletions": lines(|file| file.deleted_lines),
        });
        self.send(json!(Event::new(EventKind::PrCreated, payload))).await?;
        self.complete("pr_created", json!({"pr_url": pull.url, "candidate_id": id})).await
    }
}
