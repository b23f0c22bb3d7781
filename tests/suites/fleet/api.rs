//! The REST API, from outside.

use nightmend_core::{Lane, NewJob, ProjectId, Question, Stop, Triage};
use nightmend_testkit::services::Role;
use nightmend_testkit::{World, postgres};
use serde_json::{Value, json};

use super::listed;
use crate::contract::{Db, LONG};
use crate::expect::{each, id};

const ROLES: [&str; 3] = ["viewer", "approver", "admin"];
const PROJECT: &str = "/api/v1/projects/default";

struct Api {
    world: World,
    db: Db,
    role: Role,
    admin: String,
    client: reqwest::Client,
}

impl Api {
    async fn start() -> Self {
        let (mut world, url) = (World::new(), postgres::fresh_database().await);
        world.set("NIGHTMEND_DATABASE_URL", &url);
        world.set("NIGHTMEND_GIT_HOSTS", "git.example");
        let (role, admin) = (world.start("api", "home"), world.token("root --role admin"));
        Self { world, db: Db::open(url).await, role, admin, client: reqwest::Client::new() }
    }

    async fn send(
        &self,
        token: &str,
        call: &str,
        body: Value,
        headers: &[(&str, &str)],
    ) -> (u16, Value) {
        let (method, path) = call.split_once(' ').unwrap();
        let mut request =
            self.client.request(method.parse().unwrap(), format!("{}{path}", self.role.url));
        if !token.is_empty() {
            request = request.bearer_auth(token);
        }
        request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response = request
            .header("content-type", "application/json")
            .body(body.to_string())
            .send()
            .await
            .unwrap();
        (
            response.status().as_u16(),
            serde_json::from_slice(&response.bytes().await.unwrap()).unwrap_or_default(),
        )
    }

    /// As an admin, within the default project.
    async fn call(&self, call: &str, body: Value) -> (u16, Value) {
        self.send(&self.admin, &call.replacen(' ', &format!(" {PROJECT}"), 1), body, &[]).await
    }

    async fn park(&self) -> (String, String) {
        let (job, lease) = self.db.leased().await;
        let question = Question {
            holds: Vec::new(),
            key: "k".into(),
            summary: "Go on?".into(),
            choices: vec!["yes".into(), "no".into()],
            detail: json!({}),
        };
        self.db.store.stop(&lease, &Stop::Park(question.into()), LONG).await.unwrap();
        (
            job.id.to_string(),
            id(&self.call("GET /requests", json!(null)).await.1["items"][0]).to_owned(),
        )
    }
}

#[tokio::test]
async fn every_route_checks_the_token_its_role_and_its_project() {
    let api = Api::start().await;
    api.db.triage(&crate::contract::results::vulnerable("2")).await;
    let (candidate, (job, request)) = (api.db.candidate("verified").await, api.park().await);
    api.call("POST /repositories", json!({"urls": [api.db.repository.target.location]})).await;
    api.call("PUT /schedules/nightly", json!({"cron": "0 2 * * *"})).await;
    let plan =
        json!({"name": "tidy", "select": {"repositories": ["*"]}, "remedy": {"script": "true"}});
    api.call("POST /campaigns", plan).await;
    let spare = api
        .world
        .nightmend("token create spare --role viewer --project default --format json")
        .expect(0)
        .json();
    let own = ROLES.map(|role| api.world.token(&format!("{role} --role {role} --project default")));
    let outsider = api.world.token("outsider --role admin --project other");
    let ids = [
        ("{repository}", api.db.repository.id.as_str()),
        ("{schedule}", "nightly"),
        ("{campaign}", "tidy"),
        ("{job}", &job),
        ("{candidate}", candidate.id.as_str()),
        ("{request}", &request),
        ("{token}", id(&spare)),
        ("{remediation}", candidate.remediations[0].as_str()),
    ];
    // Well-formed, so that only the lookup can refuse them.
    let body = |operation: &str| match operation {
        "enqueue_job" => json!({"kind": "triage", "repository": ids[0].1}),
        "decide" => {
            json!({"decision": "approve", "base": "t", "patch_sha256": candidate.checked.patch_sha256})
        }
        "act_on_remediation" => json!({"action": "assign", "to": "x"}),
        "act_on_campaign" => json!({"action": "pause"}),
        "decide_group" => json!({"group": "a.1", "decision": "approve"}),
        "guide_job" => json!({"message": "look"}),
        "answer_request" => json!({"choice": "yes"}),
        _ => json!({}),
    };
    let (_, document) = api.send("", "GET /api/v1/openapi.json", json!(null), &[]).await;
    let mut walked = 0;
    // CypherFix's routes name no project in their paths, and the api suite walks them.
    let is_ours = |route: &str| route.starts_with("/api/v1") || !route.starts_with("/api/");
    for (route, item) in
        document["paths"].as_object().unwrap().iter().filter(|(route, _)| is_ours(route))
    {
        for (method, operation) in item.as_object().unwrap() {
            // A collection's name is nobody's id.
            let route = &route.replace("{collection}", "assets");
            let (method, name) =
                (method.to_uppercase(), operation["operationId"].as_str().unwrap());
            let path = ids.iter().fold(route.clone(), |path, (place, id)| path.replace(place, id));
            let status = async |token: &str, project: &str| {
                let (status, answer) = api
                    .send(
                        token,
                        &format!("{method} {}", path.replace("{project}", project)),
                        body(name),
                        &[],
                    )
                    .await;
                assert!(status < 400 || answer["error"].is_string(), "{name}: {answer}");
                status
            };
            assert!(
                !path.replace("{project}", "").contains('{'),
                "give this test an id for {route}"
            );
            for token in ["", "nm_unknown"] {
                assert_eq!(status(token, "default").await, 401, "{name}");
            }
            let least = ROLES
                .iter()
                .position(|role| operation["security"][0]["token"][0] == *role)
                .unwrap();
            assert!(method == "GET" || least > 0, "a viewer may {name}");
            for token in &own[..least] {
                assert_eq!(status(token, "default").await, 403, "{name}");
            }
            if route.contains('{') {
                assert_eq!(status(&outsider, "default").await, 404, "{name}");
            }
            // Setting a schedule or a campaign creates it, so its name is nobody's id.
            if (path != *route && !["set_schedule", "apply_campaign"].contains(&name))
                || name == "enqueue_job"
            {
                assert_eq!(
                    status(&outsider, "other").await,
                    404,
                    "{name} with another project's id"
                );
            } else if method == "GET" {
                let (_, list) = api
                    .send(
                        &outsider,
                        &format!("GET {}", path.replace("{project}", "other")),
                        json!(null),
                        &[],
                    )
                    .await;
                assert!(
                    !list.to_string().contains(r#""default""#)
                        && !list.to_string().contains("git.example"),
                    "{name}: {list}"
                );
            }
            if method == "GET" {
                assert_eq!(status(&own[least], "default").await, 200, "{name}");
            }
            walked += 1;
        }
    }
    assert!(walked >= 25, "{walked}");
    for reference in document
        .to_string()
        .split("\"$ref\":\"#")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap())
    {
        assert!(document.pointer(reference).is_some(), "{reference}");
    }
    assert_eq!([api.role.get("/healthz").0, api.role.get("/readyz").0], [200, 200]);
}

