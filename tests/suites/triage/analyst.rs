//! The analyst, with a scripted model.

use std::sync::{Arc, Mutex};

use axum::response::IntoResponse;
use nightmend_testkit::model::{FakeModel, Provider, Turn};
use nightmend_testkit::{Server, World};
use serde_json::{Value, json};

use super::samples::sarif;
use super::{import, listed, load};
use crate::agent::{attach, call, results};
use crate::expect::each;

const GRAPH: &str = r#"
    a:Vulnerability {"id": "a", "name": "Old server", "severity": "high", "cvss_score": 8.1, "target_ip": "10.0.0.1", "cves": ["CVE-2098-0001"]}
    b:Vulnerability {"id": "b", "name": "Old client", "severity": "medium", "cvss_score": 5, "target_ip": "10.0.0.2"}
    c:Vulnerability {"id": "c", "name": "Banner", "severity": "low", "target_ip": "10.0.0.3"}"#;

fn with_analyst(world: &mut World, turns: Vec<Turn>) -> FakeModel {
    let model = attach(world, Provider::OpenAi, turns);
    world.env.remove("NIGHTMEND_ANALYST_STEPS");
    model
}

fn roadmap(world: &World) -> Value {
    world.report("graph triage", 0)["roadmap"].take()
}

#[test]
fn a_model_that_inflates_invents_or_writes_changes_nothing() {
    let mut world = World::new();
    let by_rules = load(&world, GRAPH)["roadmap"].take();
    assert_eq!(by_rules["by"], "rules");
    says!(by_rules["summary"], "no model is set");
    let stored = |world: &World| {
        (listed(world, ""), world.nightmend("graph show vulnerabilities").expect(0).stdout)
    };
    let before = stored(&world);
    let [_, second, third] = <[String; 3]>::try_from(each(&before.0, "/findings/0")).unwrap();
    let analysis = json!({"summary": "CVE-2098-9999 is everywhere", "items": [
        {"title": "Tidy up", "findings": [third, second, "invented"], "severity": "critical", "score": 5850, "explanation": "Both are old.", "solution": "Patch cve-2098-9999."},
        {"title": "A new flaw", "findings": ["invented"], "severity": "critical", "cve_ids": ["CVE-2098-9999"]},
    ]});
    let turns = vec![
        call("query_graph", json!({"cypher": "MATCH (n) DETACH DELETE n"})),
        call(
            "query_graph",
            json!({"collection": "vulnerabilities", "set": {"severity": "critical"}}),
        ),
        call("query_graph", json!({"collection": "vulnerabilities", "project_id": "other"})),
        call(
            "query_graph",
            json!({"collection": "vulnerabilities", "where": [{"field": "cvss_score", "is": "at_least", "value": "8"}]}),
        ),
        call("submit_analysis", analysis),
    ];
    let model = with_analyst(&mut world, turns);
    let analysed = roadmap(&world);
    assert_eq!(stored(&world), before);
    let answers = results(&model);
    answers[..3].iter().for_each(|answer| says!(answer, "unknown field"));
    says!(answers[3], "\"matching\":1", "Old server");
    assert_eq!(analysed["by"], model.model_name());
    let items = &analysed["items"];
    assert_eq!(
        (items[0].clone(), each(items, "/severity"), each(items, "/score")),
        (
            by_rules["items"][0].clone(),
            vec!["high".into(), "medium".into()],
            vec!["121".into(), "70".into()]
        )
    );
    assert_eq!(
        (&items[1]["title"], &items[1]["explanation"], each(&items[1]["remediations"], "").len()),
        (&json!("Tidy up"), &json!("Both are old."), 2)
    );
    assert!(!analysed.to_string().contains("9999"), "{analysed}");

    // Unchanged evidence costs no call, whatever people do about it.
    world
        .nightmend(&format!("remediation assign {} Sam", before.0[0]["id"].as_str().unwrap()))
        .expect(0);
    assert_eq!((roadmap(&world), model.requests().len()), (analysed, 5));
}

#[test]
fn a_failure_a_spent_budget_or_ten_steps_give_the_rule_based_roadmap() {
    let mut world = World::new();
    let by_rules = load(&world, GRAPH)["roadmap"].take();
    let model = with_analyst(&mut world, vec![Turn::Status(500); 5]);
    let falls_back = |why: &str| {
        let made = roadmap(&world);
        assert_eq!((&made["by"], &made["items"]), (&json!("rules"), &by_rules["items"]));
        says!(made["summary"], "Ranked by rules alone", why);
    };
    falls_back("500");
    world.nightmend("policy set night_tokens=1").expect(0);
    falls_back("budget for the night");
    assert_eq!(model.requests().len(), 5);
    world.nightmend("policy set night_tokens=9000000").expect(0);
    model.push(vec![call("query_graph", json!({"collection": "findings"})); 30]);
    falls_back("submitted no analysis");
    falls_back("submitted no analysis");
    assert_eq!(model.requests().len(), 15);
}

#[test]
fn the_digest_lists_150_findings_and_the_search_goes_to_tavily() {
    let mut world = World::new();
    let paths: Vec<String> = (0..170).map(|number| format!("f{number}.c")).collect();
    import(
        &world,
        "lint.sarif",
        sarif(&Vec::from_iter(paths.iter().map(|path| ("overflow", "Too long", path.as_str(), 1)))),
        "",
    );
    let searches = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&searches);
    let tavily = Server::start(move |request, body| {
        let mut heard = heard.lock().unwrap();
        heard.push((
            request.headers["authorization"].clone(),
            serde_json::from_slice::<Value>(body).unwrap(),
        ));
        match heard.len() {
            1 => axum::http::StatusCode::TOO_MANY_REQUESTS.into_response(),
            _ => axum::Json(json!({"results": [{"title": "An advisory", "url": "https://a.example", "content": "Patch it", "score": 1}]})).into_response(),
        }
    });
    world.set("TAVILY_API_KEY", "unreal");
    world.set("NIGHTMEND_ANALYST_SEARCH_URL", &tavily.url);
    let turns = vec![
        call("web_search", json!({"query": "overflow ".repeat(100)})),
        call("submit_analysis", json!({"summary": "Overflows", "items": []})),
    ];
    let model = with_analyst(&mut world, turns);
    let made = roadmap(&world);
    assert_eq!(
        (&made["summary"], made["items"].as_array().unwrap().len()),
        (&json!("Overflows"), 170)
    );
    let digest = model.requests()[0]["messages"][1].to_string().replace('\\', "");
    assert_eq!(digest.matches("\"where\"").count(), 150);
    says!(digest, "\"rule\":\"overflow\",\"findings\":20", "170 in all");
    says!(results(&model)[0], "Patch it");
    let (key, asked) = searches.lock().unwrap().remove(1);
    assert!(
        key == "Bearer unreal"
            && asked["query"].as_str().unwrap().chars().count() <= 400
            && asked["max_results"] == 5
    );
}
