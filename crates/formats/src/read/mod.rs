//! Reading other scanners' reports. Each reader takes a whole report, and keeps no secret of it.

mod address;
mod clamav;
mod collector;
mod error;
mod format;
mod ids;
mod import;
mod json;
mod packages;
mod python;
mod rating;
mod record;
mod table;
#[cfg(test)]
mod tests;
mod tools;
mod values;
mod versions;
mod xml;

use std::collections::BTreeSet;

use serde_json::Value;

pub use clamav::clamav;
pub use collector::Imported;
pub use error::{Cause, MAX_REPORT_MB};
pub use import::import;
pub use packages::Component;
pub use python::{mypy, radon, ruff};
pub use record::{Record, RecordKind};

use import::read_as;

pub type Reader = fn(&str) -> Result<Report, BadReport>;

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("its report is cut off or of another form ({0})")]
pub struct BadReport(String);

#[derive(Debug, Default, PartialEq)]
pub struct Report {
    pub records: Vec<Record>,
    /// The files that the tool could not read, each with its words on why.
    pub unread: Vec<(String, String)>,
    /// The rules that it had loaded, if it says so.
    pub rules: Option<BTreeSet<String>>,
}

impl FromIterator<Record> for Report {
    fn from_iter<I: IntoIterator<Item = Record>>(records: I) -> Self {
        Self { records: records.into_iter().collect(), ..Self::default() }
    }
}

pub fn sarif(report: &str) -> Result<Report, BadReport> {
    read_as(&tools::sarif::FORMAT, report)
}

pub fn semgrep(report: &str) -> Result<Report, BadReport> {
    read_as(&tools::semgrep::FORMAT, report)
}

pub fn bandit(report: &str) -> Result<Report, BadReport> {
    read_as(&tools::bandit::FORMAT, report)
}

pub fn osv_scanner(report: &str) -> Result<Report, BadReport> {
    read_as(&tools::osv_scanner::FORMAT, report)
}

pub fn gitleaks(report: &str) -> Result<Report, BadReport> {
    // Unlike TruffleHog, it writes a list even when it finds nothing.
    if report.trim().is_empty() {
        return Err(BadReport("it is empty".to_owned()));
    }
    read_as(&tools::gitleaks::FORMAT, report)
}

pub fn trufflehog(report: &str) -> Result<Report, BadReport> {
    read_as(&tools::trufflehog::FORMAT, report)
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
