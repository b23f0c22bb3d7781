//! A whole night, with every role in a process of its own and every service real.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use axum::response::IntoResponse;
use nightmend_testkit::services::Subscriber;
use nightmend_testkit::{Server, World, eventually, git_host};
use serde_json::{Value, json};

use super::listed;

/// Signatures and bodies.
type Posts = Arc<Mutex<Vec<(String, String)>>>;

/// Refuses the first notice, and keeps the others.
fn webhook() -> (Server, Posts) {
    let (posts, refused) =
        (Arc::new(Mutex::new(Vec::new())), std::sync::atomic::AtomicBool::new(false));
    let kept = Arc::clone(&posts);
    let server = Server::start(move |request, body| {
        if !refused.swap(true, std::sync::atomic::Ordering::Relaxed) {
            return axum::http::StatusCode::BAD_GATEWAY.into_response();
        }
        let signature = request.headers["x-nightmend-signature-256"].to_str().unwrap().to_owned();
        kept.lock().unwrap().push((signature, String::from_utf8(body.to_vec()).unwrap()));
        ().into_response()
    });
    (server, posts)
}

/// From here on advisories are only to be had by download.
fn feeds(world: &mut World) -> Server {
    let feeds = Server::plain();
    for ecosystem in nightmend_core::Ecosystem::ALL {
        feeds.put(&format!("/OSV/{ecosystem}/all.zip"), world.advisory_archive());
    }
    feeds.put("/KEV", world.read("../advisories/kev.json"));
    feeds.put("/EPSS", world.read("../advisories/epss.csv"));
    for feed in ["OSV", "KEV", "EPSS"] {
        world.set(&format!("NIGHTMEND_FEEDS_{feed}_URL"), format!("{}/{feed}", feeds.url));
    }
    world.env.remove("NIGHTMEND_ADVISORIES");
    feeds
}

#[tokio::test]
async fn a_schedule_takes_repositories_to_approval_on_separate_workers() {
    let mut world = World::python("plain==1.0.0\n");
    world.shell("git init -q; git add .; git commit -qm one; for name in a b c; do git clone -q --bare . ../$name.git; done");
    let (home, host) = (std::env::var("HOME").unwrap(), git_host::https(&mut world));
    let origin = host.url.trim_end_matches("/project/.git");
    // The workers' only way in is the credential that is configured for this host.
    world.set("HOME", home);
    world.write("../token", format!("{}\r\n", host.password));
    world.set("NIGHTMEND_GIT_HOSTS", origin);
    world.set(
        "NIGHTMEND_GIT_CREDENTIALS",
        json!({origin: {"username": "reader", "token_file": world.path("token")}}),
    );
    world.set("NIGHTMEND_GIT_FETCHES_PER_MINUTE", 600);
    let (prefix, feeds, (webhook, posts)) =
        (world.join_fleet().await, feeds(&mut world), webhook());
    let secret = nightmend_core::new_secret();
    world.set("NIGHTMEND_WEBHOOK_URL", &webhook.url);
    world.set("NIGHTMEND_WEBHOOK_SECRET", &secret);
    world.use_docker();
    let mut subscriber = Subscriber::start(&prefix);
    // The worker that fixes has never fetched, so nothing can pass through a disk.
    let roles = [
        ("worker --kinds triage", "w1"),
        ("worker --kinds codefix --concurrency 2", "w2"),
        ("scheduler", "s1"),
        ("scheduler", "s2"),
        ("api", "api"),
    ]
    .map(|(role, home)| world.start(role, home));
    let [triager, fixer, _, _, api] = &roles;
    roles.iter().for_each(|role| eventually("each role is ready", || role.get("/readyz").0 == 200));

    world.set("NIGHTMEND_TOKEN", world.token("lead --role admin"));
    world.set("NIGHTMEND_SERVER", &api.url);
    world.env.remove("NIGHTMEND_DATABASE_URL");
    let list = format!(
        "\u{FEFF}# ours\r\n{origin}/a.git\r\n\r\n  {origin}/b.git  # old\r\n{origin}/a.git/\r\n\"{origin}/c.git\""
    );
    world.write("../list.txt", list);
    says!(
        world.nightmend("repo add --file ../list.txt").expect(0).stdout,
        "Added 3 repositories; 0 already"
    );
    super::schedule_a_night(&world, 10_000);

    // The morning report comes among them, whenever the scheduler sees that the night has ended.
    let mut receive = || {
        std::iter::repeat_with(|| subscriber.receive())
            .find(|notice| notice["type"] != "report.morning")
            .unwrap()
    };
    let mut notices: Vec<Value> = (0..9).map(|_| receive()).collect();
    assert_eq!(listed(&world, "list", "candidates", "/verdict"), ["verified"; 3]);
    let candidates = listed(&world, "list", "candidates", "/id");
    says!(
        world.nightmend(&format!("show {} --logs", candidates[0])).expect(0).stdout,
        "in image",
        "+plain==1.0.4",
        "unittest"
    );
    for id in &candidates {
        says!(world.nightmend(&format!("approve {id}")).expect(0).stdout, "git apply");
        world.shell(&format!("git apply --check ../home/exports/{id}/patch.diff"));
        notices.push(receive());
    }
    let about = |key: &str, pointer: &str| -> BTreeSet<String> {
        let these = notices.iter().filter(|notice| notice["routing_key"] == key);
        these
            .map(|notice| notice["data"].pointer(pointer).unwrap().as_str().unwrap().to_owned())
            .collect()
    };
    assert_eq!(
        about("job.done.default", "/id"),
        BTreeSet::from_iter(listed(&world, "jobs", "jobs", "/id"))
    );
    assert_eq!(about("approval.requested.default", "/id"), BTreeSet::from_iter(candidates.clone()));
    assert_eq!(about("approval.decided.default", "/candidate"), BTreeSet::from_iter(candidates));
    says!(about("approval.decided.default", "/actor"), "lead (token");
    assert_eq!(
        about("job.done.default", "/traceparent").len(),
        3,
        "a fix carries its triage's trace"
    );
    says!(
        world.nightmend("audit").expect(0).stdout,
        "candidate.approve",
        "repository.add",
        "schedule.set",
        "token.create"
    );

    eventually("the webhook has every notice", || posts.lock().unwrap().len() >= notices.len());
    for (signature, body) in posts.lock().unwrap().iter() {
        world.write("../body", body);
        says!(
            world.shell(&format!("openssl dgst -sha256 -hmac {secret} ../body")),
            signature.strip_prefix("sha256=").unwrap()
        );
    }
    let downloads = feeds.take_log().into_iter().filter(|(path, _)| path.contains("PyPI"));
    assert_eq!(downloads.count(), 1);
    assert!(
        triager.metric(&["leases_total", "broker"]) + fixer.metric(&["leases_total", "broker"])
            > 0.0
    );
    assert_eq!(fixer.metric(&["job_duration_seconds_count", "codefix", "done"]), 3.0);
    assert_eq!(triager.metric(&["link_up", "redis"]), 1.0);
    assert!(roles.iter().all(|role| !role.log().contains(&host.password)));

    let [triager, fixer, first, second, api] = roles;
    assert_eq!(listed(&world, "workers", "workers", "/kinds").len(), 2);
    [triager, fixer, first, second].into_iter().for_each(|role| role.stop());
    says!(world.nightmend("workers").expect(0).stdout, "There are no workers");
    api.stop();
}

