use std::time::Duration;

use nightmend_core::{JobId, Lane, NewJob, ProjectId, Triage};
use nightmend_store::Sink;
use serde_json::json;

use super::{Db, LONG};

on_both_databases!(
    a_large_project_does_not_starve_a_small_one,
    offers_are_bounded_shared_and_made_again,
    a_project_with_many_running_is_offered_less,
    an_offer_is_leased_once,
    each_sink_gets_each_notice,
    a_shared_file_is_replaced_whole,
);

impl Db {
    /// The default project gets twenty jobs, and then a small one gets two of a worse priority.
    async fn crowd(&self) -> Vec<JobId> {
        for _ in 0..20 {
            self.store.enqueue(&self.job()).await.unwrap();
        }
        let small = ProjectId::from("small");
        self.store.add_project(&small).await.unwrap();
        let job = NewJob { priority: 9000, ..NewJob::new(&small, &Triage::default()) };
        vec![self.store.enqueue(&job).await.unwrap(), self.store.enqueue(&job).await.unwrap()]
    }

    async fn offered(&self, window: u32, life: Duration) -> Vec<JobId> {
        let offers = self.store.offer("triage", Lane::Batch, window, life).await.unwrap();
        offers.new.into_iter().map(|offer| offer.job).collect()
    }
}

async fn a_large_project_does_not_starve_a_small_one(db: Db) {
    for job in db.crowd().await {
        let pair = [db.lease_for(LONG).await.unwrap().0.id, db.lease_for(LONG).await.unwrap().0.id];
        assert!(pair.contains(&job));
    }
}

async fn offers_are_bounded_shared_and_made_again(db: Db) {
    let small = db.crowd().await;
    let first = db.offered(6, LONG).await;
    assert!(first[..2].contains(&small[0]) && first[2..4].contains(&small[1]), "{first:?}");
    let standing = [first, db.offered(6, LONG).await, db.offered(6, LONG).await].concat();
    assert_eq!(standing.len(), 6);
    let again = db.offered(6, Duration::ZERO).await;
    assert!(again.len() >= 5 && again.iter().all(|job| standing.contains(job)));
}

async fn a_project_with_many_running_is_offered_less(db: Db) {
    for _ in 0..3 {
        db.leased().await;
    }
    let small = db.crowd().await;
    assert_eq!(db.offered(2, LONG).await, small);
}

async fn an_offer_is_leased_once(db: Db) {
    db.crowd().await;
    let later = db.store.enqueue(&NewJob { delay: LONG, ..db.job() }).await.unwrap();
    let (offers, request) = (db.offered(4, LONG).await, db.request(LONG));
    let delivered = [offers.clone(), offers, vec![later, "no such job".into()]].concat();
    let leased = futures_util::future::try_join_all(
        [(); 4].map(|()| db.store.lease_offered(&request, &delivered)),
    )
    .await;
    assert_eq!(leased.unwrap().concat().len(), 4);
}

async fn each_sink_gets_each_notice(db: Db) {
    let (job, lease) = db.leased().await;
    db.store.finish(&lease, &json!("result")).await.unwrap();
    let sinks = [Sink::Broker, Sink::Webhook];
    for sink in sinks {
        // The first claimant dies without sending it.
        let dropped = db.store.claim_notices(sink, 10, Duration::ZERO).await.unwrap();
        let notices = db.store.claim_notices(sink, 10, LONG).await.unwrap();
        assert_eq!(
            (&notices, db.store.claim_notices(sink, 10, LONG).await.unwrap().len()),
            (&dropped, 0)
        );
        assert_eq!((notices.len(), notices[0].topic.as_str()), (1, "job.done"));
        assert_eq!(
            (&notices[0].data["id"], &notices[0].data["result"]),
            (&json!(job.id), &json!("result"))
        );
        db.store.mark_sent(sink, &sinks, &notices).await.unwrap();
    }
    db.tamper("UPDATE outbox SET broker_due = 0").await;
    assert_eq!(db.store.claim_notices(Sink::Broker, 10, LONG).await.unwrap(), []);
}

async fn a_shared_file_is_replaced_whole(db: Db) {
    let content: Vec<u8> = (0..2_500_000u32).map(|n| (n % 251) as u8).collect();
    for _ in 0..2 {
        db.store.share_file("f", &content, &json!(1), &[]).await.unwrap();
    }
    let file = db.store.shared_file("f").await.unwrap().unwrap();
    let parts =
        futures_util::future::try_join_all((0..file.parts).map(|n| db.store.shared_part(&file, n)))
            .await;
    assert!(parts.unwrap().concat() == content);
    db.store.share_file("f", b"new", &json!(2), &[]).await.unwrap();
    assert!(db.store.shared_part(&file, 0).await.is_err());
}
