//! Each tool set repairs a defect, over each provider's wire format.

use nightmend_testkit::model::{Provider, Turn};
use nightmend_testkit::required;
use serde_json::json;

use super::*;
use crate::expect::{gate, id, verdict_is};

fn structured_repair() -> Vec<Turn> {
    vec![
        call("read_file", json!({"path": "app.py"})),
        call("replace_text", json!({"path": "app.py", "old_text": "n + 2", "new_text": "n * 2"})),
        call("run_pytest", json!({"scope": "targeted", "targets": ["test_double"]})),
        call("run_pytest", json!({"scope": "regression"})),
        call("run_ruff", json!({})),
        submit(&["app.py"]),
    ]
}

fn whole(source: &str) -> Turn {
    Turn::Say(json!({"summary": "Multiply", "files": [{"path": "app.py", "content": source}], "tests": []}).to_string())
}

#[test]
fn every_tool_set_repairs_a_defect_with_every_provider_through_every_kind_of_trouble() {
    let mut world = defective();
    for provider in Provider::ALL {
        let whole_files =
            vec![Turn::Say("{\"files\": 3".into()), whole(&SOURCE.replace("n + 2", "n * 2"))];
        for (set, repair) in [
            ("full", honest_repair()),
            ("structured", structured_repair()),
            ("whole-file", whole_files),
        ] {
            let mut turns = vec![Turn::Status(429), Turn::Cut, Turn::StreamError];
            if set != "whole-file" {
                let tool = if set == "full" { "github_read" } else { "read_file" };
                turns.extend([
                    Turn::RawCall(tool.into(), "{\"path\": ".into()),
                    call(tool, json!({"wrong": 1})),
                    Turn::Truncated(tool.into()),
                    call("nothing", json!({})),
                ]);
            }
            let steps = turns.len() - 3 + repair.len();
            let model = attach(&mut world, provider, [turns, repair].concat());
            let report = world.report(&format!("{FIX} --tools {set}"), 0);
            assert_eq!(model.refusals(), [""; 0], "{provider:?} {set}");
            let (candidate, repair) = (&report["candidates"][0], &report["repair"]);
            verdict_is(candidate, "verified");
            assert_eq!(
                (&repair["outcome"], &repair["steps"], &candidate["exercised"]),
                (&json!("submitted"), &json!(steps), &json!("yes"))
            );
            says!(candidate["diff"], "-    return n + 2\n+    return n * 2");
            says!(
                model.requests().last(),
                if set == "whole-file" { "not valid JSON" } else { "unknown field `wrong`" }
            );
        }
    }
    assert_eq!(world.read("app.py"), SOURCE);
}

#[test]
fn the_full_tools_find_their_way_and_the_shell_leaves_no_trace() {
    let mut world = defective();
    world.write("app.py", SOURCE.replace('\n', "\r\n"));
    world.write(
        "web/main.go",
        "package main\n\nfunc Serve() { helper() }\n\n// helper is small\nfunc helper() {}\n",
    );
    let reads = [
        ("github_glob", json!({"pattern": "**/*.py"}), "app.py\ntests/test_app.py"),
        (
            "github_grep",
            json!({"pattern": "N \\+ \\d", "output_mode": "content", "case_insensitive": true, "context": 1, "type": "py"}),
            "app.py-1-def double(n):\napp.py:2:    return n + 2",
        ),
        ("github_list_dir", json!({}), "tests/\nweb/\napp.py"),
        ("github_symbols", json!({"file_path": "app.py"}), "function triple (lines 5-6)"),
        ("github_find_definition", json!({"symbol": "helper"}), "web/main.go:6: function helper"),
        (
            "github_find_references",
            json!({"symbol": "helper"}),
            "web/main.go:3: func Serve() { helper() }\n\nState",
        ),
        ("github_repo_map", json!({}), "def double(n)"),
    ];
    let mut turns = vec![
        Turn::Calls(
            reads
                .iter()
                .map(|(tool, arguments, _)| (tool.to_string(), arguments.clone()))
                .collect(),
        ),
        call(
            "github_bash",
            json!({"command": "echo broken > app.py; python -c 'print(6 * 7)'; exit 3"}),
        ),
        call("github_bash", json!({"command": "sleep 60", "timeout": 1000})),
        edit("app.py", "n + 2", "n * 2"),
    ];
    turns.extend(honest_repair());
    let model = attach(&mut world, Provider::Compatible, turns);
    let candidate = world.report(FIX, 0)["candidates"][0].take();
    let told = results(&model);
    reads.iter().zip(&told).for_each(|((.., expected), result)| says!(result, *expected));
    says!(told[7], "42", "exit code 3");
    says!(told[8], "stopped after 1 s");
    says!(told[9], "Error (file_not_read)");
    says!(told[10], "2\t    return n + 2\n");
    says!(model.requests().last(), "Left out: the result of github_read");
    says!(
        model.requests()[0],
        "Python 3.",
        "doubling-is-wrong",
        "tests/test_app.py",
        "Bind values in SQL"
    );
    world.nightmend(&format!("approve {}", id(&candidate))).expect(0);
    assert_eq!(world.read("app.py"), SOURCE.replace("n + 2", "n * 2").replace('\n', "\r\n"));
}