#[tokio::test]
async fn a_token_reaches_no_further_than_its_maker_and_can_be_revoked() {
    let api = Api::start().await;
    let scoped = api.world.token("team --role admin --project default");
    let create = async |projects| {
        api.send(
            &scoped,
            "POST /api/v1/tokens",
            json!({"name": "n", "role": "viewer", "projects": projects}),
            &[],
        )
        .await
    };
    assert_eq!(
        [create(json!(null)).await.0, create(json!(["default", "other"])).await.0],
        [403, 403]
    );
    assert_eq!(api.send(&scoped, "POST /api/v1/projects", json!({"id": "new"}), &[]).await.0, 403);
    let (_, made) = create(json!(["default"])).await;
    let secret = made["secret"].as_str().unwrap();
    assert!(!postgres::dump(&api.world.env["NIGHTMEND_DATABASE_URL"]).contains(secret));
    assert_eq!(api.send(secret, "GET /api/v1/workers", json!(null), &[]).await.0, 200);
    api.world.nightmend(&format!("token revoke {}", id(&made))).expect(0);
    assert_eq!(api.send(secret, "GET /api/v1/workers", json!(null), &[]).await.0, 401);
}

#[tokio::test]
async fn a_caller_cannot_choose_where_a_worker_reads() {
    let api = Api::start().await;
    for url in [
        "/srv/app",
        "file:///srv/app",
        "https://other.example/a",
        "https://git.example@other.example/a",
        "https://u:p@git.example/a",
    ] {
        let (status, answer) = api
            .call("POST /repositories", json!({"urls": ["https://git.example/fine", url]}))
            .await;
        assert_eq!(status, 422, "{url}");
        says!(answer["error"], "git.hosts");
    }
    assert_eq!(api.call("GET /repositories", json!(null)).await.1["items"], json!([]));
    let target = nightmend_core::Target {
        kind: nightmend_core::TargetKind::Folder,
        location: "/srv/app".into(),
    };
    let folder = nightmend_core::Repository::new(&ProjectId::default(), target);
    api.db.store.add_repository(&folder).await.unwrap();
    assert_eq!(
        api.call("POST /jobs", json!({"kind": "triage", "repository": folder.id})).await.0,
        422
    );
}

#[tokio::test]
async fn pages_neither_repeat_nor_skip_as_rows_come_and_go() {
    let api = Api::start().await;
    let urls: Vec<String> = (100..700).map(|n| format!("https://git.example/{n}")).collect();
    api.call("POST /repositories", json!({"urls": urls})).await;
    let (mut seen, mut cursor) = (Vec::new(), json!(""));
    while let Some(after) = cursor.as_str() {
        let (_, mut page) =
            api.call(&format!("GET /repositories?limit=250&cursor={after}"), json!(null)).await;
        seen.extend(each(&page["items"], "/location"));
        assert_eq!(
            api.call(&format!("DELETE /repositories/{}", id(&page["items"][0])), json!(null))
                .await
                .0,
            204
        );
        cursor = page["next"].take();
    }
    assert_eq!(seen, urls);
    assert_eq!(listed(&api.world, "repo list", "repositories", "/id").len(), 597);
    for bad in
        ["/jobs?cursor=zz", "/candidates?cursor=5b2278225d", "/jobs?limit=-1", "/jobs?state=odd"]
    {
        assert_eq!(api.call(&format!("GET {bad}"), json!(null)).await.0, 400, "{bad}");
    }
}

