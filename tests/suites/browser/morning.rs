//! What a night might leave in the store: forty fixes, a quarantine and a dead job.

use nightmend_config::ScanPolicy;
use nightmend_core::digest::sha256;
use nightmend_core::hold::Hold;
use nightmend_core::{
    Candidate, CandidateId, Lane, NewJob, ProjectId, Repository, Scan, Stop, Target, TargetKind,
};
use nightmend_store::{CodefixRecord, Store};
use nightmend_testkit::World;
use serde_json::{Value, from_value, json};

use super::MARKUP;
use crate::contract::{Db, LONG};

const PACKAGES: [(&str, &str); 4] =
    [("lantern", "critical"), ("quill", "high"), ("thimble", "medium"), ("wicker", "low")];
const NAMES: [&str; 10] = [
    "billing",
    "catalogue",
    "checkout",
    "gateway",
    "ledger",
    "mailer",
    "orders",
    "profiles",
    "search",
    "shipping",
];

pub(super) struct Night(Db);

impl Night {
    pub async fn stored_in(world: &World) -> Self {
        let mut night =
            Self(Db::open(format!("sqlite://{}", world.path("home/nightmend.db").display())).await);
        for name in NAMES {
            night.enter(name).await;
            night
                .0
                .triage(&Scan {
                    findings: from_value(PACKAGES.iter().map(finding).collect()).unwrap(),
                    ..Scan::default()
                })
                .await;
            for remediation in night.store().remediations(&night.0.repository).await.unwrap() {
                let package = remediation.upgrade.unwrap().package;
                let verdict = if name == "mailer" && package != "lantern" {
                    "unverifiable"
                } else {
                    "verified"
                };
                let fields = json!({"repository": night.0.repository.id, "remediations": [remediation.id], "slot": package, "verdict": verdict});
                night.offer(candidate(fields, "1.4.2")).await;
            }
        }
        night.enter("legacy-site").await;
        let hold = Hold {
            key: "k".into(),
            reason: format!("a web shell in uploads/{MARKUP}.php"),
            quarantines: true,
        };
        let question = ScanPolicy::default().question("legacy-site", &[hold], false).unwrap();
        night.stop(Stop::Park(question.into())).await;
        night.enter("archive").await;
        night.stop(Stop::Fail(format!("the host refused the credential: {MARKUP}"))).await;
        night
    }

    fn store(&self) -> &Store {
        &self.0.store
    }

    async fn enter(&mut self, name: &str) {
        let target = Target {
            kind: TargetKind::Url,
            location: format!("https://git.example/acme/{name}.git"),
        };
        self.0.repository = Repository::new(&ProjectId::default(), target);
        self.store().enrol(std::slice::from_ref(&self.0.repository)).await.unwrap();
    }

    async fn stop(&self, stop: Stop) {
        self.store().stop(&self.0.leased().await.1, &stop, LONG).await.unwrap();
    }

    async fn offer(&self, mut candidate: Candidate) {
        let package = nightmend_fix::package::seal(&mut candidate);
        let repository =
            self.store().repository(&candidate.project, &candidate.repository).await.unwrap();
        self.store()
            .enqueue(&NewJob::triage(&repository, &Default::default(), Lane::Interactive))
            .await
            .unwrap();
        let record = CodefixRecord {
            candidate: Some((&candidate, &package)),
            ..CodefixRecord::of(&repository)
        };
        self.store()
            .complete_codefix(&self.0.lease_for(LONG).await.unwrap().1, record)
            .await
            .unwrap();
    }

    /// Gives a candidate another patch.
    pub async fn redo(&self, id: &str) {
        let old = self.store().candidate(&ProjectId::default(), id).await.unwrap();
        let fields = json!({"repository": old.repository, "remediations": old.remediations, "slot": old.slot, "verdict": "verified"});
        let mut new = Candidate { id: old.id, ..candidate(fields, "9.9.9") };
        let moved = json!({"package": "held", "from": ["1"], "to": ["2"], "clears": true, "major": false, "exercised": "no", "forced": true});
        new.checked.moves.push(from_value(moved).unwrap());
        self.offer(new).await;
    }
}

fn finding((package, severity): &(&str, &str)) -> Value {
    json!({
        "fingerprint": package, "kind": "dependency", "rule": format!("CVE-2099-{}", 1_000 + package.as_bytes()[0] as u32), "aliases": [],
        "severity": severity, "title": "A crafted request exhausts memory", "path": "requirements.txt", "line": 2, "cwes": ["CWE-400"],
        "package": {"ecosystem": "PyPI", "name": package, "version": "1.3.0"}, "fixed_in": "1.4.2", "kev": *severity == "critical",
    })
}

fn candidate(mut fields: Value, version: &str) -> Candidate {
    let (package, is_verified) =
        (fields["slot"].as_str().unwrap(), fields["verdict"] == "verified");
    let header = "diff --git a/requirements.txt b/requirements.txt\n--- a/requirements.txt\n+++ b/requirements.txt\n@@ -1,3 +1,3 @@";
    let diff = format!(
        "{header}\n anvil==2.1.0\n-{package}==1.3.0\n+{package}=={version}\n zither==0.9.4\n"
    );
    let (outcome, tests) = if is_verified {
        ("passed", "212 tests passed in the sandbox")
    } else {
        ("unverifiable", "the project has no tests")
    };
    let gates = json!([
        {"name": "scope", "outcome": "passed", "detail": "1 file, 2 lines"},
        {"name": "resolved", "outcome": "passed", "detail": "1 finding gone"},
        {"name": "regression", "outcome": outcome, "detail": tests, "log": format!("collected 212 items\n{MARKUP}")},
        {"name": "lint", "outcome": "skipped", "detail": "the project has no linter"},
    ]);
    let rest = json!({
        "id": CandidateId::generate(), "project": "default", "state": "awaiting_approval", "title": format!("Upgrade {package} in requirements.txt"),
        "left_out": [], "base": sha256("base"), "revision": sha256(&diff), "patch_sha256": sha256(&diff), "diff": diff, "files": [], "moves": [],
        "findings": [package], "named_tests": [], "reason": tests, "exercised": "unknown", "gates": gates, "toolchain": "Python 3.11",
        "manifest_sha256": "", "created_at": nightmend_core::time::now(),
    });
    fields.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
    from_value(fields).unwrap()
}
