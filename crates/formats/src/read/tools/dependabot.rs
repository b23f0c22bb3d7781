//! Dependabot's alerts, from GitHub's REST and GraphQL APIs.

use serde_json::Value;

use crate::read::Record;
use crate::read::collector::Collector;
use crate::read::format::{Form, Format};
use crate::read::json::{Node, Object};
use crate::read::packages::{Component, ecosystem, ecosystem_of_file};
use crate::read::rating::score_or_vector;
use crate::read::values::{because, each_text, filled, first, text, texts};

pub const FORMAT: Format = Format {
    name: "dependabot",
    forms: &[
        Form::JsonRecords(
            |alert| alert.has_any(&["security_advisory", "security_vulnerability"]),
            rest,
        ),
        Form::JsonRecords(
            |alert| alert.has_any(&["securityAdvisory", "securityVulnerability"]),
            graphql,
        ),
        Form::Json(is_answer, read_answer),
    ],
};

/// No query puts alerts deeper, and each level reads the text again.
const MAX_ALERTS_DEPTH: usize = 12;

const MORE_PAGES: &str = "it lacks the later pages of the alerts";

fn is_answer(answer: &Object) -> bool {
    let mut found = false;
    each_connection(answer.get("data"), 0, &mut |_| found = true);
    found
}

fn read_answer(answer: &Object, collector: &mut Collector) {
    if answer.get("errors").any_has("message") || answer.get("errors").any_has("type") {
        collector.fail("GitHub answered with errors");
    }
    // Pages may follow one another, so only the last one tells.
    collector.unread.retain(|(_, why)| why != MORE_PAGES);
    each_connection(answer.get("data"), 0, &mut |alerts| {
        if alerts.get("pageInfo").get("hasNextPage").value() == true {
            collector.fail(MORE_PAGES);
        }
        if alerts.has("nodes") {
            collector.list(alerts.get("nodes"), |alert| [graphql(alert)]);
        } else {
            collector.list(alerts.get("edges"), |edge| [graphql(&edge["node"])]);
        }
    });
}

/// The query decides where `vulnerabilityAlerts` is.
fn each_connection(node: Node, depth: usize, visit: &mut dyn FnMut(&Object)) {
    if depth > MAX_ALERTS_DEPTH {
        return;
    }
    node.each(|item| each_connection(item, depth + 1, visit));
    node.each_field(|name, field| match name.as_str() {
        "vulnerabilityAlerts" if field.is_object() => visit(&field.object()),
        _ => each_connection(field, depth + 1, visit),
    });
}

fn rest(alert: &Value) -> Record {
    let (advisory, flaw) = (&alert["security_advisory"], &alert["security_vulnerability"]);
    let ratings = &advisory["cvss_severities"];
    let cvss = [&advisory["cvss"], &ratings["cvss_v3"], &ratings["cvss_v4"]]
        .into_iter()
        .find_map(|rating| score_or_vector(&rating["score"], &rating["vector_string"]));
    let id = first([&advisory["ghsa_id"], &advisory["cve_id"]]);
    let severity = first([&flaw["severity"], &advisory["severity"]]);
    let package = alert["dependency"].get("package").unwrap_or(&flaw["package"]);
    let path = text(&alert["dependency"]["manifest_path"]);
    Record {
        fixed_in: filled(text(&flaw["first_patched_version"]["identifier"])),
        closed: closed(
            text(&alert["state"]),
            &alert["dismissed_reason"],
            &advisory["withdrawn_at"],
        ),
        ..Record::advisory(id, text(&advisory["summary"]), severity, cvss)
    }
    .in_file(path)
    .with_aliases(texts(&advisory["cve_id"]).chain(each_text(&advisory["identifiers"], "value")))
    .with_cwes(each_text(&advisory["cwes"], "cwe_id"))
    .with_component(component(package, "", path))
}

fn graphql(alert: &Value) -> Record {
    let flaw = &alert["securityVulnerability"];
    // A query may ask for the advisory in either place, or for some of it in each.
    let of_advisory = |name: &str| {
        let own = flaw["advisory"].get(name).filter(|field| !field.is_null());
        own.unwrap_or(&alert["securityAdvisory"][name])
    };
    let ratings = of_advisory("cvssSeverities");
    let cvss = [of_advisory("cvss"), &ratings["cvssV3"], &ratings["cvssV4"]]
        .into_iter()
        .find_map(|rating| score_or_vector(&rating["score"], &rating["vectorString"]));
    let names = texts(of_advisory("ghsaId")).chain(each_text(of_advisory("identifiers"), "value"));
    let names: Vec<_> = names.collect();
    let id = names.iter().find(|name| name.starts_with("GHSA-")).or(names.first());
    let id = id.copied().unwrap_or(text(&alert["id"]));
    let severity = first([&flaw["severity"], of_advisory("severity")]);
    let state = match text(&alert["state"]) {
        "" if alert["dismissedAt"].is_string() => "dismissed",
        "" if alert["fixedAt"].is_string() => "fixed",
        state => state,
    };
    let path = first([&alert["vulnerableManifestPath"], &alert["vulnerableManifestFilename"]]);
    let version = text(&alert["vulnerableRequirements"]).strip_prefix('=').unwrap_or_default();
    Record {
        fixed_in: filled(text(&flaw["firstPatchedVersion"]["identifier"])),
        closed: closed(state, &alert["dismissReason"], of_advisory("withdrawnAt")),
        ..Record::advisory(id, text(of_advisory("summary")), severity, cvss)
    }
    .in_file(path)
    .with_aliases(names)
    .with_cwes(each_text(&of_advisory("cwes")["nodes"], "cweId"))
    .with_component(component(&flaw["package"], version, path))
}

fn component(package: &Value, version: &str, path: &str) -> Component {
    let ecosystem =
        package["ecosystem"].as_str().map_or_else(|| ecosystem_of_file(path), ecosystem);
    Component::new(ecosystem, text(&package["name"]), version)
}

fn closed(state: &str, reason: &Value, withdrawn_at: &Value) -> Option<String> {
    if state.is_empty() || state.eq_ignore_ascii_case("open") {
        return withdrawn_at.as_str().map(|_| "withdrawn".to_owned());
    }
    Some(because(state, text(reason)))
}
