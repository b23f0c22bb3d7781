//! Jobs: their payloads, states and ways of ending.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::budget::BudgetLedger;
use crate::campaign::Assignment;
use crate::event::Event;
use crate::ids::{CandidateId, Fingerprint, JobId, ProjectId, RemediationId, RepositoryId, TreeId};
use crate::question::{Answer, Question};
use crate::repair::{RepairRequest, Subject};
use crate::stage::{Fault, Journal};
use crate::target::Repository;
use crate::time::Millis;
use crate::trace::TraceParent;

word_enum! {
    JobState {
        Queued = "queued",
        Running = "running",
        /// Waits for a person's answer, and holds no worker.
        Parked = "parked",
        Done = "done",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

impl JobState {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

word_enum! {
    /// Work that a person waits for overtakes the night's batch.
    Lane { Interactive = "interactive", Batch = "batch" }
}

pub const KINDS: [&str; 4] = [Triage::KIND, Codefix::KIND, Publish::KIND, Discover::KIND];

/// The payload of one kind of job.
pub trait Payload: Serialize + serde::de::DeserializeOwned {
    const KIND: &str;
}

#[derive(Debug, Clone, PartialEq)]
pub struct NewJob {
    pub project: ProjectId,
    pub repository: Option<RepositoryId>,
    pub kind: String,
    pub payload: serde_json::Value,
    pub lane: Lane,
    /// Within a lane, lower runs first.
    pub priority: u32,
    /// How long from now it may first run.
    pub delay: Duration,
    /// Of the jobs that share this key, at most one runs and one waits.
    pub serial_key: Option<String>,
    /// Any other job with its key would do its work too, so it never replaces one.
    pub stands_in: bool,
    pub max_attempts: u32,
    pub trace: TraceParent,
}

impl NewJob {
    pub fn new<P: Payload>(project: &ProjectId, payload: &P) -> Self {
        Self {
            project: project.clone(),
            repository: None,
            kind: P::KIND.to_owned(),
            payload: serde_json::to_value(payload).unwrap_or_default(),
            lane: Lane::Batch,
            priority: 0,
            delay: Duration::ZERO,
            serial_key: None,
            stands_in: false,
            // With the default backoff, the night outlasts a quarter of an hour's outage.
            max_attempts: 10,
            trace: TraceParent::without_cause(),
        }
    }

    pub fn for_repository<P: Payload>(repository: &Repository, payload: &P, lane: Lane) -> Self {
        Self {
            repository: Some(repository.id.clone()),
            ..Self::new(&repository.project, payload).in_lane(lane)
        }
    }

    /// Asking for the very same work again joins the job that already waits for it.
    pub fn alone<P: Payload>(repository: &Repository, payload: &P, lane: Lane) -> Self {
        let job = Self::for_repository(repository, payload, lane);
        let key = crate::digest::key([P::KIND, repository.id.as_str(), &job.payload.to_string()]);
        Self { serial_key: Some(key), ..job }
    }

    /// A repository, and so each of its branches, has one publisher at a time.
    pub fn publish(repository: &Repository, publish: &Publish, lane: Lane) -> Self {
        Self {
            serial_key: Some(format!("publish {}", repository.id)),
            ..Self::for_repository(repository, publish, lane)
        }
    }

    pub fn repair(repository: &Repository, request: &RepairRequest, lane: Lane) -> Self {
        let work = Codefix::Repair(request.clone());
        match request.subject {
            Subject::Defect { .. } => Self::alone(repository, &work, lane),
            Subject::Remediation { .. } => Self::in_slot(repository, &request.slot(), &work, lane),
        }
    }

    /// One job at a time works on each slot.
    pub fn in_slot(repository: &Repository, slot: &str, work: &Codefix, lane: Lane) -> Self {
        Self {
            serial_key: Some(format!("codefix {} {}", repository.id, crate::digest::key([slot]))),
            ..Self::for_repository(repository, work, lane)
        }
    }

    pub fn discover(project: &ProjectId, discover: &Discover, lane: Lane) -> Self {
        let key = crate::digest::key([Discover::KIND, project.as_str(), &discover.source]);
        Self { serial_key: Some(key), ..Self::new(project, discover).in_lane(lane) }
    }

    fn in_lane(self, lane: Lane) -> Self {
        // A person would rather hear of an outage than wait it out.
        Self {
            lane,
            max_attempts: if lane == Lane::Interactive { 4 } else { self.max_attempts },
            ..self
        }
    }

    pub fn triage(repository: &Repository, triage: &Triage, lane: Lane) -> Self {
        Self {
            serial_key: Some(format!("triage {}", repository.id)),
            stands_in: triage.from_stored,
            ..Self::for_repository(repository, triage, lane)
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Job {
    pub id: JobId,
    pub project: ProjectId,
    pub repository: Option<RepositoryId>,
    /// The repository's URL or folder.
    pub target: Option<String>,
    pub kind: String,
    pub payload: serde_json::Value,
    pub lane: Lane,
    pub state: JobState,
    pub attempts: u32,
    pub max_attempts: u32,
    /// Workers have died holding it, so it runs with no other job beside it.
    pub suspect: bool,
    /// The worker that holds it, or that ended it.
    pub worker: Option<String>,
    pub traceparent: TraceParent,
    pub result: Option<serde_json::Value>,
    pub error: Option<String>,
    pub created_at: Millis,
    pub finished_at: Option<Millis>,
}

impl Job {
    /// Whether a model may work in it.
    pub fn is_agents(&self) -> bool {
        matches!(
            self.codefix(),
            Some(Codefix::Repair(_) | Codefix::Campaign(Assignment { with_model: true, .. }))
        )
    }

    /// Whether it is a triage that asks the remote.
    pub fn fetches(&self) -> bool {
        self.kind == Triage::KIND && self.payload["from_stored"] != true
    }

    pub fn repair_request(&self) -> Option<RepairRequest> {
        match self.codefix() {
            Some(Codefix::Repair(request)) => Some(request),
            _ => None,
        }
    }

    pub fn codefix(&self) -> Option<Codefix> {
        Codefix::deserialize(&self.payload).ok()
    }
}

/// The right to work on a job. Every write made for the job checks the token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lease {
    pub job: JobId,
    pub token: i64,
}

/// How a job stopped short of being done.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stop {
    /// A fault of the infrastructure: try again after a backoff.
    Retry(String),
    /// Not now, through no fault of the job. The attempt is refunded.
    Snooze(Duration),
    /// Wait for a person. The attempt is refunded, and the checkpoints are kept.
    Park(Box<Question>),
    /// Trying again would not help.
    Fail(String),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Retry(fault.message)
    }
}

/// What a model's loop needs from the job that it runs in.
#[async_trait]
pub trait Supervisor: Journal + BudgetLedger {
    async fn emit(&self, event: &Event) -> Result<(), Fault>;
    /// Everything that people have said to the job, oldest first.
    async fn guidance(&self) -> Result<Vec<String>, Fault>;
    /// Waits a while for a person. Without an answer, gives the stop that parks the job.
    async fn review(&self, question: Question) -> Result<Answer, Stop>;
}

/// Fetch, scan and score a repository, then enqueue its fixes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Triage {
    /// Redo work that failed, could not be verified or was rejected.
    pub retry: bool,
    /// Only the advisories or the imports have changed, so what is stored will do, and the remote is not asked.
    pub from_stored: bool,
}

impl Triage {
    pub const FROM_STORED: Self = Self { retry: false, from_stored: true };

    pub fn retrying(retry: bool) -> Self {
        Self { retry, ..Self::default() }
    }
}

impl Payload for Triage {
    const KIND: &str = "triage";
}

/// What a triage or a verification saw.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Base {
    pub tree: TreeId,
    /// Absent for a folder, which is read as it is on disk.
    pub commit: Option<String>,
}

/// Make a candidate and run its gates.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "work", rename_all = "snake_case")]
pub enum Codefix {
    /// Upgrade the vulnerable packages of one lockfile.
    Upgrade {
        base: Base,
        lockfile: String,
        remediations: Vec<RemediationId>,
        /// Names the inputs, so that unchanged work is not done twice.
        attempt: String,
        /// Do it even so.
        retry: bool,
    },
    /// Apply one kind of codemod wherever it is needed. The fields are as for an upgrade.
    Codemod {
        base: Base,
        slot: String,
        remediations: Vec<RemediationId>,
        attempt: String,
        retry: bool,
    },
    /// Have the agent make a repair.
    Repair(RepairRequest),
    /// Check anyone's patch, which is kept in the mirror of the machine that it was given on.
    Patch { patch: String, findings: Vec<Fingerprint>, tests: Vec<String> },
    /// Check an approved candidate again because its base has moved.
    Recheck { candidate: CandidateId },
    /// Prepare one repository of a campaign.
    Campaign(Assignment),
}

impl Payload for Codefix {
    const KIND: &str = "codefix";
}

/// Bring a repository's pull requests in line with the decisions on its candidates.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Publish {
    /// A person at this machine asked for it, so the policy need not have turned publishing on.
    pub asked: bool,
}

impl Payload for Publish {
    const KIND: &str = "publish";
}

/// Look at a followed organisation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Discover {
    pub source: String,
}

impl Payload for Discover {
    const KIND: &str = "discover";
}
