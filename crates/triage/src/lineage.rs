//! Keeping a remediation's id and progress from one triage to the next.

use std::collections::{HashMap, HashSet};

use nightmend_core::time::Millis;
use nightmend_core::{Remediation, RemediationStatus};

/// New evidence can change what a group of findings is named for. It then takes the id of the
/// earlier remediation that had one of them, unless that one is still there itself.
pub fn inherit(current: &mut [Remediation], earlier: &[Remediation], retry: bool, now: Millis) {
    let by_id: HashMap<_, _> = earlier.iter().map(|old| (&old.id, old)).collect();
    let mut taken: HashSet<_> =
        current.iter().filter_map(|one| by_id.get(&one.id)).map(|old| &old.id).collect();
    let mut orphans: Vec<&Remediation> =
        earlier.iter().filter(|old| !taken.contains(&old.id)).collect();
    // The last one wins, and that should be one that people know of.
    orphans.sort_by_key(|old| {
        old.progress.status != RemediationStatus::Resolved || old.progress.ruling.is_some()
    });
    let by_finding: HashMap<_, _> = orphans
        .iter()
        .flat_map(|old| old.findings.iter().map(move |finding| (finding, *old)))
        .collect();
    for one in current {
        let mut forebears = one.findings.iter().filter_map(|finding| by_finding.get(finding));
        if let Some(old) =
            by_id.get(&one.id).or_else(|| forebears.find(|old| taken.insert(&old.id)))
        {
            one.id = old.id.clone();
            one.carry_over(old, retry, now);
        }
    }
}
