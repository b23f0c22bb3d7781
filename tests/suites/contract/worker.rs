use std::time::Duration;

use async_trait::async_trait;
use nightmend_core::ids::JobId;
use nightmend_core::job::{Job, JobState, NewJob, Stop};
use nightmend_queue::{Handler, JobContext, Signals, Worker, WorkerOptions};
use nightmend_store::Finished;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::Db;

on_both_databases!(
    each_way_of_ending_is_recorded,
    a_cancelled_job_is_stopped,
    shutdown_hands_the_job_back
);

/// Does what its payload says. One that hangs sends a receiver that closes when it is dropped.
struct Scripted(mpsc::UnboundedSender<oneshot::Receiver<()>>);

#[async_trait]
impl Handler for Scripted {
    async fn run(&self, context: &JobContext) -> Result<Finished, Stop> {
        match context.job.payload.as_str().unwrap() {
            "stumble" if context.job.attempts == 1 => Err(Stop::Retry("an outage".into())),
            "fail" => Err(Stop::Fail("hopeless".into())),
            "panic" => panic!("as the test asked"),
            "hang" => {
                let (_alive, dropped) = oneshot::channel();
                self.0.send(dropped).unwrap();
                std::future::pending().await
            }
            _ => Ok(context.store.finish(&context.lease, &json!("done")).await.unwrap()),
        }
    }
}

struct Running {
    db: Db,
    signals: Signals,
    shutdown: CancellationToken,
    hanging: mpsc::UnboundedReceiver<oneshot::Receiver<()>>,
    worker: tokio::task::JoinHandle<Result<(), nightmend_store::StoreError>>,
}

impl Running {
    fn start(db: Db) -> Self {
        let (signals, shutdown, (sender, hanging)) =
            (Signals::default(), CancellationToken::new(), mpsc::unbounded_channel());
        let options = WorkerOptions {
            name: "w".into(),
            concurrency: 2,
            lease: Duration::from_secs(12),
            first_backoff: Duration::ZERO,
            drain: Duration::ZERO,
            repositories: None,
        };
        let worker = Worker::new(db.store.clone(), signals.clone(), options)
            .handle("triage", Scripted(sender));
        Self { worker: tokio::spawn(worker.run(shutdown.clone())), db, signals, shutdown, hanging }
    }

    async fn enqueue(&self, script: &str) -> JobId {
        let id = self
            .db
            .store
            .enqueue(&NewJob { payload: json!(script), ..self.db.job() })
            .await
            .unwrap();
        self.signals.notify();
        id
    }

    async fn finished(&self, id: &JobId) -> Job {
        let mut listener = self.signals.listen();
        loop {
            match self.db.store.job(&self.db.repository.project, id).await.unwrap() {
                job if job.state.is_finished() => return job,
                _ => listener.wait().await,
            }
        }
    }
}

async fn each_way_of_ending_is_recorded(db: Db) {
    let running = Running::start(db);
    for (script, state, attempts) in [
        ("panic", JobState::Failed, 1),
        ("fail", JobState::Failed, 1),
        ("stumble", JobState::Done, 2),
    ] {
        let job = running.finished(&running.enqueue(script).await).await;
        assert_eq!(
            (job.state, job.attempts, job.error.is_some()),
            (state, attempts, state == JobState::Failed),
            "{script}"
        );
    }
}

async fn a_cancelled_job_is_stopped(db: Db) {
    let mut running = Running::start(db);
    let id = running.enqueue("hang").await;
    let dropped = running.hanging.recv().await.unwrap();
    assert!(running.db.store.cancel(&running.db.repository.project, &id).await.unwrap());
    dropped.await.unwrap_err();
    assert_eq!(running.finished(&id).await.state, JobState::Cancelled);
}

async fn shutdown_hands_the_job_back(db: Db) {
    let mut running = Running::start(db);
    let id = running.enqueue("hang").await;
    running.hanging.recv().await.unwrap();
    running.shutdown.cancel();
    running.worker.await.unwrap().unwrap();
    let job = running.db.store.job(&running.db.repository.project, &id).await.unwrap();
    assert_eq!((job.state, job.attempts), (JobState::Queued, 0));
}
