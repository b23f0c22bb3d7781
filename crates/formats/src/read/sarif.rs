//! SARIF 2.1.0, from any tool.

use std::collections::HashMap;

use nightmend_core::finding::Severity;
use serde_json::Value;

use super::{BadReport, Record, Report, items, parse, required, severity, text, texts};

pub fn sarif(report: &str) -> Result<Report, BadReport> {
    let (log, mut read) = (parse(report)?, Report::default());
    for run in required(&log["runs"], "runs")? {
        let components =
            [&run["tool"]["driver"]].into_iter().chain(items(&run["tool"]["extensions"]));
        let rules: HashMap<&str, &Value> = components
            .flat_map(|component| items(&component["rules"]))
            .map(|rule| (text(&rule["id"]), rule))
            .collect();
        read.records.extend(items(&run["results"]).map(|result| record(run, &rules, result)));
        if items(&run["invocations"]).any(|invocation| invocation["executionSuccessful"] == false) {
            read.unread.push((String::new(), "it says that its run failed".to_owned()));
        }
    }
    Ok(read)
}

fn record(run: &Value, rules: &HashMap<&str, &Value>, result: &Value) -> Record {
    let nth = |index: &Value| index.as_u64().map_or(usize::MAX, |index| index as usize);
    let id = result["ruleId"].as_str().or(result["rule"]["id"].as_str());
    let rule = id
        .and_then(|id| rules.get(id).copied())
        .unwrap_or(&run["tool"]["driver"]["rules"][nth(&result["ruleIndex"])]);
    let place = &result["locations"][0]["physicalLocation"];
    let artifact = &place["artifactLocation"];
    let uri = artifact["uri"]
        .as_str()
        .unwrap_or(text(&run["artifacts"][nth(&artifact["index"])]["location"]["uri"]));
    let path =
        percent_encoding::percent_decode_str(uri.trim_start_matches("file://")).decode_utf8_lossy();
    let score = &rule["properties"]["security-severity"];
    let level = || {
        severity(result["level"].as_str().unwrap_or(text(&rule["defaultConfiguration"]["level"])))
    };
    let severity =
        score.as_f64().or(text(score).parse().ok()).map_or_else(level, Severity::from_cvss);
    let title =
        result["message"]["text"].as_str().unwrap_or(text(&rule["shortDescription"]["text"]));
    Record::new(
        id.unwrap_or(text(&rule["id"])),
        title,
        severity,
        &path,
        &place["region"]["startLine"],
    )
    .with_cwes(texts(&rule["properties"]["tags"]).chain(texts(&rule["properties"]["cwe"])))
}
