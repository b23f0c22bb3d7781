//! Secrets and flawed code: finding them, setting them aside, and checking their fixes.

use nightmend_testkit::World;
use nightmend_testkit::samples::{SHELL_FLAW, token};

use super::verify::{committed, verify};
use crate::expect::{counted, each, gate};

const FOUND: [&str; 2] = ["gitlab-token settings.py:1", "python-command-injection net.py:5"];

fn flawed() -> World {
    let world = World::new();
    world.write("net.py", SHELL_FLAW);
    world.write("settings.py", format!("CI = '{}'\n", token("a")));
    world
}

#[test]
fn both_are_ranked_and_the_secret_is_nowhere_to_be_seen() {
    let world = flawed();
    let report = world.report("run .", 0);
    assert_eq!(counted(&report), FOUND);
    assert_eq!(each(&report["remediations"], "/remediation_type"), ["secret_rotation", "code_fix"]);
    assert_eq!(counted(&world.report("scan . --only Secrets,deps --fail-on high", 1)), FOUND[..1]);
    world.write("requirements.txt", format!("https://host.example/a.whl?token={}\n", token("a")));
    let body = &token("a")[6..];
    assert!(!world.report("scan . --only deps", 3).to_string().contains(body));
    for format in ["table", "json", "markdown", "sarif"] {
        let printed = world.nightmend(&format!("scan . --all --format {format}")).expect(3).stdout;
        assert!(printed.contains("settings.py") && !printed.contains(body), "{printed}");
    }
    assert_eq!(world.shell(&format!("grep -rl {body} ../home --exclude-dir mirrors || true")), "");
}

#[test]
fn a_finding_is_the_same_however_its_file_is_saved_or_edited_nearby() {
    let world = flawed();
    let prints = |report: &serde_json::Value| each(&report["findings"], "/fingerprint");
    let first = world.report("scan .", 0);
    let saves: [fn(String) -> Vec<u8>; 4] = [
        |text| format!("\u{FEFF}{}", text.replace('\n', "\r\n")).into_bytes(),
        |text| text.replace('\n', "\r").into_bytes(),
        |text| format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| [text.as_bytes(), b"# caf\xE9\n"].concat(),
    ];
    for save in saves {
        world.write("net.py", save(SHELL_FLAW.to_owned()));
        world.write("settings.py", save(format!("CI = '{}'\n", token("a"))));
        let report = world.report("scan .", 0);
        assert_eq!((counted(&report), prints(&report)), (counted(&first), prints(&first)));
    }
    world.write("settings.py", format!("CI = '{}'\n", token("a")));
    world.write("net.py", format!("# Moved down.\n\n{}", SHELL_FLAW.replace('\'', "\"")));
    assert_eq!(prints(&world.report("scan .", 0)), prints(&first));
}

#[test]
fn findings_in_tests_are_set_aside_but_a_providers_secret_is_not() {
    let world = World::new();
    world.write("tests/helper.py", format!("{SHELL_FLAW}CI = '{}'\n", token("a")));
    world.write("examples/requirements.txt", "plain==1.0.0\n");
    let report = world.report("scan .", 0);
    assert_eq!(counted(&report), ["gitlab-token tests/helper.py:6"]);
    says!(each(&report["findings"], "/noise"), "in tests", "in examples");
}

