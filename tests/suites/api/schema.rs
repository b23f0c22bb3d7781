//! Schemathesis, on every route that the OpenAPI document has.

use nightmend_testkit::{Ran, World, required};
use serde_json::json;

use super::Site;
use crate::contract::Db;
use crate::contract::results::vulnerable;

#[tokio::test]
async fn no_request_gives_a_500_or_an_answer_that_the_schema_lacks() {
    let mut world = World::new();
    // No worker runs, so nothing is ever fetched.
    world.set("NIGHTMEND_GIT_HOSTS", "git.example");
    let site = Site::start(world).await;
    let db = Db::open(site.database.clone()).await;
    db.triage(&vulnerable("2")).await;
    let candidate = db.candidate("verified").await;
    let (job, remediation) =
        (site.get("~/jobs").await["items"][0]["id"].take(), &candidate.remediations[0]);
    let posted = site
        .call(
            "POST /api/remediations",
            json!({"projectId": "default", "title": "T", "description": "D", "status": "no_fix"}),
        )
        .await;
    site.call("POST ~/repositories", json!({"urls": [db.repository.target.location]})).await;
    site.call(
        "POST ~/campaigns",
        json!({"name": "tidy", "select": {"repositories": ["*"]}, "remedy": {"script": "true"}}),
    )
    .await;
    // Real ids, so that it gets past the lookups.
    let ids = json!({
        "path.project": "default", "query.projectId": "default", "path.collection": "assets", "path.campaign": "tidy", "path.repository": db.repository.id,
        "path.job": job, "path.candidate": candidate.id, "path.remediation": remediation, "path.id": posted["id"], "query.wait": 0,
    });
    let lines =
        ids.as_object().unwrap().iter().map(|(name, value)| format!("{name:?} = {value}\n"));
    site.world.write("schemathesis.toml", format!("[parameters]\n{}", String::from_iter(lines)));
    let tools = required("NIGHTMEND_TEST_API_TOOLS");
    let mut command = site.world.command(format!("{tools}/bin/schemathesis"));
    command
        .env("PYTHONPATH", tools)
        .args(["run", &format!("{}/api/v1/openapi.json", site.api.url)]);
    command.args(["--header", &format!("Authorization: Bearer {}", site.token)]);
    command.args(["--checks", "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"]);
    command.args("--phases examples,coverage,fuzzing --max-examples 10 --seed 1 --generation-database none --suppress-health-check all".split(' '));
    let printed = Ran::of(&mut command).expect(0).stdout;
    println!("{printed}");
    let document = site.get("/api/v1/openapi.json").await;
    let operations: usize = document["paths"]
        .as_object()
        .unwrap()
        .values()
        .map(|methods| methods.as_object().unwrap().len())
        .sum();
    says!(printed, format!("Tested: {operations}"));
}
