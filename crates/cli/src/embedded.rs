//! Runs jobs in this process, and shows their progress until they end.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nightmend_config::ScanPolicy;
use nightmend_core::{Fault, Job, JobId, JobState, NewJob, Repository, TargetKind, time};
use nightmend_jobs::Engine;
use nightmend_queue::{Links, Worker, WorkerOptions};
use nightmend_store::Store;

use crate::invocation::{INTERRUPTED, Invocation};
use crate::output;

/// The job that was asked for, and the others that its repository had meanwhile.
pub struct Ended {
    pub first: Job,
    pub others: Vec<Job>,
}

/// Enqueues one job for each stored repository, and works until none has any left that can go on.
pub async fn work(
    invocation: &Invocation,
    store: &Store,
    engine: &Arc<Engine>,
    requests: &[(&Repository, NewJob)],
) -> Result<Vec<Ended>> {
    let requests =
        Vec::from_iter(requests.iter().map(|(repository, job)| (*repository, Some(job))));
    let watches = watch(invocation, store, engine, &requests).await?;
    if let Some(error) = engine.full_disk.get() {
        bail!("{error}");
    }
    let mut all = Vec::new();
    for Watch { repository, first, seen, .. } in watches {
        let mut ended =
            Ended { first: store.job(&repository.project, &first).await?, others: Vec::new() };
        for id in seen.keys().filter(|id| **id != first) {
            ended.others.push(store.job(&repository.project, id).await?);
        }
        all.push(ended);
    }
    Ok(all)
}

/// The same for one repository.
pub async fn work_one(
    invocation: &Invocation,
    store: &Store,
    engine: &Arc<Engine>,
    repository: &Repository,
    job: NewJob,
) -> Result<Ended> {
    Ok(work(invocation, store, engine, &[(repository, job)]).await?.remove(0))
}

/// What a finished job returned, or else why it returned nothing.
pub fn result_of(job: Job) -> Result<serde_json::Value> {
    job.result.with_context(|| job.error.unwrap_or_else(|| "the job was cancelled".to_owned()))
}

/// Works on the jobs that these repositories already have.
pub async fn finish(
    invocation: &Invocation,
    store: &Store,
    engine: &Arc<Engine>,
    repositories: &[Repository],
) -> Result<()> {
    let requests = Vec::from_iter(repositories.iter().map(|repository| (repository, None)));
    watch(invocation, store, engine, &requests).await.map(drop)
}

async fn watch<'a>(
    invocation: &Invocation,
    store: &Store,
    engine: &Arc<Engine>,
    requests: &[(&'a Repository, Option<&NewJob>)],
) -> Result<Vec<Watch<'a>>> {
    // No job should start on a machine where none could finish.
    if requests.iter().any(|(repository, _)| repository.target.kind != TargetKind::Graph) {
        engine.toolbox().await?;
    }
    engine.scanner(ScanPolicy::default()).await?;
    let lock = WorkerLock::announce(&invocation.home.join("workers"), store).await?;
    let started = time::now();
    let mut watches = Vec::new();
    for (repository, job) in requests {
        watches.push(Watch {
            repository,
            first: match job {
                Some(job) => store.enqueue(job).await?,
                None => JobId::generate(),
            },
            seen: BTreeMap::new(),
            ended: false,
        });
    }
    let options = WorkerOptions {
        drain: Duration::ZERO,
        repositories: Some(requests.iter().map(|(repository, _)| repository.id.clone()).collect()),
        ..WorkerOptions::new(&lock.name, &invocation.settings.queue)
    };
    let (links, shutdown) = (Links::default(), invocation.interrupted.child_token());
    let mut listener = links.events.listen();
    let worker = nightmend_jobs::register(Worker::new(store.clone(), links, options), engine);
    let mut worker = tokio::spawn(worker.run(shutdown.clone()));
    let follow = async {
        while watches.iter().any(|watch| !watch.ended) {
            listener.wait().await;
            for watch in watches.iter_mut().filter(|watch| !watch.ended) {
                watch.catch_up(store, started).await?;
            }
        }
        anyhow::Ok(())
    };
    tokio::select! {
            followed = follow => {
                shutdown.cancel();
                worker.await??;
                followed?;
    // A worker does this every few minutes.
    let downloads = engine.downloads();
    tokio::task::spawn_blocking(move || downloads.trim()).await?;
            }
            stopped = &mut worker => {
                stopped??;
                bail!(INTERRUPTED);
            }
        }
    Ok(watches)
}

struct Watch<'a> {
    repository: &'a Repository,
    first: JobId,
    /// The last event read from each job.
    seen: BTreeMap<JobId, i64>,
    ended: bool,
}

impl Watch<'_> {
    async fn catch_up(&mut self, store: &Store, started: time::Millis) -> Result<()> {
        let Repository { project, id, .. } = self.repository;
        let jobs = store.repository_jobs(project, id, &self.first).await?;
        self.ended =
            jobs.iter().all(|job| job.state.is_finished() || job.state == JobState::Parked);
        for job in jobs {
            self.seen.entry(job.id).or_default();
        }
        let mut events = Vec::new();
        for (job, last) in &mut self.seen {
            let new = store.events(project, job, *last).await?;
            *last = new.last().map_or(*last, |event| event.number);
            events.extend(new);
        }
        events.sort_by_key(|event| event.at);
        for event in events.iter().filter(|event| event.at >= started) {
            output::repair::event(self.repository.short_name(), &event.event);
        }
        Ok(())
    }
}

/// A locked file that says this worker is alive. The lock dies with the process, so the next
/// command can take over its jobs at once, without waiting for their leases to run out.
struct WorkerLock {
    name: String,
    path: PathBuf,
    _lock: File,
}

impl WorkerLock {
    async fn announce(folder: &Path, store: &Store) -> Result<Self> {
        let fault = |error| Fault::io(format!("write to {}", folder.display()), &error);
        std::fs::create_dir_all(folder).map_err(fault)?;
        for entry in folder.read_dir().map_err(fault)?.flatten() {
            if File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
                let name = entry.file_name().to_string_lossy().into_owned();
                store.expire_leases_of(&name).await?;
                store.sign_off(&name).await?;
                let _ = std::fs::remove_file(entry.path());
            }
        }
        store.rescue_expired().await?;
        let name = format!("embedded-{}", JobId::generate());
        let path = folder.join(&name);
        let lock =
            File::create(&path).and_then(|file| file.lock().map(|()| file)).map_err(fault)?;
        Ok(Self { name, path, _lock: lock })
    }
}

impl Drop for WorkerLock {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}