#[test]
fn a_fix_is_made_on_its_base_though_the_head_has_moved() {
    let mut world = World::python("plain==1.0.0\n");
    world.shell(
        "git init -q; git add .; git commit -qm one; git config uploadpack.allowAnySHA1InWant true",
    );
    let host = git_host::https(&mut world);
    world.nightmend(&format!("repo add {}", host.url)).expect(0);
    world.nightmend(&format!("repo triage {}", host.url)).expect(0);
    let triager = world.start("worker --kinds triage", "home");
    eventually("the fix is queued", || {
        listed(&world, "jobs", "jobs", "/state") == ["queued", "done"]
    });
    triager.stop();
    world.shell("echo more > README; git add .; git commit -qm two; rm -r ../home/cache/mirrors");
    let _fixer = world.start("worker --kinds codefix", "home");
    eventually("the fix has ended", || {
        listed(&world, "jobs --state done", "jobs", "/id").len() == 2
    });
    assert_eq!(listed(&world, "list", "candidates", "/verdict"), ["verified"]);
}

#[tokio::test]
async fn one_process_serves_a_machine_with_no_services() {
    let mut world = World::python("plain==1.0.0\n");
    world.shell("git init -q; git add .; git commit -qm one");
    let elsewhere = Server::plain();
    let target = format!("http://localhost:{}/x/info/refs?service=git-upload-pack", elsewhere.port);
    let redirector =
        Server::start(move |_, _| axum::response::Redirect::temporary(&target).into_response());
    let host = git_host::https(&mut world);
    world.set(
        "NIGHTMEND_GIT_HOSTS",
        format!("{},{}", host.url.trim_end_matches("/project/.git"), redirector.url),
    );
    let serve = world.start("serve", "home");
    world.set("NIGHTMEND_TOKEN", world.token("me --role admin"));
    world.set("NIGHTMEND_SERVER", &serve.url);
    let triage = |url: &str| {
        world.nightmend(&format!("repo add {url}")).expect(0);
        let job = world.nightmend(&format!("repo triage {url} --format json")).expect(0).json();
        world.nightmend(&format!("jobs --follow {}", crate::expect::id(&job)))
    };
    says!(triage(&format!("{}/x", redirector.url)).expect(3).stdout, "failed", "redirect");
    assert_eq!(elsewhere.take_log(), [], "a host sent a worker to another");
    says!(triage(&host.url).expect(0).stderr, "1 finding among", "1 package");
    eventually("a candidate awaits approval", || {
        listed(&world, "list", "candidates", "/verdict") == ["verified"]
    });
    let id = listed(&world, "list", "candidates", "/id").remove(0);
    says!(
        world.nightmend(&format!("reject {id} --actor someone")).expect(2).error(),
        "leave --actor out"
    );
    world.nightmend(&format!("reject {id} --note later")).expect(0);
    says!(world.nightmend(&format!("show {id}")).expect(0).stdout, "by me (token", "later");
    serve.stop();
}
