//! Which findings make a repository wait for a person.

use std::collections::BTreeMap;

use nightmend_config::ScanPolicy;
use nightmend_core::hold::Hold;
use nightmend_core::{Finding, FindingKind, Scan, Severity};

use crate::malicious;
use crate::outside::Outcome;

/// Those that have not been released.
pub(crate) fn of(
    scan: &Scan,
    outside: &BTreeMap<String, Outcome>,
    scan_policy: &ScanPolicy,
) -> Vec<Hold> {
    let hold = |finding: &Finding| {
        let counts = scan_policy.strict && finding.noise.is_none();
        let quarantines = (finding.kind == FindingKind::Malware && finding.noise.is_none())
            || (counts && finding.kind == FindingKind::Secret);
        (quarantines || (counts && finding.severity == Severity::Critical)).then(|| Hold {
            key: finding.fingerprint.to_string(),
            reason: if quarantines {
                finding.label()
            } else {
                format!("critical {}", finding.label())
            },
            quarantines,
        })
    };
    let flaws = scan.findings.iter().filter(|one| one.imported.is_none() && !one.malicious);
    let mut holds: Vec<Hold> = flaws.filter_map(hold).collect();
    holds.extend(malicious::holds(scan));
    holds.extend(outside.values().filter_map(|outcome| outcome.hold.clone()));
    holds.retain(|hold| !scan_policy.releases(hold));
    holds.sort_by(|a, b| (!a.quarantines, &a.reason).cmp(&(!b.quarantines, &b.reason)));
    holds
}
