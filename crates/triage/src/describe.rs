//! A group of findings as a remediation: its score, its words, and what it touches.

use std::collections::BTreeSet;

use nightmend_core::digest::short_key;
use nightmend_core::text::{count, first_few};
use nightmend_core::{
    Asset, CodePlace, Evidence, Finding, FindingKind, Origin, Remediation, RemediationType,
    Severity, TargetKind,
};

use crate::correlate::{Group, malicious_key};
use crate::packages::{MAX_LISTED, listed};
use crate::{Basis, packages, score};

const CATEGORIES: [(&str, &[&str]); 4] = [
    ("sqli", &["CWE-89", "CWE-943"]),
    ("xss", &["CWE-79", "CWE-80"]),
    ("rce", &["CWE-77", "CWE-78", "CWE-94", "CWE-95", "CWE-502", "CWE-1336"]),
    ("exposure", &["CWE-22", "CWE-200", "CWE-538", "CWE-548"]),
];

pub(crate) fn remediation(basis: Basis, group: &Group) -> Remediation {
    let own = group.findings.iter().take_while(|finding| finding.imported.is_none()).count();
    let (own, reported) = group.findings.split_at(own);
    let mut remediation = scored(basis, group);
    match own.first() {
        _ if malicious_key(group.findings[0]).is_some() => {
            packages::malicious(&mut remediation, &group.findings)
        }
        Some(Finding { package: Some(_), fixed_in: Some(_), .. }) => {
            packages::upgrade(&mut remediation, own, basis.order)
        }
        Some(Finding { package: Some(_), .. }) => packages::unfixed(&mut remediation, own),
        Some(_) => describe_edit(&mut remediation, own),
        None => describe_reported(&mut remediation, group),
    }
    if !reported.is_empty() {
        add_reports(&mut remediation, reported);
    }
    remediation
}

/// All but the words.
fn scored(basis: Basis, Group { key, findings }: &Group) -> Remediation {
    let Basis { repository, weights, intel, .. } = basis;
    let breakdown = score::breakdown(basis, findings);
    let score = breakdown.iter().map(|part| part.points).sum();
    let cve_ids = distinct(findings.iter().flat_map(|finding| finding.cves()));
    let cwe_ids = distinct(findings.iter().flat_map(|finding| &finding.cwes));
    let home = Asset {
        kind: "repository".to_owned(),
        name: repository.target.location.clone(),
        url: None,
        ip: None,
        port: None,
    };
    let id = short_key([repository.id.as_str()].iter().chain(key)).into();
    Remediation {
        severity: findings.iter().map(|finding| finding.severity).max().unwrap_or(Severity::Info),
        score,
        priority: weights.total() - score,
        breakdown,
        findings: findings.iter().map(|finding| finding.fingerprint.clone()).collect(),
        category: category(findings[0], &cwe_ids),
        affected_assets: Vec::from_iter(
            (repository.target.kind != TargetKind::Graph).then_some(home),
        ),
        cvss_score: findings.iter().filter_map(|finding| finding.cvss).reduce(f64::max),
        epss: findings.iter().filter_map(|finding| finding.epss).reduce(f64::max),
        capec_ids: distinct(cve_ids.iter().filter_map(|cve| intel.capecs.get(cve)).flatten()),
        cve_ids,
        cwe_ids,
        exploit_available: findings
            .iter()
            .any(|finding| finding.kev || score::has_exploit(finding, intel)),
        cisa_kev: findings.iter().any(|finding| finding.kev),
        estimated_files: 1,
        in_use: findings.iter().filter_map(|finding| finding.in_use).max(),
        ships: findings.iter().filter_map(|finding| finding.dev).min().map(|dev| !dev),
        ..Remediation::new(id, basis.now)
    }
}

fn category(first: &Finding, cwes: &[String]) -> String {
    let by_weakness =
        CATEGORIES.iter().find(|(_, known)| cwes.iter().any(|cwe| known.contains(&cwe.as_str())));
    let origin = first.imported.as_ref();
    let name = match (first.kind, origin.and_then(|origin| origin.category.as_deref()), by_weakness)
    {
        _ if malicious_key(first).is_some() => FindingKind::Malware.as_str(),
        (FindingKind::Dependency | FindingKind::Secret | FindingKind::Malware, ..) => {
            first.kind.as_str()
        }
        (_, Some(name), _) | (.., Some(&(name, _))) => name,
        _ => match origin.map_or(Evidence::Code, |origin| origin.evidence) {
            Evidence::Configuration => "misconfiguration",
            other => other.as_str(),
        },
    };
    name.to_owned()
}

fn describe_edit(remediation: &mut Remediation, findings: &[&Finding]) {
    let Finding { kind, rule, path, title, advice, .. } = findings[0];
    remediation.title = format!("{title} in {path}");
    remediation.description =
        format!("{rule} at {}.", first_few(findings.iter().map(|finding| finding.place()), 5));
    remediation.evidence =
        listed(findings.iter().map(|finding| format!("{}: {}", finding.place(), finding.title)));
    remediation.solution = advice.clone().unwrap_or_default();
    if *kind == FindingKind::Secret {
        remediation.remediation_type = RemediationType::SecretRotation;
    }
}

