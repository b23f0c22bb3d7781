//! ruff, mypy and radon, which judge the quality of Python code.

use nightmend_core::Severity;

use super::values::{items, text};
use super::{BadReport, Record, Report, parse, parse_lines, required};

/// Each of these makes the code fail when it runs.
const RUFF_ERRORS: [&str; 4] = ["F6", "F7", "F82", "E9"];

pub fn ruff(report: &str) -> Result<Report, BadReport> {
    let (report, mut read) = (parse(report)?, Report::default());
    for item in required(&report, "diagnostics")? {
        let (code, path) = (text(&item["code"]), text(&item["filename"]));
        if matches!(code, "" | "invalid-syntax") {
            read.unread.push((path.to_owned(), "a syntax error".to_owned()));
            continue;
        }
        let level = if RUFF_ERRORS.iter().any(|error| code.starts_with(error)) {
            Severity::Medium
        } else {
            Severity::Low
        };
        read.records.push(Record::new(
            code,
            text(&item["message"]),
            level,
            path,
            &item["location"]["row"],
        ));
    }
    Ok(read)
}

pub fn mypy(report: &str) -> Result<Report, BadReport> {
    let errors = parse_lines(report)?.into_iter().filter(|item| item["severity"] == "error");
    let record = |item: serde_json::Value| {
        Record::new(
            item["code"].as_str().unwrap_or("error"),
            text(&item["message"]),
            Severity::Low,
            text(&item["file"]),
            &item["line"],
        )
    };
    Ok(errors.map(record).collect())
}

pub fn radon(report: &str) -> Result<Report, BadReport> {
    let (report, mut read) = (parse(report)?, Report::default());
    for (path, blocks) in report.as_object().ok_or(BadReport("it has no files".to_owned()))? {
        read.unread.extend(blocks["error"].as_str().map(|error| (path.clone(), error.to_owned())));
        read.records.extend(items(blocks).filter(|block| block["type"] != "class").map(|block| {
            let title = format!(
                "{} has a cyclomatic complexity of {}",
                text(&block["name"]),
                block["complexity"]
            );
            let level = if matches!(text(&block["rank"]), "E" | "F") {
                Severity::Medium
            } else {
                Severity::Low
            };
            Record::new("complexity", &title, level, path, &block["lineno"])
        }));
    }
    Ok(read)
}
