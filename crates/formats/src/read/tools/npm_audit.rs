//! npm audit: the advisories of npm 6, which pnpm also writes, and the packages of npm 7 and later.

use nightmend_core::Ecosystem;
use serde_json::Value;

use crate::read::collector::Collector;
use crate::read::format::{Form, Format};
use crate::read::json::Object;
use crate::read::packages::Component;
use crate::read::rating::score_or_vector;
use crate::read::values::{each_text, filled, first, items, label, text, texts};
use crate::read::versions::{bounds, next_fix};
use crate::read::{Record, ids};

pub const FORMAT: Format = Format { name: "npm-audit", forms: &[Form::Json(recognises, read)] };

const MAX_VERSIONS: usize = 50;

fn recognises(report: &Object) -> bool {
    report.get("advisories").is_object()
        || (report.has_any(&["auditReportVersion", "metadata"])
            && report.get("vulnerabilities").is_object())
}

fn read(report: &Object, collector: &mut Collector) {
    report.get("advisories").each_field(|_, advisory| collector.node(advisory, of_advisory));
    report.get("vulnerabilities").each_field(|name, entry| {
        if entry.is_object() && !entry.get("via").is_list() {
            return collector.skip("names no advisory");
        }
        collector.node(entry, |entry| of_package(&name, entry));
    });
}

/// npm's own numbers change as it imports advisories again, so they are the last resort.
fn record(advisory: &Value, number: &Value) -> Record {
    let stated = texts(&advisory["github_advisory_id"]).chain(texts(&advisory["url"]));
    let names: Vec<_> = stated.chain(texts(&advisory["cves"])).flat_map(ids::advisories).collect();
    let numbered = filled(&label(number)).map(|number| format!("NPM-{number}"));
    let id = names.first().cloned().or(numbered).unwrap_or_default();
    let cvss = score_or_vector(&advisory["cvss"]["score"], &advisory["cvss"]["vectorString"]);
    Record::advisory(&id, text(&advisory["title"]), text(&advisory["severity"]), cvss)
        .with_aliases(names)
        .with_cwes(texts(&advisory["cwe"]))
}

/// One record for each installed version.
fn of_advisory(advisory: &Value) -> Vec<Record> {
    let mut versions: Vec<_> = each_text(&advisory["findings"], "version").collect();
    versions.sort_unstable();
    versions.dedup();
    versions.resize(versions.len().clamp(1, MAX_VERSIONS), "");
    let of_version = |version| {
        let name = text(&advisory["module_name"]);
        Record {
            fixed_in: next_fix(version, bounds(text(&advisory["patched_versions"]), ">=")),
            advice: filled(text(&advisory["recommendation"])),
            ..record(advisory, &advisory["id"])
        }
        .with_component(Component::new(Some(Ecosystem::Npm), name, version))
    };
    versions.into_iter().map(of_version).collect()
}

/// A name in `via` only points at another entry, which has the advisory.
fn of_package(name: &str, entry: &Value) -> Vec<Record> {
    let fix = &entry["fixAvailable"];
    let advice = match fix["name"].as_str() {
        Some(parent) => Some(format!("Install {parent} {}.", text(&fix["version"]))),
        None => (*fix == true).then(|| "Run `npm audit fix`.".to_owned()),
    };
    let of_advisory = |advisory: &Value| {
        let own = first([&advisory["name"], &entry["name"]]);
        let name = if own.is_empty() { name } else { own };
        Record {
            // The installed version is not given, so only the last range's end is sure to fix it.
            fixed_in: text(&advisory["range"])
                .rsplit("||")
                .next()
                .and_then(|range| bounds(range, "<").next().and_then(filled)),
            advice: advice.clone(),
            ..record(advisory, &advisory["source"])
        }
        .with_component(Component::new(Some(Ecosystem::Npm), name, ""))
    };
    items(&entry["via"]).filter(|via| !via.is_string()).take(1_000).map(of_advisory).collect()
}
