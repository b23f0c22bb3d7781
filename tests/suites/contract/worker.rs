use std::time::Duration;

use async_trait::async_trait;
use nightmend_core::{
    Answer, Fault, Job, JobId, JobState, Journal, JournalScope, Lane, NewJob, Question, Stop,
};
use nightmend_queue::{Handler, JobContext, Links, Worker, WorkerOptions};
use nightmend_store::{Finished, Paging};
use nightmend_testkit::eventually;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::Db;

on_both_databases!(
    each_way_of_ending_is_recorded,
    a_cancelled_job_is_stopped,
    shutdown_hands_the_job_back,
    shutdown_lets_a_job_finish_but_starts_no_other,
    a_parked_job_frees_its_worker_and_resumes_on_another,
    a_suspect_runs_alone,
    a_full_worker_takes_one_more_job_for_a_person,
    a_broken_machine_spends_no_attempts,
);

/// Does what its payload says. One that hangs sends a sender, which lets it finish and which
/// closes when it is dropped.
struct Scripted(mpsc::UnboundedSender<oneshot::Sender<()>>);

#[async_trait]
impl Handler for Scripted {
    async fn run(&self, context: &JobContext) -> Result<Finished, Stop> {
        match context.job.payload.as_str().unwrap() {
            "stumble" if context.job.attempts == 1 => Err(Stop::Retry("an outage".into())),
            "fail" => Err(Stop::Fail("hopeless".into())),
            "panic" => panic!("as the test asked"),
            "hang" => {
                let (release, released) = oneshot::channel();
                self.0.send(release).unwrap();
                released.await.unwrap();
                Ok(context.store.finish(&context.lease, &json!("released")).await.unwrap())
            }
            "ask" => {
                let earlier = context.recall(JournalScope::Job, "patch").await.unwrap();
                context.remember(JournalScope::Job, "patch", "so far").await.unwrap();
                let (key, summary) = ("k".into(), "Go on?".into());
                let answer = context
                    .ask(Question {
                        holds: Vec::new(),
                        key,
                        summary,
                        choices: vec!["yes".into()],
                        detail: json!(null),
                    })
                    .await?;
                Ok(context
                    .store
                    .finish(&context.lease, &json!([earlier, answer.choice]))
                    .await
                    .unwrap())
            }
            _ => Ok(context.store.finish(&context.lease, &json!("done")).await.unwrap()),
        }
    }
}

struct Broken;

#[async_trait]
impl Handler for Broken {
    async fn run(&self, _: &JobContext) -> Result<Finished, Stop> {
        Err(Stop::Retry("no engine".into()))
    }

    async fn check_machine(&self) -> Result<(), Fault> {
        Err(Fault::new("no engine"))
    }
}

struct Running {
    db: Db,
    links: Links,
    liveness: nightmend_queue::Liveness,
    shutdown: CancellationToken,
    hanging: mpsc::UnboundedReceiver<oneshot::Sender<()>>,
    worker: tokio::task::JoinHandle<Result<(), nightmend_store::StoreError>>,
}

impl Running {
    fn start(db: Db) -> Self {
        Self::draining(db, Duration::ZERO)
    }

    fn draining(db: Db, drain: Duration) -> Self {
        let (links, shutdown, (sender, hanging)) =
            (Links::default(), CancellationToken::new(), mpsc::unbounded_channel());
        let options = WorkerOptions {
            name: "w".into(),
            concurrency: 2,
            lease: Duration::from_secs(12),
            first_backoff: Duration::ZERO,
            drain,
            repositories: None,
            brief_kinds: vec!["triage".into()],
        };
        let worker = Worker::new(db.store.clone(), links.clone(), options)
            .handle("triage", Scripted(sender))
            .handle("broken", Broken);
        Self {
            liveness: worker.liveness.clone(),
            worker: tokio::spawn(worker.run(shutdown.clone())),
            db,
            links,
            shutdown,
            hanging,
        }
    }

    async fn enqueue(&self, script: &str) -> JobId {
        let id = self
            .db
            .store
            .enqueue(&NewJob { payload: json!(script), ..self.db.job() })
            .await
            .unwrap();
        self.links.jobs.notify();
        id
    }

    async fn finished(&self, id: &JobId) -> Job {
        self.until(id, JobState::is_finished).await
    }

