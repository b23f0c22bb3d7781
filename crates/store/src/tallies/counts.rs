//! Counts that are kept up to date with each change, so that no page has to count a fleet's rows.

use std::collections::BTreeMap;

use nightmend_core::{
    CandidateState, Finding, RemediationStatus, RemediationType, Severity, Verdict,
};
use serde::{Deserialize, Serialize};

/// By `findings SEVERITY`, `work STATUS SEVERITY TYPE` and `candidates STATE VERDICT`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Tallies(pub BTreeMap<String, i64>);

impl Tallies {
    pub fn of_findings(findings: &[Finding]) -> Self {
        let mut counts = BTreeMap::new();
        for finding in findings.iter().filter(|one| one.noise.is_none()) {
            *counts.entry(format!("findings {}", finding.severity)).or_default() += 1;
        }
        Self(counts)
    }

    /// Those that are not set aside.
    pub fn findings(&self) -> i64 {
        self.sum(|words| words.first() == Some(&"findings"))
    }

    pub fn findings_of(&self, severity: Severity) -> i64 {
        self.sum(|words| words == ["findings", severity.as_str()])
    }

    /// With no status, those that are open.
    pub fn work(
        &self,
        status: Option<RemediationStatus>,
        severity: Option<Severity>,
        kind: Option<RemediationType>,
    ) -> i64 {
        self.sum(|words| {
            let ["work", its_status, its_severity, its_kind] = words else { return false };
            its_status.parse().is_ok_and(|its: RemediationStatus| {
                status.map_or(its.is_open(), |status| status == its)
            }) && severity.is_none_or(|severity| severity.as_str() == *its_severity)
                && kind.is_none_or(|kind| kind.as_str() == *its_kind)
        })
    }

    /// Most severe first.
    pub fn open_by_severity(&self) -> Vec<(Severity, i64)> {
        let mut all = Vec::from_iter(
            Severity::ALL.iter().map(|&one| (one, self.work(None, Some(one), None))),
        );
        all.sort_by_key(|(severity, _)| std::cmp::Reverse(*severity));
        all
    }

    pub fn candidates(&self, states: &[CandidateState], verdict: Option<Verdict>) -> i64 {
        self.sum(|words| {
            let ["candidates", state, its_verdict] = words else { return false };
            states.iter().any(|wanted| wanted.as_str() == *state)
                && verdict.is_none_or(|verdict| verdict.as_str() == *its_verdict)
        })
    }

    /// Adds another's counts, each times `sign`.
    pub fn add(&mut self, other: &Self, sign: i64) {
        for (name, amount) in &other.0 {
            *self.0.entry(name.clone()).or_default() += sign * amount;
        }
        self.0.retain(|_, amount| *amount != 0);
    }

    fn sum(&self, wanted: impl Fn(&[&str]) -> bool) -> i64 {
        let fits = |name: &str| wanted(&Vec::from_iter(name.split(' ')));
        self.0.iter().filter(|(name, _)| fits(name)).map(|(_, amount)| amount).sum()
    }
}
