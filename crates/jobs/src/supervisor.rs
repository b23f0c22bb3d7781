//! The agent's link to its job: events, checkpoints, money, and the people who watch.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use nightmend_config::AgentSettings;
use nightmend_core::campaign::Plan;
use nightmend_core::{
    Allowance, Answer, BudgetLedger, Event, Fault, Journal, JournalScope, Question, Reservation,
    Spend, Stop, Supervisor, Unaffordable,
};
use nightmend_queue::JobContext;

pub(crate) struct JobSupervisor<'a> {
    context: &'a JobContext,
    allowance: Allowance,
    patience: Duration,
    /// A budget that the job shares with others has refused a call.
    pub ran_short: AtomicBool,
}

impl<'a> JobSupervisor<'a> {
    pub fn new(context: &'a JobContext, settings: &AgentSettings) -> Self {
        let allowance =
            Allowance { job: Spend::budget(settings.usd, settings.tokens), campaign: None };
        Self {
            context,
            allowance,
            ran_short: false.into(),
            patience: Duration::from_secs(settings.review_seconds.min(1 << 30)),
        }
    }

    pub fn for_campaign(mut self, plan: &Plan) -> Self {
        self.allowance = Allowance {
            job: self.allowance.job.at_most(plan.budget.for_runs(1)),
            campaign: Some((plan.name.clone(), plan.budget.whole())),
        };
        self
    }
}

#[async_trait]
impl Journal for JobSupervisor<'_> {
    async fn say(&self, phase: &str, description: &str) -> Result<(), Fault> {
        self.context.say(phase, description).await
    }

    async fn recall(&self, scope: JournalScope, key: &str) -> Result<Option<String>, Fault> {
        self.context.recall(scope, key).await
    }

    async fn remember(&self, scope: JournalScope, key: &str, value: &str) -> Result<(), Fault> {
        self.context.remember(scope, key, value).await
    }
}

#[async_trait]
impl BudgetLedger for JobSupervisor<'_> {
    async fn reserve(&self, model: &str, most: Spend) -> Result<Reservation, Unaffordable> {
        let JobContext { store, lease, job, .. } = self.context;
        let outcome =
            store.reserve(lease, job, &self.allowance, model, most).await.map_err(Fault::from)?;
        outcome.map_err(|shortfall| {
            self.ran_short.store(shortfall.is_shared, Ordering::Relaxed);
            Unaffordable::OverBudget(shortfall.message)
        })
    }

    async fn settle(&self, reservation: Reservation, spent: Spend) -> Result<(), Fault> {
        self.context
            .store
            .settle(&self.context.lease, &reservation, spent)
            .await
            .map_err(Fault::from)
    }
}

#[async_trait]
impl Supervisor for JobSupervisor<'_> {
    async fn emit(&self, event: &Event) -> Result<(), Fault> {
        self.context.emit(event).await
    }

    async fn guidance(&self) -> Result<Vec<String>, Fault> {
        self.context.store.guidance(&self.context.job.id).await.map_err(Fault::from)
    }

    async fn review(&self, question: Question) -> Result<Answer, Stop> {
        self.context.ask_and_wait(question, self.patience).await
    }
}
