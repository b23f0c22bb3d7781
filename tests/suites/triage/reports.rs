//! Each repository's report, and the morning's.

use std::sync::{Arc, Mutex};

use axum::response::IntoResponse;
use nightmend_testkit::{Server, World, eventually, postgres};
use serde_json::{Value, json};

use super::import;
use super::samples::sarif;
use crate::expect::{each, id};

const HOSTILE: &str =
    "=HYPERLINK(\"x\");+cmd <script>alert(1)</script> [a](http://b.example) | <!channel> @here";

#[test]
fn the_morning_report_says_what_happened() {
    let world = World::python("plain==1.0.0\n");
    let report = || world.nightmend("report --format json").expect(0).json();
    world.nightmend("policy set due_days.high=0").expect(0);
    let candidate = world.candidate();
    world.write("../broken/package-lock.json", "{");
    world
        .nightmend(&format!("run ../broken file://{}", world.path("absent.git").display()))
        .expect(3);
    let before = report();
    let totals = |report: &Value| {
        ["new", "overdue", "waiting", "merged", "unscanned"]
            .map(|list| report[list]["total"].as_u64().unwrap())
    };
    assert_eq!((totals(&before), &before["triaged"]), ([1, 1, 1, 0, 2], &json!(2)));
    assert_eq!(each(&before["unscanned"]["items"], "/status"), ["failed", "incomplete"]);
    says!(before["unscanned"]["items"][1]["why"], "package-lock.json");
    world.nightmend(&format!("approve {}", id(&candidate))).expect(0);
    assert_eq!(totals(&report()), [0, 0, 0, 1, 2]);
    assert_eq!(totals(&world.nightmend("report --hours 0 --format json").expect(0).json())[3], 0);
    world.nightmend(&format!("rollback {}", id(&candidate))).expect(0);
    assert_eq!(totals(&report())[..4], [1, 1, 0, 0]);
    says!(
        world.nightmend("report").expect(0).stdout,
        "Overdue: 1",
        "Models cost $0.00",
        "Upgrade plain"
    );
    world.token("t --role viewer --project other");
    assert_eq!(
        totals(&world.nightmend("report --project other --format json").expect(0).json()),
        [0; 5]
    );
}

#[test]
fn imported_text_stays_text_in_every_format() {
    let world = World::new();
    world.write("a.c", "int a;\n");
    says!(world.nightmend("report .").expect(2).error(), "nothing is stored");
    import(&world, "lint.sarif", sarif(&[("a", HOSTILE, "a.c", 1)]), "--repo .");
    world.report("run .", 0);
    for target in ["", "."] {
        let written = |format: &str| {
            world.nightmend(&format!("report {target} --format {format}")).expect(0).stdout
        };
        says!(written("markdown"), r"\<script\>", r"\[a\](http\://b.example) \|", r"\@here");
        let html = written("html");
        says!(html, "&lt;script&gt;alert(1)");
        assert!(!html.contains("<script"));
        world.write("../report.csv", written("csv"));
        for separator in [",", ";"] {
            let cells = world.shell(&format!(
                "python3 -c 'import csv; [print(cell) for row in csv.reader(open(\"../report.csv\", encoding=\"utf-8-sig\"), delimiter=\"{separator}\") for cell in row]'"
            ));
            says!(cells, "HYPERLINK", "+cmd");
            assert!(cells.lines().all(|cell| !cell.starts_with(['=', '+', '-', '@'])), "{cells}");
        }
    }
}

#[tokio::test]
async fn the_night_ends_with_one_report_to_the_webhook_and_to_slack() {
    let mut world = World::new();
    let posts = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&posts);
    let receiver = Server::start(move |request, body| {
        let signature = request
            .headers
            .get("x-nightmend-signature-256")
            .map(|value| value.to_str().unwrap().to_owned());
        heard.lock().unwrap().push((
            request.uri.path().to_owned(),
            signature,
            String::from_utf8(body.to_vec()).unwrap(),
        ));
        ().into_response()
    });
    let database = postgres::fresh_database().await;
    world.set("NIGHTMEND_DATABASE_URL", &database);
    world.set("NIGHTMEND_WEBHOOK_URL", format!("{}/hook", receiver.url));
    world.set("NIGHTMEND_WEBHOOK_SECRET", "unreal");
    world.set("NIGHTMEND_SLACK_URL", format!("{}/slack", receiver.url));
    let job = import(&world, "lint.sarif", sarif(&[("a", HOSTILE, "a.c", 1)]), "")["job"].take();
    world.nightmend(&format!("jobs --cancel {}", job.as_str().unwrap())).expect(0);
    world.nightmend("schedule set nightly @daily --window-minutes 0").expect(0);
    let store = nightmend_store::Store::open(&database).await.unwrap();
    let schedule = store.schedules(None).await.unwrap().remove(0);
    let place = store.enrolled(&schedule.project).await.unwrap().remove(0);
    let triage =
        nightmend_core::NewJob::triage(&place, &Default::default(), nightmend_core::Lane::Batch);
    assert!(store.enqueue_slot(&schedule, schedule.last_slot + 1, &[triage]).await.unwrap());
    assert_eq!(store.report_ended_nights().await.unwrap(), 0);

    let roles = [world.start("scheduler", "one"), world.start("serve", "two")];
    let to = |path: &str| {
        Vec::from_iter(
            posts
                .lock()
                .unwrap()
                .iter()
                .filter(|post| {
                    post.0 == path && (path == "/slack" || post.2.contains("report.morning"))
                })
                .cloned(),
        )
    };
    eventually("both have the report", || !to("/hook").is_empty() && !to("/slack").is_empty());
    roles.into_iter().for_each(|role| role.stop());
    assert_eq!(
        (to("/hook").len(), to("/slack").len(), store.report_ended_nights().await.unwrap()),
        (1, 1, 0)
    );
    let (_, signature, body) = to("/hook").remove(0);
    assert_eq!(serde_json::from_str::<Value>(&body).unwrap()["data"]["new"]["total"], 1);
    world.write("../body", &body);
    assert_eq!(
        signature.unwrap(),
        format!("sha256={}", &world.shell("openssl dgst -sha256 -hmac unreal -r ../body")[..64])
    );
    let slack = to("/slack").remove(0).2;
    says!(slack, "New: 1", "&lt;!channel&gt;");
    assert!(!slack.contains("\"type\":\"mrkdwn\""));
}
