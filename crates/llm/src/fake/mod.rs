//! A scripted model on loopback that speaks each provider's wire format, and refuses what the
//! provider would. It shares no code with the client, so that each checks the other.
//!
//! Every whole reply reports 100 tokens of input, 50 more read from the cache, and 20 of output.

pub(crate) mod answers;
mod checks;
mod credentials;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Request;
use axum::response::Response;
use serde_json::Value;

pub use crate::route::Provider;

impl Provider {
    pub const ALL: [Self; 5] =
        [Self::Anthropic, Self::OpenAi, Self::OpenRouter, Self::Compatible, Self::Bedrock];

    /// The prefix that chooses it, and its own name for the model.
    fn model(self) -> (&'static str, &'static str) {
        match self {
            Self::Anthropic => ("", "claude-fake"),
            Self::OpenAi => ("", "gpt-fake"),
            Self::OpenRouter => ("openrouter/", "anthropic/claude-fake"),
            Self::Compatible => ("openai_compat/", "fake"),
            Self::Bedrock => ("bedrock/", "us.anthropic.claude-fake-v1:0"),
        }
    }
}

#[derive(Debug, Clone)]
pub enum Turn {
    Say(String),
    Calls(Vec<(String, Value)>),
    /// A tool's name, and the text of its arguments.
    RawCall(String, String),
    /// A call to this tool, cut off by the token limit.
    Truncated(String),
    /// A 429 carries `retry-after-ms`, and a 401 repeats the key.
    Status(u16),
    /// The stream stops half-way.
    Cut,
    /// A 200 with an error event.
    StreamError,
    /// No answer until the client goes.
    Hang,
}

#[derive(Default)]
struct State {
    turns: VecDeque<Turn>,
    answerer: Option<fn(&Value) -> Option<Turn>>,
    requests: Vec<Value>,
    refusals: Vec<String>,
}

pub struct FakeModel {
    provider: Provider,
    url: String,
    state: Arc<Mutex<State>>,
    _stop: tokio::sync::oneshot::Sender<()>,
}

impl FakeModel {
    /// One turn for each valid request, in order. After the last it says "Done."
    pub fn start(provider: Provider, turns: Vec<Turn>) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State { turns: turns.into(), ..State::default() }));
        let shared = Arc::clone(&state);
        let app = Router::new().fallback(move |request: Request| serve(provider, shared, request));
        let (stop, stopped) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                let serving = axum::serve(listener, app).into_future();
                tokio::select! { _ = serving => {}, _ = stopped => {} }
            });
        });
        Self { provider, url, state, _stop: stop }
    }

    pub fn push(&self, turns: Vec<Turn>) {
        self.state.lock().unwrap().turns.extend(turns);
    }

    /// Once the turns have run out, this chooses each from its request.
    pub fn answer_with(&self, answerer: fn(&Value) -> Option<Turn>) {
        self.state.lock().unwrap().answerer = Some(answerer);
    }

    pub fn model_name(&self) -> String {
        let (prefix, id) = self.provider.model();
        format!("{prefix}{id}")
    }

    /// What to set to reach it.
    pub fn variables(&self) -> Vec<(String, String)> {
        use credentials::{KEY, KEY_ID, REGION, SESSION};
        let (root, versioned) = (self.url.as_str(), &*format!("{}/v1", self.url));
        let pairs: &[(&str, &str)] = match self.provider {
            Provider::Anthropic => &[("ANTHROPIC_BASE_URL", root), ("ANTHROPIC_API_KEY", KEY)],
            Provider::OpenAi => &[("OPENAI_BASE_URL", versioned), ("OPENAI_API_KEY", KEY)],
            Provider::OpenRouter => {
                &[("OPENROUTER_BASE_URL", versioned), ("OPENROUTER_API_KEY", KEY)]
            }
            Provider::Compatible => &[("OPENAI_COMPAT_BASE_URL", versioned)],
            Provider::Bedrock => &[
                ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", root),
                ("AWS_REGION", REGION),
                ("AWS_ACCESS_KEY_ID", KEY_ID),
                ("AWS_SECRET_ACCESS_KEY", KEY),
                ("AWS_SESSION_TOKEN", SESSION),
            ],
        };
        pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
    }

    /// The bodies received so far.
    pub fn requests(&self) -> Vec<Value> {
        self.state.lock().unwrap().requests.clone()
    }

    /// What was wrong with each request that it found invalid.
    pub fn refusals(&self) -> Vec<String> {
        self.state.lock().unwrap().refusals.clone()
    }
}

async fn serve(provider: Provider, state: Arc<Mutex<State>>, request: Request) -> Response {
    let (head, bytes) = request.into_parts();
    let bytes = axum::body::to_bytes(bytes, usize::MAX).await.unwrap_or_default();
    let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let verdict = credentials::check(provider, &head, &bytes)
        .and_then(|()| checks::check(provider, &head, &body));
    let (turn, number) = {
        let mut state = state.lock().unwrap();
        state.requests.push(body);
        if let Err(flaw) = verdict {
            state.refusals.push(flaw.clone());
            return answers::error(provider, 400, &flaw);
        }
        let turn = state.turns.pop_front().or_else(|| state.answerer?(state.requests.last()?));
        (turn.unwrap_or(Turn::Say("Done.".into())), state.requests.len())
    };
    answers::play(provider, turn, number).await
}