    async fn until(&self, id: &JobId, wanted: fn(JobState) -> bool) -> Job {
        let mut listener = self.links.jobs.listen();
        loop {
            match self.db.store.job(&self.db.repository.project, id).await.unwrap() {
                job if wanted(job.state) => return job,
                _ => drop(listener.wait().await),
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
    let mut release = running.hanging.recv().await.unwrap();
    running.db.store.cancel(&running.db.repository.project, &id).await.unwrap();
    release.closed().await;
    assert_eq!(running.finished(&id).await.state, JobState::Cancelled);
}

async fn shutdown_hands_the_job_back(db: Db) {
    let mut running = Running::start(db);
    let id = running.enqueue("hang").await;
    let _release = running.hanging.recv().await.unwrap();
    running.shutdown.cancel();
    running.worker.await.unwrap().unwrap();
    let job = running.db.store.job(&running.db.repository.project, &id).await.unwrap();
    assert_eq!((job.state, job.attempts), (JobState::Queued, 0));
}

async fn shutdown_lets_a_job_finish_but_starts_no_other(db: Db) {
    let mut running = Running::draining(db, super::LONG);
    let mut ids = Vec::new();
    for _ in 0..3 {
        ids.push(running.enqueue("hang").await);
    }
    let held = [running.hanging.recv().await.unwrap(), running.hanging.recv().await.unwrap()];
    running.shutdown.cancel();
    held.into_iter().for_each(|release| release.send(()).unwrap());
    running.worker.await.unwrap().unwrap();
    for (id, state) in ids.iter().zip([JobState::Done, JobState::Done, JobState::Queued]) {
        assert_eq!(
            running.db.store.job(&running.db.repository.project, id).await.unwrap().state,
            state
        );
    }
}

async fn a_parked_job_frees_its_worker_and_resumes_on_another(db: Db) {
    let (first, project) = (Running::draining(db, super::LONG), Default::default());
    let [answered, cancelled] = [first.enqueue("ask").await, first.enqueue("ask").await];
    for id in [&answered, &cancelled] {
        first.until(id, |state| state == JobState::Parked).await;
    }
    first.shutdown.cancel();
    first.worker.await.unwrap().unwrap();
    let second = Running::start(first.db);
    let store = &second.db.store;
    store.cancel(&project, &cancelled).await.unwrap();
    let open = store.open_requests(&project, &Paging::first(10)).await.unwrap().items;
    assert_eq!((open.len(), &open[0].job), (1, &answered));
    let answer = Answer { choice: "yes".into(), note: String::new(), actor: "reviewer".into() };
    store.answer(&project, &open[0].id, &answer).await.unwrap();
    let job = second.finished(&answered).await;
    assert_eq!((job.result, job.attempts), (Some(json!(["so far", "yes"])), 1));
}

async fn a_suspect_runs_alone(db: Db) {
    let job = |priority, script| NewJob { priority, payload: json!(script), ..db.job() };
    let before = db.store.enqueue(&job(0, "hang")).await.unwrap();
    let suspect = db.store.enqueue(&job(1, "hang")).await.unwrap();
    let after = db.store.enqueue(&job(2, "")).await.unwrap();
    db.tamper("UPDATE jobs SET crashes = 2 WHERE urgency % 8 = 1").await;
    let mut running = Running::start(db);
    let release = running.hanging.recv().await.unwrap();
    running.until(&suspect, |state| state == JobState::Running).await;
    assert!(running.hanging.is_empty(), "the suspect started beside another job");
    release.send(()).unwrap();
    let release = running.hanging.recv().await.unwrap();
    assert_eq!(running.finished(&before).await.state, JobState::Done);
    assert_eq!(running.until(&after, |_| true).await.state, JobState::Queued);
    release.send(()).unwrap();
    assert_eq!(running.finished(&after).await.state, JobState::Done);
}

async fn a_broken_machine_spends_no_attempts(db: Db) {
    let running = Running::start(db);
    eventually("the worker is ready", || running.liveness.is_alive());
    let job = NewJob { kind: "broken".into(), max_attempts: 1, ..running.db.job() };
    let id = running.db.store.enqueue(&job).await.unwrap();
    eventually("the worker is not ready", || !running.liveness.is_alive());
    let job = running.until(&id, |state| state != JobState::Running).await;
    assert_eq!((job.state, job.attempts), (JobState::Queued, 0));
}

async fn a_full_worker_takes_one_more_job_for_a_person(db: Db) {
    let mut running = Running::start(db);
    let mut held = Vec::new();
    for _ in 0..2 {
        running.enqueue("hang").await;
        held.push(running.hanging.recv().await.unwrap());
    }
    let nightly = running.enqueue("finish").await;
    let asked = NewJob { payload: json!("finish"), lane: Lane::Interactive, ..running.db.job() };
    let asked = running.db.store.enqueue(&asked).await.unwrap();
    assert_eq!(running.finished(&asked).await.state, JobState::Done);
    assert_eq!(running.until(&nightly, |_| true).await.state, JobState::Queued);
    held.into_iter().for_each(|release| release.send(()).unwrap());
    assert_eq!(running.finished(&nightly).await.state, JobState::Done);
}
