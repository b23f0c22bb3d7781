//! OpenVEX 0.2.0. A package is `not_affected` only where a suppression says why.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::Finding;
use serde_json::{Value, json};

use super::{Subject, TOOL, VERSION, encoded, new_urn, now, package_url, remedy};

/// `None` with no vulnerable package, since a document must have a statement.
pub fn openvex(subjects: &[Subject]) -> Option<Value> {
    let mut said: BTreeMap<(&str, &str, String), &Finding> = BTreeMap::new();
    for subject in subjects {
        for (finding, package) in subject.vulnerabilities() {
            // One copy that nobody has vouched for leaves the product affected.
            let known = said
                .entry((subject.target, &finding.rule, package_url(package)))
                .or_insert(finding);
            if known.justification.is_some() {
                *known = finding;
            }
        }
    }
    let statements: Vec<Value> =
        said.iter().map(|((target, _, url), finding)| statement(target, url, finding)).collect();
    (!statements.is_empty()).then(|| {
        json!({
            "@context": "https://openvex.dev/ns/v0.2.0",
            "@id": new_urn(),
            "author": TOOL,
            "tooling": format!("{TOOL} {VERSION}"),
            "timestamp": now(),
            "version": 1,
            "statements": statements,
        })
    })
}

fn statement(target: &str, package: &str, finding: &Finding) -> Value {
    let name = finding.best_known_id();
    let aliases: BTreeSet<&String> = finding.names().filter(|alias| *alias != name).collect();
    let product = format!("pkg:generic/{}", encoded(target).replace('/', "%2F"));
    let mut statement = json!({
        "vulnerability": {"name": name, "aliases": aliases, "description": finding.title},
        "products": [{"@id": product, "subcomponents": [{"@id": package}]}],
    });
    if let Some(justification) = finding.justification {
        (statement["status"], statement["justification"]) =
            (json!("not_affected"), json!(justification));
    } else {
        (statement["status"], statement["action_statement"]) =
            (json!("affected"), json!(remedy(finding)));
    }
    if let Some(reason) = &finding.noise {
        statement["status_notes"] = json!(reason);
    }
    statement
}
