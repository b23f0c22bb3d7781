//! `nightmend migrate`, `scheduler` and `worker`

use std::time::Duration;

use anyhow::{Result, ensure};
use nightmend_core::ids::JobId;
use nightmend_core::job::{Lane, NewJob, Triage};
use nightmend_queue::{Scheduler, Signals, Worker, WorkerOptions};

use crate::invocation::Invocation;
use crate::{Exit, output};

pub async fn migrate(invocation: &Invocation) -> Result<Exit> {
    invocation.store().await?;
    output::message(invocation, "The database is up to date.")
}

pub async fn scheduler(invocation: &Invocation) -> Result<Exit> {
    let scheduler = Scheduler {
        store: invocation.store().await?,
        job_for: |repository| NewJob::triage(repository, &Triage::default(), Lane::Batch),
        retention: Duration::from_secs(u64::from(invocation.settings.queue.keep_days) * 24 * 3600),
    };
    tracing::info!("the scheduler has started");
    scheduler.run(invocation.interrupted.clone()).await;
    Ok(Exit::Done)
}

pub async fn worker(
    invocation: &Invocation,
    kinds: &[String],
    concurrency: Option<usize>,
) -> Result<Exit> {
    let (store, engine) = (invocation.store().await?, invocation.engine()?);
    let (id, host) = (JobId::generate(), nix::unistd::gethostname()?);
    let name = format!("{}-{}", host.display(), id.as_str().rsplit('-').next().unwrap_or_default());
    let mut options = WorkerOptions::new(&name, &invocation.settings.queue);
    options.concurrency = concurrency.filter(|n| *n > 0).unwrap_or(options.concurrency);
    let worker = nightmend_jobs::register(Worker::new(store, Signals::default(), options), &engine);
    let known = worker.kinds();
    for kind in kinds {
        ensure!(
            known.contains(kind),
            "`{kind}` is not a kind of job; the kinds are {}",
            known.join(", ")
        );
    }
    // Better not to start than to take jobs and fail each one.
    engine.toolbox().await?;
    tracing::info!(name, "the worker has started");
    worker
        .keep(|kind| kinds.is_empty() || kinds.iter().any(|wanted| wanted == kind))
        .run(invocation.interrupted.clone())
        .await?;
    Ok(Exit::Done)
}
