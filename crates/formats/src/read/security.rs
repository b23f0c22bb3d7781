//! semgrep, bandit, osv-scanner and ClamAV.

use nightmend_core::finding::Severity;
use nightmend_core::package::{Ecosystem, PackageVersion};
use serde_json::Value;

use super::{BadReport, Record, Report, items, parse, required, severity, text, texts};

pub fn semgrep(report: &str) -> Result<Report, BadReport> {
    let report = parse(report)?;
    let records = required(&report["results"], "results")?.iter().map(|result| {
        let extra = &result["extra"];
        let level = severity(text(&extra["severity"]));
        Record::new(
            text(&result["check_id"]),
            text(&extra["message"]),
            level,
            text(&result["path"]),
            &result["start"]["line"],
        )
        .with_cwes(texts(&extra["metadata"]["cwe"]))
    });
    // Its messages quote the source, so only the kind of error is kept.
    let kind = |error: &Value| texts(&error["type"]).next().unwrap_or("an error").to_owned();
    let unread =
        items(&report["errors"]).map(|error| (text(&error["path"]).to_owned(), kind(error)));
    Ok(Report { records: records.collect(), unread: unread.collect() })
}

pub fn bandit(report: &str) -> Result<Report, BadReport> {
    let report = parse(report)?;
    let records = required(&report["results"], "results")?.iter().map(|result| {
        let (level, cwe) = (
            severity(text(&result["issue_severity"])),
            format!("CWE-{}", result["issue_cwe"]["id"]),
        );
        Record::new(
            text(&result["test_id"]),
            text(&result["issue_text"]),
            level,
            text(&result["filename"]),
            &result["line_number"],
        )
        .with_cwes([cwe.as_str()])
    });
    let unread = items(&report["errors"])
        .map(|error| (text(&error["filename"]).to_owned(), text(&error["reason"]).to_owned()));
    Ok(Report { records: records.collect(), unread: unread.collect() })
}

pub fn osv_scanner(report: &str) -> Result<Report, BadReport> {
    let (report, mut read) = (parse(report)?, Report::default());
    let results = report.get("results").ok_or(BadReport("it has no results".to_owned()))?;
    for (source, entry) in items(results)
        .flat_map(|result| items(&result["packages"]).map(move |entry| (&result["source"], entry)))
    {
        let package =
            text(&entry["package"]["ecosystem"]).parse().ok().map(|ecosystem: Ecosystem| {
                PackageVersion {
                    ecosystem,
                    name: ecosystem.normalise(text(&entry["package"]["name"])),
                    version: text(&entry["package"]["version"]).to_owned(),
                }
            });
        read.records.extend(items(&entry["vulnerabilities"]).map(|flaw| {
            let id = text(&flaw["id"]);
            let group = items(&entry["groups"])
                .find(|group| texts(&group["ids"]).any(|member| member == id));
            let score = group.and_then(|group| text(&group["max_severity"]).parse().ok());
            let level = score.map_or(Severity::Medium, Severity::from_cvss);
            Record {
                aliases: texts(&flaw["aliases"]).map(str::to_owned).collect(),
                package: package.clone(),
                ..Record::new(
                    id,
                    text(&flaw["summary"]),
                    level,
                    text(&source["path"]),
                    &Value::Null,
                )
            }
        }));
    }
    Ok(read)
}

/// What `clamscan` prints, with its summary, which shows that it came to the end.
pub fn clamav(report: &str) -> Result<Report, BadReport> {
    if !report.lines().any(|line| line.starts_with("Infected files: ")) {
        return Err(BadReport("it has no summary".to_owned()));
    }
    let found = report.lines().filter_map(|line| line.strip_suffix(" FOUND")?.rsplit_once(": "));
    let record = |(path, name)| {
        Record::new(
            name,
            &format!("ClamAV knows it as {name}"),
            Severity::Critical,
            path,
            &Value::Null,
        )
    };
    Ok(found.map(record).collect())
}
