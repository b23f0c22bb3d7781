//! The pages in real Chromium. Each test sets a server up, and the script of its name drives the browser.
//! With `NIGHTMEND_TEST_SCREENSHOTS` naming a folder, each page that is inspected is saved there.

mod morning;

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use nightmend_testkit::gitea::Gitea;
use nightmend_testkit::model::Provider;
use nightmend_testkit::services::Role;
use nightmend_testkit::{Daemon, World, binary, free_port, required, source};
use serde_json::{Value, json};

use crate::agent::{attach, edit, gates, read, submit};

/// Does no harm, and would show if it were ever taken for markup.
const MARKUP: &str = "<img src=x onerror=alert(1)>";

/// The script stops at each line that it prints, until `meanwhile` has done what that line asks.
pub async fn drive(script: &str, given: Value, mut meanwhile: impl AsyncFnMut(&str)) {
    let mut command = Command::new("node");
    command.arg(source(&format!("tests/suites/browser/{script}.cjs"))).arg(given.to_string());
    command
        .env("NODE_PATH", required("NIGHTMEND_TEST_NODE_PATH"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut node = Daemon(command.spawn().unwrap());
    for line in BufReader::new(node.0.stdout.take().unwrap()).lines() {
        meanwhile(&line.unwrap()).await;
        writeln!(node.0.stdin.as_mut().unwrap()).unwrap();
    }
    assert!(node.0.wait().unwrap().success(), "{script}.cjs failed, and has said why");
}

fn start_at(world: &World, role: &str, port: u16) -> Role {
    Role::start(world.command(binary()).args([role, "--listen", &format!("127.0.0.1:{port}")]))
}

#[tokio::test]
async fn from_the_first_link_to_a_pull_request() {
    let (mut world, path) = (World::new(), format!("{MARKUP}.py"));
    world.write(
        &path,
        format!("import pickle\n\n\ndef load(data):  # {MARKUP}\n    return pickle.loads(data)\n"),
    );
    let test = format!(
        "def test_it_loads():\n    import atexit\n\n    atexit.register(print, '{MARKUP}')\n    __import__('pytest').raises(Exception, __import__('{MARKUP}').load, b'')\n"
    );
    world.write("tests/test_load.py", test);
    let gitea = Gitea::start(&mut world);
    let turns = vec![
        read(&path),
        edit(&path, "pickle.loads(data)", "pickle.loads(data[:100])"),
        edit(
            &path,
            "    return pickle.loads(data)",
            "    import json\n\n    return json.loads(data)",
        ),
        gates(),
        submit(&[&path]),
    ];
    let (model, port) = (attach(&mut world, Provider::Compatible, turns), free_port());
    let serve = start_at(&world, "serve", port);
    nightmend_testkit::eventually("the link is printed", || serve.log().contains("/sign-in/link"));
    let link = serve.log().lines().find(|line| line.contains("/sign-in/link")).unwrap().to_owned();
    let given = json!({"site": serve.url, "link": link, "repository": gitea.url, "markup": MARKUP});
    drive("first-fix", given, async |_| {
        assert_eq!(gitea.pulls().len(), 0, "accepting a block approves nothing")
    })
    .await;
    says!(model.requests()[2], "still pickle", "use json");
    let fixed = gitea.app("GET /pulls/1.diff", json!(null));
    says!(fixed, "+    return json.loads(data)");
    assert!(!fixed.to_string().contains("[:100]"));
    serve.stop();
    let again = start_at(&world, "serve", port);
    nightmend_testkit::eventually("it is ready", || again.get("/readyz").0 == 200);
    assert!(!again.log().contains("/sign-in/link"), "the link is for the first sign-in only");
}

#[tokio::test]
async fn a_morning_of_fixes_is_cleared_by_keyboard() {
    let mut world = World::new();
    // No worker runs, so nothing is ever fetched.
    world.set("NIGHTMEND_GIT_HOSTS", "git.example");
    let (token, viewer) = (world.token("lead --role admin"), world.token("reader --role viewer"));
    let (night, api) = (morning::Night::stored_in(&world).await, world.start("api", "home"));
    let given = json!({"site": api.url, "token": token, "viewer": viewer, "markup": MARKUP});
    drive("inbox", given, async |candidate| night.redo(candidate).await).await;
}

#[tokio::test]
async fn groups_at_an_openid_provider_give_roles() {
    let (mut world, port) = (World::new(), free_port());
    world.write("README", "Only for the organisation.");
    let gitea = Gitea::start(&mut world);
    let (callback, password) =
        (format!("http://127.0.0.1:{port}/sign-in/oidc/callback"), nightmend_core::new_secret());
    let client = gitea.call(
        "POST /user/applications/oauth2",
        json!({"name": gitea.org, "redirect_uris": [callback], "confidential_client": true}),
    );
    let [member, stranger] = ["member", "stranger"].map(|name| format!("{name}-{}", gitea.org));
    for name in [&member, &stranger] {
        let user = json!({"username": name, "email": format!("{name}@nightmend.example"), "password": password, "must_change_password": false});
        gitea.call("POST /admin/users", user);
    }
    let team = gitea.call(
        "POST /orgs/ORG/teams",
        json!({"name": "security", "permission": "read", "units": ["repo.code"]}),
    );
    gitea.call(&format!("PUT /teams/{}/members/{member}", team["id"]), json!(null));
    world.token("unused --role viewer --project payments");
    world.set("NIGHTMEND_OIDC_ISSUER", &gitea.site);
    world.set("NIGHTMEND_OIDC_CLIENT_ID", client["client_id"].as_str().unwrap());
    world.set("NIGHTMEND_OIDC_CLIENT_SECRET", client["client_secret"].as_str().unwrap());
    let groups = json!({&gitea.org: {"role": "viewer"}, format!("{}:security", gitea.org): {"role": "admin", "projects": ["payments"]}});
    world.set("NIGHTMEND_OIDC_GROUPS", groups);
    let api = start_at(&world, "api", port);
    drive(
        "openid",
        json!({"site": api.url, "member": member, "stranger": stranger, "password": password}),
        async |_| {},
    )
    .await;
}
