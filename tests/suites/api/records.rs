//! `/api/remediations`

use nightmend_testkit::World;
use nightmend_testkit::samples::token;
use serde_json::{Value, json};

use super::Site;
use crate::contract::Db;
use crate::contract::results::vulnerable;
use crate::expect::{each, id};

const LIST: &str = "/api/remediations?projectId=default";

fn batch(items: Value) -> Value {
    json!({"projectId": "default", "remediations": items})
}

#[tokio::test]
async fn a_record_has_cypherfixs_fields_and_defaults() {
    let site = Site::start(World::new()).await;
    let (status, record) = site
        .send(
            &site.token,
            "POST /api/remediations",
            json!({"projectId": "default", "title": "T", "description": "D"}),
        )
        .await;
    let expected = json!({
        "id": record["id"], "projectId": "default", "title": "T", "description": "D", "severity": "medium", "priority": 0,
        "category": "vulnerability", "remediationType": "code_fix", "affectedAssets": [], "cvssScore": null, "cveIds": [], "cweIds": [],
        "capecIds": [], "evidence": "", "attackChainPath": "", "solution": "", "targetRepo": "", "targetBranch": "main",
        "exploitAvailable": false, "cisaKev": false, "fixComplexity": "medium", "estimatedFiles": 0, "status": "pending", "prStatus": "none",
        "fixBranch": "", "prUrl": "", "agentSessionId": "", "agentNotes": "", "fileChanges": [],
        "createdAt": record["createdAt"], "updatedAt": record["updatedAt"],
    });
    assert_eq!((status, &record), (201, &expected));
    assert!(nightmend_core::time::parse(record["createdAt"].as_str().unwrap()).is_some());

    let (path, assets) = (
        format!("/api/remediations/{}", id(&record)),
        json!([{"type": "ip", "name": "a", "port": "443"}]),
    );
    let change = json!({"severity": "high", "affectedAssets": assets, "evidence": token("posted"), "projectId": "other", "createdAt": "never", "solution": null});
    let changed = site.call(&format!("PUT {path}"), change).await;
    assert_eq!(
        (&changed["severity"], &changed["affectedAssets"], &changed["projectId"]),
        (&json!("high"), &assets, &json!("default"))
    );
    assert!(!nightmend_testkit::postgres::dump(&site.database).contains(&token("posted")));
    let blocks = json!([{"block_id": "b", "status": "accepted"}]);
    assert_eq!(
        site.call(&format!("PUT {path}/blocks"), json!({"fileChanges": blocks})).await["fileChanges"],
        blocks
    );
    assert_eq!(site.get(&path).await["title"], "T");

    let (viewer, outsider) =
        (site.world.token("v --role viewer"), site.world.token("o --role admin --project other"));
    let whole = json!({"projectId": "default", "title": "T", "description": "D", "fileChanges": [], "remediations": [{"title": "T"}]});
    let calls = [
        format!("GET {LIST}"),
        format!("GET {path}"),
        format!("PUT {path}"),
        format!("PUT {path}/blocks"),
        format!("DELETE {path}"),
    ];
    for call in calls
        .iter()
        .map(String::as_str)
        .chain(["POST /api/remediations", "POST /api/remediations/batch"])
    {
        for (token, status) in [
            ("", 401),
            (&outsider, 404),
            (&viewer, if call.starts_with("GET") { 200 } else { 403 }),
        ] {
            assert_eq!(site.send(token, call, whole.clone()).await.0, status, "{call}");
        }
    }
    for (call, body, cause) in [
        ("GET /api/remediations", json!(null), "projectId"),
        ("POST /api/remediations", json!({"projectId": "default", "title": "T"}), "description"),
        ("POST /api/remediations", json!({"title": "T"}), "projectId"),
        ("POST /api/remediations/batch", batch(json!([])), "1 to"),
        (&format!("PUT {path}"), json!({"severity": "dire"}), "`severity`"),
        (&format!("PUT {path}/blocks"), json!({}), "fileChanges"),
    ] {
        let (status, answer) = site.send(&site.token, call, body).await;
        assert_eq!(status, 400, "{call}");
        says!(answer["error"], cause);
    }
    assert_eq!(site.call(&format!("DELETE {path}"), json!(null)).await, json!({"success": true}));
    assert_eq!(site.send(&site.token, &format!("GET {path}"), json!(null)).await.0, 404);
}

#[tokio::test]
async fn a_batch_replaces_only_pending_posted_records_and_all_or_none() {
    let site = Site::start(World::new()).await;
    let db = Db::open(site.database.clone()).await;
    db.triage(&vulnerable("2")).await;
    let titles = async |query: &str| each(&site.get(&format!("{LIST}{query}")).await, "/title");
    let own = titles("").await.remove(0);
    let items = json!([{"title": "begun", "priority": 2, "targetRepo": db.repository.target.location}, {"title": "old", "priority": 1}]);
    let first = site.call("POST /api/remediations/batch", batch(items)).await;
    site.call(
        &format!("PUT /api/remediations/{}", id(&first[0])),
        json!({"status": "in_progress"}),
    )
    .await;
    let (status, answer) = site
        .send(
            &site.token,
            "POST /api/remediations/batch",
            batch(json!([{"title": "good"}, {"priority": 1}])),
        )
        .await;
    assert_eq!(
        (status, titles("").await),
        (400, vec!["old".to_owned(), "begun".to_owned(), own.clone()])
    );
    says!(answer["error"], "remediations[1]", "`title`");

    let rivals = (0..4).map(|_| {
        site.call(
            "POST /api/remediations/batch",
            batch(json!([{"title": "new", "severity": "low", "priority": 3}])),
        )
    });
    futures_util::future::join_all(rivals).await;
    db.triage(&vulnerable("2")).await;
    assert_eq!(titles("&order=desc&status=").await, [&own, "new", "begun"]);
    assert_eq!(titles("&status=in_progress").await, ["begun"]);
    assert_eq!(titles("&severity=low&sort=createdAt").await, ["new"]);
}

#[tokio::test]
async fn a_put_cannot_rewrite_what_a_triage_found_or_approve_its_fix() {
    let site = Site::start(World::new()).await;
    let db = Db::open(site.database.clone()).await;
    db.triage(&vulnerable("2")).await;
    let candidate = db.candidate("verified").await;
    let mut record = site.get(LIST).await[0].take();
    let put = format!("PUT /api/remediations/{}", id(&record));
    for change in [
        json!({"severity": "low"}),
        json!({"status": "pr_created"}),
        json!({"status": "resolved"}),
        json!({"prUrl": "https://a.example"}),
    ] {
        assert_eq!(site.send(&site.token, &put, change.clone()).await.0, 400, "{change}");
    }
    // Clients send the whole record back.
    record["fileChanges"] = json!([{"status": "accepted"}]);
    site.call(&put, record).await;
    assert_eq!(site.get(&format!("~/candidates/{}", candidate.id)).await["approvals"], json!([]));
    site.call(&put.replace("PUT", "DELETE"), json!(null)).await;
    assert_eq!(site.get(&format!("~/candidates/{}", candidate.id)).await["state"], "rejected");
    db.triage(&vulnerable("2")).await;
    assert_eq!(site.get(LIST).await[0]["status"], "dismissed");
    assert_eq!(site.call(&put, json!({"status": "pending"})).await["status"], "pending");
}
