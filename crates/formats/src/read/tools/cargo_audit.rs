//! cargo audit's JSON. Its warnings are not vulnerabilities, and are left out.

use nightmend_core::Ecosystem;
use serde_json::Value;

use crate::read::Record;
use crate::read::collector::Collector;
use crate::read::format::{Form, Format};
use crate::read::json::Object;
use crate::read::packages::Component;
use crate::read::rating::vector_score;
use crate::read::values::{first, text, texts};
use crate::read::versions::next_fix;

pub const FORMAT: Format = Format { name: "cargo-audit", forms: &[Form::Json(recognises, read)] };

fn recognises(report: &Object) -> bool {
    report.get("vulnerabilities").get("list").is_list()
}

fn read(report: &Object, collector: &mut Collector) {
    collector.list(report.get("vulnerabilities").get("list"), |found| [record(found)]);
}

fn record(found: &Value) -> Record {
    let (advisory, package) = (&found["advisory"], &found["package"]);
    let (name, version) =
        (first([&package["name"], &advisory["package"]]), text(&package["version"]));
    let patched = texts(&found["versions"]["patched"]).chain(texts(&advisory["patched_versions"]));
    let fixes = patched.flat_map(|range| range.split(','));
    let fixes = fixes.map(|bound| {
        bound.trim().trim_start_matches(">=").trim_start_matches(['^', '~', '=', ' '])
    });
    let fixes = fixes.filter(|bound| bound.starts_with(|c: char| c.is_ascii_digit()));
    let (id, cvss) = (text(&advisory["id"]), vector_score(&advisory["cvss"]));
    Record {
        fixed_in: next_fix(version, fixes),
        closed: advisory["withdrawn"].as_str().map(|_| "withdrawn".to_owned()),
        ..Record::advisory(id, text(&advisory["title"]), "", cvss)
    }
    .with_aliases(texts(&advisory["aliases"]))
    .with_cwes(texts(&advisory["categories"]).any(|one| one == "malicious").then_some("CWE-506"))
    .with_component(Component::new(Some(Ecosystem::Cargo), name, version))
}
