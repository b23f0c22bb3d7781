//! What RabbitMQ and Redis add, and what happens without them.

use std::time::Duration;

use lapin::options::QueueDeclareOptions;
use nightmend_config::Settings;
use nightmend_core::{
    JobId, Lane, NewJob, Repository, RepositoryId, Stop, Target, TargetKind, Triage,
};
use nightmend_queue::{Handler, JobContext, Links, Worker, WorkerOptions};
use nightmend_store::{Finished, LeaseRequest, Permit};
use nightmend_testkit::{free_port, postgres, required};
use tokio_util::sync::CancellationToken;

use crate::contract::{Db, LONG};

fn links(variables: &[(&str, &str)]) -> Links {
    let variables =
        variables.iter().map(|(name, value)| (format!("NIGHTMEND_{name}"), value.to_string()));
    Links::new(&Settings::load("", variables).unwrap()).unwrap()
}

#[tokio::test]
async fn redis_carries_signals_between_processes() {
    let (url, prefix) = (required("NIGHTMEND_TEST_REDIS"), JobId::generate());
    let [here, there] =
        [(); 2].map(|()| links(&[("REDIS_URL", &url), ("REDIS_PREFIX", prefix.as_str())]));
    let mut listener = there.events.listen();
    // A signal sent before the subscription is made is lost, as it may be.
    for _ in 0..200 {
        here.events.notify();
        if listener.wait().await {
            return;
        }
    }
    panic!("no signal came");
}

#[tokio::test]
async fn a_rate_limit_is_shared_with_redis_and_without() {
    let (db, prefix) = (Db::open(postgres::fresh_database().await).await, JobId::generate());
    let dead = format!("redis://127.0.0.1:{}", free_port());
    // The second round starts afresh only because the first left the database alone.
    for url in [required("NIGHTMEND_TEST_REDIS"), dead] {
        let mut turns = Vec::new();
        for _ in 0..3 {
            let process = links(&[("REDIS_URL", &url), ("REDIS_PREFIX", prefix.as_str())]);
            turns.push(process.acquire_permit(&db.store, "host", LONG, LONG).await.unwrap());
        }
        assert!(
            matches!(turns[..], [Permit::Granted(Duration::ZERO), Permit::Granted(soon), Permit::Denied(late)] if soon > LONG / 2 && late > LONG),
            "{turns:?}"
        );
    }
}

#[tokio::test]
async fn the_broker_holds_a_few_offers_and_gets_them_again_when_it_loses_them() {
    let (db, url, prefix) = (
        Db::open(postgres::fresh_database().await).await,
        required("NIGHTMEND_TEST_RABBITMQ"),
        JobId::generate(),
    );
    let mut ids = Vec::new();
    for priority in (0..40).rev() {
        ids.push(db.store.enqueue(&NewJob { priority, ..db.job() }).await.unwrap());
    }
    let urgent = db.store.enqueue(&NewJob { lane: Lane::Interactive, ..db.job() }).await.unwrap();
    let worker = LeaseRequest {
        worker: "busy".into(),
        kinds: vec!["triage".into()],
        repositories: None,
        length: LONG,
    };
    db.store.heartbeat(&worker, 1).await.unwrap();
    let links = links(&[("BROKER_URL", &url), ("BROKER_PREFIX", prefix.as_str())]);
    let connection = lapin::Connection::connect(&url, Default::default()).await.unwrap();
    let channel = connection.create_channel().await.unwrap();
    // Were the scheduler to declare them otherwise, the broker would refuse it, and nothing would come.
    let mut quorum = lapin::types::FieldTable::default();
    quorum.insert("x-queue-type".into(), lapin::types::AMQPValue::LongString("quorum".into()));
    for lane in Lane::ALL {
        let durable = QueueDeclareOptions { durable: true, ..Default::default() };
        channel
            .queue_declare(format!("{prefix}.triage.{lane}").into(), durable, quorum.clone())
            .await
            .unwrap();
    }
    let shutdown = CancellationToken::new();
    tokio::spawn(nightmend_queue::Scheduler { links, ..db.scheduler() }.run(shutdown.clone()));
    let take = async |lane: &str, count: usize| {
        let queue = format!("{prefix}.triage.{lane}");
        let mut taken = Vec::new();
        while taken.len() < count {
            match channel.basic_get(queue.as_str().into(), Default::default()).await.unwrap() {
                Some(message) => {
                    message.ack(Default::default()).await.unwrap();
                    taken.push(JobId::from(String::from_utf8(message.data.clone()).unwrap()));
                }
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
        taken
    };
    let best: Vec<JobId> = ids.into_iter().rev().take(8).collect();
    let taken = tokio::time::timeout(LONG, async {
        (take("interactive", 1).await, take("batch", 16).await)
    })
    .await;
    assert_eq!(taken.unwrap(), (vec![urgent], [best.clone(), best].concat()));
    shutdown.cancel();
}

/// Has the caches of one repository, and says whose job it ran.
struct Warm(RepositoryId, tokio::sync::mpsc::UnboundedSender<RepositoryId>);

#[async_trait::async_trait]
impl Handler for Warm {
    async fn run(&self, context: &JobContext) -> Result<Finished, Stop> {
        self.1.send(context.job.repository.clone().unwrap()).unwrap();
        Ok(context.store.finish(&context.lease, &serde_json::json!({})).await.unwrap())
    }

    fn warm_repositories(&self) -> Vec<RepositoryId> {
        vec![self.0.clone()]
    }
}

#[tokio::test]
async fn a_worker_takes_the_offered_job_whose_caches_it_has_first_and_loses_no_other() {
    let (db, prefix) = (Db::open(postgres::fresh_database().await).await, JobId::generate());
    let url = required("NIGHTMEND_TEST_RABBITMQ");
    let links = links(&[("BROKER_URL", &url), ("BROKER_PREFIX", prefix.as_str())]);
    let mut repositories = Vec::new();
    for priority in 0..4 {
        let target =
            Target { kind: TargetKind::Url, location: format!("https://git.example/{priority}") };
        let repository = Repository::new(&db.repository.project, target);
        db.store.add_repository(&repository).await.unwrap();
        let job = NewJob::for_repository(&repository, &Triage::default(), Lane::Batch);
        db.store.enqueue(&NewJob { priority, ..job }).await.unwrap();
        repositories.push(repository.id);
    }
    let ((sender, mut ran), shutdown) =
        (tokio::sync::mpsc::unbounded_channel(), CancellationToken::new());
    let options =
        WorkerOptions { concurrency: 1, ..WorkerOptions::new("warm", &Default::default()) };
    let worker = Worker::new(db.store.clone(), links.clone(), options);
    tokio::spawn(
        worker.handle("triage", Warm(repositories[3].clone(), sender)).run(shutdown.clone()),
    );
    tokio::spawn(nightmend_queue::Scheduler { links, ..db.scheduler() }.run(shutdown.clone()));
    let mut order = Vec::new();
    while order.len() < 4 {
        order.push(ran.recv().await.unwrap());
    }
    assert_eq!(order[0], repositories[3]);
    assert!(repositories.iter().all(|one| order.contains(one)));
    shutdown.cancel();
}
