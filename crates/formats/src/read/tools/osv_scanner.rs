//! osv-scanner's JSON, of versions 1 and 2.

use nightmend_core::Severity;
use serde_json::Value;

use crate::read::collector::Collector;
use crate::read::format::{Form, Format};
use crate::read::json::Object;
use crate::read::packages::{Component, ecosystem};
use crate::read::rating::{highest, score, vector_score, worded};
use crate::read::values::{each_text, first, items, text, texts};
use crate::read::versions::next_fix;
use crate::read::{Record, RecordKind};

pub const FORMAT: Format = Format { name: "osv-scanner", forms: &[Form::Json(recognises, read)] };

fn recognises(report: &Object) -> bool {
    let results = report.get("results");
    results.is_empty_list()
        || (results.is_null() && report.has("results"))
        || results.any_has("packages")
}

fn read(report: &Object, collector: &mut Collector) {
    collector.objects(report.get("results"), |result, collector| {
        let source = result.pick(&["source", "packageSource"]);
        let path = first([&source["source"]["path"], &source["packageSource"]["path"]]);
        collector.objects(result.get("packages"), |entry, collector| {
            let about = entry.pick(&["package", "groups"]);
            collector
                .list(entry.get("vulnerabilities"), |flaw| [record(flaw, &about).in_file(path)]);
        });
    });
}

fn record(flaw: &Value, about: &Value) -> Record {
    let (id, package) = (text(&flaw["id"]), &about["package"]);
    let ecosystem = ecosystem(text(&package["ecosystem"]));
    let component = Component::new(ecosystem, text(&package["name"]), text(&package["version"]));
    let normalized = |name: &str| ecosystem.map_or(name.to_owned(), |known| known.normalise(name));
    let is_own =
        |entry: &&Value| normalized(text(&entry["package"]["name"])) == normalized(&component.name);
    let affected: Vec<_> = items(&flaw["affected"]).filter(is_own).collect();
    let ranges = affected.iter().flat_map(|entry| items(&entry["ranges"]));
    let fixes = ranges.filter(|range| range["type"] != "GIT");
    let fixes = fixes.flat_map(|range| each_text(&range["events"], "fixed"));

    let group = items(&about["groups"]).find(|group| texts(&group["ids"]).any(|own| own == id));
    let group = group.unwrap_or(&Value::Null);
    let parts = || affected.iter().copied().chain([flaw]);
    let vectors = parts().flat_map(|part| items(&part["severity"]));
    let cvss = score(&group["max_severity"])
        .or_else(|| highest(vectors.filter_map(|rating| vector_score(&rating["score"]))));
    let stated = worded(text(&flaw["database_specific"]["severity"]));
    let unrated = if id.starts_with("MAL-") { Severity::Critical } else { Severity::Medium };
    let severity = cvss.map(Severity::from_cvss).or(stated).unwrap_or(unrated);
    let cwes = parts().map(|part| &part["database_specific"]);
    let cwes = cwes.flat_map(|own| texts(&own["cwe_ids"]).chain(each_text(&own["cwes"], "cweId")));
    Record {
        cvss,
        fixed_in: next_fix(&component.version, fixes),
        closed: flaw["withdrawn"].as_str().map(|_| "withdrawn".to_owned()),
        ..Record::of(
            RecordKind::Dependency,
            id,
            first([&flaw["summary"], &flaw["details"]]),
            severity,
        )
    }
    .with_aliases([&flaw["aliases"], &group["ids"], &group["aliases"]].into_iter().flat_map(texts))
    .with_cwes(cwes)
    .with_component(component)
}
