//! Actions in sequence on SQLite: the stored status, its counts and its history keep in step.

use std::time::Duration;

use nightmend_core::RemediationStatus::{self, *};
use nightmend_core::digest::sha256;
use nightmend_core::{
    Act, Approval, Base, Candidate, Decision, Event, Lane, Lease, NewJob, PackageFiles,
    PullRequest, PullState, Remediation, Repository, Scan, Target, TargetKind, Triage, manifest,
};
use serde_json::{from_value, json};

use crate::*;

struct Fixture {
    store: Store,
    repository: Repository,
    /// Of a job that never ends.
    lease: Lease,
    _folder: tempfile::TempDir,
}

async fn lease(store: &Store, repository: &Repository) -> Lease {
    let job = NewJob::for_repository(repository, &Triage::default(), Lane::Interactive);
    let (kinds, length) = (vec![job.kind.clone()], Duration::from_secs(600));
    let request = LeaseRequest { worker: "w".into(), kinds, repositories: None, length };
    store.enqueue(&job).await.unwrap();
    store.lease(&request, Some(Lane::Interactive)).await.unwrap().unwrap().1
}

impl Fixture {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open_file(&folder.path().join("db")).await.unwrap();
        let target = Target { kind: TargetKind::Url, location: "https://git.example/a/b".into() };
        let repository =
            store.add_repository(&Repository::new(&Default::default(), target)).await.unwrap();
        Self { lease: lease(&store, &repository).await, store, repository, _folder: folder }
    }

    /// It finds the one remediation, `w`.
    async fn triage(&self, repository: &Repository) {
        let record = TriageRecord {
            repository,
            base: &Base { tree: "t".into(), commit: None },
            scan: &Scan::default(),
            remediations: &[Remediation {
                findings: vec!["f".into()],
                ..Remediation::new("w".into(), 0)
            }],
            analysis: Default::default(),
            retry: false,
            slots: vec!["lock".into()],
            fixes: Vec::new(),
            event: Event::error("", true),
            survey: None,
            question: None,
        };
        self.store.complete_triage(&lease(&self.store, repository).await, record).await.unwrap();
    }

    async fn offer(&self, id: &str, slot: &str) -> Candidate {
        let mut package = PackageFiles::from([(manifest::PATCH.to_owned(), id.into())]);
        let fix: Candidate = from_value(json!({
            "id": id, "project": "default", "repository": self.repository.id, "state": "awaiting_approval",
            "title": "", "slot": slot, "remediations": ["w"], "left_out": [], "base": "t", "revision": "u",
            "diff": id, "patch_sha256": sha256(id), "files": [], "moves": [], "findings": ["f"],
            "named_tests": [], "verdict": "verified", "reason": "", "exercised": "yes", "gates": [],
            "toolchain": "", "manifest_sha256": manifest::seal(&mut package, id), "created_at": 0,
        }))
        .unwrap();
        let attempt = Some(Attempt::new(slot.into(), "k".into(), fix.remediations.clone()));
        let record = CodefixRecord {
            attempt,
            candidate: Some((&fix, &package)),
            ..CodefixRecord::of(&self.repository)
        };
        self.store
            .complete_codefix(&lease(&self.store, &self.repository).await, record)
            .await
            .unwrap();
        fix
    }

    async fn decide(&self, fix: &Candidate, decision: Decision) {
        self.store
            .decide(&fix.project, &Approval::of(fix, decision, "Kim", ""), None)
            .await
            .unwrap();
    }

    async fn publish(&self, fix: &Candidate) -> PullRequest {
        let mut pull = from_value(json!({
            "id": "1", "project": "default", "repository": fix.repository, "slot": fix.slot, "state": "opening",
            "note": "", "title": "", "branch": "b", "base_branch": "main", "candidate": fix.id, "incoming": fix.id,
            "reverts": false, "commits": [], "edited": false, "conflicted": false, "ci": "none", "created_at": 0,
        }))
        .unwrap();
        let begin =
            async || self.store.begin_publishing(&self.lease, fix, &pull, None).await.unwrap();
        assert_eq!(begin().await, Clearance::Withdrawn);
        self.decide(fix, Decision::Approve).await;
        assert_eq!(begin().await, Clearance::Go);
        self.store.finish_publishing(&self.lease, &mut pull).await.unwrap();
        pull
    }

    /// Its last status must be the one that is listed and counted.
    async fn history(&self) -> Vec<RemediationStatus> {
        let (store, project) = (&self.store, &self.repository.project);
        let history =
            Vec::from_iter(store.history(&"w".into()).await.unwrap().iter().map(|one| one.status));
        let filter = RemediationFilter { status: history.last().copied(), ..Default::default() };
        assert_eq!(
            store.list_remediations(project, &filter, &Paging::first(9)).await.unwrap().items.len(),
            1
        );
        assert_eq!(store.tallies(project).await.unwrap().work(filter.status, None, None), 1);
        history
    }
}

#[tokio::test]
async fn the_status_follows_a_fix_to_its_merge_with_one_entry_for_each_step() {
    let db = Fixture::new().await;
    db.triage(&db.repository).await;
    db.offer("older", "lock").await;
    let pull = db.publish(&db.offer("newer", "lock").await).await;
    db.store.end_pull(&db.lease, &PullRequest { state: PullState::Merged, ..pull }).await.unwrap();
    db.triage(&db.repository).await;
    assert_eq!(db.history().await, [Pending, CodeReview, PrCreated]);
}

#[tokio::test]
async fn reopened_work_shows_the_pull_request_that_it_still_has() {
    let (db, note) = (Fixture::new().await, String::new);
    db.triage(&db.repository).await;
    let pull = db.publish(&db.offer("c", "lock").await).await;
    for act in [Act::Dismiss { note: note() }, Act::Reopen { note: note() }] {
        db.store.act_on(&pull.project, "w", &act).await.unwrap();
    }
    db.store.end_pull(&db.lease, &PullRequest { state: PullState::Refused, ..pull }).await.unwrap();
    assert_eq!(db.history().await[3..], [Dismissed, PrCreated, NoFix]);
}

#[tokio::test]
async fn work_stays_in_review_until_its_last_candidate_goes() {
    let db = Fixture::new().await;
    db.triage(&db.repository).await;
    let (one, other) = (db.offer("a", "lock").await, db.offer("b", "repair w").await);
    db.store.withdraw_candidate(&one).await.unwrap();
    db.decide(&other, Decision::Approve).await;
    assert_eq!(db.history().await, [Pending, CodeReview]);
    db.store.give_up(&db.lease, &other).await.unwrap();
    assert_eq!(db.history().await, [Pending, CodeReview, Pending]);
}

#[tokio::test]
async fn work_of_no_repository_follows_its_fix_in_another() {
    let db = Fixture::new().await;
    let graph = db.store.add_graph(&db.repository.project).await.unwrap();
    db.triage(&graph).await;
    db.offer("c", "repair w").await;
    db.triage(&graph).await;
    assert_eq!(db.history().await, [Pending, CodeReview]);
}
