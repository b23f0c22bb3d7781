//! Reading other scanners' reports. Each reader takes a whole report, and keeps no secret of it.

mod python;
mod sarif;
mod secrets;
mod security;

use nightmend_core::finding::Severity;
use nightmend_core::package::PackageVersion;
use serde_json::Value;

pub use python::{mypy, radon, ruff};
pub use sarif::sarif;
pub use secrets::{gitleaks, trufflehog};
pub use security::{bandit, clamav, osv_scanner, semgrep};

/// The weaknesses that mean a credential in the source, whose message may quote it.
const SECRET_CWES: [&str; 3] = ["CWE-798", "CWE-259", "CWE-321"];

pub type Reader = fn(&str) -> Result<Report, BadReport>;

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("its report is cut off or of another form ({0})")]
pub struct BadReport(String);

#[derive(Debug, Default, PartialEq)]
pub struct Report {
    pub records: Vec<Record>,
    /// The files that the tool could not read, each with its words on why.
    pub unread: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub rule: String,
    pub title: String,
    pub severity: Severity,
    /// As the tool wrote it.
    pub path: String,
    pub line: u32,
    pub cwes: Vec<String>,
    pub aliases: Vec<String>,
    pub package: Option<PackageVersion>,
}

impl Record {
    fn new(rule: &str, title: &str, severity: Severity, path: &str, line: &Value) -> Self {
        Self {
            rule: rule.to_owned(),
            title: title.to_owned(),
            severity,
            path: path.to_owned(),
            line: line.as_u64().and_then(|line| line.try_into().ok()).unwrap_or(1).max(1),
            cwes: Vec::new(),
            aliases: Vec::new(),
            package: None,
        }
    }

    /// Takes every "CWE-79" from the texts, however each tool spells it.
    fn with_cwes<'a>(mut self, texts: impl IntoIterator<Item = &'a str>) -> Self {
        for text in texts.into_iter().map(str::to_ascii_uppercase) {
            let number = |after: &str| {
                after.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok()
            };
            self.cwes.extend(
                text.split("CWE-").skip(1).filter_map(number).map(|number| format!("CWE-{number}")),
            );
        }
        self.cwes.sort();
        self.cwes.dedup();
        if self.is_secret() {
            self.title = "A credential is written in the source".to_owned();
        }
        self
    }

    pub fn is_secret(&self) -> bool {
        self.package.is_none() && self.cwes.iter().any(|cwe| SECRET_CWES.contains(&cwe.as_str()))
    }
}

impl FromIterator<Record> for Report {
    fn from_iter<I: IntoIterator<Item = Record>>(records: I) -> Self {
        Self { records: records.into_iter().collect(), unread: Vec::new() }
    }
}

fn parse(report: &str) -> Result<Value, BadReport> {
    serde_json::from_str(report).map_err(|error| BadReport(error.to_string()))
}

/// One value for each line that is not blank.
fn parse_lines(report: &str) -> Result<Vec<Value>, BadReport> {
    report.lines().filter(|line| !line.trim().is_empty()).map(parse).collect()
}

fn required<'a>(list: &'a Value, name: &str) -> Result<&'a Vec<Value>, BadReport> {
    list.as_array().ok_or_else(|| BadReport(format!("it has no list of {name}")))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A string, or each string of a list.
fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value.as_str().into_iter().chain(items(value).filter_map(Value::as_str))
}

fn severity(word: &str) -> Severity {
    match word.to_ascii_lowercase().as_str() {
        "error" => Severity::High,
        "note" => Severity::Low,
        "none" => Severity::Info,
        other => other.parse().unwrap_or(Severity::Medium),
    }
}
