//! Owners, due dates, and what people decide about work.

use nightmend_core::time::{self, DAY};
use nightmend_testkit::World;
use nightmend_testkit::samples::{SHELL_FLAW, token};
use serde_json::{Value, json};

use super::samples::nuclei;
use super::{import, listed, only};
use crate::expect::{each, id};

fn flawed() -> (World, String) {
    let world = World::new();
    world.write("net/ping.py", SHELL_FLAW);
    let remediation = id(&only(&world.report("run .", 0)["remediations"])).to_owned();
    (world, remediation)
}

/// After another triage.
fn tonight(world: &World, command: &str, remediation: &str) -> Value {
    world.report(command, 0);
    world.nightmend(&format!("remediation show {remediation:.8} --format json")).expect(0).json()
}

#[test]
fn work_has_an_owner_and_a_due_date_that_does_not_slip() {
    let (world, flaw) = flawed();
    let first = only(&listed(&world, ""));
    let days = |one: &Value| {
        (one["due_at"].as_i64().unwrap() - first["opened_at"].as_i64().unwrap()) / DAY
    };
    assert_eq!(
        (&first["severity"], days(&first), &first["owners"]),
        (&json!("high"), 30, &json!([]))
    );
    world.nightmend("policy set owners.*/project=Platform due_days.high=2").expect(0);
    let owned = tonight(&world, "run .", &flaw);
    assert_eq!((days(&owned), &owned["owners"]), (2, &json!(["Platform"])));
    world.write(".github/CODEOWNERS", "\u{FEFF}* @acme/all\r\n/net/ @acme/network\r\n");
    world.nightmend(&format!("remediation assign {flaw} Sam")).expect(0);
    let assigned = tonight(&world, "run .", &flaw);
    assert_eq!(
        (&assigned["owners"], &assigned["assignee"], &assigned["due_at"]),
        (&json!(["@acme/network"]), &json!("Sam"), &owned["due_at"])
    );
    for (name, expected) in [("sam", 1), ("@acme/network", 1), ("@acme", 0), ("%", 0)] {
        assert_eq!(
            listed(&world, &format!("--owner {name}")).as_array().unwrap().len(),
            expected,
            "{name}"
        );
    }
}

#[test]
fn dismissed_work_stays_dismissed_until_it_gains_a_finding() {
    let (world, flaw) = flawed();
    says!(
        world.nightmend(&format!("remediation close {flaw}")).expect(2).error(),
        "closes by itself"
    );
    world.nightmend(&format!("remediation dismiss {flaw} --note internal --actor Kim")).expect(0);
    world.write("net/ping.py", format!("# moved down\n{SHELL_FLAW}"));
    assert_eq!(tonight(&world, "run . --retry", &flaw)["status"], "dismissed");
    world.write("net/ping.py", "");
    assert_eq!(tonight(&world, "run .", &flaw)["status"], "resolved");
    world.write("net/ping.py", SHELL_FLAW);
    assert_eq!(tonight(&world, "run .", &flaw)["ruling"]["actor"], "Kim");
    assert_eq!(listed(&world, ""), json!([]));
    world.write(
        "net/ping.py",
        format!("{SHELL_FLAW}\n\ndef trace(host):\n    os.system('traceroute ' + host)\n"),
    );
    let grown = tonight(&world, "run .", &flaw);
    assert!(grown["ruling"].is_null() && only(&listed(&world, ""))["id"] == grown["id"]);
    says!(grown["history"], "dismissed by Kim: internal", "reopened by a triage");
    says!(world.nightmend("audit").expect(0).stdout, "remediation.dismiss");
}

