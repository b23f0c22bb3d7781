//! A report's records as findings.

use std::collections::BTreeSet;

use nightmend_core::digest::sha256;
use nightmend_core::text::one_line;
use nightmend_core::{
    Coverage, Evidence, Finding, FindingKind, Hides, ImportedReport, Origin, PackageVersion,
    Problem, Severity,
};
use nightmend_formats::read::{self, Record, RecordKind};

use super::fingerprint;
use crate::{malicious, mask};

const MAX_ODD: usize = 100;

/// The error reads on from the report's name.
pub fn read_report(bytes: &[u8]) -> Result<ImportedReport, String> {
    let report = read::import(bytes).map_err(|error| error.to_string())?;
    let mut findings: Vec<Finding> = report.records.into_iter().map(finding).collect();
    fingerprint(&mut findings);
    let mut odd: Vec<String> =
        report.odd.iter().take(MAX_ODD).map(|line| safe(line, 200)).collect();
    odd.extend(
        report.odd.len().checked_sub(MAX_ODD + 1).map(|more| format!("and {} more", more + 1)),
    );
    let files = report.unread.iter().map(|(path, why)| {
        let lead = if path.is_empty() { "" } else { "was not read: " };
        Problem::unread(&one_line(path, 1_000), format!("{lead}{}", safe(why, 200)))
    });
    let packages = report.skipped_packages.iter().map(|name| {
        let name = one_line(name, 200);
        Problem::unread("", format!("{name} was skipped")).hiding(Hides::Package(name))
    });
    let own = || Hides::Scanner(report.format.to_owned());
    let lost = report.lost.iter().map(|line| Problem::unread("", line).hiding(own()));
    let mut unread: Vec<Problem> = files.chain(packages).chain(lost).collect();
    unread.sort();
    unread.dedup();
    Ok(ImportedReport {
        format: report.format.to_owned(),
        sha256: sha256(bytes),
        records: report.count,
        findings,
        odd,
        unread,
        coverage: match report.coverage {
            // Normalized as in the findings.
            Coverage::Scanners(all) => {
                let ids =
                    |rules: BTreeSet<String>| rules.iter().map(|id| one_line(id, 200)).collect();
                let all =
                    all.into_iter().map(|(name, rules)| (one_line(&name, 60), rules.map(ids)));
                Coverage::Scanners(all.collect())
            }
            other => other,
        },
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::read_report;

    /// The paths of the earlier report's findings that the later one leaves open.
    fn left(earlier: &Value, later: impl ToString) -> Vec<String> {
        let read = |report: String| read_report(report.as_bytes()).unwrap();
        let (earlier, later) = (read(earlier.to_string()), read(later.to_string()));
        assert!(!earlier.findings.is_empty());
        later.leaves_open(earlier.findings).into_iter().map(|finding| finding.path).collect()
    }

    #[test]
    fn sarif_closes_only_what_its_tool_looked_for_with_its_rule() {
        let place = json!({"physicalLocation": {"artifactLocation": {"uri": "a.c"}}});
        let log = |name: &str, rules: &[&str], results: Value| {
            let rules = Value::from_iter(rules.iter().map(|id| json!({"id": id})));
            json!({"runs": [{"tool": {"driver": {"name": name, "rules": rules}}, "results": results}]})
        };
        let earlier = log("lint", &["r"], json!([{"ruleId": "r", "locations": [place]}]));
        for clean in [log("lint", &[], json!([])), log("lint", &["r", "s"], json!([])), json!([])] {
            assert_eq!(left(&earlier, &clean), [""; 0], "{clean}");
        }
        for blind in [
            log("lint", &["s"], json!([])),
            log("other", &[], json!([])),
            log("lint", &["r"], Value::Null),
            log("lint", &["r"], json!([7])),
            json!({"runs": []}),
            Value::Null,
        ] {
            assert_eq!(left(&earlier, &blind), ["a.c"], "{blind}");
        }
        assert_eq!(left(&earlier, " \n"), ["a.c"]);
    }

    #[test]
    fn an_error_keeps_the_findings_of_its_file_or_of_all() {
        let semgrep = ["a.py", "b.py"].map(|path| json!({"check_id": "r", "path": path}));
        let semgrep = json!({"results": semgrep});
        let with = |errors| json!({"results": [], "errors": errors});
        assert_eq!(left(&semgrep, with(json!([]))), [""; 0]);
        assert_eq!(left(&semgrep, with(json!([{"path": "/ci/b.py"}]))), ["b.py"]);
        assert_eq!(left(&semgrep, with(json!([{"type": "InvalidRuleSchemaError"}]))).len(), 2);
        assert_eq!(left(&semgrep, json!({"results": [], "paths": {"scanned": []}})).len(), 2);
        let other_rules = json!({"results": [], "errors": [], "time": {"rules": ["s"]}});
        assert_eq!(left(&semgrep, other_rules).len(), 2);

        let bandit = ["./a.py", "./b.py"].map(|path| json!({"test_id": "B1", "filename": path}));
        let failed = json!({"results": [], "generated_at": "", "errors": [{"filename": "a.py"}]});
        assert_eq!(left(&json!({"results": bandit}), failed).len(), 1);
    }

    #[test]
    fn other_formats_fail_in_their_own_ways() {
        let flawed = |name| json!({"name": name, "version": "1", "vulns": [{"id": "CVE-2099-1"}]});
        let audit = json!({"dependencies": [flawed("a"), flawed("b")]});
        let skipped = json!({"dependencies": [{"name": "A", "skip_reason": "not found"}]});
        let bill = json!({"bomFormat": "CycloneDX", "vulnerabilities": [{"id": "CVE-2099-1"}]});
        let zap = json!({"@version": "2", "site": [{"alerts": [{"pluginid": "1"}]}]});
        let grype = json!({"matches": [{"vulnerability": {"id": "CVE-2099-1"}}]});
        let answer = |alerts| json!({"data": {"vulnerabilityAlerts": alerts}});
        let alerts = answer(json!({"nodes": [{"securityAdvisory": {"ghsaId": "GHSA-1"}}]}));
        for (earlier, later) in [
            (audit, skipped),
            (bill, json!({"bomFormat": "CycloneDX", "components": []})),
            (zap, json!({"@version": "2", "site": []})),
            (grype, json!({"matches": null, "descriptor": {}})),
            (alerts, answer(json!({"nodes": [], "pageInfo": {"hasNextPage": true}}))),
        ] {
            assert_eq!(left(&earlier, &later).len(), 1, "{later}");
        }
    }
}
