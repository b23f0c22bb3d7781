use std::time::Duration;

use nightmend_core::metrics::fleet;
use nightmend_core::{
    Lane, NewJob, Problem, Repository, Scan, Schedule, Target, TargetKind, Triage,
};
use nightmend_queue::Scheduler;
use nightmend_store::Paging;
use serde_json::json;

use super::{Db, LONG};

on_both_databases!(
    two_schedulers_enqueue_a_slot_once,
    the_night_does_not_delay_a_person,
    only_other_times_make_a_schedule_start_afresh,
    a_later_slot_does_not_put_off_a_waiting_job,
    pruning_spares_unfinished_jobs,
    the_census_tells_due_jobs_from_delayed_ones,
    the_census_tells_a_missing_pin_from_an_unread_file,
    a_post_has_one_holder_until_its_term_ends,
    a_folder_is_left_to_the_machine_that_has_it,
);

const DAY: i64 = 24 * 3600 * 1000;

impl Db {
    async fn nightly(&self, window_minutes: u32) -> Scheduler {
        let (project, cron, time_zone) =
            (self.repository.project.clone(), "0 2 * * *".into(), "UTC".into());
        self.store
            .set_schedule(&Schedule {
                project,
                name: "nightly".into(),
                cron,
                time_zone,
                window_minutes,
                last_slot: 0,
            })
            .await
            .unwrap();
        self.store.enrol(std::slice::from_ref(&self.repository)).await.unwrap();
        self.scheduler()
    }

    pub fn scheduler(&self) -> Scheduler {
        // With no serial key, nothing but the slot itself stops a second job.
        let job_for = |repository: &Repository| {
            NewJob::for_repository(repository, &Triage::default(), Lane::Batch)
        };
        Scheduler {
            store: self.store.clone(),
            links: Default::default(),
            job_for,
            job_for_source: |project, _| NewJob::new(project, &Triage::default()),
            poll: LONG,
            retention: LONG,
            metrics_interval: LONG,
            liveness: Default::default(),
        }
    }

    async fn job_count(&self) -> usize {
        let jobs = self
            .store
            .jobs(&self.repository.project, &Default::default(), &Paging::first(100))
            .await;
        jobs.unwrap().items.len()
    }
}

async fn two_schedulers_enqueue_a_slot_once(db: Db) {
    let scheduler = db.nightly(0).await;
    for (now, jobs) in [(5 * DAY, 1), (5 * DAY + 1, 1), (6 * DAY, 2)] {
        futures_util::future::try_join_all([(); 4].map(|()| scheduler.tick(now))).await.unwrap();
        assert_eq!(db.job_count().await, jobs);
    }
    db.store.withdraw(&db.repository).await.unwrap();
    scheduler.tick(7 * DAY).await.unwrap();
    assert_eq!(db.job_count().await, 2);
}

async fn the_night_does_not_delay_a_person(db: Db) {
    let job_for =
        |repository: &Repository| NewJob::triage(repository, &Triage::default(), Lane::Batch);
    let scheduler = Scheduler { job_for, ..db.nightly(1_000_000).await };
    scheduler.tick(DAY).await.unwrap();
    assert!(db.lease_for(LONG).await.is_none());
    db.store
        .enqueue(&NewJob::triage(&db.repository, &Triage::retrying(true), Lane::Interactive))
        .await
        .unwrap();
    scheduler.tick(2 * DAY).await.unwrap();
    let (job, _) = db.lease_for(LONG).await.unwrap();
    assert_eq!(
        (job.lane, job.payload),
        (Lane::Interactive, json!({"retry": true, "from_stored": false}))
    );
}

async fn a_later_slot_does_not_put_off_a_waiting_job(db: Db) {
    for delay in [Duration::ZERO, LONG] {
        let job = NewJob::triage(&db.repository, &Triage::default(), Lane::Batch);
        db.store.enqueue(&NewJob { delay, ..job }).await.unwrap();
    }
    assert!(db.lease_for(LONG).await.is_some());
}

async fn pruning_spares_unfinished_jobs(db: Db) {
    let (_, finished) = db.leased().await;
    db.store.finish(&finished, &json!(null)).await.unwrap();
    db.leased().await;
    for (age, left) in [(LONG, 2), (Duration::ZERO, 1)] {
        db.store.prune(age).await.unwrap();
        assert_eq!(db.job_count().await, left);
    }
}

async fn a_folder_is_left_to_the_machine_that_has_it(db: Db) {
    let folder = Repository::new(
        &db.repository.project,
        Target { kind: TargetKind::Folder, location: "/app".into() },
    );
    db.store.add_repository(&folder).await.unwrap();
    db.store
        .enqueue(&NewJob::triage(&folder, &Triage::default(), Lane::Interactive))
        .await
        .unwrap();
    assert!(db.lease_for(LONG).await.is_none());
}

async fn the_census_tells_due_jobs_from_delayed_ones(db: Db) {
    db.nightly(1_000_000).await.tick(5 * DAY).await.unwrap();
    let job = NewJob::for_repository(&db.repository, &Triage::default(), Lane::Interactive);
    db.store.enqueue(&job).await.unwrap();
    let (census, project) =
        (db.store.fleet_metrics().await.unwrap(), db.repository.project.as_str());
    let jobs = |lane, state| census.get(&fleet::JOBS, ["triage", lane, state]);
    assert_eq!(
        [jobs("batch", "delayed"), jobs("interactive", "queued"), census.get(&fleet::BACKLOG, [])],
        [Some(1.0); 3]
    );
    assert_eq!(census.get(&fleet::COVERAGE, [project, "waiting"]), Some(1.0));
    assert_eq!(census.get(&fleet::NEXT_NIGHT, [project]), Some((5 * 24 + 2) as f64 * 3600.0));
}

async fn the_census_tells_a_missing_pin_from_an_unread_file(db: Db) {
    db.nightly(0).await.tick(5 * DAY).await.unwrap();
    for (problem, outcome) in
        [(Problem::unpinned("setup.py", ""), "unpinned"), (Problem::unread("a", ""), "incomplete")]
    {
        db.triage(&Scan { problems: vec![problem], ..Scan::default() }).await;
        let census = db.store.fleet_metrics().await.unwrap();
        assert_eq!(census.get(&fleet::COVERAGE, ["default", outcome]), Some(1.0), "{outcome}");
    }
}

async fn a_post_has_one_holder_until_its_term_ends(db: Db) {
    for (holder, term, holds) in [
        ("a", LONG, true),
        ("b", LONG, false),
        ("a", Duration::ZERO, true),
        ("b", LONG, true),
        ("a", LONG, false),
    ] {
        assert_eq!(
            db.store.hold_leadership("post", holder, term).await.unwrap(),
            holds,
            "{holder}"
        );
    }
}

async fn only_other_times_make_a_schedule_start_afresh(db: Db) {
    db.nightly(0).await;
    let stored = async || db.store.schedules(Some(&db.repository.project)).await.unwrap().remove(0);
    for (cron, expected) in [("0 2 * * *", 0), ("0 3 * * *", DAY)] {
        db.store
            .set_schedule(&Schedule { cron: cron.into(), last_slot: DAY, ..stored().await })
            .await
            .unwrap();
        assert_eq!(stored().await.last_slot, expected);
    }
}
