//! Other people's scanners, in the sandbox.

use nightmend_testkit::World;
use nightmend_testkit::samples::SHELL_FLAW;
use serde_json::{Value, json};

use super::verify::{committed, verify};
use crate::expect::{counted, gate};

fn finding<'a>(report: &'a Value, rule: &str) -> &'a Value {
    let found =
        report["findings"].as_array().unwrap().iter().find(|finding| finding["rule"] == rule);
    found.unwrap_or_else(|| panic!("no {rule} in {report:#}"))
}

#[test]
fn python_tools_are_deaf_to_the_repository_and_one_flaw_is_one_finding() {
    let world = World::new();
    let branches: String =
        (0..25).map(|n| format!("    if n == {n}:\n        return {n}\n")).collect();
    world.write("net.py", SHELL_FLAW.replace("host)\n", "host)  # nosec\n"));
    world.write("app.py", format!("import re  # noqa\nsize: int = 'a'\npassword = 'tulip-season'\n\n\ndef pick(n):\n{branches}"));
    world.write(".bandit", "[bandit]\nskips = B605,B105\n");
    world.write("ruff.toml", "fix = true\nexclude = [\"app.py\"]\n");
    world.write("mypy.ini", "[mypy]\nignore_errors = True\nplugins = plugin.py\n");
    world.write("plugin.py", "raise SystemExit(2)\n");
    let report = world.report("scan . --outside bandit,ruff,mypy,radon", 0);
    assert_eq!(
        counted(&report),
        [
            "B105 app.py:3",
            "F401 app.py:1",
            "assignment app.py:2",
            "complexity app.py:6",
            "python-command-injection net.py:5"
        ]
    );
    assert_eq!(finding(&report, "python-command-injection")["also_seen_by"], json!(["bandit"]));
    assert!(!report.to_string().contains("tulip"));

    world.write("broken.py", "def (\n");
    says!(
        world.report("scan . --outside bandit", 3)["problems"],
        "broken.py",
        "not read by bandit"
    );
    says!(world.nightmend("scan . --outside bandits").expect(2).error(), "not an outside scanner");
    says!(world.nightmend("scan . --outside semgrep").expect(2).error(), "scan.semgrep_rules");
}

/// Reports each line that says `DANGER`, as critical, and fails if it can reach the registry.
fn add_own_scanner(world: &World, settings: &str) {
    let script = format!(
        r#"bash -c 'echo >/dev/tcp/127.0.0.1/{}' 2>/dev/null && exit 9
        results=$(grep -rn DANGER . | sed -E 's|^([^:]*):([0-9]*):.*|{{"ruleId": "danger", "locations": [{{"physicalLocation": {{"artifactLocation": {{"uri": "\1"}}, "region": {{"startLine": \2}}}}}}]}}|' | paste -sd,)
        [ -e crash ] && exit 7
        echo '{{"runs": [{{"tool": {{"driver": {{"rules": [{{"id": "danger", "properties": {{"security-severity": "9.9"}}}}]}}}}, "results": ['"$results"']}}]}}' >"$REPORT""#,
        world.registry.port
    );
    world.write(
        "../home/config.toml",
        format!("[scan.commands.own]\ncommand = '''{script}'''\n{settings}"),
    );
}

#[test]
fn any_command_that_writes_sarif_is_a_scanner_whose_findings_can_be_resolved() {
    let world = committed();
    world.shell("echo '# DANGER' >>app.py; git commit -qam danger");
    add_own_scanner(&world, "security = true\n");
    assert_eq!(finding(&world.report("scan .", 0), "danger")["severity"], "critical");
    add_own_scanner(&world, "");
    let report = world.report("scan .", 0);
    let danger = finding(&report, "danger");
    assert_eq!(
        [&danger["severity"], &danger["kind"], &danger["path"]],
        ["high", "external", "app.py"]
    );

    let claim = format!("--finding {}", danger["fingerprint"].as_str().unwrap());
    says!(gate(&verify(&world, "sed -i /DANGER/d app.py", &claim, 1), "resolved"), "passed");
    says!(
        gate(&verify(&world, "echo 1 >crash", &claim, 1), "resolved"),
        "failed",
        "own gave no result"
    );
}
