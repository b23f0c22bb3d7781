//! `nightmend migrate`, `ready`, and the roles that run until stopped: `api`, `scheduler`, `worker`, and
//! `serve`, which is all three.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::serve::ListenerExt;
use nightmend_core::text::{one_line, root_cause};
use nightmend_core::{Discover, JobId, Lane, NewJob, Payload, Triage};
use nightmend_jobs::{Engine, JobError};
use nightmend_queue::{Links, Liveness, Scheduler, Worker, WorkerOptions};
use nightmend_server::Health;
use nightmend_store::{Store, StoreError};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::arguments::{Listen, Work};
use crate::invocation::{Invocation, actor_name};
use crate::{Exit, output};

const SCHEMA_CHECKS: Duration = Duration::from_secs(5);
const API_PORT: u16 = 8090;
const SCHEDULER_PORT: u16 = 8091;
const WORKER_PORT: u16 = 8092;
/// How long requests under way may go on after a shutdown.
const LAST_REQUESTS: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Roles {
    pub api: bool,
    pub scheduler: bool,
    pub worker: Option<Work>,
}

pub async fn migrate(invocation: &Invocation) -> Result<Exit> {
    invocation.store().await?;
    output::message(invocation, "The database is up to date.")
}

/// For a container's health check, whose image has no other client.
pub async fn ready(listen: Listen) -> Result<Exit> {
    let mut address = listen.listen.unwrap_or((Ipv4Addr::LOCALHOST, API_PORT).into());
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let client = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(5)).build()?;
    let (exit, text) = match client.get(format!("http://{address}/readyz")).send().await {
        Ok(answer) if answer.status().is_success() => (Exit::Done, "ready".to_owned()),
        Ok(answer) => (Exit::Found, answer.text().await.unwrap_or_default()),
        Err(error) => {
            (Exit::Found, format!("nothing answers at {address}: {}", root_cause(&error)))
        }
    };
    output::print(&format!("{}\n", one_line(&text, 200)))?;
    Ok(exit)
}

pub async fn play(invocation: &Invocation, roles: Roles, listen: Listen) -> Result<Exit> {
    let (settings, shutdown) = (&invocation.settings, &invocation.interrupted);
    let (links, store) = (Links::new(settings)?, invocation.store().await?);
    let engine = Arc::new(invocation.engine_with(settings.clone())?.in_fleet(&store));
    let worker = match &roles.worker {
        Some(work) => {
            engine.scanner(nightmend_config::ScanPolicy::default()).await?;
            Some(worker(&engine, &store, &links, work).await?)
        }
        None => None,
    };
    let scheduler = roles.scheduler.then(|| Scheduler {
        store: store.clone(),
        links: links.clone(),
        job_for: |repository| NewJob::triage(repository, &Triage::default(), Lane::Batch),
        job_for_source: |project, source| {
            NewJob::discover(project, &Discover { source: source.url.clone() }, Lane::Batch)
        },
        poll: Duration::from_secs(settings.publish.poll_seconds.max(1)),
        retention: Duration::from_secs(u64::from(settings.queue.keep_days) * 24 * 3600),
        metrics_interval: Duration::from_secs(settings.metrics.census_seconds.max(1).into()),
        liveness: Liveness::default(),
    });
    let liveness = worker
        .iter()
        .map(|worker| &worker.liveness)
        .chain(scheduler.iter().map(|scheduler| &scheduler.liveness));
    let health = Health { store: store.clone(), roles: liveness.cloned().collect() };
    if let Some(address) = settings.metrics.listen {
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}, which `metrics.listen` names"))?;
        tokio::spawn(axum::serve(listener, health.clone().router_with_metrics()).into_future());
    }
    let router = if roles.api {
        nightmend_server::check_settings(settings)?;
        health.router().merge(invocation.api(&store, links, &engine).router())
    } else {
        health.router_with_metrics()
    };
    let listener = bind(&roles, listen.listen).await?;
    tracing::info!("listening on http://{}", listener.local_addr()?);
    if roles.api && roles.worker.is_some() {
        let address = listener.local_addr()?;
        if let Some(link) =
            nightmend_server::first_link(&store, settings, address, &actor_name(None)).await?
        {
            eprintln!("Sign in as an admin with this link. It works once, within an hour:\n{link}");
        }
    }
    if roles.api && settings.git.hosts.is_empty() {
        tracing::warn!("`git.hosts` is empty, so the API will take no repository");
    }
    // Health checks are answered for as long as jobs drain.
    let drained = CancellationToken::new();
    let server = tokio::spawn(
        // A small frame must not wait for the last one to be acknowledged.
        axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), router)
            .with_graceful_shutdown(drained.clone().cancelled_owned())
            .into_future(),
    );
    let schedule = async {
        let Some(scheduler) = scheduler else { return Ok(()) };
        tokio::select! {
            () = scheduler.run(shutdown.clone()) => Ok(()),
            never = repeat(Duration::from_secs(10), || nightmend_jobs::share_advisories(&engine, &store)) => match never {},
        }
    };
    let work = async {
        let Some(worker) = worker else { return Ok(()) };
        tokio::select! {
            ended = worker.run(shutdown.clone()) => ended,
            never = repeat(Duration::from_secs(300), || engine.trim_cache()) => match never {},
        }
    };
    let watch = async { Ok(stop_if_outdated(&store, shutdown).await) };
    let ((), (), outdated) = tokio::try_join!(schedule, work, watch)?;
    drained.cancel();
    let _ = timeout(LAST_REQUESTS, server).await;
    outdated.map_or(Ok(Exit::Done), |error| Err(error.into()))
}

