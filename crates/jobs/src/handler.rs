//! Gives each kind of job to its function, with the settings that its project is to have.

use std::sync::Arc;

use async_trait::async_trait;
use nightmend_core::{
    Codefix, Discover, Fault, KINDS, Payload, Publish, RepositoryId, Stop, Triage,
};
use nightmend_queue::{Handler, JobContext, Worker};
use nightmend_store::Finished;

use crate::{Engine, codefix, discover, publish, triage};

/// Teaches a worker every kind of job.
pub fn register(worker: Worker, engine: &Arc<Engine>) -> Worker {
    let handler = |kind| JobHandler { kind, engine: Arc::clone(engine) };
    KINDS.into_iter().fold(worker, |worker, kind| worker.handle(kind, handler(kind)))
}

struct JobHandler {
    kind: &'static str,
    engine: Arc<Engine>,
}

#[async_trait]
impl Handler for JobHandler {
    async fn run(&self, context: &JobContext) -> Result<Finished, Stop> {
        let engine = &*self.engine.for_project(context).await?;
        let outcome = match self.kind {
            Triage::KIND => triage::triage(engine, context, &context.payload()?).await,
            Codefix::KIND => codefix::codefix(engine, context, context.payload()?).await,
            Publish::KIND => publish::publish(engine, context, &context.payload()?).await,
            Discover::KIND => discover::discover(engine, context, &context.payload()?).await,
            other => return Err(Stop::Fail(format!("no job is called {other}"))),
        };
        outcome.map_err(|error| {
            if error.is_disk_full() {
                self.engine.full_disk.get_or_init(|| error.to_string());
            }
            error.into_stop(context.job.lane)
        })
    }

    fn warm_repositories(&self) -> Vec<RepositoryId> {
        match self.kind {
            Codefix::KIND => nightmend_verify::repositories_in(&self.engine.layers()),
            _ => Vec::new(),
        }
    }

    async fn check_machine(&self) -> Result<(), Fault> {
        match self.kind {
            Triage::KIND | Codefix::KIND => self.engine.check_machine().await,
            _ => Ok(()),
        }
    }
}