#[test]
fn a_suppression_needs_a_reason_may_expire_and_can_be_switched_off() {
    let world = flawed();
    let suppress = |rest: &str| {
        world.write(
            "nightmend.toml",
            format!("[[suppress]]\nrule = \"Python-Command-Injection\"\n{rest}"),
        )
    };
    suppress("path = \"*.py\"\nreason = \"hosts are ours\"\nexpires = 2999-01-01\n");
    let report = world.report("run .", 0);
    assert_eq!(counted(&report), FOUND[..1]);
    says!(report["findings"], "suppressed until 2999-01-01: hosts are ours");
    world.nightmend("policy set suppressions=false").expect(0);
    assert_eq!(counted(&world.report("run .", 0)), FOUND);
    assert_eq!(counted(&world.report("scan . --no-suppressions", 0)), FOUND);
    for (rest, said) in [
        ("reason = \"old\"\nexpires = \"2020-01-01\"\n", "ended on 2020-01-01"),
        ("path = \"lib\"\nreason = \"elsewhere\"\n", "net.py"),
        ("reason = \" \"\n", "say why"),
        ("reason = \"a\"\nexpires = \"soon\"\n", "is a date such as"),
    ] {
        suppress(rest);
        let report = world.report("scan .", 0);
        assert_eq!(counted(&report), FOUND);
        says!(report, said);
    }
}

#[test]
fn users_add_rules_of_their_own() {
    let world = World::new();
    world.write(
        "app.ts",
        "import { drop as d } from 'store';\nconsole.log(1);\nd(table);\nmarker\n",
    );
    world.write("../rules/plain.YML", "\u{FEFF}id: no-log\r\nlanguage: JavaScript\r\nrule: {pattern: console.log($A)}\r\n---\r\nid: no-drop\r\nlanguage: ts\r\nseverity: error\r\nrule: {pattern: store.drop($A)}\r\n");
    assert_eq!(
        counted(&world.report("scan . --rules ../rules", 0)),
        ["no-drop app.ts:3", "no-log app.ts:2"]
    );
    world
        .write("../rules/deep/own.yar", "rule own_mark { strings: $a = \"marker\" condition: $a }");
    says!(counted(&world.report("scan . --rules ../rules", 3)), "own-mark app.ts:4");
    for (name, rule, cause) in [
        ("bad.yml", "id: x\nlanguage: cobol\nrule: {pattern: a}", "cobol"),
        ("bad.yml", "id: x\nlanguage: go\nrule: {kind: nothing}", "nothing"),
        ("bad.yar", "rule {", "bad.yar"),
    ] {
        world.write(&format!("../{name}"), rule);
        says!(world.nightmend(&format!("scan . --rules ../{name}")).expect(2).error(), name, cause);
    }
}

#[test]
fn the_history_is_searched_on_request() {
    let world = flawed();
    says!(world.report("scan . --history", 3)["problems"], "no history");
    world.write("old.env", format!("A={}\n", token("b")));
    let commit = world.shell("git init -q; git add .; git commit -qm one; git rev-parse HEAD");
    world.shell("echo >>old.env; git commit -qam two; git rm -q old.env; git commit -qm three");
    assert_eq!(counted(&world.report("scan .", 0)), FOUND);
    for target in [".".to_owned(), format!("file://{}", world.project.display())] {
        let report = world.report(&format!("scan {target} --history --only secrets"), 0);
        assert_eq!(counted(&report), ["gitlab-token old.env:1", FOUND[0]]);
        assert_eq!(each(&report["findings"], "/commit"), [commit.trim(), "null"]);
    }
}

#[test]
fn a_code_fix_must_remove_the_flaw_and_bring_no_other() {
    let world = committed();
    world.write("net.py", SHELL_FLAW);
    world.shell("git add .; git commit -qm flaw");
    let report = world.report("scan . --only code", 0);
    let claim = format!("--finding {}", each(&report["findings"], "/fingerprint")[0]);
    let fix = "sed -i \"s/os.system.*/os.execvp('ping', ['ping', host])/\" net.py";
    assert_eq!(gate(&verify(&world, fix, &claim, 1), "resolved"), "passed: 1 finding gone");
    let moved = verify(&world, "mkdir examples; git mv net.py examples/net.py", &claim, 1);
    says!(gate(&moved, "resolved"), "only moved to examples/net.py:5");
    let leaky =
        verify(&world, &format!("{fix}; echo \"A = '{}'\" >>app.py", token("c")), &claim, 1);
    says!(gate(&leaky, "no_new_findings"), "failed", "gitlab-token in app.py");
}
