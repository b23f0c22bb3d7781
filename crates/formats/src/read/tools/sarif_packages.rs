//! SARIF has no place for a package, so grype, trivy and osv-scanner name it in their prose.

use serde_json::Value;

use crate::read::packages::{Component, ecosystem, ecosystem_of_file};
use crate::read::rating::worded;
use crate::read::values::{first, text};
use crate::read::versions::listed_fix;
use crate::read::{Record, RecordKind, ids};

/// `words` has the result's `message`, and its rule's `help`, `summary` and `purl`.
pub fn with_package(record: Record, words: &Value) -> Record {
    let (message, help) = (text(&words["message"]), text(&words["help"]));
    let field = |label: &str| {
        let mut lines = message.lines().chain(help.lines());
        lines.find_map(|line| line.strip_prefix(label)).unwrap_or_default().trim()
    };
    let either = |a, b| if field(a).is_empty() { field(b) } else { field(a) };
    let quoted = message.strip_prefix("Package '").and_then(|rest| rest.split_once("' is vuln"));
    let (name, version, others) = match quoted {
        Some((package, others)) => {
            let (name, version) = package.rsplit_once('@').unwrap_or((package, ""));
            (name, version, others)
        }
        None if field("Vulnerability ").is_empty() => return record,
        None => (field("Package:"), either("Installed Version:", "Version:"), field("Link:")),
    };
    if name.is_empty() {
        return record;
    }
    let ecosystem = match field("Type:") {
        "" => ecosystem_of_file(&record.path),
        word => ecosystem(word),
    };
    // grype adds the package's name to the advisory's id.
    let rule = record.rule.strip_suffix(&format!("-{name}")).unwrap_or(&record.rule).to_owned();
    Record {
        kind: RecordKind::Dependency,
        rule,
        title: first([&words["summary"], &words["message"]]).to_owned(),
        severity: worded(field("Severity:")).unwrap_or(record.severity),
        fixed_in: listed_fix(version, either("Fixed Version:", "Fix Version:")),
        ..record
    }
    .with_aliases(ids::advisories(others))
    .with_component(Component::new(ecosystem, name, version).with_purl(text(&words["purl"])))
}
