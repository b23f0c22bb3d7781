//! Fixes with no model.

use nightmend_testkit::samples::token;
use nightmend_testkit::{World, source};

use super::*;
use crate::expect::{each, gate, id, verdict_is};

const FIND: &str = "import sqlite3\n\ndb = sqlite3.connect(':memory:')\n\n\ndef find(name):\n    return db.execute(f\"SELECT 1 WHERE 'a' = '{name}'\").fetchall()\n";

#[test]
fn the_example_gets_verified_codemods() {
    let mut world = World::new();
    world.shell(&format!("cp -r '{}/.' .", source("examples/notes-api").display()));
    world.use_machines_index();
    let candidates = world.report("run .", 0)["candidates"].take();
    for (field, value) in [("/made_by", "codemod"), ("/verdict", "verified"), ("/exercised", "yes")]
    {
        assert_eq!(each(&candidates, field), [value; 2]);
    }
    says!(each(&candidates, "/diff").concat(), "WHERE token = ?", "+import secrets");
}

#[test]
fn the_files_that_pass_are_kept_as_they_were_saved_and_the_rest_say_why_not() {
    let world = World::new();
    let saved = format!("\u{FEFF}{}", FIND.replace('\n', "\r\n"));
    world.write("app.py", &saved);
    world.write("leaky.py", FIND);
    world.write("untested.py", FIND);
    world.write("sorted.py", FIND.replace("WHERE 'a' = '{name}'", "ORDER BY {name}"));
    let cases = [
        ("find", "app.find('a'), [(1,)]"),
        ("leak", "__import__('leaky').find(\"' OR ''='\"), [(1,)]"),
    ];
    world.write("tests/test_app.py", tests(&cases));
    let candidates = world.report("run .", 0)["candidates"].take();
    assert_eq!(each(&candidates, "/verdict"), ["unverifiable", "verified"]);
    assert_eq!(each(&candidates[0]["files"], "/path"), ["untested.py"]);
    let candidate = &candidates[1];
    assert_eq!(
        (each(&candidate["files"], "/path"), &candidate["exercised"]),
        (vec!["app.py".into()], &"yes".into())
    );
    says!(
        candidate["left_out"],
        "leaky.py:7",
        "test_leak fails",
        "sorted.py:7",
        "the codemod declined"
    );
    world.nightmend(&format!("approve {}", id(candidate))).expect(0);
    let mended = world.read("app.py");
    assert!(
        mended.starts_with('\u{FEFF}')
            && mended.contains("= ?")
            && mended.matches("\r\n").count() == mended.matches('\n').count()
    );
    assert_eq!(each(&world.report("run .", 0)["candidates"], "/verdict"), ["unverifiable"]);
}

#[test]
fn fixes_in_one_file_that_the_tests_run_and_do_not_are_separate_candidates() {
    let world = World::new();
    let unused = "\n\ndef other(name):\n    return db.execute(f\"SELECT 2 WHERE 'b' = '{name}'\").fetchall()\n";
    world.write("app.py", format!("{FIND}{unused}"));
    world.write("tests/test_app.py", tests(&[("find", "app.find('a'), [(1,)]")]));
    let first = world.report("run .", 0);
    let candidates = &first["candidates"];
    assert_eq!(each(candidates, "/verdict"), ["unverifiable", "verified"]);
    assert_eq!(each(candidates, "/exercised"), ["no", "yes"]);
    says!(candidates[0]["diff"], "'b' = ?");
    says!(candidates[0]["reason"], "none runs the changed lines");
    assert!(!candidates[1]["diff"].as_str().unwrap().contains("'b' = ?"));
    // Neither is retired or made again by the next run.
    assert_eq!(each(&world.report("run .", 0)["candidates"], "/id"), each(candidates, "/id"));
}

#[test]
fn a_secret_moves_to_the_environment_and_is_never_shown() {
    let (world, secret) = (World::new(), token("moved"));
    let source =
        format!("API_TOKEN = \"{secret}\"\n\n\ndef header():\n    return 'Bearer ' + API_TOKEN\n");
    world.write("app.py", &source);
    world.write("tests/test_app.py", tests(&[("header", "app.header()[:6], 'Bearer'")]));
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    says!(gate(&candidate, "regression"), "with a placeholder in API_TOKEN");
    let shown = world.nightmend(&format!("show {} --logs", id(&candidate))).expect(0).stdout;
    says!(shown.to_lowercase(), "-api_token = \"redacted_", "os.environ[\"api_token\"]", "rotate");
    assert!(
        !shown.contains(&secret)
            && !world.shell("cat ../home/nightmend.db* | tr -cd '[:print:]'").contains(&secret)
    );
    world.nightmend(&format!("export {} ../package", id(&candidate))).expect(0);
    verdict_is(
        &world.report("verify . --patch ../package/patch.diff", 0)["candidates"][0],
        "verified",
    );
    world.nightmend(&format!("approve {}", id(&candidate))).expect(0);
    assert!(!world.read("app.py").contains(&secret));
    world.nightmend(&format!("rollback {}", id(&candidate))).expect(0);
    assert_eq!(world.read("app.py"), source);
}

#[test]
fn in_javascript_too_a_candidate_says_whether_a_test_ran_its_lines() {
    let world = World::new();
    world.write(
        "package.json",
        r#"{"name": "app", "version": "1.0.0", "scripts": {"test": "node --test"}}"#,
    );
    world.write("agent.js", "const https = require('https');\n\nexports.make = () => {\n  return new https.Agent({ rejectUnauthorized: false });\n};\n");
    for (body, exercised, verdict) in [("", "no", "unverifiable"), ("make();", "yes", "verified")] {
        world.write("test/agent.test.js", format!("const {{ make }} = require('../agent');\nrequire('node:test')('loads', () => {{ {body} }});\n"));
        let candidate = world.candidate();
        verdict_is(&candidate, verdict);
        assert_eq!(candidate["exercised"], exercised);
    }
}
