//! gitleaks and TruffleHog.

use nightmend_core::finding::Severity;
use serde_json::Value;

use super::{BadReport, Record, Report, parse, parse_lines, required, text};

fn secret(rule: &Value, path: &Value, line: &Value) -> Record {
    let record =
        Record::new(text(rule), "", Severity::High, text(path), line).with_cwes(["CWE-798"]);
    Record { title: format!("A secret of the kind {}", text(rule)), ..record }
}

pub fn gitleaks(report: &str) -> Result<Report, BadReport> {
    let leaks = parse(report)?;
    if leaks.is_null() {
        return Ok(Report::default());
    }
    Ok(required(&leaks, "leaks")?
        .iter()
        .map(|leak| secret(&leak["RuleID"], &leak["File"], &leak["StartLine"]))
        .collect())
}

pub fn trufflehog(report: &str) -> Result<Report, BadReport> {
    let found = parse(report).map(|only| vec![only]).or_else(|_| parse_lines(report))?;
    let found = found
        .iter()
        .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    let record = |found: &Value| {
        let source =
            found["SourceMetadata"]["Data"].as_object().and_then(|sources| sources.values().next());
        let source = source.ok_or(BadReport("a result names no source".to_owned()))?;
        Ok(secret(&found["DetectorName"], &source["file"], &source["line"]))
    };
    found.map(record).collect()
}
