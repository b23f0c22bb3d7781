//! trivy's JSON: schema 2, the bare list before it, and reports on a cluster.

use serde_json::Value;

use crate::read::collector::Collector;
use crate::read::format::{Form, Format};
use crate::read::json::Object;
use crate::read::packages::{Component, ecosystem};
use crate::read::rating::{highest, rated, score_or_vector};
use crate::read::values::{filled, first, text, texts};
use crate::read::versions::listed_fix;
use crate::read::{Record, RecordKind, ids};

pub const FORMAT: Format = Format {
    name: "trivy",
    forms: &[
        Form::Json(|report| report.has("ClusterName"), read_cluster),
        Form::Json(is_report, read),
        Form::Json(is_result, read_result),
    ],
};

fn is_report(report: &Object) -> bool {
    (report.has("SchemaVersion") && report.has_any(&["ArtifactName", "ArtifactType", "Results"]))
        || report.get("Results").any_has("Target")
}

fn is_result(result: &Object) -> bool {
    result.has("Target") && result.has_any(&["Vulnerabilities", "Type", "Class"])
}

fn read_cluster(report: &Object, collector: &mut Collector) {
    for list in ["Resources", "Findings", "Vulnerabilities", "Misconfigurations"] {
        collector.objects(report.get(list), read);
    }
}

fn read(report: &Object, collector: &mut Collector) {
    if !text(&report.value("Error")).is_empty() {
        collector.fail("it could not scan a resource of the cluster");
    }
    collector.objects(report.get("Results"), read_result);
}

fn read_result(result: &Object, collector: &mut Collector) {
    let about = result.pick(&["Target", "Type"]);
    let target = text(&about["Target"]);
    collector.list(result.get("Vulnerabilities"), |flaw| [vulnerability(flaw, &about)]);
    collector.list(result.get("Misconfigurations"), |check| [misconfiguration(check, target)]);
    collector.list(result.get("Secrets"), |secret| {
        let severity = rated(text(&secret["Severity"]), None);
        [Record::secret(text(&secret["RuleID"]), severity).at(target, &secret["StartLine"])]
    });
    collector.list(result.get("Licenses"), |licence| [self::licence(licence, &about)]);
}

fn vulnerability(flaw: &Value, about: &Value) -> Record {
    let (version, cvss) = (text(&flaw["InstalledVersion"]), cvss(flaw));
    let component =
        Component::new(ecosystem(text(&about["Type"])), text(&flaw["PkgName"]), version)
            .with_purl(text(&flaw["PkgIdentifier"]["PURL"]));
    let (id, title) =
        (text(&flaw["VulnerabilityID"]), first([&flaw["Title"], &flaw["Description"]]));
    Record {
        fixed_in: listed_fix(version, text(&flaw["FixedVersion"])),
        closed: (flaw["Status"] == "not_affected").then(|| "not affected".to_owned()),
        ..Record::advisory(id, title, text(&flaw["Severity"]), cvss)
    }
    .in_file(first([&flaw["PkgPath"], &about["Target"]]))
    // A distribution's bulletin covers many flaws, and would make them seem one.
    .with_aliases(texts(&flaw["VendorIDs"]).filter(|_| component.ecosystem.is_some()))
    .with_aliases(ids::advisories(text(&flaw["PrimaryURL"])))
    .with_cwes(texts(&flaw["CweIDs"]))
    .with_component(component)
}

/// The score of the source that gave the severity, else NVD's, else the highest.
fn cvss(flaw: &Value) -> Option<f64> {
    let newest = |source: &Value| {
        score_or_vector(&source["V3Score"], &source["V3Vector"])
            .or_else(|| score_or_vector(&source["V40Score"], &source["V40Vector"]))
            .or_else(|| score_or_vector(&source["V2Score"], &Value::Null))
    };
    let sources = &flaw["CVSS"];
    newest(&sources[text(&flaw["SeveritySource"])])
        .or_else(|| newest(&sources["nvd"]))
        .or_else(|| highest(sources.as_object()?.values().filter_map(newest)))
}

fn misconfiguration(check: &Value, target: &str) -> Record {
    let (id, severity) = (first([&check["ID"], &check["AVDID"]]), text(&check["Severity"]));
    Record {
        advice: filled(text(&check["Resolution"])),
        closed: match text(&check["Status"]) {
            "PASS" => filled("passed"),
            "EXCEPTION" => filled("suppressed"),
            _ => None,
        },
        ..Record::of(RecordKind::Configuration, id, text(&check["Title"]), rated(severity, None))
    }
    .at(target, &check["CauseMetadata"]["StartLine"])
    .with_aliases(texts(&check["AVDID"]))
}

fn licence(licence: &Value, about: &Value) -> Record {
    let (name, package) = (text(&licence["Name"]), text(&licence["PkgName"]));
    let title =
        format!("{} has the licence {name}", first([&licence["PkgName"], &licence["FilePath"]]));
    Record::of(RecordKind::Licence, name, &title, rated(text(&licence["Severity"]), None))
        .in_file(first([&licence["FilePath"], &about["Target"]]))
        .with_component(Component::new(ecosystem(text(&about["Type"])), package, ""))
}
