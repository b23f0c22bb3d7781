//! What `scan`, `run` and `verify` report about each repository.

use nightmend_core::hold::Hold;
use nightmend_core::{
    Candidate, Finding, LockedPackage, Problem, PullRequest, Remediation, RepairReport, RequestId,
    Roadmap, Scan, ScanStatus,
};
use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    pub target: String,
    pub status: ScanStatus,
    pub problems: Vec<Problem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packages: Option<Vec<LockedPackage>>,
    pub findings: Vec<Finding>,
    pub remediations: Vec<Remediation>,
    /// For a stored triage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roadmap: Option<Roadmap>,
    pub candidates: Vec<Candidate>,
    /// Those that are open.
    pub pull_requests: Vec<PullRequest>,
    /// How many were searched.
    pub files: usize,
    pub holds: Vec<Hold>,
    /// The decision request that can release the holds, or that the agent waits on.
    pub request: Option<RequestId>,
    /// How the agent's run went, for `fix`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repair: Option<RepairReport>,
    /// Its first problem then says why.
    #[serde(skip)]
    pub is_quarantined: bool,
}

impl Report {
    pub fn of_scan(target: &str, mut scan: Scan) -> Self {
        let quarantine = scan.quarantine();
        if let Some(reason) = &quarantine {
            let message = format!("the repository is quarantined: {reason}");
            scan.problems.insert(0, Problem::unchecked("", message));
        }
        let (status, Scan { problems, packages, mut findings, files, holds, .. }) =
            (scan.status(), scan);
        findings.sort_by(|a, b| {
            b.severity
                .cmp(&a.severity)
                .then_with(|| (&a.path, a.line, &a.rule).cmp(&(&b.path, b.line, &b.rule)))
        });
        Self {
            target: target.to_owned(),
            status,
            problems,
            packages: Some(packages),
            findings,
            remediations: Vec::new(),
            roadmap: None,
            candidates: Vec::new(),
            pull_requests: Vec::new(),
            files,
            holds,
            request: None,
            repair: None,
            is_quarantined: quarantine.is_some(),
        }
    }

    pub fn failed(target: &str, cause: impl ToString) -> Self {
        Self {
            status: ScanStatus::Failed,
            problems: vec![Problem::unread("", cause)],
            ..Self::of_scan(target, Scan::default())
        }
    }
}
