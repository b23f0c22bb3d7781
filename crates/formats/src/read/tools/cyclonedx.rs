//! CycloneDX's vulnerabilities, as JSON and as XML, also in the extension from before 1.4.

use std::collections::HashMap;

use serde_json::Value;

use crate::read::collector::Collector;
use crate::read::error::Cause;
use crate::read::format::{Form, Format};
use crate::read::json::{Node, Object};
use crate::read::packages::Component;
use crate::read::rating::{highest, rated, score_or_vector, worded};
use crate::read::values::{because, each_text, filled, first, one_or_many, text};
use crate::read::versions::next_fix;
use crate::read::{Record, RecordKind, ids, xml};

pub const FORMAT: Format = Format {
    name: "cyclonedx",
    forms: &[
        Form::Json(|bill| bill.has_any(&["bomFormat", "specVersion"]), read_json),
        Form::Xml(|root, _| root == "bom", read_xml),
    ],
};

const CLOSED_STATES: [&str; 4] =
    ["not_affected", "false_positive", "resolved", "resolved_with_pedigree"];
/// Each level of nested components reads its text again.
const MAX_COMPONENT_DEPTH: usize = 16;

/// By `bom-ref`.
#[derive(Default)]
struct Components(HashMap<String, Component>);

impl Components {
    fn add(&mut self, raw: &Value) {
        let name = match (text(&raw["group"]), text(&raw["name"])) {
            (group, name) if group.is_empty() || raw["purl"].is_string() => name.to_owned(),
            (group, name) if group.starts_with('@') => format!("{group}/{name}"),
            (group, name) => format!("{group}:{name}"),
        };
        let own = Component::new(None, &name, text(&raw["version"])).with_purl(text(&raw["purl"]));
        // The extension puts flaws inside their component, where grype's references lead nowhere.
        for key in each_text(&raw["vulnerabilities"]["vulnerability"], "@ref") {
            self.0.entry(key.to_owned()).or_insert_with(|| own.clone());
        }
        if let Some(key) = filled(first([&raw["bom-ref"], &raw["@bom-ref"], &raw["purl"]])) {
            self.0.insert(key, own);
        }
    }

    fn add_json(&mut self, component: Node, depth: usize) {
        let component = component.object();
        self.add(&component.pick(&["bom-ref", "group", "name", "version", "purl"]));
        if depth < MAX_COMPONENT_DEPTH {
            component.get("components").each(|inner| self.add_json(inner, depth + 1));
        }
    }

    fn add_xml(&mut self, component: &Value) {
        self.add(component);
        listed(&component["components"], "component").for_each(|inner| self.add_xml(inner));
    }

    /// A link into another bill has the reference after its `#`.
    fn find(&self, reference: &str) -> Component {
        let linked = reference.strip_prefix("urn:cdx:").and_then(|link| link.split_once('#'));
        let reference = linked.map_or(reference, |(_, inner)| inner);
        let known = self.0.get(reference).cloned();
        known.or_else(|| Component::from_purl(reference)).unwrap_or_default()
    }
}

/// XML wraps each item of a list in an element.
fn listed<'a>(list: &'a Value, element: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    one_or_many(if list.is_array() { list } else { &list[element] })
}

fn read_json(bill: &Object, collector: &mut Collector) {
    let mut components = Components::default();
    components.add_json(bill.get("metadata").get("component"), 0);
    bill.get("components").each(|component| components.add_json(component, 0));
    // A bare bill of materials says nothing of flaws.
    collector.is_blank = !bill.get("vulnerabilities").is_list();
    collector.list(bill.get("vulnerabilities"), |flaw| records(flaw, &components));
}

fn read_xml(whole: &str, collector: &mut Collector) -> Result<(), Cause> {
    let mut components = Components::default();
    xml::each_element(whole, |_, name| name == "component", |own| components.add_xml(&own))?;
    collector.is_blank = !whole.contains("vulnerabilities");
    let visit = |flaw| collector.value(&flaw, |flaw| records(flaw, &components));
    xml::each_element(whole, |_, name| name == "vulnerability", visit)
}

/// One for each component that it affects.
fn records(flaw: &Value, components: &Components) -> Vec<Record> {
    let common = record(flaw).tidied();
    let mut targets: Vec<_> = listed(&flaw["affects"], "target").take(1_000).collect();
    if targets.is_empty() {
        targets.push(flaw);
    }
    let of_target = |target: &Value| {
        let component = components.find(first([&target["ref"], &target["@ref"]]));
        let versions = listed(&target["versions"], "version");
        let safe = versions.filter(|version| version["status"] == "unaffected");
        let fixed_in = next_fix(&component.version, safe.map(|version| text(&version["version"])));
        Record { fixed_in, ..common.clone() }.with_component(component)
    };
    targets.into_iter().map(of_target).collect()
}

fn record(flaw: &Value) -> Record {
    let ratings = || listed(&flaw["ratings"], "rating");
    let is_cvss = |rating: &&Value| matches!(text(&rating["method"]).get(..4), None | Some("CVSS"));
    let cvss = highest(ratings().filter(is_cvss).filter_map(|rating| {
        score_or_vector(rating["score"].get("base").unwrap_or(&rating["score"]), &rating["vector"])
    }));
    let severity = ratings().filter_map(|rating| worded(text(&rating["severity"]))).max();
    let (analysis, title) = (&flaw["analysis"], first([&flaw["description"], &flaw["detail"]]));
    let state = text(&analysis["state"]);
    let older_advice = each_text(&flaw["recommendations"], "recommendation").next();
    Record {
        cvss,
        advice: filled(text(&flaw["recommendation"])).or(older_advice.and_then(filled)),
        closed: CLOSED_STATES
            .contains(&state)
            .then(|| because(state, first([&analysis["justification"], &analysis["detail"]]))),
        ..Record::of(
            RecordKind::Dependency,
            text(&flaw["id"]),
            title,
            severity.unwrap_or(rated("", cvss)),
        )
    }
    .with_aliases(listed(&flaw["references"], "reference").map(|other| text(&other["id"])))
    .with_cwes(listed(&flaw["cwes"], "cwe").flat_map(ids::numbered_cwes))
}
