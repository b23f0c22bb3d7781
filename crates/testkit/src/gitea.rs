//! An organisation of its own for each test, on the Gitea that `scripts/test` started.
//! nightmend is the user `bot`; the test acts as `maintainer`.

use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::{World, eventually, required, scratch, succeed};

pub struct Gitea {
    pub site: String,
    pub org: String,
    /// That of the repository `app`.
    pub url: String,
}

pub fn token(user: &str) -> String {
    std::fs::read_to_string(scratch().join(format!("gitea/{user}.token")))
        .unwrap()
        .trim()
        .to_owned()
}

impl World {
    pub fn use_forge(&mut self, site: &str, credential: Value) {
        self.set("NIGHTMEND_GIT_HOSTS", site);
        self.set("NIGHTMEND_GIT_CREDENTIALS", json!({site: credential}));
        self.set("NIGHTMEND_PUBLISH_WRITE_INTERVAL_MILLIS", 20);
    }
}

impl Gitea {
    /// With no repository yet.
    pub fn organisation(world: &mut World) -> Self {
        let (site, org) = (
            required("NIGHTMEND_TEST_GITEA"),
            format!("org{}", &uuid::Uuid::new_v4().simple().to_string()[..10]),
        );
        let gitea = Self { url: format!("{site}/{org}/app.git"), site, org };
        gitea.call("POST /orgs", json!({"username": gitea.org}));
        world.use_forge(
            &gitea.site,
            json!({"forge": "gitea", "token_file": scratch().join("gitea/bot.token")}),
        );
        gitea
    }

    /// Pushes the world's project as the private repository `app`.
    pub fn start(world: &mut World) -> Self {
        let gitea = Self::organisation(world);
        gitea.create("app");
        let header = format!("http.extraHeader='Authorization: token {}'", token("maintainer"));
        world.shell(&format!(
            "git init -q; git add .; git commit -qm one; git -c {header} push -q {} main",
            gitea.url
        ));
        eventually("Gitea has seen the push", || gitea.app("GET ", json!(null))["empty"] == false);
        gitea
    }

    pub fn attempt(&self, call: &str, body: Value) -> (u16, Value) {
        let (method, path) = call.split_once(' ').unwrap();
        let mut curl = Command::new("curl");
        curl.args([
            "-s",
            "-w",
            "%{http_code}",
            "-X",
            method,
            "-H",
            &format!("Authorization: token {}", token("maintainer")),
        ]);
        if !body.is_null() {
            curl.args(["--json", &body.to_string()]);
        }
        let text =
            succeed(curl.arg(format!("{}/api/v1{}", self.site, path.replace("ORG", &self.org))));
        let (body, status) = text.split_at(text.len() - 3);
        (status.parse().unwrap(), serde_json::from_str(body).unwrap_or_else(|_| body.into()))
    }

    /// `ORG` in the path stands for the organisation.
    #[track_caller]
    pub fn call(&self, call: &str, body: Value) -> Value {
        let (status, reply) = self.attempt(call, body);
        assert!(status < 300, "{call}: {status} {reply}");
        reply
    }

    /// Within the repository `app`.
    #[track_caller]
    pub fn app(&self, call: &str, body: Value) -> Value {
        self.call(&call.replacen(' ', " /repos/ORG/app", 1), body)
    }

    pub fn create(&self, name: &str) {
        self.call("POST /orgs/ORG/repos", json!({"name": name, "private": true, "default_branch": "main", "auto_init": name != "app" && name != "empty"}));
    }

    pub fn commit(&self, branch: &str, path: &str, content: &str) {
        let (status, old) =
            self.attempt(&format!("GET /repos/ORG/app/contents/{path}?ref={branch}"), json!(null));
        let change =
            json!({"branch": branch, "content": STANDARD.encode(content), "sha": old.get("sha")});
        self.app(
            &format!("{} /contents/{path}", if status == 200 { "PUT" } else { "POST" }),
            change,
        );
    }

    pub fn read(&self, branch: &str, path: &str) -> String {
        self.app(&format!("GET /raw/{path}?ref={branch}"), json!(null)).as_str().unwrap().to_owned()
    }

    /// In any state, oldest first.
    pub fn pulls(&self) -> Vec<Value> {
        let mut pulls = self.app("GET /pulls?state=all", json!(null)).as_array().unwrap().clone();
        pulls.sort_by_key(|pull| pull["number"].as_u64());
        pulls
    }

    #[track_caller]
    pub fn only_pull(&self) -> Value {
        let [pull] = <[Value; 1]>::try_from(self.pulls()).unwrap();
        pull
    }

    pub fn comments(&self, number: u64) -> Value {
        self.app(&format!("GET /issues/{number}/comments"), json!(null))
    }

    pub fn merge(&self, number: u64) {
        let merge = || {
            self.attempt(
                &format!("POST /repos/ORG/app/pulls/{number}/merge"),
                json!({"Do": "squash"}),
            )
            .0
        };
        eventually("Gitea has merged it", || merge() == 200);
    }
}
