use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use nightmend_core::{Event, JobState, JournalScope, Lane, NewJob, Stop, Triage};
use nightmend_store::{Store, StoreError};
use serde_json::json;

use super::{Db, LONG};

on_both_databases!(
    racing_workers_never_share_a_job,
    a_lost_lease_can_write_nothing,
    retries_back_off_and_run_out,
    snoozing_refunds_the_attempt,
    a_person_overtakes_the_batch,
    one_triage_runs_and_one_waits,
    a_triage_from_what_is_stored_never_swallows_a_fetch,
    events_are_numbered_without_gaps,
    checkpoints_outlive_an_attempt_but_not_the_job,
    projects_do_not_see_each_other,
    a_newer_schema_is_refused,
    a_job_is_blamed_for_a_death_only_when_it_ran_alone,
);

async fn racing_workers_never_share_a_job(db: Db) {
    for _ in 0..30 {
        db.store.enqueue(&db.job()).await.unwrap();
    }
    let drain = async || {
        let mut taken = Vec::new();
        while let Some((job, _)) = db.lease_for(LONG).await {
            taken.push(job.id);
        }
        taken
    };
    let taken = join_all([(); 6].map(|()| drain())).await.concat();
    assert_eq!((taken.len(), BTreeSet::from_iter(&taken).len()), (30, 30));
}

async fn a_lost_lease_can_write_nothing(db: Db) {
    db.store.enqueue(&db.job()).await.unwrap();
    let (job, old) = db.lease_for(Duration::ZERO).await.unwrap();
    assert_eq!(db.store.rescue_expired().await.unwrap(), 1);
    let (again, new) = db.lease_for(LONG).await.unwrap();
    assert_eq!((again.attempts, db.store.rescue_expired().await.unwrap()), (2, 0));
    let refused = [
        db.store.renew(&old, LONG).await,
        db.store.append_event(&old, &Event::error("late", true)).await,
        db.store.remember(&old, &job, JournalScope::Job, "k", "v").await,
        db.store.stop(&old, &Stop::Fail("late".into()), LONG).await,
        db.store.finish(&old, &json!("late")).await.map(drop),
    ];
    assert!(
        refused.iter().all(|outcome| matches!(outcome, Err(StoreError::LeaseLost))),
        "{refused:?}"
    );
    db.store.finish(&new, &json!("first")).await.unwrap();
    assert!(matches!(db.store.finish(&new, &json!("twice")).await, Err(StoreError::LeaseLost)));
    assert_eq!(db.current(&new).await.result, Some(json!("first")));
}

async fn retries_back_off_and_run_out(db: Db) {
    db.store.enqueue(&NewJob { max_attempts: 2, ..db.job() }).await.unwrap();
    for _ in 0..2 {
        let (_, lease) = db.lease_for(LONG).await.unwrap();
        db.store.stop(&lease, &Stop::Retry("an outage\0".into()), Duration::ZERO).await.unwrap();
        let job = db.current(&lease).await;
        assert_eq!(job.state, if job.attempts == 1 { JobState::Queued } else { JobState::Failed });
        says!(job.error, "an outage");
    }
    let (_, lease) = db.leased().await;
    db.store.stop(&lease, &Stop::Retry("later".into()), LONG).await.unwrap();
    assert_eq!(db.current(&lease).await.state, JobState::Queued);
    assert!(db.lease_for(LONG).await.is_none());
}

async fn a_job_is_blamed_for_a_death_only_when_it_ran_alone(db: Db) {
    db.store.enqueue(&NewJob { max_attempts: 3, ..db.job() }).await.unwrap();
    for (suspect, alone) in
        [(false, false), (false, false), (true, false), (true, false), (true, true)]
    {
        let (job, lease) = db.lease_for(Duration::ZERO).await.unwrap();
        if alone {
            db.store.isolate(&lease).await.unwrap();
        }
        db.store.rescue_expired().await.unwrap();
        let state = if alone { JobState::Failed } else { JobState::Queued };
        assert_eq!((job.suspect, db.current(&lease).await.state), (suspect, state));
    }
}

async fn snoozing_refunds_the_attempt(db: Db) {
    let (_, first) = db.leased().await;
    db.store.stop(&first, &Stop::Snooze(Duration::ZERO), LONG).await.unwrap();
    let (job, second) = db.lease_for(LONG).await.unwrap();
    assert_eq!((job.attempts, second.token), (1, first.token + 1));
}