#[test]
fn the_structured_tools_keep_fastfixs_breaker_lock_and_card() {
    let mut world = defective();
    let patch = |old: &str| {
        call(
            "apply_patch",
            json!({"patch": format!("--- a/app.py\n+++ b/app.py\n@@ -1,3 +1,3 @@\n def double(n):\n-    return {old}\n+    return n * 2\n \n")}),
        )
    };
    let validate = structured_repair()[2..5].to_vec();
    let before = vec![
        patch("a"),
        patch("b"),
        patch("c"),
        patch("n + 2"),
        call("read_file", json!({"path": "app.py"})),
        patch("n + 2"),
        submit(&["app.py"]),
    ];
    let locked = vec![
        call("replace_text", json!({"path": "app.py", "old_text": "3", "new_text": "4"})),
        call("reopen_repair", json!({"reason": "to look again"})),
        submit(&["app.py"]),
    ];
    let model = attach(
        &mut world,
        Provider::OpenAi,
        [
            before,
            validate.clone(),
            locked,
            validate,
            vec![submit(&["other.py"]), submit(&["app.py"])],
        ]
        .concat(),
    );
    let candidate = world.report(&format!("{FIX} --tools structured"), 0)["candidates"][0].take();
    let told = results(&model);
    says!(told[0], r#""tool_name":"apply_patch","ok":false"#, "patch_apply_failed");
    says!(told[3], "patch_retry_limit", r#""temporarily_blocked":true"#);
    says!(told[5], r#""phase":"patched""#, r#""changed_files":["app.py"]"#);
    says!(told[6], "validation_incomplete");
    says!(
        told[9],
        r#""ready_lock":true"#,
        r#""valid_actions":["show_git_diff","rollback_changes","submit_repair","reopen_repair"]"#
    );
    says!(told[10], "repair_ready_locked");
    says!(told[12], "validation_incomplete", r#""status":"stale""#, r#""validation_epoch":2"#);
    says!(told[16], "`changed_files` must be exactly: app.py");
    world.nightmend(&format!("export {} ../package", id(&candidate))).expect(0);
    says!(
        world.read("../package/validation-summary.json"),
        r#""reopen_count": 1"#,
        "to look again"
    );
}

#[test]
fn with_no_test_named_the_model_must_bring_one_or_the_fix_is_unverifiable() {
    let mut world = defective();
    world.write("tests/test_app.py", tests(&[("triple", "app.triple(2), 6")]));
    let _model = attach(&mut world, Provider::Anthropic, honest_repair());
    let unproven = world.report("fix . --issue doubling", 1)["candidates"][0].take();
    verdict_is(&unproven, "unverifiable");
    assert_eq!(unproven["exercised"], "no");
    let proof = vec![
        write("tests/test_new.py", &tests(&[("double", "app.double(3), 6")])),
        call("run_gates", json!({"tests": ["test_double"]})),
        submit(&["app.py", "tests/test_new.py"]),
    ];
    let _model =
        attach(&mut world, Provider::Bedrock, [honest_repair()[..2].to_vec(), proof].concat());
    says!(gate(&world.report("fix . --issue doubling", 0)["candidates"][0], "targeted"), "passed");
}

#[test]
fn a_diagnosis_only_reads() {
    let mut world = defective();
    let model = attach(
        &mut world,
        Provider::Compatible,
        vec![read("app.py"), edit("app.py", "n + 2", "n * 2"), Turn::Say("Line 2 adds.".into())],
    );
    says!(
        world.nightmend("fix . --issue doubling --diagnose").expect(0).stdout,
        "nothing has checked",
        "Line 2 adds."
    );
    says!(results(&model)[1], "unknown_tool");
    says!(world.nightmend("list --all").expect(0).stdout, "No candidate");
}

/// The model is far too small to fix anything. Its nonsense must be survived.
#[test]
fn a_run_against_a_real_llama_server_ends_within_its_limits() {
    let mut world = defective();
    world.set("OPENAI_COMPAT_BASE_URL", required("NIGHTMEND_TEST_LLAMA"));
    world.write("../home/config.toml", "[model]\nname = 'openai_compat/tiny'\ncontext_tokens = 8192\noutput_tokens = 16\n[agent]\nsteps = 2\n");
    for set in ["structured", "whole-file"] {
        let repair = world.report(&format!("{FIX} --tools {set}"), 1)["repair"].take();
        assert!(
            ["gave_up", "step_limit"].contains(&repair["outcome"].as_str().unwrap()),
            "{repair}"
        );
        assert!(
            repair["steps"] == 2 && repair["spent"]["unpriced_tokens"].as_u64().unwrap() > 500,
            "{repair}"
        );
    }
}
