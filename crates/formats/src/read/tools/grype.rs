//! grype's JSON.

use serde_json::Value;

use crate::read::collector::Collector;
use crate::read::format::{Form, Format};
use crate::read::json::Object;
use crate::read::packages::{Component, ecosystem};
use crate::read::rating::{highest, rated, score, score_or_vector, worded};
use crate::read::values::{each_text, first, items, text, texts};
use crate::read::versions::listed_fix;
use crate::read::{Record, RecordKind};

pub const FORMAT: Format = Format { name: "grype", forms: &[Form::Json(recognises, read)] };

fn recognises(report: &Object) -> bool {
    let matches = report.get("matches");
    (report.has("matches") && report.has_any(&["descriptor", "distro", "source"]))
        || matches.is_empty_list()
        || matches.any_has("vulnerability")
}

fn read(report: &Object, collector: &mut Collector) {
    if report.get("matches").is_null() {
        collector.fail("it has no list of matches");
    }
    collector.list(report.get("matches"), |found| [record(found)]);
}

fn record(found: &Value) -> Record {
    let (flaw, artifact) = (&found["vulnerability"], &found["artifact"]);
    // A distribution's entry often leaves the description and the score to NVD's.
    let entries = || [flaw].into_iter().chain(items(&found["relatedVulnerabilities"]));
    let cvss = entries().find_map(cvss);
    let severity = entries().find_map(|entry| worded(text(&entry["severity"])));
    let title = first(entries().map(|entry| &entry["description"]));
    let version = text(&artifact["version"]);
    let fixes = texts(&flaw["fix"]["versions"]).chain(texts(&flaw["fixedInVersion"]));
    let (name, place) = (text(&artifact["name"]), &artifact["locations"][0]);
    let component = Component::new(ecosystem(text(&artifact["type"])), name, version);
    Record {
        cvss,
        fixed_in: listed_fix(version, &fixes.collect::<Vec<_>>().join(",")),
        ..Record::of(
            RecordKind::Dependency,
            text(&flaw["id"]),
            title,
            severity.unwrap_or(rated("", cvss)),
        )
    }
    .in_file(first([&place["path"], place]))
    .with_aliases(each_text(&found["relatedVulnerabilities"], "id"))
    .with_cwes(entries().flat_map(|entry| each_text(&entry["cwes"], "cwe")))
    .with_component(component.with_purl(text(&artifact["purl"])))
}

/// Version 2 counts only where there is no later one.
fn cvss(entry: &Value) -> Option<f64> {
    let best = |old: bool| {
        let ratings =
            items(&entry["cvss"]).filter(|own| text(&own["version"]).starts_with('2') == old);
        highest(
            ratings.filter_map(|own| score_or_vector(&own["metrics"]["baseScore"], &own["vector"])),
        )
    };
    best(false)
        .or(score(&entry["cvssV3"]["baseScore"]))
        .or_else(|| best(true))
        .or(score(&entry["cvssV2"]["baseScore"]))
}
