//! The CodeFix socket, from a remediation to its pull request on Gitea.

use nightmend_testkit::gitea::Gitea;
use nightmend_testkit::model::{Provider, Turn};
use nightmend_testkit::{World, eventually, scratch};
use serde_json::{Value, json};

use super::{Site, is_refusal, names};
use crate::agent::{attach, call, defective, edit, read, submit};
use crate::expect::{each, id};

async fn post_defect(site: &Site, gitea: &Gitea) -> String {
    site.call("POST ~/repositories", json!({"urls": [gitea.url]})).await;
    let policy = json!({"publish": true, "review_edits": true, "default_repository": format!("{}/app", gitea.org)});
    site.call("PATCH ~/policy", policy).await;
    let record = json!({"projectId": "default", "title": "Doubling is wrong", "description": "It adds", "evidence": "double(3) gave 5"});
    id(&site.call("POST /api/remediations", record).await).to_owned()
}

fn block_in(frames: &[Value]) -> Value {
    frames.iter().rfind(|frame| frame["type"] == "diff_block").unwrap()["payload"].clone()
}

async fn approve(site: &Site, candidate: &Value) {
    let path = format!("~/candidates/{}", candidate.as_str().unwrap());
    let seen = site.get(&path).await;
    let approval =
        json!({"decision": "approve", "base": seen["base"], "patch_sha256": seen["patch_sha256"]});
    site.call(&format!("POST {path}/approvals"), approval).await;
}

#[tokio::test]
async fn a_fix_outlives_its_socket_and_only_an_approval_opens_its_pull_request() {
    let mut world = defective();
    let gitea = Gitea::start(&mut world);
    let turns = vec![
        Turn::Say("I will look first.".into()),
        read("app.py"),
        edit("app.py", "n * 3", "n + n + n"),
        edit("app.py", "n + 2", "n * 2"),
        call("run_gates", json!({"tests": ["test_double"]})),
        submit(&["app.py"]),
    ];
    let model = attach(&mut world, Provider::Compatible, turns);
    let site = Site::start(world).await;
    let (_worker, remediation) =
        (site.world.start("worker", "worker"), post_defect(&site, &gitea).await);
    let record = format!("/api/remediations/{remediation}");
    let mut socket = site.socket("codefix", &site.token);
    assert_eq!(socket.ask("stop", json!({})), json!({"type": "stopped"}));
    is_refusal(socket.ask("start_fix", json!({"remediation_id": "none"})), "no remediation");

    socket.send("start_fix", json!({"remediation_id": remediation}));
    let frames = socket.until("awaiting_approval");
    let (said, first) = (names(&frames), block_in(&frames));
    assert_eq!(said[..2], ["cloning_repo", "exploring_codebase"]);
    assert!(said.contains(&"thinking"), "{said:?}");
    assert_eq!(
        said[said.len() - 4..],
        ["tool_start", "diff_block", "tool_complete", "awaiting_approval"]
    );
    assert_eq!(
        (&first["file_path"], &first["new_code"], &first["status"]),
        (&json!("app.py"), &json!("    return n + n + n"), &json!("pending"))
    );
    assert_eq!(site.get(&record).await["status"], "in_progress");
    is_refusal(
        socket.ask("block_decision", json!({"block_id": first["block_id"], "decision": "maybe"})),
        "accept, reject",
    );
    is_refusal(
        socket.ask("block_decision", json!({"block_id": "block-00000000", "decision": "accept"})),
        "does not wait",
    );
    assert_eq!(socket.ask("guidance", json!({"message": "look at double"}))["type"], "guidance");
    socket.send(
        "block_decision",
        json!({"block_id": first["block_id"], "decision": "reject", "reason": "triple is fine"}),
    );
    let frames = socket.until("implementing_fix");
    assert_eq!(
        frames[frames.len() - 2]["payload"],
        json!({"block_id": first["block_id"], "status": "rejected"})
    );

    let last = frames.last().unwrap();
    drop(socket);
    let mut socket = site.socket("codefix", &site.token);
    socket.send("attach", json!({"job_id": last["job_id"], "after": last["number"]}));
    let frames = socket.until("diff_block");
    assert_eq!(frames[0]["number"], last["number"].as_i64().unwrap() + 1);
    // A client that knows only CypherFix's messages starts the fix again, and is told it all.
    let mut plain = site.socket("codefix", &site.token);
    plain.send("start_fix", json!({"remediation_id": remediation}));
    assert_eq!(block_in(&plain.until("diff_block")), first);
    socket.send(
        "block_decision",
        json!({"block_id": block_in(&frames)["block_id"], "decision": "accept"}),
    );
    let done = socket.until("codefix_complete").pop().unwrap()["payload"].take();
    assert_eq!(
        (&done["status"], &done["remediation_id"], &done["pr_url"]),
        (&json!("code_review"), &json!(remediation), &json!(null))
    );
    says!(model.requests()[0], "Doubling is wrong", "double(3) gave 5");
    says!(model.requests()[3], "triple is fine", "look at double");
    assert_eq!(each(&site.get(&record).await["fileChanges"], "/status"), ["rejected", "accepted"]);

    for claim in [
        json!({"status": "pr_created"}),
        json!({"status": "resolved"}),
        json!({"prStatus": "open"}),
    ] {
        let (status, answer) = site.send(&site.token, &format!("PUT {record}"), claim).await;
        assert_eq!(status, 400);
        says!(answer["error"], "no PUT can give");
    }
    for change in [json!({"title": "Something else"}), json!({"status": "pending"})] {
        says!(
            site.send(&site.token, &format!("PUT {record}"), change).await.1,
            "reject that first"
        );
    }
    // A triage knows nothing of this work, and must leave it be.
    let mut triage = site.socket("triage", &site.token);
    triage.send("start_triage", json!({}));
    triage.until("triage_complete");
    assert_eq!(gitea.pulls().len(), 0);
    approve(&site, &done["candidate_id"]).await;
    let (opened, pull) = (socket.receive(), gitea.only_pull());
    let expected = json!({
        "pr_url": pull["html_url"], "pr_number": 1, "branch": pull["head"]["ref"], "title": pull["title"],
        "files_changed": 1, "additions": 1, "deletions": 1,
    });
    assert_eq!(opened, json!({"type": "pr_created", "payload": expected}));
    assert_eq!(socket.receive()["payload"]["status"], "pr_created");
    assert!(!gitea.read(pull["head"]["ref"].as_str().unwrap(), "app.py").contains("n + n + n"));
    assert_eq!(site.get(&record).await["prUrl"], pull["html_url"]);
    says!(site.get("~/audit").await, "lead (token");

    gitea.merge(1);
    let repository = site.get("~/repositories").await["items"][0]["id"].take();
    site.call("POST ~/jobs", json!({"kind": "publish", "repository": repository})).await;
    eventually("it is resolved", || {
        site.world.nightmend("remediations --status resolved").stdout.contains("Doubling")
    });
}

