use nightmend_core::digest::sha256;
use nightmend_core::{
    Approval, Base, Candidate, CandidateId, CandidateState, Decision, Ecosystem, Event, Fixer,
    Problem, Refusal, RemediationStatus, Scan, Unpinned,
};
use nightmend_store::{Attempt, CodefixRecord, Paging, StoreError, TriageRecord};
use serde_json::{from_value, json};

use super::Db;

on_both_databases!(
    a_finding_closes_only_on_proof_and_reopens,
    a_rejection_holds_until_the_remedy_changes,
    an_approval_names_one_exact_candidate,
    a_tampered_package_cannot_be_approved,
    nothing_is_applied_without_an_approval,
    a_newer_candidate_supersedes_the_older,
);

pub fn vulnerable(fix: &str) -> Scan {
    let package = json!({"ecosystem": "PyPI", "name": "a", "version": "1"});
    let finding = json!({
        "fingerprint": "f", "kind": "dependency", "rule": "R", "aliases": [], "severity": "high", "title": "",
        "path": "r.txt", "line": 1, "package": package, "fixed_in": fix, "cwes": [], "kev": false,
    });
    // More rows than one statement's binds can hold.
    let packages = (0..5000).map(|n| json!({"ecosystem": "npm", "name": format!("p{n}"), "version": "1", "path": "l", "line": n, "direct": (n > 0).then_some(true)}));
    Scan {
        findings: vec![from_value(finding).unwrap()],
        packages: from_value(packages.collect()).unwrap(),
        ..Scan::default()
    }
}

impl Db {
    /// Stores a triage, and returns the statuses of the unresolved remediations.
    pub async fn triage(&self, scan: &Scan) -> Vec<RemediationStatus> {
        let (repository, base) = (&self.repository, &Base { tree: "t".into(), commit: None });
        let basis = nightmend_triage::Basis {
            repository,
            weights: &Default::default(),
            intel: &Default::default(),
            order: |_, a, b| a.cmp(b),
            now: nightmend_core::time::now(),
        };
        let remediations = &mut nightmend_triage::remediations(basis, &scan.findings);
        remediations.iter_mut().for_each(|one| one.fixer = Fixer::Upgrade);
        let (slots, event) = (vec!["r.txt".into()], Event::error("", true));
        let record = TriageRecord {
            survey: None,
            analysis: Default::default(),
            question: None,
            repository,
            base,
            scan,
            remediations,
            retry: false,
            slots,
            fixes: Vec::new(),
            event,
        };
        self.store.complete_triage(&self.leased().await.1, record).await.unwrap();
        self.store
            .remediations(repository)
            .await
            .unwrap()
            .iter()
            .map(|r| r.progress.status)
            .collect()
    }

    pub async fn candidate(&self, verdict: &str) -> Candidate {
        let repository = &self.repository;
        let remediations: Vec<_> =
            self.store.remediations(repository).await.unwrap().into_iter().map(|r| r.id).collect();
        let mut candidate: Candidate = from_value(json!({
            "id": CandidateId::generate(), "project": "default", "repository": repository.id, "state": "awaiting_approval",
            "title": "", "slot": "r.txt", "remediations": remediations, "left_out": [], "base": "t", "revision": "u",
            "diff": "patch", "patch_sha256": sha256("patch"), "files": [{"path": "a", "added_lines": 1, "deleted_lines": 0}], "moves": [], "findings": ["f"], "named_tests": [],
            "verdict": verdict, "reason": "why", "exercised": "unknown", "gates": [], "toolchain": "", "manifest_sha256": "", "created_at": 0,
        }))
        .unwrap();
        let package = nightmend_fix::package::seal(&mut candidate);
        let attempt = Some(Attempt {
            for_agent: Vec::new(),
            slot: "r.txt".into(),
            key: "k".into(),
            remediations,
            candidate: Some(candidate.id.clone()),
        });
        let record = CodefixRecord {
            unreached: None,
            repairs: Vec::new(),
            max_repairs: 0,
            repair: None,
            repository,
            attempt,
            candidate: Some((&candidate, &package)),
            left_out: &[],
            report: json!(null),
        };
        self.store.complete_codefix(&self.leased().await.1, record).await.unwrap();
        candidate
    }

    async fn decide(&self, approval: Approval) -> Result<CandidateState, StoreError> {
        self.store
            .decide(&self.repository.project, &approval, None)
            .await
            .map(|candidate| candidate.state)
    }
}

fn approval(candidate: &Candidate) -> Approval {
    Approval::of(candidate, Decision::Approve, "reviewer", "")
}