async fn a_person_overtakes_the_batch(db: Db) {
    let mut ids = Vec::new();
    for (lane, priority) in [(Lane::Batch, 9), (Lane::Batch, 0), (Lane::Interactive, 5000)] {
        ids.push(db.store.enqueue(&NewJob { lane, priority, ..db.job() }).await.unwrap());
    }
    while let Some(next) = ids.pop() {
        assert_eq!(db.lease_for(LONG).await.unwrap().0.id, next);
    }
}

async fn one_triage_runs_and_one_waits(db: Db) {
    let enqueue = async |lane| {
        db.store.enqueue(&NewJob::triage(&db.repository, &Triage::default(), lane)).await.unwrap()
    };
    let first = enqueue(Lane::Batch).await;
    let (_, running) = db.lease_for(LONG).await.unwrap();
    let waiting = enqueue(Lane::Batch).await;
    assert_ne!(first, waiting);
    assert_eq!(enqueue(Lane::Interactive).await, waiting);
    assert!(db.lease_for(LONG).await.is_none());
    db.store.stop(&running, &Stop::Retry("an outage".into()), LONG).await.unwrap();
    assert_eq!(db.current(&running).await.state, JobState::Cancelled);
    let (job, _) = db.lease_for(LONG).await.unwrap();
    assert_eq!((job.id, job.lane), (waiting, Lane::Interactive));
}

async fn a_triage_from_what_is_stored_never_swallows_a_fetch(db: Db) {
    let stored = NewJob::triage(&db.repository, &Triage::FROM_STORED, Lane::Interactive);
    let nightly = NewJob::triage(&db.repository, &Triage::default(), Lane::Batch);
    for is_running in [false, true] {
        db.store.enqueue(&stored).await.unwrap();
        let running = if is_running { db.lease_for(LONG).await } else { None };
        db.store.enqueue(&nightly).await.unwrap();
        if let Some((_, lease)) = running {
            db.store.stop(&lease, &Stop::Retry("an outage".into()), Duration::ZERO).await.unwrap();
        }
        let (job, lease) = db.lease_for(LONG).await.unwrap();
        assert_eq!((&job.payload, job.lane), (&nightly.payload, Lane::Interactive));
        db.store.finish(&lease, &json!({})).await.unwrap();
    }
}

async fn events_are_numbered_without_gaps(db: Db) {
    let (job, lease) = db.leased().await;
    let event = Event::codefix_phase("phase", "with a \0 in it");
    assert!(
        join_all([(); 20].map(|()| db.store.append_event(&lease, &event)))
            .await
            .iter()
            .all(Result::is_ok)
    );
    let events = db.store.events(&job.project, &job.id, 5).await.unwrap();
    assert_eq!(events.iter().map(|event| event.number).collect::<Vec<_>>(), Vec::from_iter(6..=20));
    assert_eq!(events[0].event, event);
}

async fn checkpoints_outlive_an_attempt_but_not_the_job(db: Db) {
    let (job, lease) = db.leased().await;
    for scope in [JournalScope::Job, JournalScope::Repository] {
        db.store.remember(&lease, &job, scope, "key", "value").await.unwrap();
    }
    db.store.expire_leases_of("w").await.unwrap();
    db.store.rescue_expired().await.unwrap();
    let (job, lease) = db.lease_for(LONG).await.unwrap();
    assert!(db.store.recall(&job, JournalScope::Job, "key").await.unwrap().is_some());
    db.store.finish(&lease, &json!(null)).await.unwrap();
    assert!(db.store.recall(&job, JournalScope::Job, "key").await.unwrap().is_none());
    assert!(
        db.store
            .recall(&db.leased().await.0, JournalScope::Repository, "key")
            .await
            .unwrap()
            .is_some()
    );
}

async fn projects_do_not_see_each_other(db: Db) {
    let (job, lease) = db.leased().await;
    db.store.append_event(&lease, &Event::error("private", true)).await.unwrap();
    let other = "other".into();
    db.store.add_project(&other).await.unwrap();
    let hidden = [
        db.store.job(&other, &job.id).await.map(drop),
        db.store.cancel(&other, &job.id).await,
        db.store.repository(&other, &db.repository.id).await.map(drop),
    ];
    assert!(
        hidden.iter().all(|outcome| matches!(outcome, Err(StoreError::NotFound { .. }))),
        "{hidden:?}"
    );
    assert_eq!(db.store.events(&other, &job.id, 0).await.unwrap(), []);
}

async fn a_newer_schema_is_refused(db: Db) {
    db.tamper("INSERT INTO schema_versions SELECT MAX(version) + 1 FROM schema_versions").await;
    says!(Store::open(&db.url).await.err().unwrap().to_string(), "upgrade nightmend");
}