#[tokio::test]
async fn silence_parks_a_fix_and_stopping_it_leaves_the_work_pending() {
    let mut world = defective();
    world.set("NIGHTMEND_AGENT_REVIEW_SECONDS", 0);
    let gitea = Gitea::start(&mut world);
    let model = attach(
        &mut world,
        Provider::Compatible,
        vec![read("app.py"), edit("app.py", "n + 2", "n * 2")],
    );
    let site = Site::start(world).await;
    let (_worker, remediation) =
        (site.world.start("worker", "worker"), post_defect(&site, &gitea).await);
    let (record, start) =
        (format!("/api/remediations/{remediation}"), json!({"remediation_id": remediation}));
    let mut socket = site.socket("codefix", &site.token);
    socket.send("start_fix", start.clone());
    assert!(!names(&socket.until("parked")).contains(&"block_status"));
    assert_eq!(socket.ask("stop", json!({})), json!({"type": "stopped"}));
    assert_eq!(site.get(&record).await["status"], "pending");
    assert_eq!(site.get("~/requests").await["items"], json!([]));

    // The script has run out, so the model only talks.
    socket.send("start_fix", start.clone());
    assert_eq!(socket.until("codefix_complete").pop().unwrap()["payload"]["status"], "no_fix");
    let calls = model.requests().len();
    site.call("PATCH ~/policy", json!({"model": "script/not-among-the-choices"})).await;
    socket.send("start_fix", start);
    let frames = socket.until("codefix_complete");
    assert_eq!(
        (names(&frames), &frames[1]["payload"]["status"]),
        (vec!["error", "codefix_complete"], &json!("error"))
    );
    says!(site.get(&record).await["agentNotes"], "model.choices");
    assert_eq!(model.requests().len(), calls);
}

#[tokio::test]
async fn an_upgrade_needs_no_model_and_uses_the_projects_credential_and_branch() {
    let mut world = World::python("bystander==1.0.0\n");
    let gitea = Gitea::start(&mut world);
    gitea.app("POST /branches", json!({"new_branch_name": "release/1"}));
    gitea.commit("release/1", "requirements.txt", "bystander==1.0.0\nplain==1.0.0\n");
    gitea.commit("release/1", "tests/test_plain.py", "def test_it():\n    import plain\n");
    let credential = json!({"forge": "gitea", "token_file": scratch().join("gitea/bot.token")});
    world.set(
        "NIGHTMEND_GIT_NAMED",
        json!({"ours": {"host": gitea.site, "projects": ["default"], "credential": credential}}),
    );
    world.env.remove("NIGHTMEND_GIT_CREDENTIALS");
    // So that the triage leaves the fix to be asked for.
    world.set("NIGHTMEND_FIX_MAX_REMEDIATIONS", 0);
    let site = Site::start(world).await;
    let _worker = site.world.start("worker", "worker");
    site.call("POST ~/repositories", json!({"urls": [gitea.url]})).await;
    let mut triage = site.socket("triage", &site.token);
    let mut triaged = async |credential: &str, branch: &str| {
        let policy = json!({"publish": true, "credential": credential, "default_repository": gitea.url, "default_branch": branch});
        site.call("PATCH ~/policy", policy).await;
        triage.send("start_triage", json!({}));
        json!(triage.until("triage_complete"))
    };
    says!(triaged("ours", "gone").await, "has no branch `gone`");
    says!(triaged("ours", "release/1").await, r#""total_remediations":1"#);

    let record = site.get("/api/remediations?projectId=default").await[0].take();
    assert_eq!(record["targetBranch"], "release/1");
    let mut socket = site.socket("codefix", &site.token);
    socket.send("start_fix", json!({"remediation_id": record["id"]}));
    let done = socket.until("codefix_complete").pop().unwrap()["payload"].take();
    let again = site
        .socket("codefix", &site.token)
        .ask("start_fix", json!({"remediation_id": record["id"]}));
    assert_eq!(
        (&done["status"], &again["payload"]["candidate_id"]),
        (&json!("code_review"), &done["candidate_id"])
    );
    approve(&site, &done["candidate_id"]).await;
    socket.until("pr_created");
    assert_eq!(gitea.only_pull()["base"]["ref"], "release/1");

    site.call("POST /api/v1/projects", json!({"id": "other"})).await;
    site.call("PATCH /api/v1/projects/other/policy", json!({"credential": "ours"})).await;
    triage.ask("init", json!({"project_id": "other"}));
    says!(triage.ask("start_triage", json!({})), "no credential `ours` for the project");
}
