//! Budgets, and questions that are asked without parking.

use std::time::Duration;

use nightmend_core::{Allowance, Answer, JobState, Question, Spend, Stop};
use nightmend_store::Paging;
use serde_json::json;

use super::Db;

on_both_databases!(
    workers_together_cannot_overspend_the_night,
    each_budget_holds_and_a_dead_lease_pays_in_full,
    an_answer_is_never_lost_to_parking
);

fn dollars(usd: f64) -> Spend {
    Spend::new(usd, 0)
}

async fn workers_together_cannot_overspend_the_night(db: Db) {
    let (project, allowance) =
        (&db.repository.project, Allowance { job: dollars(100.0), campaign: None });
    db.store.change_policy(project, json!({"night_usd": 5.5}).as_object().unwrap()).await.unwrap();
    let mut jobs = Vec::new();
    for _ in 0..6 {
        jobs.push(db.leased().await);
    }
    let calls = jobs
        .iter()
        .cycle()
        .take(18)
        .map(|(job, lease)| db.store.reserve(lease, job, &allowance, "m", dollars(1.0)));
    let outcomes = futures_util::future::try_join_all(calls).await.unwrap();
    assert_eq!(outcomes.iter().flatten().count(), 5);
    says!(outcomes.into_iter().find_map(Result::err).unwrap().message, "night_usd");
    assert_eq!(db.store.overview(project, 0).await.unwrap().spent, dollars(5.0));
    db.tamper("UPDATE spending SET created_at = created_at - 24 * 3600 * 1000").await;
    assert_eq!(db.store.overview(project, 0).await.unwrap().spent, Spend::default());
}

async fn each_budget_holds_and_a_dead_lease_pays_in_full(db: Db) {
    let allowance = Allowance {
        job: Spend::new(3.0, 1_000),
        campaign: Some(("c".into(), Spend::new(4.0, 5_000))),
    };
    let ((job, lease), (other, other_lease)) = (db.leased().await, db.leased().await);
    let reserve = async |most| db.store.reserve(&lease, &job, &allowance, "m", most).await.unwrap();
    let first = reserve(dollars(2.0)).await.unwrap();
    says!(reserve(dollars(2.0)).await.unwrap_err().message, "agent.usd");
    db.store.settle(&lease, &first, dollars(0.5)).await.unwrap();
    let unsettled = reserve(dollars(2.0)).await.unwrap();
    says!(reserve(Spend::new(0.0, 1_001)).await.unwrap_err().message, "agent.tokens");
    says!(
        db.store
            .reserve(&other_lease, &other, &allowance, "m", dollars(2.0))
            .await
            .unwrap()
            .unwrap_err()
            .message,
        "campaign"
    );
    db.store.cancel(&job.project, &job.id).await.unwrap();
    assert!(db.store.settle(&lease, &unsettled, Spend::default()).await.is_err());
    assert_eq!(db.store.spent_by(&job.id).await.unwrap(), dollars(2.5));
}

async fn an_answer_is_never_lost_to_parking(db: Db) {
    let (job, lease) = db.leased().await;
    let question = Question {
        key: "k".into(),
        summary: "s".into(),
        choices: vec!["yes".into()],
        detail: json!({}),
        holds: Vec::new(),
    };
    let request = db.store.ask(&lease, &job, &question).await.unwrap().unwrap();
    assert_eq!(db.store.ask(&lease, &job, &question).await.unwrap().as_ref(), Some(&request));
    db.store
        .answer(
            &job.project,
            &request,
            &Answer { choice: "yes".into(), note: String::new(), actor: "a".into() },
        )
        .await
        .unwrap();
    assert_eq!(db.current(&lease).await.state, JobState::Running);
    assert_eq!(db.store.ask(&lease, &job, &question).await.unwrap(), None);
    db.store.stop(&lease, &Stop::Park(question.into()), Duration::ZERO).await.unwrap();
    assert_eq!(db.current(&lease).await.state, JobState::Queued);
    assert!(
        db.store.open_requests(&job.project, &Paging::first(9)).await.unwrap().items.is_empty()
    );
}
