//! The counts and the search that the pages rest on.

use nightmend_core::{
    Act, Approval, CandidateState, Decision, Finding, FindingKind, RemediationStatus, Scan,
    Severity,
};
use nightmend_store::{Paging, RemediationFilter};

use super::Db;
use super::results::vulnerable;

on_both_databases!(the_counts_follow_every_change, rare_and_common_words_are_found_alike);

fn flaws(number: usize) -> Scan {
    let flaw = |n| Finding {
        title: format!("Injection in Ünit{n}"),
        ..Finding::new(FindingKind::Code, "rule", &format!("src/part{n}.py"), "")
    };
    Scan { findings: (0..number).map(flaw).collect(), ..Scan::default() }
}

async fn the_counts_follow_every_change(db: Db) {
    let (store, project) = (&db.store, &db.repository.project);
    db.triage(&vulnerable("2")).await;
    db.candidate("unverifiable").await;
    let candidate = db.candidate("verified").await;
    let tallies = store.tallies(project).await.unwrap();
    assert_eq!(
        (
            tallies.findings(),
            tallies.work(Some(RemediationStatus::CodeReview), Some(Severity::High), None)
        ),
        (1, 1)
    );
    assert_eq!(
        tallies.candidates(CandidateState::ALL, None),
        1,
        "the superseded one is not counted"
    );
    store
        .decide(project, &Approval::of(&candidate, Decision::Reject, "x", ""), None)
        .await
        .unwrap();
    let tallies = store.tallies(project).await.unwrap();
    assert_eq!(
        (tallies.work(None, None, None), tallies.candidates(&[CandidateState::Rejected], None)),
        (1, 1)
    );

    db.triage(&flaws(12)).await;
    let open = store
        .list_remediations(project, &RemediationFilter::default(), &Paging::first(8))
        .await
        .unwrap()
        .items;
    let dismiss = Act::Dismiss { note: String::new() };
    let at_once =
        open.iter().map(|one| store.act_on(project, one.placed.remediation.id.as_str(), &dismiss));
    futures_util::future::try_join_all(at_once).await.unwrap();
    let trend = store.trend(project, 3).await.unwrap();
    assert_eq!((trend[0].1.work(None, None, None), trend[2].1.work(None, None, None)), (0, 4));
    assert_eq!(trend[2].1, store.tallies(project).await.unwrap());
}

async fn rare_and_common_words_are_found_alike(db: Db) {
    let project = &db.repository.project;
    db.triage(&flaws(600)).await;
    let found = async |search: &str, person: Option<&str>| {
        let filter = RemediationFilter {
            search: Some(search.to_owned()),
            person: person.map(str::to_owned),
            ..RemediationFilter::default()
        };
        db.store.list_remediations(project, &filter, &Paging::first(500)).await.unwrap().items
    };
    for (search, expected) in [
        ("PART599", 1),
        ("part59", 11),
        ("inject src/part7.py", 1),
        ("ünit59", 11),
        ("injection", 500),
        ("in", 500),
        ("art59", 0),
        ("nothing", 0),
    ] {
        assert_eq!(found(search, None).await.len(), expected, "{search}");
    }
    let id = found("part599", None).await.remove(0).placed.remediation.id;
    for name in ["Ann", "Bo"] {
        db.store.act_on(project, id.as_str(), &Act::Assign { to: name.to_owned() }).await.unwrap();
    }
    assert_eq!(
        (
            found("", Some("bo")).await.len(),
            found("", Some("ann")).await.len(),
            found("part599", None).await.len()
        ),
        (1, 0, 1)
    );
}
