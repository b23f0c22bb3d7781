use serde_json::{from_value, json};

use crate::candidate::{Candidate, CandidateState};
use crate::remediation::{Remediation, RemediationStatus};

/// It has the one finding `f`.
pub fn work() -> Remediation {
    Remediation { findings: vec!["f".into()], ..Remediation::new("w".into(), 0) }
}

/// A verified fix of [`work`].
pub fn fix(state: CandidateState) -> Candidate {
    from_value(json!({
        "id": "c", "project": "p", "repository": "r", "state": state, "title": "", "slot": "s",
        "remediations": ["w"], "left_out": [], "base": "t", "revision": "u", "diff": "",
        "patch_sha256": "h", "files": [], "moves": [], "findings": ["f"], "named_tests": [],
        "verdict": "verified", "reason": "", "exercised": "yes", "gates": [], "toolchain": "",
        "manifest_sha256": "", "created_at": 0,
    }))
    .unwrap()
}

/// What the store would save, were its candidates in these states.
pub fn status(work: &mut Remediation, states: &[CandidateState]) -> RemediationStatus {
    work.derive_status(&Vec::from_iter(states.iter().copied().map(fix)));
    work.progress.status
}
