//! A remediation's score: each signal counts once, at its strongest.

use nightmend_core::finding::{Finding, FindingKind, Severity};
use nightmend_core::remediation::{ScorePart, Signal};

pub(crate) fn breakdown(findings: &[&Finding]) -> Vec<ScorePart> {
    let part = |signal, points, evidence| ScorePart { signal, points, evidence };
    let kev = findings
        .iter()
        .any(|finding| finding.kev)
        .then(|| part(Signal::CisaKev, Signal::CisaKev.weight(), "KEV".to_owned()));
    let cvss = findings.iter().filter_map(|finding| finding.cvss).reduce(f64::max).map(|score| {
        let points = (score / 10.0 * f64::from(Signal::CvssScore.weight())).round() as u32;
        part(Signal::CvssScore, points, format!("CVSS {score:.1}"))
    });
    let severity = findings.iter().map(|finding| finding.severity).max().map(|severity| {
        let fifths = match severity {
            Severity::Critical => 5,
            Severity::High => 4,
            Severity::Medium => 2,
            Severity::Low => 1,
            Severity::Info => 0,
        };
        part(
            Signal::SeverityWeight,
            Signal::SeverityWeight.weight() * fifths / 5,
            severity.to_string(),
        )
    });
    let whole = |signal: Signal, evidence: &str, holds: fn(&Finding) -> bool| {
        findings
            .iter()
            .any(|finding| holds(finding))
            .then(|| part(signal, signal.weight(), evidence.to_owned()))
    };
    let malware =
        whole(Signal::ConfirmedExploit, "malware", |finding| finding.kind == FindingKind::Malware);
    let secret = whole(Signal::SecretExposed, "secret", |finding| {
        finding.kind == FindingKind::Secret && finding.severity > Severity::Low
    });
    let request = whole(Signal::InjectableParam, "request", |finding| finding.from_request);
    [malware, kev, secret, request, cvss, severity]
        .into_iter()
        .flatten()
        .filter(|part| part.points > 0)
        .collect()
}
