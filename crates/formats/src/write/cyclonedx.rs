//! A CycloneDX 1.6 bill of materials, with the vulnerabilities found in it.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::{Finding, LockedPackage, ScanStatus};
use serde_json::{Value, json};

use super::{Subject, TOOL, VERSION, new_urn, now, package_url, remedy};

pub fn cyclonedx(subjects: &[Subject]) -> Value {
    let mut copies: BTreeMap<String, Vec<&LockedPackage>> = BTreeMap::new();
    let mut flaws: BTreeMap<&str, (&Finding, BTreeSet<String>)> = BTreeMap::new();
    let (mut applications, mut dependencies, mut compositions) =
        (Vec::new(), Vec::new(), Vec::new());
    for (index, subject) in subjects.iter().enumerate() {
        let reference = format!("target-{index}");
        for locked in subject.packages {
            copies.entry(package_url(&locked.package)).or_default().push(locked);
        }
        for (finding, package) in subject.vulnerabilities() {
            flaws
                .entry(&finding.rule)
                .or_insert((finding, BTreeSet::new()))
                .1
                .insert(package_url(package));
        }
        let direct = subject.packages.iter().filter(|locked| locked.direct != Some(false));
        let direct: BTreeSet<String> = direct.map(|locked| package_url(&locked.package)).collect();
        // A lockfile need not list all that gets installed, so even a clean scan cannot say "complete".
        let is_whole = subject.status == ScanStatus::Complete && subject.problems.is_empty();
        applications
            .push(json!({"type": "application", "bom-ref": reference, "name": subject.target}));
        dependencies.push(json!({"ref": reference, "dependsOn": direct}));
        compositions.push(json!({"aggregate": if is_whole { "unknown" } else { "incomplete" }, "dependencies": [reference]}));
    }
    let mut metadata = json!({"timestamp": now(), "tools": {"components": [{"type": "application", "name": TOOL, "version": VERSION}]}});
    if applications.len() == 1 {
        metadata["component"] = applications.remove(0);
    }
    let libraries = copies.iter().map(|(url, copies)| component(url, copies));
    let listed = |url: &&String| copies.contains_key(*url);
    json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": new_urn(),
        "version": 1,
        "metadata": metadata,
        "components": applications.into_iter().chain(libraries).collect::<Vec<_>>(),
        "dependencies": dependencies,
        "compositions": compositions,
        "vulnerabilities": flaws.values().map(|(finding, urls)| vulnerability(finding, urls.iter().filter(listed))).collect::<Vec<_>>(),
    })
}

fn component(url: &str, copies: &[&LockedPackage]) -> Value {
    let package = &copies[0].package;
    let places: Vec<Value> =
        copies.iter().map(|copy| json!({"location": copy.path, "line": copy.line})).collect();
    json!({
        "type": "library",
        "bom-ref": url,
        "name": package.name,
        "version": package.version,
        "purl": url,
        "scope": if copies.iter().all(|copy| copy.dev == Some(true)) { "excluded" } else { "required" },
        "evidence": {"occurrences": places},
    })
}

fn vulnerability<'a>(finding: &Finding, urls: impl Iterator<Item = &'a String>) -> Value {
    let mut rating = json!({"severity": finding.severity});
    if let Some(score) = finding.cvss {
        rating["score"] = json!(score);
    }
    let cwes = finding.cwes.iter().filter_map(|cwe| {
        cwe.strip_prefix("CWE-")?.parse::<u32>().ok().filter(|number| *number > 0)
    });
    json!({
        "id": finding.rule,
        "references": finding.aliases.iter().map(|alias| json!({"id": alias, "source": {"name": "OSV"}})).collect::<Vec<_>>(),
        "ratings": [rating],
        "cwes": cwes.collect::<Vec<_>>(),
        "description": finding.title,
        "recommendation": remedy(finding),
        "affects": urls.map(|url| json!({"ref": url})).collect::<Vec<_>>(),
    })
}
