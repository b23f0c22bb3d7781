use std::collections::BTreeSet;

use axum::response::IntoResponse;
use nightmend_core::JobId;
use nightmend_testkit::organisation::poll;
use nightmend_testkit::{Server, World, git_host, required};
use serde_json::Value;

use super::source;
use crate::fleet::listed;

#[tokio::test]
async fn one_trace_leads_from_the_api_through_the_broker_to_the_sandbox() {
    let mut world = World::python("plain==1.0.0\n");
    world.shell("git init -q; git add .; git commit -qm one; mkdir ../spans");
    let (folder, host) = (world.path("spans"), git_host::https(&mut world));
    let collector = Server::start(move |request, body| {
        assert_eq!(request.uri.path(), "/v1/traces");
        std::fs::write(folder.join(JobId::generate().as_str()), body).unwrap();
        ().into_response()
    });
    world.join_fleet().await;
    world.set("NIGHTMEND_GIT_HOSTS", host.url.trim_end_matches("/project/.git"));
    world.set("NIGHTMEND_LOG_FORMAT", "json");
    world.set("OTEL_EXPORTER_OTLP_ENDPOINT", "collector:4318");
    says!(world.nightmend("scheduler").expect(2).error(), "OTEL_EXPORTER_OTLP_ENDPOINT must be");
    world.set("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url);
    world.set("NIGHTMEND_TOKEN", world.token("lead --role admin"));
    let roles = ["api", "worker", "scheduler"].map(|role| world.start(role, role));
    poll("the broker is in use", || roles[2].get("/metrics").1.contains("nightmend_offers_total"));
    for command in ["add", "triage"] {
        world
            .nightmend(&format!("repo {command} {} --server {}", host.url, roles[0].url))
            .expect(0);
    }
    poll("the fix has ended", || roles[1].log().matches(r#""message":"ended""#).count() == 2);

    let lines = roles.iter().map(|role| role.log()).collect::<String>();
    let lines =
        Vec::from_iter(lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let trace = listed(&world, "jobs", "jobs", "/traceparent")[0][3..35].to_owned();
    let said = |message: &str| {
        lines.iter().rfind(|line| line["trace_id"] == *trace && line["message"] == message).unwrap()
    };
    assert_eq!(said("answered")["status"], 202);
    let (ran, job) = (said("ran"), listed(&world, "jobs", "jobs", "/id").remove(0));
    assert!(ran["job"] == job && ran["repository"] == host.url && ran["attempt"] == 1, "{ran}");

    roles.into_iter().for_each(|role| role.stop());
    let (tools, reader) =
        (required("NIGHTMEND_TEST_DEPLOY_TOOLS"), source("tests/suites/deploy/spans.py"));
    let spans =
        world.shell(&format!("PYTHONPATH={tools}/python python3 {} ../spans/*", reader.display()));
    let mut spans: Vec<Value> = serde_json::from_str(&spans).unwrap();
    spans.retain(|span| span["trace"] == *trace);
    let link = |span: &Value| {
        let parent = spans.iter().find(|other| other["id"] == span["parent"]);
        let parent = parent.map_or(&span["parent"], |parent| &parent["name"]);
        format!("{} {} in {parent}", span["service"], span["name"]).replace('"', "")
    };
    assert_eq!(
        Vec::from_iter(BTreeSet::from_iter(spans.iter().map(link))),
        [
            "nightmend-api request in ",
            "nightmend-scheduler offer in request",
            "nightmend-worker job in request",
            "nightmend-worker sandbox in job",
            "nightmend-worker step in job"
        ]
    );
    says!(spans, r#""outcome":"done""#, r#""exit":"exit code 0""#, r#""phase":"test""#);
}
