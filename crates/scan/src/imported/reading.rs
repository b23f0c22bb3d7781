//! A report's records as findings.

use nightmend_core::digest::sha256;
use nightmend_core::finding::{Finding, FindingKind, Severity};
use nightmend_core::import::{Evidence, ImportedReport, Origin};
use nightmend_core::package::PackageVersion;
use nightmend_core::text::one_line;
use nightmend_formats::read::{self, Record, RecordKind};

use super::fingerprint;
use crate::{malicious, mask};

const MOST_ODD: usize = 100;

/// The error reads on from the report's name.
pub fn read_report(bytes: &[u8]) -> Result<ImportedReport, String> {
    let report = read::import(bytes).map_err(|error| error.to_string())?;
    let mut findings: Vec<Finding> = report.records.into_iter().map(finding).collect();
    fingerprint(&mut findings);
    let mut odd: Vec<String> =
        report.odd.iter().take(MOST_ODD).map(|line| safe(line, 200)).collect();
    odd.extend(
        report.odd.len().checked_sub(MOST_ODD + 1).map(|more| format!("and {} more", more + 1)),
    );
    Ok(ImportedReport {
        format: report.format.to_owned(),
        sha256: sha256(bytes),
        records: report.count,
        findings,
        odd,
    })
}

fn safe(text: &str, most: usize) -> String {
    one_line(&mask(text), most)
}

fn finding(record: Record) -> Finding {
    let (evidence, kind) = match record.kind {
        RecordKind::Dependency => (Evidence::Dependency, FindingKind::Dependency),
        RecordKind::Secret => (Evidence::Secret, FindingKind::Secret),
        RecordKind::Code => (Evidence::Code, FindingKind::External),
        RecordKind::Configuration => (Evidence::Configuration, FindingKind::External),
        RecordKind::Licence => (Evidence::Licence, FindingKind::External),
        RecordKind::Web => (Evidence::Web, FindingKind::External),
        RecordKind::Host => (Evidence::Host, FindingKind::External),
    };
    let short = |text: &String| Some(one_line(text, 200)).filter(|text| !text.is_empty());
    let address = || {
        Some(format!(
            "{}{}",
            record.host.as_ref()?,
            record.port.map(|port| format!(":{port}")).unwrap_or_default()
        ))
    };
    // Without its query, a URL is the same from each scanner.
    let path = record
        .url
        .as_deref()
        .and_then(|url| url.split('?').next())
        .map(mask)
        .or(Some(record.path.clone()).filter(|path| !path.is_empty()))
        .or_else(address)
        .unwrap_or_default();
    let origin = Origin {
        component: record.component.as_ref().and_then(|(name, _)| short(name)),
        version: record.component.as_ref().and_then(|(_, version)| short(version)),
        host: record.host.as_ref().and_then(short),
        port: record.port,
        parameter: record.parameter.as_ref().and_then(short),
        quality: record.quality,
        ..Origin::of(evidence)
    };
    let closed = record.closed.map(|why| format!("closed in its report: {}", safe(&why, 150)));
    let mut finding = Finding {
        aliases: record.aliases.iter().take(50).map(|alias| one_line(alias, 100)).collect(),
        severity: record.severity,
        title: safe(&record.title, 200),
        line: record.line,
        package: record.package.map(|package| PackageVersion {
            name: one_line(&package.name, 200),
            version: one_line(&package.version, 200),
            ..package
        }),
        fixed_in: record.fixed_in.as_ref().and_then(short),
        cvss: record.cvss,
        cwes: record.cwes,
        advice: record.advice.map(|advice| safe(&advice, 500)),
        scanner: Some(one_line(&record.tool, 60)),
        imported: Some(origin),
        ..Finding::new(kind, &one_line(&record.rule, 200), &one_line(&path, 1_000), "")
    };
    malicious::mark(&mut finding);
    finding.noise =
        closed.or((finding.severity == Severity::Info).then(|| "only informational".to_owned()));
    finding
}