fn describe_reported(
    remediation: &mut Remediation,
    Group { key: [place, _, subject], findings }: &Group,
) {
    // A component's name says more of the work than any one of its flaws.
    let origins =
        findings.iter().filter_map(|finding| Some((*finding, finding.imported.as_ref()?)));
    let telling = |(finding, origin): &(&Finding, &Origin)| {
        (origin.component.is_some(), origin.chain.is_none(), finding.severity)
    };
    let Some((first, origin)) = origins.rev().max_by_key(telling) else { return };
    let within = |word| if place.is_empty() { String::new() } else { format!(" {word} {place}") };
    let fixes = distinct(findings.iter().filter_map(|finding| finding.fixed_in.as_ref()));
    let advice = findings.iter().find_map(|finding| finding.advice.clone());
    (remediation.title, remediation.solution) = match (origin.evidence, &origin.component) {
        (Evidence::Dependency, _) if fixes.is_empty() => (
            format!("Replace or upgrade {subject}{}", within("in")),
            "Its reports name no fixed version.".to_owned(),
        ),
        (Evidence::Dependency, _) => (
            format!("Upgrade {subject}{}", within("in")),
            format!("Its reports name fixes in {}; take the highest.", first_few(fixes, 5)),
        ),
        (Evidence::Host, Some(name)) => (
            format!("Upgrade {name}{}", within("on")),
            advice.unwrap_or_else(|| {
                format!("Upgrade {name} to a version that has none of these flaws.")
            }),
        ),
        (Evidence::Host | Evidence::Web, _) if origin.host.as_deref() == Some(place) => {
            (format!("{}{}", first.title, within("on")), advice.unwrap_or_default())
        }
        _ => (format!("{}{}", first.title, within("in")), advice.unwrap_or_default()),
    };
    remediation.description =
        format!("{} that nightmend cannot look for itself.", count(findings.len(), "finding"));
    remediation.remediation_type = match origin.evidence {
        Evidence::Dependency | Evidence::Licence => RemediationType::DependencyUpdate,
        Evidence::Secret => RemediationType::SecretRotation,
        Evidence::Code => RemediationType::CodeFix,
        Evidence::Web
            if origin.parameter.is_some()
                || CATEGORIES[..3].iter().any(|(name, _)| *name == remediation.category) =>
        {
            RemediationType::CodeFix
        }
        Evidence::Web | Evidence::Configuration => RemediationType::ConfigChange,
        Evidence::Host => RemediationType::Infrastructure,
    };
}

/// What other scanners' findings add, to any kind of remediation.
fn add_reports(remediation: &mut Remediation, findings: &[&Finding]) {
    let origins =
        || findings.iter().filter_map(|finding| Some((*finding, finding.imported.as_ref()?)));
    let lines = origins().map(|(finding, origin)| {
        let parameter: String =
            origin.parameter.iter().map(|name| format!(", parameter {name}")).collect();
        format!(
            "{} {}{parameter}: {}",
            finding.scanner.as_deref().unwrap_or_default(),
            finding.label(),
            finding.title
        )
    });
    remediation.evidence =
        format!("{}\n{}", remediation.evidence, listed(lines)).trim_start().to_owned();
    let scanners = distinct(
        findings.iter().flat_map(|finding| finding.scanner.iter().chain(&finding.also_seen_by)),
    );
    remediation.description += &format!(" Reported by {}.", first_few(scanners, 5));
    for asset in origins().filter_map(|(finding, origin)| asset(finding, origin)) {
        if remediation.affected_assets.len() < MAX_LISTED
            && !remediation.affected_assets.contains(&asset)
        {
            remediation.affected_assets.push(asset);
        }
    }
    let places = origins().flat_map(|(finding, origin)| {
        let is_code = origin.in_repository
            && matches!(origin.evidence, Evidence::Code | Evidence::Configuration);
        let own = CodePlace {
            path: finding.path.clone(),
            line: finding.line,
            end_line: finding.line,
            name: String::new(),
        };
        origin.handlers.iter().cloned().chain(is_code.then_some(own))
    });
    remediation.start = BTreeSet::from_iter(places).into_iter().take(MAX_LISTED).collect();
    if remediation.upgrade.is_none() && remediation.findings.len() == findings.len() {
        remediation.estimated_files =
            distinct(remediation.start.iter().map(|place| &place.path)).len() as u32;
    }
    remediation.attack_chain_path =
        first_few(distinct(origins().filter_map(|(_, origin)| origin.chain.as_ref())), 3);
    remediation.exploit_available |= origins()
        .any(|(_, origin)| origin.proofs.contains(&nightmend_core::Signal::ChainExploitSuccess));
    remediation.reported = findings.iter().map(|finding| finding.fingerprint.clone()).collect();
    // A secret that was rotated is still there for each report to find.
    remediation.reported_at = origins()
        .filter(|(_, origin)| origin.evidence != Evidence::Secret)
        .filter_map(|(_, origin)| origin.reported_at)
        .max();
}

fn asset(finding: &Finding, origin: &Origin) -> Option<Asset> {
    let (name, is_site) = (origin.host.clone()?, origin.evidence == Evidence::Web);
    let ip = origin.hosts().find(|host| host.parse::<std::net::IpAddr>().is_ok()).cloned();
    Some(Asset {
        kind: if is_site { "endpoint" } else { "host" }.to_owned(),
        name,
        url: is_site.then(|| finding.path.clone()),
        ip,
        port: origin.port,
    })
}

fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    BTreeSet::from_iter(names).into_iter().cloned().collect()
}
