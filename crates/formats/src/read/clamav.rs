//! ClamAV.

use nightmend_core::Severity;
use serde_json::Value;

use super::{BadReport, Record, Report};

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
