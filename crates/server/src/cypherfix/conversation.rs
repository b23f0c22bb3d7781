//! What a client says on either socket, and what is done about it.

use std::time::Duration;

use axum::http::StatusCode;
use nightmend_core::text::one_line;
use nightmend_core::{
    Answer, Identity, Job, JobId, JobState, Payload, ProjectId, RemediationId, Repository, Role,
    Triage,
};
use nightmend_store::{JobFilter, Paging, StoreError};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::Protocol;
use super::relay::{Relay, Subject};
use super::ticket::Claims;

use crate::error::{ApiError, Result};
use crate::guard::Caller;
use crate::routes::fixes::Fix;
use crate::routes::jobs::guide;

/// A block is shown a moment before its question is stored.
const WAIT_FOR_QUESTION: Duration = Duration::from_secs(3);

pub(super) struct Conversation {
    protocol: Protocol,
    caller: Caller,
    ticket: Option<Claims>,
    /// From `init` on.
    project: Option<ProjectId>,
    followed: Option<Box<Job>>,
    /// It has one task, which ends when this is dropped.
    relay: JoinSet<()>,
    pub relayed: mpsc::Receiver<String>,
}

fn text<'a>(fields: &'a Value, name: &str) -> Option<&'a str> {
    fields[name].as_str().filter(|text| !text.is_empty())
}

fn required<'a>(fields: &'a Value, name: &str) -> Result<&'a str> {
    text(fields, name).ok_or_else(|| ApiError::invalid(format!("`{name}` is required, as text")))
}

impl Conversation {
    pub fn new(protocol: Protocol, caller: Caller, ticket: Option<Claims>) -> Self {
        Self {
            protocol,
            caller,
            ticket,
            project: None,
            followed: None,
            relay: JoinSet::new(),
            relayed: mpsc::channel(1).1,
        }
    }

    /// An outage of the database is no reason to hang up: nothing can be done or read meanwhile.
    pub async fn is_revoked(&self) -> bool {
        match self.caller.identity.as_ref().and_then(|identity| identity.token.as_ref()) {
            Some(token) => matches!(self.caller.api.store.has_token(token).await, Ok(false)),
            None => false,
        }
    }

    /// Returns the direct reply, if there is one. A job's events come through `relayed`.
    pub async fn hear(&mut self, message: &Value) -> Result<Option<Value>> {
        let fields =
            message.get("payload").filter(|payload| payload.is_object()).unwrap_or(message);
        match (text(message, "type").unwrap_or_default(), self.protocol) {
            ("ping", _) => return Ok(Some(json!({"type": "pong"}))),
            ("init", _) => return self.init(fields).await.map(Some),
            ("stop", _) => return self.stop().await,
            ("attach", _) => self.attach(fields).await?,
            ("start_triage", Protocol::Triage) => self.start_triage().await?,
            ("start_fix", Protocol::Codefix) => self.start_fix(fields).await?,
            ("block_decision", Protocol::Codefix) => self.decide(fields).await?,
            ("guidance", Protocol::Codefix) => {
                let project = self.enter(Role::Approver).await?;
                guide(&self.caller, &project, self.job()?, required(fields, "message")?).await?;
            }
            _ => {}
        }
        Ok(None)
    }

    /// `user_id` is passed over: the token says who is calling.
    async fn init(&mut self, fields: &Value) -> Result<Value> {
        let own = || self.caller.identity.as_ref().and_then(Identity::projects)?.into_iter().next();
        let project = self.ticket.as_ref().map(|claims| claims.pid.clone());
        let project = project
            .or(text(fields, "project_id").map(ProjectId::from))
            .or_else(own)
            .unwrap_or_default();
        self.caller.enter(&project, Role::Viewer).await?;
        let session = self
            .ticket
            .as_ref()
            .and_then(|claims| claims.sid.as_deref())
            .or(text(fields, "session_id"));
        let session =
            session.map_or_else(|| uuid::Uuid::new_v4().to_string(), |id| one_line(id, 200));
        if self.project.replace(project.clone()) != Some(project) {
            (self.followed, self.relay) = Default::default();
        }
        Ok(json!({"type": "connected", "session_id": session}))
    }

    async fn enter(&self, least: Role) -> Result<ProjectId> {
        let project = self.project.clone().ok_or_else(|| ApiError::invalid("send `init` first"))?;
        self.caller.enter(&project, least).await.map(|_| project)
    }

    fn job(&self) -> Result<&JobId> {
        self.followed.as_ref().map(|job| &job.id).ok_or_else(|| {
            ApiError::invalid("no fix is running; send `start_fix` or `attach` first")
        })
    }

    fn follow(&mut self, project: ProjectId, remediation: Option<RemediationId>, subject: Subject) {
        let (frames, relayed) = mpsc::channel(32);
        (self.relay, self.relayed) = (JoinSet::new(), relayed);
        let api = self.caller.api.clone();
        self.relay.spawn(Relay { api, project, remediation, frames }.run(subject));
    }

