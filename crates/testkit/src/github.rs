//! A fake GitHub Enterprise with one organisation, `acme`, whose repository `app` is a world's project.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};

use axum::Json;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use crate::{Server, World, git_host, required, succeed};

const SCHEMAS: &str = "full-repository minimal-repository repository pull-request pull-request-simple installation \
                       installation-token combined-commit-status check-run issue-comment dependabot-alert";
const APP_ID: u64 = 7;

pub type Answer = (u16, Vec<(&'static str, String)>, Value);

/// What happens to the next request that opens a pull request.
pub enum InjectedFault {
    Answer(Answer),
    /// Every token that was given out has expired.
    Expiry,
    /// Another makes the same pull request a moment sooner.
    Rival,
    /// No answer comes until the sender is dropped. It says when the request has arrived.
    Silence {
        after_creating: bool,
        arrived: mpsc::Sender<()>,
        release: mpsc::Receiver<()>,
    },
}

#[derive(Default)]
pub struct State {
    /// `app` is the first. Only the fields that matter are here.
    pub repositories: Vec<Value>,
    pub pulls: Vec<Value>,
    pub check_runs: Vec<Value>,
    /// As it does for a fine-grained token.
    pub hides_check_runs: bool,
    /// Dependabot's, unless it is turned off. Code scanning always is.
    pub alerts: Option<Vec<Value>>,
    pub faults: Vec<InjectedFault>,
    pub exchanges: Vec<Value>,
    /// The last is the only valid one, unless they have expired.
    pub tokens: Vec<String>,
    expired: bool,
    skeletons: Value,
    root: PathBuf,
}

pub struct GitHub {
    pub url: String,
    pub app_url: String,
    state: Arc<Mutex<State>>,
    _server: Server,
}

fn spec() -> Command {
    let (mut command, tools) = (Command::new("python3"), required("NIGHTMEND_TEST_FORGE_TOOLS"));
    command.args(["-c", include_str!("github_spec.py"), &format!("{tools}/api.github.com.json")]);
    command.env("PYTHONPATH", format!("{tools}/python"));
    command
}

impl GitHub {
    /// Sets the world up to reach it as an App.
    pub fn start(world: &mut World) -> Self {
        world.shell(
            "git init -q; git add .; git commit -qm one; git clone -q --bare . ../github/acme/app.git
             git -C ../github/acme/app.git config http.receivepack true; openssl genrsa -traditional -out ../github/app.pem 2048",
        );
        let state = Arc::new(Mutex::new(State {
            repositories: vec![json!({"name": "app", "size": 9})],
            skeletons: serde_json::from_str(&succeed(
                spec().arg("skeletons").args(SCHEMAS.split_whitespace()),
            ))
            .unwrap(),
            root: world.path("github"),
            ..State::default()
        }));
        let shared = Arc::clone(&state);
        let server = Server::start(move |request, body| serve(&shared, request, body));
        let credential = json!({"forge": "github", "app_id": APP_ID, "app_key_file": world.path("github/app.pem")});
        world.use_forge(&server.url, credential);
        Self {
            url: server.url.clone(),
            app_url: format!("{}/acme/app.git", server.url),
            state,
            _server: server,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Whatever GitHub's description does not allow in the exchanges so far.
    pub fn violations(&self) -> String {
        let path = self.state().root.join("exchanges.json");
        std::fs::write(&path, json!(self.state().exchanges).to_string()).unwrap();
        succeed(spec().arg("check").stdin(std::fs::File::open(path).unwrap()))
    }
}

fn serve(shared: &Mutex<State>, request: &Parts, body: &[u8]) -> Response {
    let mut state = shared.lock().unwrap();
    let given = request.headers.get("authorization").map_or("", |value| value.to_str().unwrap());
    let Some(path) = request.uri.path().strip_prefix("/api/v3") else {
        let expected = state
            .token()
            .map(|token| format!("Basic {}", STANDARD.encode(format!("x-access-token:{token}"))));
        return match expected.is_some_and(|expected| expected == given) {
            true => git_host::http_backend(&state.root, request, body),
            false => (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic realm=\"git\"")])
                .into_response(),
        };
    };
    let (call, query) =
        (format!("{} {path}", request.method), request.uri.query().unwrap_or_default());
    let sent: Value = serde_json::from_slice(body).unwrap_or_default();
    let mut fault = (call == "POST /repos/acme/app/pulls" && !state.faults.is_empty())
        .then(|| state.faults.remove(0));
    let bearer = given.trim_start_matches("Bearer ");
    let (status, mut headers, reply) = match &mut fault {
        Some(InjectedFault::Answer(answer)) => answer.clone(),
        Some(InjectedFault::Silence { after_creating: false, .. }) => error(403, "never sent"),
        other => {
            state.expired |= matches!(other, Some(InjectedFault::Expiry));
            if matches!(other, Some(InjectedFault::Rival)) {
                state.answer(bearer, &call, query, &sent);
            }
            state.answer(bearer, &call, query, &sent)
        }
    };
    state.exchanges.push(json!({"method": request.method.as_str(), "path": path, "query": query, "request": sent, "status": status, "reply": reply}));
    if headers.iter().all(|(name, _)| *name != "x-ratelimit-remaining") {
        headers.push((
            "x-ratelimit-remaining",
            5000usize.saturating_sub(state.exchanges.len()).to_string(),
        ));
    }
    drop(state);
    if let Some(InjectedFault::Silence { arrived, release, .. }) = fault {
        arrived.send(()).unwrap();
        let _ = release.recv();
    }
    (StatusCode::from_u16(status).unwrap(), axum::response::AppendHeaders(headers), Json(reply))
        .into_response()
}

pub fn error(status: u16, message: &str) -> Answer {
    (status, Vec::new(), json!({"message": message, "documentation_url": ""}))
}

fn merged(mut whole: Value, part: &Value) -> Value {
    let (Some(_), Some(fields)) = (whole.as_object(), part.as_object()) else {
        return part.clone();
    };
    for (name, value) in fields {
        whole[name] = merged(whole[name].take(), value);
    }
    whole
}

impl State {
    fn token(&self) -> Option<&str> {
        self.tokens.last().filter(|_| !self.expired).map(String::as_str)
    }

    fn shaped(&self, schema: &str, fields: &Value) -> Value {
        merged(self.skeletons[schema].clone(), fields)
    }

    fn repository(&self, schema: &str, index: usize) -> Value {
        let fields = &self.repositories[index];
        let usual = json!({"id": index + 1, "full_name": format!("acme/{}", fields["name"].as_str().unwrap()), "default_branch": "main"});
        merged(self.shaped(schema, &usual), fields)
    }

    fn pull(&self, schema: &str, fields: &Value) -> Value {
        let branch = fields["head"]["ref"].as_str().unwrap();
        let sha = succeed(
            Command::new("git")
                .arg("-C")
                .arg(self.root.join("acme/app.git"))
                .args(["rev-parse", branch]),
        );
        merged(self.shaped(schema, fields), &json!({"head": {"sha": sha.trim()}}))
    }

    fn is_the_apps(&self, jwt: &str) -> bool {
        let Some((signed, signature)) = jwt.rsplit_once('.') else { return false };
        let key = openssl::pkey::PKey::private_key_from_pem(
            &std::fs::read(self.root.join("app.pem")).unwrap(),
        )
        .unwrap();
        let mut verifier =
            openssl::sign::Verifier::new(openssl::hash::MessageDigest::sha256(), &key).unwrap();
        let claims: Value = serde_json::from_slice(
            &URL_SAFE_NO_PAD.decode(signed.split('.').nth(1).unwrap()).unwrap(),
        )
        .unwrap();
        let (now, time) = (std::time::UNIX_EPOCH.elapsed().unwrap().as_secs(), |name: &str| {
            claims[name].as_u64().unwrap()
        });
        verifier
            .verify_oneshot(&URL_SAFE_NO_PAD.decode(signature).unwrap(), signed.as_bytes())
            .unwrap()
            && claims["iss"].as_str().and_then(|id| id.parse().ok()) == Some(APP_ID)
            && time("iat") < now
            && (now..=now + 600).contains(&time("exp"))
    }

    fn answer(&mut self, bearer: &str, call: &str, query: &str, sent: &Value) -> Answer {
        let ok = |status, reply| (status, Vec::new(), reply);
        let parameter = |name: &str| {
            query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
        };
        let pull = |number: &str| number.parse::<usize>().unwrap() - 1;
        match call.split([' ', '/']).filter(|part| !part.is_empty()).collect::<Vec<_>>()[..] {
            ["GET", "orgs", "acme", "installation"] if self.is_the_apps(bearer) => {
                ok(200, self.shaped("installation", &json!({"id": 1})))
            }
            ["POST", "app", "installations", "1", "access_tokens"] if self.is_the_apps(bearer) => {
                self.tokens.push(format!(
                    "ghs_{APP_ID}_{}",
                    uuid::Uuid::new_v4().simple().to_string().repeat(16)
                ));
                self.expired = false;
                ok(
                    201,
                    self.shaped(
                        "installation-token",
                        &json!({"token": self.token(), "expires_at": "2999-01-01T00:00:00Z"}),
                    ),
                )
            }
            _ if self.token() != Some(bearer) => error(401, "Bad credentials"),
            ["GET", "orgs", "acme", "repos"] => {
                let number = |name, usual| {
                    parameter(name).map_or(usual, |text| text.parse::<usize>().unwrap())
                };
                let (page, size, all) =
                    (number("page", 1), number("per_page", 30).min(100), self.repositories.len());
                let next = format!(
                    "<https://github.example/organizations/1/repos?per_page={size}&page={}>; rel=\"next\"",
                    page + 1
                );
                let items = ((page - 1) * size..all.min(page * size))
                    .map(|index| self.repository("minimal-repository", index));
                (
                    200,
                    Vec::from_iter((page * size < all).then_some(("link", next))),
                    items.collect(),
                )
            }
            ["GET", "repos", "acme", "app"] => ok(200, self.repository("full-repository", 0)),
            ["GET", "repos", "acme", "app", "dependabot", "alerts"] => {
                let Some(alerts) = &self.alerts else {
                    return error(403, "Dependabot alerts are disabled for this repository.");
                };
                // One to a page, by a cursor alone.
                let place = parameter("after").map_or(0, |cursor| cursor.len());
                let next = format!(
                    "<https://github.example/repositories/1/dependabot/alerts?state=open&after={}>; rel=\"next\"",
                    "c".repeat(place + 1)
                );
                let page = alerts.get(place).map(|alert| self.shaped("dependabot-alert", alert));
                (
                    200,
                    Vec::from_iter((place + 1 < alerts.len()).then_some(("link", next))),
                    Value::from_iter(page),
                )
            }
            ["GET", "repos", "acme", _, "branches"] => ok(200, json!([])),
            ["GET", "repos", "acme", "app", "pulls"] => {
                let branch = parameter("head").unwrap().strip_prefix("acme:").unwrap();
                let wanted = |pull: &&Value| {
                    pull["head"]["ref"] == branch
                        && (parameter("state") == Some("all") || pull["state"] == "open")
                };
                ok(
                    200,
                    self.pulls
                        .iter()
                        .filter(wanted)
                        .map(|pull| self.pull("pull-request-simple", pull))
                        .collect(),
                )
            }
            ["POST", "repos", "acme", "app", "pulls"]
                if self
                    .pulls
                    .iter()
                    .any(|pull| pull["head"]["ref"] == sent["head"] && pull["state"] == "open") =>
            {
                let detail = json!({"resource": "PullRequest", "code": "custom", "message": "A pull request already exists for acme:branch."});
                ok(422, merged(error(422, "Validation Failed").2, &json!({"errors": [detail]})))
            }
            ["POST", "repos", "acme", "app", "pulls"] => {
                let number = self.pulls.len() + 1;
                self.pulls.push(json!({
                    "number": number, "html_url": format!("https://github.example/acme/app/pull/{number}"), "state": "open",
                    "title": sent["title"], "body": sent["body"], "draft": sent["draft"], "head": {"ref": sent["head"]}, "base": {"ref": sent["base"]},
                }));
                ok(201, self.pull("pull-request", &self.pulls[number - 1]))
            }
            [method @ ("GET" | "PATCH"), "repos", "acme", "app", "pulls", number] => {
                if method == "PATCH" {
                    self.pulls[pull(number)] = merged(self.pulls[pull(number)].take(), sent);
                }
                ok(200, self.pull("pull-request", &self.pulls[pull(number)]))
            }
            ["POST", "repos", "acme", "app", "pulls", number, "requested_reviewers"] => {
                ok(201, self.pull("pull-request-simple", &self.pulls[pull(number)]))
            }
            ["POST", "repos", "acme", "app", "issues", _, "labels"]
            | ["GET", "repos", "acme", "app", "issues", _, "comments"] => ok(200, json!([])),
            ["POST", "repos", "acme", "app", "issues", _, "comments"] => {
                ok(201, self.shaped("issue-comment", sent))
            }
            ["GET", "repos", "acme", "app", "commits", _, "status"] => {
                ok(200, self.shaped("combined-commit-status", &json!({"state": "pending"})))
            }
            ["GET", "repos", "acme", "app", "commits", _, "check-runs"]
                if self.hides_check_runs =>
            {
                error(403, "Resource not accessible by personal access token")
            }
            ["GET", "repos", "acme", "app", "commits", _, "check-runs"] => {
                let runs: Vec<Value> =
                    self.check_runs.iter().map(|run| self.shaped("check-run", run)).collect();
                ok(200, json!({"total_count": runs.len(), "check_runs": runs}))
            }
            _ => error(404, "Not Found"),
        }
    }
}
