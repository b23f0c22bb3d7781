//! CypherFix's routes and sockets, and signing in. The API and the worker are separate processes.

mod codefix;
mod records;
mod schema;
mod signing_in;
mod sockets;

use nightmend_testkit::services::Role;
use nightmend_testkit::socket::Socket;
use nightmend_testkit::{World, postgres, required};
use serde_json::{Value, json};

const PROJECT: &str = "/api/v1/projects/default";

struct Site {
    world: World,
    database: String,
    api: Role,
    /// An admin's.
    token: String,
    client: reqwest::Client,
}

impl Site {
    async fn start(mut world: World) -> Self {
        let database = postgres::fresh_database().await;
        world.set("NIGHTMEND_DATABASE_URL", &database);
        world.set("NIGHTMEND_REDIS_URL", required("NIGHTMEND_TEST_REDIS"));
        world.set("NIGHTMEND_REDIS_PREFIX", nightmend_core::TokenId::generate());
        let client =
            reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build().unwrap();
        Self {
            api: world.start("api", "api"),
            token: world.token("lead --role admin"),
            world,
            database,
            client,
        }
    }

    fn request(&self, call: &str) -> reqwest::RequestBuilder {
        let (method, path) = call.split_once(' ').unwrap();
        self.client.request(
            method.parse().unwrap(),
            format!("{}{}", self.api.url, path.replace('~', PROJECT)),
        )
    }

    /// `~` in the path stands for the default project's routes.
    async fn send(&self, token: &str, call: &str, body: Value) -> (u16, Value) {
        let request = self
            .request(call)
            .header("x-internal-key", token)
            .header("content-type", "application/json");
        let response = request.body(body.to_string()).send().await.unwrap();
        (
            response.status().as_u16(),
            serde_json::from_slice(&response.bytes().await.unwrap()).unwrap_or_default(),
        )
    }

    /// As the admin, and it must succeed.
    async fn call(&self, call: &str, body: Value) -> Value {
        let (status, answer) = self.send(&self.token, call, body).await;
        assert!(status < 300, "{call}: {status} {answer}");
        answer
    }

    async fn get(&self, path: &str) -> Value {
        self.call(&format!("GET {path}"), json!(null)).await
    }

    fn open(&self, protocol: &str, headers: Value) -> Socket {
        Socket::open(&format!("{}/ws/cypherfix-{protocol}", self.api.url), headers)
    }

    /// One that is past `init`.
    fn socket(&self, protocol: &str, token: &str) -> Socket {
        let mut socket = self.open(protocol, json!({"X-Internal-Key": token}));
        assert_eq!(
            socket.ask("init", json!({"user_id": "someone else", "project_id": "default"}))["type"],
            "connected"
        );
        socket
    }
}

/// Each frame's phase, or else its type.
fn names(frames: &[Value]) -> Vec<&str> {
    frames
        .iter()
        .map(|frame| frame["payload"]["phase"].as_str().or(frame["type"].as_str()).unwrap())
        .collect()
}

#[track_caller]
fn is_refusal(frame: Value, cause: &str) {
    assert_eq!(
        (&frame["type"], &frame["payload"]["recoverable"]),
        (&json!("error"), &json!(true)),
        "{frame}"
    );
    says!(frame["payload"]["message"], cause);
}
