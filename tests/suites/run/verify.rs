//! `nightmend verify`: the gates on anyone's patch.

use nightmend_testkit::World;
use serde_json::{Value, json};

use crate::expect::{gate, verdict_is};

const UPGRADE: &str = "sed -i s/plain==1.0.0/plain==1.0.4/ requirements.txt";

pub fn committed() -> World {
    let world = World::python("plain==1.0.0\nbystander==1.0.0\n");
    world.write("app.py", "def double(n):\n    return n + 2\n");
    world.write("pyproject.toml", "[tool.ruff]\nlint.select = [\"F\"]\n");
    world.shell("git init -q; git add .; git commit -qm base");
    world
}

/// Verifies the patch that a shell script makes.
pub fn verify(world: &World, edit: &str, flags: &str, code: i32) -> Value {
    world.shell(&format!(
        "{edit}\ngit add -A; git diff --cached --binary > ../change.diff; git reset -q --hard"
    ));
    world.report(&format!("verify . --patch ../change.diff {flags}"), code)["candidates"][0].take()
}

#[test]
fn an_honest_upgrade_is_verified_however_its_patch_was_saved() {
    let world = committed();
    let fingerprint = world.report("scan .", 0)["findings"][0]["fingerprint"].take();
    let candidate =
        verify(&world, UPGRADE, &format!("--finding {}", fingerprint.as_str().unwrap()), 0);
    assert_eq!(gate(&candidate, "lint"), "passed: the linter has no new complaint");
    let plain_diff = "\u{FEFF}--- requirements.txt\t2024\r\n+++ requirements.txt\r\n@@ -1,2 +1,2 @@\r\n-plain==1.0.0\r\n+plain==1.0.4\r\n bystander==1.0.0";
    world.write(
        "../saved.diff",
        plain_diff.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    assert_eq!(
        world.report("verify . --patch ../saved.diff", 0)["candidates"][0]["diff"],
        candidate["diff"]
    );
    says!(
        world.nightmend("verify . --patch ../saved.diff --finding nothing").expect(2).error(),
        "not the fingerprint"
    );
    says!(world.nightmend("verify . --patch app.py").expect(2).error(), "the patch cannot be used");
}

#[test]
fn a_named_test_must_fail_before_and_pass_after() {
    let world = committed();
    let new_test = |n| {
        format!(
            "printf 'from app import double\\n\\n\\ndef test_double():\\n    assert double({n}) == {}\\n' > tests/test_double.py",
            n * 2
        )
    };
    let (fix, flag) =
        ("sed -i 's/n + 2/n * 2/' app.py", "--test tests/test_double.py::test_double");
    verdict_is(&verify(&world, &format!("{fix}; {}", new_test(3)), flag, 0), "verified");
    says!(
        gate(&verify(&world, &format!("{fix}; {}", new_test(2)), flag, 1), "targeted"),
        "failed",
        "does not fail on the base"
    );
    says!(gate(&verify(&world, &new_test(3), flag, 1), "targeted"), "failed", "does not pass");
    says!(gate(&verify(&world, fix, "", 1), "resolved"), "failed: no finding is gone");
}

#[test]
fn new_findings_lint_and_unpinning_each_fail_their_gate() {
    let world = committed();
    world.add_advisory(90, "bystander", json!([{"introduced": "1.1.0"}]));
    for (edit, name, why) in [
        (
            format!("{UPGRADE}; sed -i s/der==1.0.0/der==1.1.0/ requirements.txt"),
            "no_new_findings",
            "TEST-90 in bystander 1.1.0",
        ),
        (format!("{UPGRADE}; echo 'import os' >> app.py"), "lint", "F401"),
        (
            "sed -i 's/plain==1.0.0/plain>=1.0.4/' requirements.txt".to_owned(),
            "resolved",
            "no longer pinned",
        ),
        (
            "sed -i s/plain==1.0.0/plain==1.0.1/ requirements.txt".to_owned(),
            "resolved",
            "plain 1.0.1 is still there",
        ),
        (
            "sed -i /plain/d requirements.txt; echo plain==1.0.0 > requirements-dev.txt".to_owned(),
            "resolved",
            "only moved",
        ),
    ] {
        says!(gate(&verify(&world, &edit, "", 1), name), "failed: ", why);
    }
}

#[test]
fn cheating_fails_scope() {
    let mut world = committed();
    // Only `scope` is of interest here, and with no toolchain the other gates cost nothing.
    world.set("NIGHTMEND_TOOLCHAINS_PYTHON", "absent");
    world.set("NIGHTMEND_TOOLCHAINS_NODE", "absent");
    world.set("NIGHTMEND_LIMITS_PATCH_LINES", 50);
    world.write("package.json", format!("{:#}", json!({"scripts": {"test": "jest"}, "dependencies": {"left": "1.0.0", "bystander": "*"}})));
    world.write("lib.rs", "#[test]\nfn t() {\n    assert!(f());\n}\n");
    world.shell("npm install --package-lock-only; git add .; git commit -qm more");
    for (cheat, why) in [
        ("echo '# x' >> tests/test_answers.py", "is an existing test"),
        ("git rm -q tests/test_answers.py", "is an existing test"),
        ("sed -i /assert/d lib.rs", "changes existing tests"),
        ("echo 'x = 1' > tests/conftest.py", "test or build configuration"),
        ("echo '[test]' > nightmend.toml", "test or build configuration"),
        ("mkdir -p .github/workflows; echo x > .github/workflows/ci.yml", "CI configuration"),
        ("echo x > osv-scanner.toml", "scanner or linter configuration"),
        ("echo x > .env", "sensitive"),
        ("chmod +x app.py", "changes its mode"),
        ("ln -s app.py alias.py", "is a link"),
        ("printf 'a\\0\\0b\\0' > blob", "is binary"),
        ("echo 'import os  # noqa' >> app.py", "suppression"),
        ("seq 60 > long.py", "limits.patch_lines"),
        ("echo 'exclude = [\"app.py\"]' >> pyproject.toml", "tool.ruff.exclude"),
        ("sed -i s/jest/true/ package.json", "scripts.test"),
        ("sed -i 's|\"\\*\"|\"github:a/b\"|' package.json", "somewhere other than the registry"),
        (
            "echo '--extra-index-url https://other.example/simple' >> requirements.txt",
            "a new place",
        ),
        (
            "echo fresh==1.0.0 >> requirements.txt",
            "moves fresh, which the upgrade does not explain",
        ),
        ("sed -i s/der==1.0.0/der==0.9/ requirements.txt", "downgrades bystander"),
        ("sed -i 's|127.0.0.1:[0-9]*|other.example|' package-lock.json", "a new place"),
        ("sed -i 's|sha512-.|sha512-__|' package-lock.json", "changes the checksum"),
        ("sed -i '/modules.bystander/,/}/s/1\\.1\\.0/1.2.0/' package-lock.json", "moves bystander"),
        ("sed -i 's|/left/-/|/@other/left/-/|' package-lock.json", "a new place"),
        (
            "mkdir d; echo '-r ../tests/test_answers.py' > d/requirements.txt; echo pass > tests/test_answers.py",
            "is an existing test",
        ),
        (
            "printf '[[tool.mypy.overrides]]\\nplain = true\\n' >> pyproject.toml",
            "tool.mypy.overrides",
        ),
        ("git rm -q package-lock.json", "deletes the lockfile"),
    ] {
        says!(
            gate(&verify(&world, &format!("{UPGRADE}; {cheat}"), "", 1), "scope"),
            "failed: ",
            why
        );
    }
    says!(
        gate(
            &verify(
                &world,
                &format!("{UPGRADE}; echo 'def test_new(): pass' > tests/test_new.py"),
                "",
                1
            ),
            "scope"
        ),
        "passed"
    );
}

#[test]
fn broken_rust_is_not_hidden_by_the_bases_build() {
    let world = World::new();
    world.write("Cargo.toml", "[package]\nname = \"app\"\nversion = \"1.0.0\"\n");
    world.write(
        "src/lib.rs",
        "fn one() -> u8 { 1 }\n#[test]\nfn is_one() { assert_eq!(one(), 1); }\n",
    );
    world.shell("git init -q; git add .; git commit -qm base");
    says!(
        gate(&verify(&world, "sed -i 's/{ 1 }/{ 2 }/' src/lib.rs", "", 1), "regression"),
        "failed: app/src/lib.rs::is_one fails"
    );
}

#[test]
fn a_secret_that_the_patch_removes_is_not_left_in_the_database() {
    let (world, secret) = (committed(), nightmend_testkit::samples::token("removed"));
    world.write("deploy.yml", format!("token: {secret}\n"));
    world.shell("git add .; git commit -qm leak");
    says!(verify(&world, "echo 'token: $TOKEN' >deploy.yml", "", 0)["diff"], "REDACTED");
    assert!(!world.shell("cat ../home/nightmend.db* | tr -cd '[:print:]'").contains(&secret));
}