async fn a_finding_closes_only_on_proof_and_reopens(db: Db) {
    let scan = vulnerable("2");
    assert_eq!(db.triage(&scan).await, [RemediationStatus::Pending]);
    assert_eq!(db.store.packages(&db.repository).await.unwrap(), scan.packages);
    assert_eq!(db.store.findings(&db.repository).await.unwrap(), scan.findings);
    let incomplete =
        Scan { problems: vec![Problem::unread("r.txt", "has merge markers")], ..Scan::default() };
    let unpinned = Scan {
        unpinned: vec![Unpinned { path: "r.txt".into(), name: "a".into() }],
        ..Scan::default()
    };
    let unlocked =
        Scan { unlocked: vec![(Ecosystem::PyPi, "pyproject.toml".into())], ..Scan::default() };
    for no_proof in [incomplete, unpinned, unlocked] {
        assert_eq!(db.triage(&no_proof).await, [RemediationStatus::Pending]);
    }
    assert_eq!(db.triage(&Scan::default()).await, []);
    assert_eq!(db.triage(&scan).await, [RemediationStatus::Pending]);
}

async fn a_rejection_holds_until_the_remedy_changes(db: Db) {
    db.triage(&vulnerable("2")).await;
    let candidate = db.candidate("verified").await;
    assert_eq!(db.triage(&vulnerable("2")).await, [RemediationStatus::CodeReview]);
    db.decide(Approval { decision: Decision::Reject, ..approval(&candidate) }).await.unwrap();
    assert_eq!(db.triage(&vulnerable("2")).await, [RemediationStatus::NoFix]);
    assert_eq!(db.triage(&vulnerable("3")).await, [RemediationStatus::Pending]);
}

async fn an_approval_names_one_exact_candidate(db: Db) {
    let refusal = async |approval| match db.decide(approval).await {
        Err(StoreError::Refused(refusal)) => refusal,
        other => panic!("{other:?}"),
    };
    let failed = db.candidate("failed").await;
    assert!(matches!(
        refusal(Approval { accept_unverifiable: true, ..approval(&failed) }).await,
        Refusal::Failed(_)
    ));
    let doubtful = db.candidate("unverifiable").await;
    assert!(matches!(refusal(approval(&doubtful)).await, Refusal::Unverifiable(_)));
    assert_eq!(
        refusal(Approval { base: "other".into(), ..approval(&doubtful) }).await,
        Refusal::Changed
    );
    assert_eq!(
        refusal(Approval { patch_sha256: "other".into(), ..approval(&doubtful) }).await,
        Refusal::Changed
    );
    let explicit = Approval { accept_unverifiable: true, ..approval(&doubtful) };
    assert_eq!(db.decide(explicit.clone()).await.unwrap(), CandidateState::Approved);
    assert_eq!(db.store.approvals(&doubtful).await.unwrap(), [explicit]);
}

async fn a_tampered_package_cannot_be_approved(db: Db) {
    let candidate = db.candidate("verified").await;
    db.tamper("UPDATE package_files SET content = (SELECT content FROM package_files WHERE name = 'manifest.json') WHERE name = 'patch.diff'").await;
    says!(
        db.decide(approval(&candidate)).await.unwrap_err().to_string(),
        "patch.diff",
        "does not match its hash"
    );
    assert_eq!(db.store.approvals(&candidate).await.unwrap(), []);
}

async fn nothing_is_applied_without_an_approval(db: Db) {
    let candidate = db.candidate("verified").await;
    assert!(matches!(db.store.begin_apply(&candidate).await, Err(StoreError::Refused(_))));
    db.decide(approval(&candidate)).await.unwrap();
    db.store.begin_apply(&candidate).await.unwrap();
    assert!(db.store.has_begun_apply(&candidate).await.unwrap());
    let rejection = Approval { decision: Decision::Reject, ..approval(&candidate) };
    assert!(matches!(db.decide(rejection).await, Err(StoreError::Refused(Refusal::HalfApplied))));
    assert_eq!(db.store.finish_apply(&candidate).await.unwrap().state, CandidateState::Applied);
}

async fn a_newer_candidate_supersedes_the_older(db: Db) {
    let (older, newer) = (db.candidate("verified").await, db.candidate("verified").await);
    let waiting = db
        .store
        .candidates(&older.project, Some(CandidateState::AwaitingApproval), None, &Paging::first(9))
        .await
        .unwrap()
        .items;
    assert_eq!(waiting, [newer.summary(db.repository.target.location)]);
    let found = db.store.candidate(&older.project, &older.id.as_str()[..8]).await.unwrap();
    assert_eq!(found.state, CandidateState::Superseded);
    assert!(db.store.candidate(&"other".into(), older.id.as_str()).await.is_err());
}
