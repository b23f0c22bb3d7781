//! Several commands that would write to one folder, and patches that must never be installed.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nightmend_testkit::{World, binary};
use serde_json::json;

use crate::expect::{id, verdict_is};

/// With no tests, so that nothing is installed.
fn offered(world: &World, line: &str) -> String {
    world.write("../fix.diff", format!("--- a/requirements.txt\n+++ b/requirements.txt\n{line}"));
    id(&world.report("verify . --patch ../fix.diff", 1)["candidates"][0]).to_owned()
}

#[test]
fn of_two_approvals_of_one_file_at_once_one_is_applied_and_the_other_refused() {
    let world = World::python("plain==1.0.0\nleft==1.0.0\n");
    world.shell("rm -r tests");
    let ids = [
        "@@ -1 +1 @@\n-plain==1.0.0\n+plain==1.0.4\n",
        "@@ -2 +2 @@\n-left==1.0.0\n+left==1.1.0\n",
    ]
    .map(|hunk| offered(&world, hunk));
    let other_writer = File::open(&world.project).unwrap();
    other_writer.lock().unwrap();
    let waiting = ids.each_ref().map(|id| {
        let mut command = world.command(binary());
        command.args(["approve", id, "--unverified"]).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (mut said, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        said.read_line(&mut line).unwrap();
        says!(line, "waiting for another approve");
        (child, said)
    });
    other_writer.unlock().unwrap();
    let applied = waiting.map(|(mut child, _said)| child.wait().unwrap().success());
    let text = world.read("requirements.txt");
    assert_eq!(applied, [text.contains("1.0.4"), text.contains("1.1.0")]);
    assert_ne!(applied[0], applied[1]);
}

#[test]
fn a_patch_that_adds_a_malicious_package_fails_and_one_that_removes_it_says_so() {
    let world = World::python("plain==1.0.0\n");
    let affected =
        json!([{"package": {"ecosystem": "PyPI", "name": "bystander"}, "versions": ["1.0.0"]}]);
    world.add_record(&json!({"id": "MAL-2099-1", "affected": affected}));
    let verify = |hunk: &str, code| {
        world.write(
            "../fix.diff",
            format!("--- a/requirements.txt\n+++ b/requirements.txt\n{hunk}"),
        );
        let ran = world.nightmend("verify . --patch ../fix.diff --format json").expect(code);
        assert!(!ran.stderr.contains("installing"), "{}", ran.stderr);
        ran.json()["repositories"][0]["candidates"][0].take()
    };
    let adding = verify("@@ -1 +1,2 @@\n-plain==1.0.0\n+plain==1.0.4\n+bystander==1.0.0\n", 1);
    verdict_is(&adding, "failed");
    says!(adding["reason"], "adds the malicious package bystander 1.0.0 (MAL-2099-1)");
    let unpinned = verify("@@ -1 +1,2 @@\n-plain==1.0.0\n+plain==1.0.4\n+bystander\n", 1);
    says!(unpinned["reason"], "adds bystander unpinned, which has a malicious release");
    world.write("requirements.txt", "plain==1.0.0\nbystander==1.0.0\n");
    let removing = verify("@@ -1,2 +1 @@\n plain==1.0.0\n-bystander==1.0.0\n", 3);
    verdict_is(&removing, "unverifiable");
    says!(removing["reason"], "it removes the malicious bystander 1.0.0");
}
