//! The triage socket, and what both sockets share.

use nightmend_core::graph::Collection;
use nightmend_core::{Event, EventKind};
use nightmend_testkit::World;
use nightmend_testkit::graph::Graph;
use serde_json::json;

use super::{Site, is_refusal, names};
use crate::agent::{attach, call};
use crate::contract::Db;
use crate::expect::each;

#[tokio::test]
async fn a_triage_goes_through_cypherfixs_phases_and_counts_the_whole_project() {
    let mut world = World::new();
    world.write("leak.py", format!("TOKEN = '{}'\n", nightmend_testkit::samples::token("socket")));
    world.shell("git init -q; git add .; git commit -qm one; git clone -q --bare . ../git/app.git");
    let host = format!("file://{}", world.path("git").display());
    world.set("NIGHTMEND_GIT_HOSTS", &host);
    let site = Site::start(world).await;
    let mut socket =
        site.open("triage", json!({"Authorization": format!("Bearer {}", site.token)}));
    is_refusal(socket.ask("start_triage", json!({})), "`init` first");
    socket.send_text(r#"{"type": "init", "project_id": "default", "session_id": "mine"}"#);
    assert_eq!(socket.receive(), json!({"type": "connected", "session_id": "mine"}));
    // Neither is answered, so the pong is next.
    socket.send("unheard_of", json!({}));
    socket.send("stop", json!({}));
    assert_eq!(socket.ask("ping", json!({})), json!({"type": "pong"}));
    socket.send("start_triage", json!({}));
    assert_eq!(socket.ask("stop", json!({})), json!({"type": "stopped"}));

    let _worker = site.world.start("worker", "worker");
    socket.send("start_triage", json!({}));
    let frames = socket.until("triage_complete");
    let collecting = Collection::ALL.iter().map(|name| format!("collecting_{name}"));
    assert_eq!(names(&frames)[1..10], Vec::from_iter(collecting));
    assert_eq!(names(&frames)[10..], ["correlating", "saving", "triage_complete"]);
    assert_eq!(
        each(&json!(frames[..12]), "/payload/progress").join(" "),
        "0 5 12 19 26 33 41 48 55 62 70 95"
    );
    assert_eq!(frames[12]["payload"]["total_remediations"], 0);

    let flaw = r#"v:Vulnerability {"id": "v", "name": "Old TLS", "severity": "low", "source": "gvm", "target_ip": "10.0.0.1"}"#;
    site.world.write("../graph.json", Graph::default().with("us", flaw).export());
    let export = std::fs::read(site.world.path("graph.json")).unwrap();
    assert!(
        site.request("POST ~/graph")
            .bearer_auth(&site.token)
            .body(export)
            .send()
            .await
            .unwrap()
            .status()
            .is_success()
    );
    site.call(
        "POST ~/repositories",
        json!({"urls": [format!("{host}/app.git"), format!("{host}/gone.git")]}),
    )
    .await;
    let waiting = site.get("~/jobs?kind=triage").await;
    socket.send("attach", json!({"job_id": waiting["items"][0]["id"]}));
    socket.until("triage_complete");
    socket.send("start_triage", json!({}));
    let frames = socket.until("triage_complete");
    let [.., failure, last] = &frames[..] else { panic!("{frames:?}") };
    is_refusal(failure.clone(), "gone.git is failed");
    let summed = &last["payload"];
    assert_eq!(
        (&summed["total_remediations"], &summed["status"]),
        (&json!(2), &json!("incomplete"))
    );
    assert_eq!(
        (&summed["by_severity"]["low"], &summed["by_type"]["secret_rotation"]),
        (&json!(1), &json!(1))
    );
    assert_eq!(site.get("/api/remediations?projectId=default").await.as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn the_analysts_thoughts_and_tools_come_over_the_triage_socket() {
    let mut world = World::new();
    let turns = vec![
        call("query_graph", json!({"collection": "assets"})),
        nightmend_testkit::model::Turn::Say("All is plain.".into()),
    ];
    let _model = attach(&mut world, nightmend_testkit::model::Provider::Compatible, turns);
    world.set("NIGHTMEND_ANALYST_STEPS", 2);
    let site = Site::start(world).await;
    let export = Graph::default().with("us", r#"v:Vulnerability {"id": "v", "name": "Old TLS", "severity": "low", "target_ip": "10.0.0.1"}"#).export();
    site.request("POST ~/graph").bearer_auth(&site.token).body(export).send().await.unwrap();
    let mut socket = site.socket("triage", &site.token);
    socket.send("start_triage", json!({}));
    assert_eq!(socket.ask("ping", json!({}))["type"], "pong");
    let _worker = site.world.start("worker", "worker");
    let frames = socket.until("triage_complete");
    assert_eq!(names(&frames)[10..14], ["correlating", "tool_start", "tool_complete", "thinking"]);
}

#[tokio::test]
async fn identity_comes_from_the_token_or_its_ticket() {
    let mut world = World::new();
    world.set("NIGHTMEND_SERVER_ORIGINS", "https://redamon.example");
    let site = Site::start(world).await;
    let closed = |code: u16| json!({"type": "closed", "code": code});
    let (viewer, outsider) =
        (site.world.token("v --role viewer"), site.world.token("o --role admin --project other"));
    let ask = json!({"projectId": "default", "sessionId": "from-ticket"});
    assert_eq!(site.send(&outsider, "POST /api/agent/ws-ticket", ask.clone()).await.0, 404);
    let ticket = site.send(&viewer, "POST /api/agent/ws-ticket", ask).await.1["ticket"]
        .as_str()
        .unwrap()
        .to_owned();
    for (protocol, headers) in [
        ("triage".to_owned(), json!({})),
        ("codefix".to_owned(), json!({"X-Internal-Key": "nm_unknown"})),
        ("codefix".to_owned(), json!({"X-Internal-Key": ticket})),
        (format!("codefix?ticket={ticket}x"), json!({})),
        (format!("codefix?ticket={ticket}"), json!({"Origin": "https://elsewhere.example"})),
    ] {
        assert_eq!(site.open(&protocol, headers).receive(), closed(1008), "{protocol}");
    }
    let mut socket = site.open("triage", json!({"X-Internal-Key": outsider}));
    assert_eq!(
        socket.ask("init", json!({"project_id": "default"}))["payload"]["recoverable"],
        false
    );
    assert_eq!(socket.receive(), closed(1008));

    let mut sockets = ["https://redamon.example", "http://127.0.0.1:3000"]
        .map(|origin| site.open(&format!("triage?ticket={ticket}"), json!({"Origin": origin})));
    for socket in &mut sockets {
        assert_eq!(
            socket.ask("init", json!({"project_id": "other", "session_id": "own"}))["session_id"],
            "from-ticket"
        );
        is_refusal(socket.ask("start_triage", json!({})), "approver role");
    }
    sockets[0].send_text("{not json");
    assert_eq!(sockets[0].receive(), closed(1007));
    let tokens = site.get("/api/v1/tokens").await;
    let id = tokens["items"].as_array().unwrap().iter().find(|token| token["name"] == "v").unwrap()
        ["id"]
        .as_str()
        .unwrap();
    site.call(&format!("DELETE /api/v1/tokens/{id}"), json!(null)).await;
    assert_eq!(sockets[1].ask("ping", json!({})), closed(1008));
    assert_eq!(site.open(&format!("triage?ticket={ticket}"), json!({})).receive(), closed(1008));

    let mut socket = site.socket("codefix", &site.token);
    assert_eq!(socket.ask("guidance", json!({"message": "x".repeat(1_100_000)}))["type"], "closed");
}

#[tokio::test]
async fn a_slow_client_holds_up_nobody_and_misses_nothing() {
    // More than the network's buffers hold, and more than the server keeps in memory.
    const EVENTS: u64 = 1_300;
    let site = Site::start(World::new()).await;
    let db = Db::open(site.database.clone()).await;
    let (job, lease) = db.leased().await;
    let [mut slow, mut quick] = [(); 2].map(|()| site.socket("triage", &site.token));
    for socket in [&mut slow, &mut quick] {
        socket.send("attach", json!({"job_id": job.id}));
        assert_eq!(socket.ask("ping", json!({}))["type"], "pong");
    }
    let quick = std::thread::spawn(move || {
        (1..=EVENTS).for_each(|number| assert_eq!(quick.receive()["number"], number));
        assert_eq!(quick.ask("ping", json!({}))["type"], "pong");
    });
    for number in 1..=EVENTS {
        let thought = "x".repeat(if number <= 200 { 60_000 } else { 1 });
        db.store
            .append_event(&lease, &Event::new(EventKind::Thinking, json!({"thought": thought})))
            .await
            .unwrap();
    }
    quick.join().unwrap();
    let mut last = 0;
    while last < EVENTS {
        let frame = slow.receive();
        // On a busy machine it may have been dropped meanwhile.
        if frame["type"] == "closed" {
            slow = site.socket("triage", &site.token);
            slow.send("attach", json!({"job_id": job.id, "after": last}));
            continue;
        }
        last += 1;
        assert_eq!(frame["number"], last);
    }
}