    fn follow_job(&mut self, job: Job, after: i64) {
        self.caller.api.links.jobs.notify();
        let remediation = job.repair_request().and_then(|request| match request.subject {
            nightmend_core::Subject::Remediation { id, .. } => Some(id),
            nightmend_core::Subject::Defect { .. } => None,
        });
        self.followed = Some(job.clone().into());
        self.follow(job.project.clone(), remediation, Subject::Job { job: job.into(), after });
    }

    async fn attach(&mut self, fields: &Value) -> Result<()> {
        let job = self
            .caller
            .api
            .store
            .job(&self.enter(Role::Viewer).await?, &required(fields, "job_id")?.into())
            .await?;
        if (job.kind == Triage::KIND) != (self.protocol == Protocol::Triage) {
            return Err(ApiError::invalid(format!(
                "that is a {} job; attach to it on the other socket",
                job.kind
            )));
        }
        self.follow_job(job, fields["after"].as_i64().unwrap_or(0).max(0));
        Ok(())
    }

    /// The graph's job is the one that is followed, since its phases are CypherFix's.
    async fn start_triage(&mut self) -> Result<()> {
        let (project, store) = (self.enter(Role::Approver).await?, self.caller.store.clone());
        let graph = store.add_repository(&Repository::graph_of(&project)).await?;
        let filter = JobFilter { repository: Some(graph.id.clone()), ..JobFilter::default() };
        let newest = store.jobs(&project, &filter, &Paging::first(1)).await?.items.pop();
        if let Some(job) = newest.filter(|job| job.state == JobState::Running) {
            self.follow_job(job, 0);
            return Ok(());
        }
        let mut all = store.enrolled(&project).await?;
        all.retain(|repository| repository.id != graph.id);
        all.insert(0, graph);
        let jobs = store.triage_all(&project, &all).await?;
        self.follow_job(store.job(&project, &jobs[0]).await?, 0);
        Ok(())
    }

    async fn start_fix(&mut self, fields: &Value) -> Result<()> {
        let (project, store) = (self.enter(Role::Approver).await?, self.caller.store.clone());
        let placed =
            store.placed_remediation(&project, required(fields, "remediation_id")?).await?;
        let remediation: RemediationId = placed.remediation.id.clone();
        let job = match Fix::of(&self.caller, &project, &placed).await? {
            Fix::UnderWay(job) => job,
            Fix::Possible(repository) => store.begin_fix(&repository, &remediation).await?,
            Fix::OnOffer(candidate) => {
                self.followed = None;
                self.follow(project, Some(remediation), Subject::Offer(candidate.id));
                return Ok(());
            }
        };
        self.follow_job(store.job(&project, &job).await?, 0);
        Ok(())
    }

    async fn decide(&self, fields: &Value) -> Result<()> {
        let (project, job, block) =
            (self.enter(Role::Approver).await?, self.job()?, required(fields, "block_id")?);
        let (choice, note) = (
            required(fields, "decision")?.to_owned(),
            one_line(text(fields, "reason").unwrap_or_default(), 500),
        );
        let (store, mut listener) = (&self.caller.store, self.caller.api.links.events.listen());
        let asked = tokio::time::timeout(WAIT_FOR_QUESTION, async {
            loop {
                let open = store.requests_of(job).await?;
                if !open.is_empty() {
                    return Ok::<_, StoreError>(open);
                }
                listener.wait().await;
            }
        });
        let request = asked
            .await
            .unwrap_or(Ok(Vec::new()))?
            .into_iter()
            .find(|open| open.question.key == block);
        let request = request.ok_or_else(|| {
            ApiError::new(StatusCode::CONFLICT, "that block does not wait for a decision")
        })?;
        store
            .answer(
                &project,
                &request.id,
                &Answer { choice, note, actor: self.caller.actor.clone() },
            )
            .await?;
        self.caller.api.links.notify_all();
        Ok(())
    }

    /// The followed job's own `stopped` answers, if it was still running.
    async fn stop(&mut self) -> Result<Option<Value>> {
        let mut stopped = Vec::new();
        if let Some(followed) = &self.followed {
            let (project, mut jobs) =
                (self.enter(Role::Approver).await?, vec![followed.id.clone()]);
            if followed.repository == Some(Repository::graph_of(&project).id) {
                jobs.extend(self.caller.api.store.awaited_triages(&project).await?);
            }
            for job in jobs {
                match self.caller.store.cancel(&project, &job).await {
                    Ok(()) => stopped.push(job),
                    Err(StoreError::Conflict(_)) => {}
                    Err(error) => return Err(error.into()),
                }
            }
            self.caller.api.links.notify_all();
            if stopped.contains(&followed.id) {
                return Ok(None);
            }
        }
        if stopped.is_empty() && self.protocol == Protocol::Triage {
            return Ok(None);
        }
        (self.relay, self.relayed) = (JoinSet::new(), mpsc::channel(1).1);
        Ok(Some(json!({"type": "stopped"})))
    }
}