#[test]
fn an_accepted_risk_has_an_approver_and_runs_out() {
    let (world, flaw) = flawed();
    for options in
        ["--until 2020-01-01 --note late", "--until soon --note vague", "--until 2999-01-01"]
    {
        says!(
            world.nightmend(&format!("remediation accept {flaw} {options}")).expect(2).error(),
            if options.contains("--note") { "needs a last day" } else { "needs a note" }
        );
    }
    let day = time::day(time::now() + 2 * DAY);
    world
        .nightmend(&format!(
            "remediation accept {flaw} --until {day} --note firewalled --actor Kim"
        ))
        .expect(0);
    let accepted = tonight(&world, "run .", &flaw);
    assert_eq!(
        (&accepted["status"], &accepted["ruling"]["kind"], &accepted["ruling"]["actor"]),
        (&json!("dismissed"), &json!("risk_accepted"), &json!("Kim"))
    );
    // The days pass.
    let sql = format!(
        "UPDATE remediations SET document = replace(document, {}, 1)",
        accepted["ruling"]["until"]
    );
    world.shell(&format!("python3 -c 'import sqlite3, sys; db = sqlite3.connect(\"../home/nightmend.db\"); db.execute(sys.argv[1]); db.commit()' '{sql}'"));
    assert_eq!(tonight(&world, "run .", &flaw)["status"], "code_review");
}

#[test]
fn a_rotated_secret_stays_closed_and_a_finding_that_returns_reopens() {
    let world = World::new();
    let leak = format!("curl -H 'PRIVATE-TOKEN: {}'\n", token("one"));
    world.write("deploy.sh", &leak);
    let secret = only(&world.report("run .", 0)["remediations"]);
    assert_eq!(secret["fixer"], "person");
    world.nightmend(&format!("remediation close {} --note rotated", id(&secret))).expect(0);
    assert_eq!(tonight(&world, "run .", id(&secret))["status"], "resolved");
    world.write("deploy.sh", "");
    world.report("run .", 0);
    says!(
        world.nightmend(&format!("remediation reopen {}", id(&secret))).expect(2).error(),
        "findings are gone"
    );
    world.write("deploy.sh", &leak);
    let back = tonight(&world, "run .", id(&secret));
    assert_eq!(each(&back["history"], "/status"), ["pending", "resolved", "pending"]);
    assert!(back["opened_at"].as_i64() > secret["opened_at"].as_i64());
}

#[test]
fn closed_infrastructure_work_reopens_only_for_a_newer_report() {
    let (world, url) = (World::new(), "https://wiki.example/ping");
    import(&world, "nuclei.jsonl", nuclei(url, "cwe-78", 1), "");
    let work = id(&only(&world.report("graph triage", 0)["remediations"])).to_owned();
    world.nightmend(&format!("remediation close {work}")).expect(0);
    import(&world, "nuclei.jsonl", nuclei(url, "cwe-78", 1), "");
    assert_eq!(tonight(&world, "graph triage", &work)["status"], "resolved");
    import(&world, "nuclei.jsonl", nuclei(url, "cwe-78", 2), "");
    assert_eq!(tonight(&world, "graph triage", &work)["status"], "pending");
}

#[test]
fn a_suppressed_finding_is_set_aside_and_never_called_resolved() {
    let (world, flaw) = flawed();
    world.write(
        "nightmend.toml",
        "[[suppress]]\nrule = \"python-command-injection\"\nreason = \"trusted input\"\n",
    );
    let aside = tonight(&world, "run .", &flaw);
    assert_eq!(
        (&aside["status"], &aside["ruling"]["kind"]),
        (&json!("dismissed"), &json!("set_aside"))
    );
    world.write("nightmend.toml", "");
    assert!(tonight(&world, "run .", &flaw)["ruling"].is_null());
}

#[test]
fn a_scan_without_an_added_rule_does_not_close_its_findings() {
    let world = World::new();
    world.write("app.js", "console.log(1);\n");
    world.write(
        "../rules/own.yml",
        "id: no-log\nlanguage: JavaScript\nrule: {pattern: console.log($A)}\n",
    );
    let flaw = id(&only(&world.report("run . --rules ../rules", 0)["remediations"])).to_owned();
    assert_eq!(tonight(&world, "run .", &flaw)["status"], "pending");
    world.write("app.js", "");
    assert_eq!(tonight(&world, "run . --rules ../rules", &flaw)["status"], "resolved");
}