#[tokio::test]
async fn a_job_is_enqueued_once_and_can_be_cancelled_and_retried() {
    let api = Api::start().await;
    let trace = nightmend_core::TraceParent::generate();
    let enqueue = async |retry: bool| {
        let body = json!({"kind": "triage", "repository": api.db.repository.id, "retry": retry});
        api.send(
            &api.admin,
            &format!("POST {PROJECT}/jobs"),
            body,
            &[("idempotency-key", "k"), ("traceparent", trace.as_str())],
        )
        .await
    };
    let answers = futures_util::future::join_all([false; 4].map(&enqueue)).await;
    assert_eq!(answers.iter().filter(|(status, _)| *status == 202).count(), 1);
    let (job, _) = api.db.lease_for(LONG).await.unwrap();
    assert_eq!((&job.traceparent, job.lane), (&trace, Lane::Interactive));
    let (status, again) = enqueue(false).await;
    assert_eq!((status, id(&again), enqueue(true).await.0), (200, job.id.as_str(), 409));
    let act = async |action: &str| {
        api.call(&format!("POST /jobs/{}/{action}", job.id), json!(null)).await
    };
    assert_eq!(act("retry").await.0, 409);
    let events = format!("GET /jobs/{}/events?wait=30", job.id);
    let ((_, waited), (_, cancelled)) = tokio::join!(api.call(&events, json!(null)), act("cancel"));
    assert_eq!(
        (&waited["items"][0]["type"], &cancelled["state"]),
        (&json!("stopped"), &json!("cancelled"))
    );
    assert_eq!(
        (act("cancel").await.0, act("retry").await.1["state"].take()),
        (409, json!("queued"))
    );
    let nightly = NewJob::triage(&api.db.repository, &Triage::default(), Lane::Batch);
    assert_eq!(api.db.store.enqueue(&nightly).await.unwrap(), job.id);
    let (_, audit) = api.call("GET /audit", json!(null)).await;
    assert_eq!(
        each(&audit["items"], "/action"),
        ["job.retry", "job.cancel", "job.enqueue", "token.create"]
    );
}

#[tokio::test]
async fn decisions_name_what_was_seen() {
    let mut api = Api::start().await;
    let (candidate, (_, request)) = (api.db.candidate("unverifiable").await, api.park().await);
    let decide = async |hash: &str, accept: bool| {
        let body = json!({"decision": "approve", "base": "t", "patch_sha256": hash, "accept_unverifiable": accept});
        api.call(&format!("POST /candidates/{}/approvals", candidate.id), body).await.0
    };
    let hash = &candidate.checked.patch_sha256;
    assert_eq!(
        [decide("another", true).await, decide(hash, false).await, decide(hash, true).await],
        [409, 409, 201]
    );

    api.world.set("NIGHTMEND_SERVER", &api.role.url);
    says!(api.world.nightmend("requests").expect(2).error(), "NIGHTMEND_TOKEN");
    api.world.set("NIGHTMEND_TOKEN", &api.admin);
    says!(api.world.nightmend("requests").expect(0).stdout, "Go on?", "yes, no");
    says!(api.world.nightmend(&format!("answer {request} perhaps")).expect(2).error(), "yes, no");
    api.world.nightmend(&format!("answer {request} yes")).expect(0);
    says!(api.world.nightmend(&format!("answer {request} no")).expect(2).error(), "already");
    assert_eq!(listed(&api.world, "jobs --limit 1", "jobs", "/state"), ["queued"]);
    says!(api.world.nightmend("run .").expect(2).error(), "leave out --server");
}

#[tokio::test]
async fn a_repair_is_asked_for_and_guided() {
    let api = Api::start().await;
    let repair = |fields: Value| {
        let mut body = json!({"kind": "repair", "repository": api.db.repository.id});
        body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        api.call("POST /jobs", body)
    };
    for unusable in [
        json!({}),
        json!({"issue": " "}),
        json!({"remediation": "none"}),
        json!({"remediation": "r", "issue": "x"}),
    ] {
        assert_eq!(repair(unusable).await.0, 422);
    }
    let (status, job) = repair(json!({"issue": "it is slow", "tools": "structured"})).await;
    assert_eq!((status, &job["payload"]["tools"]), (202, &json!("structured")));
    assert_eq!(
        api.call(
            &format!("POST /jobs/{}/guidance", id(&job)),
            json!({"message": "look at the cache"})
        )
        .await
        .0,
        200
    );
    says!(
        api.call(&format!("GET /jobs/{}/events", id(&job)), json!(null)).await.1["items"],
        "guidance",
        "look at the cache"
    );
}
