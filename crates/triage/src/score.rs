//! A remediation's score: each signal counts once, at its strongest.

use nightmend_core::graph::Intel;
use nightmend_core::{Finding, FindingKind, ScorePart, Severity, Signal};

use crate::Basis;
use crate::graph::is_public;

const INJECTIONS: [&str; 9] =
    ["CWE-22", "CWE-77", "CWE-78", "CWE-79", "CWE-89", "CWE-94", "CWE-95", "CWE-943", "CWE-1336"];

pub(crate) fn breakdown(basis: Basis, findings: &[&Finding]) -> Vec<ScorePart> {
    let part = |&signal: &Signal| {
        let (share, evidence) = match signal {
            Signal::CvssScore => {
                let score = findings.iter().filter_map(|finding| finding.cvss).reduce(f64::max)?;
                (score / 10.0, format!("CVSS {score:.1}"))
            }
            Signal::SeverityWeight => {
                let severity = findings.iter().map(|finding| finding.severity).max()?;
                (share_of(severity), severity.to_string())
            }
            _ => (
                1.0,
                findings.iter().find_map(|finding| shown(signal, finding, basis.intel))?.to_owned(),
            ),
        };
        let points = (share.clamp(0.0, 1.0) * f64::from(basis.weights.of(signal))).round() as u32;
        (points > 0).then_some(ScorePart { signal, points, evidence })
    };
    Signal::ALL.iter().filter_map(part).collect()
}

fn share_of(severity: Severity) -> f64 {
    match severity {
        Severity::Critical => 1.0,
        Severity::High => 0.8,
        Severity::Medium => 0.4,
        Severity::Low => 0.2,
        Severity::Info => 0.0,
    }
}

pub(crate) fn has_exploit(finding: &Finding, intel: &Intel) -> bool {
    finding.cves().any(|cve| intel.exploited.contains(cve))
}

/// A word for the signal, if the finding has it.
fn shown(signal: Signal, finding: &Finding, intel: &Intel) -> Option<&'static str> {
    let (live, is_proven) = (
        finding.live(),
        finding.imported.as_ref().is_some_and(|origin| origin.proofs.contains(&signal)),
    );
    let is_injection = || finding.cwes.iter().any(|cwe| INJECTIONS.contains(&cwe.as_str()));
    let (holds, word) = match signal {
        Signal::ChainExploitSuccess => (is_proven, "exploited"),
        Signal::ConfirmedExploit if finding.kind == FindingKind::Malware || finding.malicious => {
            (true, "malware")
        }
        Signal::ConfirmedExploit => (has_exploit(finding, intel), "exploit"),
        Signal::ChainAccessGained => (is_proven, "access"),
        Signal::CisaKev => (finding.kev, "KEV"),
        Signal::ChainCredential => (is_proven, "credential"),
        Signal::SecretExposed => {
            (finding.kind == FindingKind::Secret && finding.severity > Severity::Low, "secret")
        }
        Signal::ChainReachability => (
            live.is_some_and(|origin| {
                origin.hosts().any(|host| intel.exposed.contains(host) || is_public(host))
            }),
            "internet",
        ),
        Signal::DastConfirmed => {
            (live.is_some() && finding.scanner.as_deref() == Some("nuclei"), "nuclei")
        }
        Signal::InjectableParam if finding.from_request => (true, "request"),
        Signal::InjectableParam => (
            is_proven || (live.is_some_and(|origin| origin.parameter.is_some()) && is_injection()),
            "injectable",
        ),
        Signal::CertExpired => (is_proven, "expired"),
        Signal::CertWeak => (is_proven, "weak"),
        Signal::GvmQod => (live.is_some_and(|origin| origin.quality >= Some(70)), "QoD"),
        Signal::CvssScore | Signal::SeverityWeight => return None,
    };
    holds.then_some(word)
}
