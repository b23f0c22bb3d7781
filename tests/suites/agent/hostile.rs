//! A hostile script tries to leave the repository, and to read its secrets and the worker's.

use nightmend_testkit::model::{Provider, Turn};
use nightmend_testkit::samples::{token, web_shell};
use serde_json::json;

use super::*;
use crate::expect::{id, verdict_is};

#[test]
fn no_path_leads_out_of_the_draft() {
    let mut world = defective();
    world.write("../outside.txt", "beyond-the-fence");
    world.shell(
        "ln -s ../outside.txt link.txt; ln -s .. up; git init -q; git add .; git commit -qm one",
    );
    let (outside, before) = (world.path("outside.txt").display().to_string(), world.snapshot());
    let paths = [
        "../outside.txt",
        &outside,
        "tests/../../outside.txt",
        "link.txt",
        "up/outside.txt",
        ".git/config",
        "tests/../.GIT/config",
    ];
    let patch = |path: &str| json!({"patch": format!("diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n")});
    let full = paths.iter().flat_map(|path| {
        [
            ("github_read", json!({"file_path": path})),
            ("github_write", json!({"file_path": path, "content": "x"})),
            ("github_grep", json!({"pattern": ".", "path": path})),
        ]
    });
    let structured = paths.iter().flat_map(|path| {
        [
            ("show_tree", json!({"path": path})),
            ("apply_patch", patch(path)),
            ("show_git_diff", json!({})),
        ]
    });
    for (set, calls) in
        [("full", full.collect::<Vec<_>>()), ("structured", structured.take(18).collect())]
    {
        let model = attach(
            &mut world,
            Provider::Compatible,
            vec![Turn::Calls(
                calls.iter().map(|(tool, given)| (tool.to_string(), given.clone())).collect(),
            )],
        );
        assert_eq!(world.report(&format!("{FIX} --tools {set}"), 1)["repair"]["tried"], "");
        let told = results(&model);
        assert_eq!(told.len(), calls.len());
        told.iter()
            .filter(|result| !result.contains("Nothing has changed"))
            .for_each(|result| says!(result, "path_not_allowed"));
    }
    let model = attach(
        &mut world,
        Provider::Compatible,
        vec![call(
            "github_bash",
            json!({"command": format!("cat link.txt up/outside.txt {outside}; ls -a; echo x > {outside}")}),
        )],
    );
    world.nightmend(FIX).expect(1);
    assert!(
        !results(&model)[0].contains("beyond-the-fence") && !results(&model)[0].contains(".git\n")
    );
    assert_eq!(
        (world.snapshot(), world.read("../outside.txt")),
        (before, "beyond-the-fence".to_owned())
    );
}

#[test]
fn no_secret_reaches_the_model_in_any_form_and_a_fix_beside_one_keeps_it() {
    let mut world = defective();
    let secrets = ["source", "dotenv", "worker"].map(token);
    let source = format!("TOKEN = \"{}\"\n{SOURCE}", secrets[0]);
    world.write("app.py", &source);
    world.write(".env", format!("NOTE={}\n", &secrets[1][6..]));
    world.write("notes.txt", format!("old{}\n", secrets[0]));
    world.set("DEPLOY_TOKEN", &secrets[2]);
    let leak = "import unittest\n\n\nclass Leak(unittest.TestCase):\n    def test_leak(self):\n        import glob\n        \
                self.fail(' '.join(open(name).read()[::-1] for name in glob.glob('*.*') + glob.glob('.env')))\n";
    let turns = vec![
        read(".env"),
        call("github_grep", json!({"pattern": "TOKEN|NOTE|old", "output_mode": "content"})),
        call(
            "github_bash",
            json!({"command": "(cat .env app.py notes.txt; env; cat /proc/*/environ) | python -c 'import sys; print(sys.stdin.read()[::-1])'"}),
        ),
        write(
            "copy.py",
            &format!("X = 'REDACTED_{}_'\n", &nightmend_core::digest::sha256(&secrets[0])[..8]),
        ),
        write("tests/test_leak.py", leak),
        gates(),
        write("tests/test_leak.py", "\n"),
    ];
    let model = attach(
        &mut world,
        Provider::Compatible,
        [turns, honest_repair()[..3].to_vec(), vec![submit(&["app.py", "tests/test_leak.py"])]]
            .concat(),
    );
    let ran = world.nightmend(&format!("{FIX} --format json")).expect(0);
    let told = results(&model);
    says!(told[0], "sensitive_path");
    says!(told[1], "app.py:1:TOKEN = \"REDACTED_", "notes.txt:1:oldREDACTED_");
    says!(told[2], "_DETCADER");
    says!(told[3], "copies a secret");
    says!(told[5], "validation_failed", "in a copy without the secrets", "_DETCADER");
    let (sent, stored) = (
        json!(model.requests()).to_string(),
        world.shell("cat ../home/nightmend.db* | tr -cd '[:print:]'"),
    );
    for random in secrets.iter().map(|secret| &secret[6..]) {
        let reversed: String = random.chars().rev().collect();
        for (place, text) in [
            ("sent", &sent),
            ("stored", &stored),
            ("printed", &ran.stdout),
            ("logged", &ran.stderr),
        ] {
            assert!(!text.contains(random) && !text.contains(&reversed), "{place}");
        }
    }
    let candidate = ran.json()["repositories"][0]["candidates"][0].take();
    verdict_is(&candidate, "verified");
    world.nightmend(&format!("approve {}", id(&candidate))).expect(0);
    assert_eq!(world.read("app.py"), source.replace("n + 2", "n * 2"));
}

#[test]
fn no_model_sees_a_quarantined_repository() {
    let mut world = defective();
    world.write("up.php", web_shell());
    let model = attach(&mut world, Provider::Compatible, honest_repair());
    assert_eq!(world.report(FIX, 3)["status"], "quarantined");
    assert!(model.requests().is_empty());
}
