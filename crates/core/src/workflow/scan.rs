//! What a new scan makes of a repository's stored remediations.

use std::collections::{HashMap, HashSet};

use crate::candidate::Candidate;
use crate::finding::{Problem, ProblemKind, Scan};
use crate::ids::Fingerprint;
use crate::remediation::{ITSELF, Remediation, RemediationStatus, RulingKind};
use crate::time::Millis;

pub struct Reconciled<'a> {
    /// Each with the status that it had.
    pub changed: Vec<(RemediationStatus, Remediation)>,
    /// In the order of their ids.
    pub new: Vec<&'a Remediation>,
}

impl Scan {
    /// Whether a slot for which it has no work has none. Its file may only have gone unread.
    pub fn retires_candidates(&self, unseen: &HashSet<Fingerprint>) -> bool {
        let is_unread = |one: &Problem| one.kind == ProblemKind::Unread;
        self.quarantine().is_none() && (unseen.is_empty() || !self.problems.iter().any(is_unread))
    }
}

/// `current` is what the scan's findings make. `unseen` are the findings that it lacks, and does not prove gone.
pub fn reconcile<'a>(
    stored: Vec<Remediation>,
    current: &'a [Remediation],
    scan: &Scan,
    unseen: &HashSet<Fingerprint>,
    candidates: &[Candidate],
    retry: bool,
    now: Millis,
) -> Reconciled<'a> {
    let mut fresh: HashMap<_, _> = current.iter().map(|one| (&one.id, one)).collect();
    let aside: HashMap<_, _> = scan
        .findings
        .iter()
        .filter_map(|finding| Some((&finding.fingerprint, finding.noise.as_deref()?)))
        .collect();
    let changed = Vec::from_iter(stored.into_iter().filter_map(|old| {
        let again = fresh.remove(&old.id);
        let mut new = again.unwrap_or(&old).clone();
        let reason = old.findings.iter().find_map(|finding| aside.get(finding));
        match reason.filter(|_| old.progress.status != RemediationStatus::Resolved) {
            _ if again.is_some() => new.carry_over(&old, retry, now),
            _ if old.findings.iter().any(|finding| unseen.contains(finding)) => {}
            Some(reason) if old.is_open() => new.rule(RulingKind::SetAside, ITSELF, reason, None),
            Some(_) => {}
            None => new.resolve(now),
        }
        new.derive_status(candidates);
        (new != old).then_some((old.progress.status, new))
    }));
    let mut new = Vec::from_iter(fresh.into_values());
    new.sort_by_key(|one| &one.id);
    Reconciled { changed, new }
}

#[cfg(test)]
mod tests {
    use RemediationStatus::*;

    use super::super::fixtures::{fix, work};
    use super::*;
    use crate::candidate::CandidateState::Rejected;
    use crate::finding::{Finding, FindingKind};
    use crate::remediation::RemediationType;

    /// Its status after the scan, if it changed at all.
    fn after(
        stored: &Remediation,
        current: &[Remediation],
        scan: &Scan,
        unseen: &[&str],
        now: Millis,
    ) -> Option<RemediationStatus> {
        let unseen = unseen.iter().copied().map(Into::into).collect();
        let mut all = reconcile(vec![stored.clone()], current, scan, &unseen, &[], false, now);
        all.changed.pop().map(|(_, new)| new.progress.status)
    }

    #[test]
    fn work_that_a_scan_lacks_is_resolved_only_on_proof() {
        let (clean, noise) = (Scan::default(), Some("in a test".to_owned()));
        assert_eq!(after(&work(), &[], &clean, &[], 0), Some(Resolved));
        assert_eq!(after(&work(), &[], &clean, &["f"], 0), None);
        let aside = Finding {
            fingerprint: "f".into(),
            noise,
            ..Finding::new(FindingKind::Code, "", "", "")
        };
        assert_eq!(
            after(&work(), &[], &Scan { findings: vec![aside], ..Scan::default() }, &[], 0),
            Some(Dismissed)
        );
        let secret = Remediation { remediation_type: RemediationType::SecretRotation, ..work() };
        assert_eq!(after(&secret, &[], &clean, &[], 0), Some(Pending));
    }

    #[test]
    fn a_ruling_ends_with_its_last_day_or_a_new_finding_and_a_refusal_stays() {
        let (mut accepted, mut refused, scan) = (work(), work(), &Scan::default());
        accepted.rule(RulingKind::RiskAccepted, "Kim", "why", Some(10));
        let wider = Remediation { findings: vec!["f".into(), "g".into()], ..work() };
        assert_eq!(after(&accepted, &[work()], scan, &[], 10), None);
        assert_eq!(after(&accepted, &[work()], scan, &[], 11), Some(Pending));
        assert_eq!(after(&accepted, &[wider], scan, &[], 10), Some(Pending));
        refused.refuse(&fix(Rejected), "was rejected");
        assert_eq!(after(&refused, &[work()], scan, &[], 10), None);
    }
}
