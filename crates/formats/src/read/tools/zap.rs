//! ZAP's traditional reports, as XML and as JSON, with or without requests and responses.

use std::collections::HashSet;

use nightmend_core::Severity;
use serde_json::Value;

use crate::read::collector::Collector;
use crate::read::error::Cause;
use crate::read::format::{Form, Format};
use crate::read::json::{Node, Object};
use crate::read::rating::rated;
use crate::read::values::{filled, first, label, one_or_many, text};
use crate::read::{Record, RecordKind, ids, xml};

pub const FORMAT: Format = Format {
    name: "zap",
    forms: &[
        Form::Json(recognises, read_json),
        Form::Xml(|root, _| root == "OWASPZAPReport", read_xml),
    ],
};

const MAX_PLACES: usize = 200;
const ALERT_FIELDS: [&str; 12] = [
    "pluginid",
    "alertRef",
    "alert",
    "name",
    "riskcode",
    "riskdesc",
    "confidence",
    "solution",
    "cweid",
    "tags",
    "uri",
    "param",
];

fn recognises(report: &Object) -> bool {
    (report.has("site") && report.has_any(&["@version", "@generated", "@programName"]))
        || report.get("site").any_has("alerts")
}

fn read_json(report: &Object, collector: &mut Collector) {
    let read_site = |collector: &mut Collector, site: Node| {
        let site = site.object();
        let name = site.value("@name");
        collector.groups(site.get("alerts"), |collector, alert| {
            collector.value(&without_bodies(alert), |alert| records(alert, text(&name)));
        });
    };
    let sites = report.get("site");
    collector.is_blank = sites.is_null() || sites.is_empty_list();
    // Old versions give a lone site without a list.
    if sites.is_object() { read_site(collector, sites) } else { collector.groups(sites, read_site) }
}

/// With its responses, one alert can be most of a report.
fn without_bodies(alert: Node) -> Value {
    if !alert.is_object() {
        return Value::Null;
    }
    let (alert, mut instances) = (alert.object(), Vec::new());
    alert.get("instances").each(|instance| {
        if instances.len() < MAX_PLACES * 50 {
            instances.push(instance.object().pick(&["uri", "param"]));
        }
    });
    let mut slim = alert.pick(&ALERT_FIELDS);
    slim["instances"] = instances.into();
    slim
}

fn read_xml(whole: &str, collector: &mut Collector) -> Result<(), Cause> {
    let visit = |alert| collector.value(&alert, |alert| records(alert, ""));
    xml::each_element(whole, |_, name| name == "alertitem", visit)?;
    collector.is_blank = !whole.contains("<site");
    Ok(())
}

/// A high risk is fixed at each place. Lesser alerts are mostly one setting for the whole site.
fn records(alert: &Value, site: &str) -> Vec<Record> {
    let common = record(alert).tidied();
    let listed = alert["instances"].get("instance").unwrap_or(&alert["instances"]);
    let mut instances: Vec<_> = one_or_many(listed).filter(|own| own.is_object()).collect();
    if instances.is_empty() {
        instances.push(alert);
    }
    let placed = instances.into_iter().map(|instance| {
        let uri = one_or_many(&instance["uri"]).map(text).next().unwrap_or(site);
        // Some rules give a whole header or cookie as the parameter.
        let parameter = first(one_or_many(&instance["param"])).split(['=', ':']).next();
        Record { parameter: parameter.and_then(filled), ..common.clone() }.at_address(uri)
    });
    let mut seen = HashSet::new();
    let distinct = placed.filter(|own| seen.insert((own.url.clone(), own.parameter.clone())));
    distinct.take(if common.severity >= Severity::High { MAX_PLACES } else { 1 }).collect()
}

fn record(alert: &Value) -> Record {
    let severity = match label(&alert["riskcode"]).as_str() {
        "0" => Severity::Info,
        "1" => Severity::Low,
        "2" => Severity::Medium,
        "3" => Severity::High,
        _ => rated(text(&alert["riskdesc"]).split(' ').next().unwrap_or_default(), None),
    };
    let id = filled(&label(&alert["pluginid"])).unwrap_or_else(|| label(&alert["alertRef"]));
    let title = first([&alert["name"], &alert["alert"]]);
    let tags = one_or_many(alert["tags"].get("tag").unwrap_or(&alert["tags"]));
    let named = tags.map(|tag| text(&tag["tag"])).chain([title]);
    Record {
        advice: filled(&text(&alert["solution"]).replace("<p>", " ").replace("</p>", " ")),
        closed: (label(&alert["confidence"]) == "0").then(|| "false positive".to_owned()),
        ..Record::of(RecordKind::Web, &id, title, severity)
    }
    .with_aliases(named.flat_map(ids::advisories))
    .with_cwes(ids::numbered_cwes(&alert["cweid"]))
}