/// Returns at shutdown. A role that went on under a newer schema would drop the fields that it does not know.
async fn stop_if_outdated(store: &Store, shutdown: &CancellationToken) -> Option<StoreError> {
    let outdated = async {
        loop {
            sleep(SCHEMA_CHECKS).await;
            if let Err(error @ StoreError::SchemaTooNew { .. }) = store.check_schema().await {
                return error;
            }
        }
    };
    let error = shutdown.run_until_cancelled(outdated).await;
    shutdown.cancel();
    error
}

async fn worker(engine: &Arc<Engine>, store: &Store, links: &Links, work: &Work) -> Result<Worker> {
    let (id, host) = (JobId::generate(), nix::unistd::gethostname()?);
    let name = format!("{}-{}", host.display(), id.as_str().rsplit('-').next().unwrap_or_default());
    let mut options = WorkerOptions::new(&name, &engine.settings.queue);
    options.concurrency = work.concurrency.filter(|n| *n > 0).unwrap_or(options.concurrency);
    options.brief_kinds = vec![Triage::KIND.to_owned()];
    let worker =
        nightmend_jobs::register(Worker::new(store.clone(), links.clone(), options), engine);
    let known = worker.kinds();
    for kind in &work.kinds {
        ensure!(
            known.contains(kind),
            "`{kind}` is not a kind of job; the kinds are {}",
            known.join(", ")
        );
    }
    // Better not to start than to take jobs and fail each one.
    let sandbox = engine.toolbox().await?.sandbox.name();
    tracing::info!(name, sandbox, "the worker has started");
    Ok(worker.keep(|kind| work.kinds.is_empty() || work.kinds.iter().any(|wanted| wanted == kind)))
}

async fn bind(roles: &Roles, given: Option<SocketAddr>) -> Result<TcpListener> {
    let port = if roles.api {
        API_PORT
    } else if roles.scheduler {
        SCHEDULER_PORT
    } else {
        WORKER_PORT
    };
    let address = given.unwrap_or((Ipv4Addr::LOCALHOST, port).into());
    let bound = match TcpListener::bind(address).await {
        // A second worker on one machine should not need a flag only for its metrics.
        Err(_) if given.is_none() && !roles.api => {
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await
        }
        bound => bound,
    };
    bound.with_context(|| format!("cannot listen on {address} (--listen chooses another address)"))
}

async fn repeat<T, F: Future<Output = Result<T, JobError>>>(
    pause: Duration,
    chore: impl Fn() -> F,
) -> Infallible {
    loop {
        if let Err(error) = chore().await {
            tracing::warn!(%error, "upkeep will be tried again");
        }
        sleep(pause).await;
    }
}
