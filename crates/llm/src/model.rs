//! Calling a model: the budget, retries and the fallback.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use nightmend_config::ModelSettings;
use nightmend_core::metrics::process::MODEL_TOKENS;
use nightmend_core::text::root_cause;
use nightmend_core::{BudgetLedger, Fault, Spend};
use serde_json::Value;

use crate::exchange::{Outcome, exchange};
use crate::failure::{Cause, Failure};
use crate::history::{self, Ids};
use crate::price::Pricing;
use crate::route::{Provider, Route};
use crate::script::Script;
use crate::wire::{self, OnText};
use crate::{LlmError, Reply, Request, Usage};

const MAX_WAIT: Duration = Duration::from_secs(60);
/// For the instructions that a provider adds about tools and formats.
const HIDDEN_TOKENS: u64 = 1_000;
/// Code takes fewer. Erring this way leaves a close call on the window to the provider.
const BYTES_A_TOKEN_OF_PROSE: u64 = 4;
const BYTES_A_TOKEN_OF_CODE: u64 = 3;

enum Source {
    Script(String, Script),
    Remote(Box<Remote>),
}

struct Remote {
    name: String,
    route: Route,
    pricing: Pricing,
    options: BTreeMap<String, Value>,
    client: reqwest::Client,
}

pub struct Model {
    first: Source,
    fallback: Option<Source>,
    settings: ModelSettings,
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Model").field(&self.name()).finish()
    }
}

/// One call of [`Model::ask`].
struct Call<'a> {
    settings: &'a ModelSettings,
    request: &'a Request,
    ledger: &'a dyn BudgetLedger,
    on_text: OnText<'a>,
    spent: Spend,
}

fn named(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().map(str::trim).filter(|name| !name.is_empty())
}

impl Model {
    /// `None` when `settings.name` is unset. Fails at once if a needed variable is missing.
    pub fn new(
        settings: &ModelSettings,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, LlmError> {
        let Some(first) = named(&settings.name) else { return Ok(None) };
        let source = |name: &str| -> Result<Source, LlmError> {
            if let Some(path) = name.strip_prefix("script/") {
                return Ok(Source::Script(name.to_owned(), Script::read(path)?));
            }
            let route = Route::new(name, variable)?;
            count_tokens(name, Usage::default());
            // One provider refuses the fields of another.
            let alike = route.provider == Provider::of(first).0;
            let client = reqwest::Client::builder()
                .user_agent(concat!("nightmend/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(Duration::from_secs(15))
                .read_timeout(Duration::from_secs(settings.silence_seconds.max(1)));
            Ok(Source::Remote(Box::new(Remote {
                name: name.to_owned(),
                pricing: Pricing::of(name, &settings.prices, route.marks_cache())?,
                route,
                options: if alike { settings.options.clone() } else { BTreeMap::new() },
                client: client.build().map_err(|error| Fault::new(root_cause(&error)))?,
            })))
        };
        Ok(Some(Self {
            first: source(first)?,
            fallback: named(&settings.fallback).map(source).transpose()?,
            settings: settings.clone(),
        }))
    }

    pub fn name(&self) -> &str {
        named(&self.settings.name).unwrap_or_default()
    }

    pub fn context_tokens(&self) -> u64 {
        self.settings.context_tokens
    }

    /// Dropping the future abandons the call. `on_text` also hears tries that then fail.
    pub async fn ask(
        &self,
        request: &Request,
        ledger: &dyn BudgetLedger,
        on_text: &(dyn Fn(&str) + Send + Sync),
    ) -> Result<Reply, LlmError> {
        let mut call =
            Call { settings: &self.settings, request, ledger, on_text, spent: Spend::default() };
        match (call.ask(&self.first).await, &self.fallback) {
            (Err(LlmError::Outage(first)), Some(fallback)) => match call.ask(fallback).await {
                Err(LlmError::Outage(second)) => {
                    Err(LlmError::Outage(format!("{first}; then {second}")))
                }
                other => other,
            },
            (answer, _) => answer,
        }
    }
}

impl Call<'_> {
    async fn ask(&mut self, source: &Source) -> Result<Reply, LlmError> {
        let reply = match source {
            Source::Script(name, script) => script.reply(name, self.request, self.on_text),
            Source::Remote(remote) => self.persist(remote).await?,
        };
        Ok(Reply { spent: self.spent, ..reply })
    }

    async fn persist(&mut self, remote: &Remote) -> Result<Reply, LlmError> {
        let settings = self.settings;
        let request = history::tidy(self.request, &remote.name);
        let size = history::size(&request);
        let room = settings.context_tokens.saturating_sub(size / BYTES_A_TOKEN_OF_PROSE);
        if room == 0 {
            return Err(LlmError::TooLong);
        }
        let limit = settings.output_tokens.clamp(1, room);
        let body = wire::body(&remote.route, &request, limit, &remote.options);
        let limit = wire::output_limit(&body).unwrap_or(settings.context_tokens);
        let body = body.to_string();
        let mut tries = 0;
        loop {
            let failure = match self.try_once(remote, &body, limit).await? {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            tries += 1;
            if failure.cause != Cause::Passing || tries >= settings.attempts {
                return Err(remote.explain(&failure, tries));
            }
            tokio::time::sleep(pause(settings.retry_millis, tries, failure.wait)).await;
        }
    }

    async fn try_once(
        &mut self,
        remote: &Remote,
        body: &str,
        limit: u64,
    ) -> Result<Result<Reply, Failure>, LlmError> {
        // No token is shorter than a byte.
        let most = remote.pricing.most(body.len() as u64 + HIDDEN_TOKENS, limit);
        let reservation = self.ledger.reserve(&remote.name, most).await?;
        let outcome = exchange(&remote.client, &remote.route, body, limit, self.on_text).await;
        let (cost, answer) = match outcome {
            Outcome::Lost(failure) => {
                self.spent = self.spent + most;
                return Ok(Err(failure));
            }
            Outcome::Refused(failure) => (Spend::default(), Err(failure)),
            Outcome::Whole(draft) => {
                let usage = draft.reported_usage().unwrap_or(Usage {
                    input: (body.len() as u64).div_ceil(BYTES_A_TOKEN_OF_CODE),
                    output: draft.bytes().div_ceil(BYTES_A_TOKEN_OF_CODE).min(limit),
                    ..Usage::default()
                });
                let (model, spent) = (remote.name.clone(), remote.pricing.cost(usage));
                count_tokens(&model, usage);
                let read = draft.finish(&model, Ids::taken_in(self.request));
                (spent, read.map(|(blocks, ending)| Reply { model, blocks, ending, usage, spent }))
            }
        };
        self.ledger.settle(reservation, cost).await?;
        self.spent = self.spent + cost;
        Ok(answer)
    }
}

impl Remote {
    fn explain(&self, failure: &Failure, tries: u32) -> LlmError {
        let (name, route, said) = (&self.name, &self.route, self.route.quote(&failure.said));
        let next_step = match failure.cause {
            Cause::TooLong => return LlmError::TooLong,
            Cause::Passing => {
                let host = route.url.host_str().unwrap_or_default();
                let times = if tries == 1 { "once".into() } else { format!("{tries} times") };
                return LlmError::Outage(format!("{name} at {host} failed {times} ({said})"));
            }
            Cause::Credential => {
                format!("check {} and your access to the model", route.credential_variables())
            }
            Cause::Credit => "add credit to the account, or raise its quota".into(),
            Cause::Address => {
                format!("check the model's name and {}", route.provider.url_variable())
            }
            Cause::Request => {
                "check the model's name, `model.options` and `model.output_tokens`".into()
            }
        };
        LlmError::Misconfigured(format!("the request to {name} was refused ({said}); {next_step}"))
    }
}

fn count_tokens(model: &str, usage: Usage) {
    let Usage { input, cache_read, cache_write, output } = usage;
    for (kind, tokens) in [
        ("input", input),
        ("cache_read", cache_read),
        ("cache_write", cache_write),
        ("output", output),
    ] {
        MODEL_TOKENS.add([model, kind], tokens);
    }
}

/// Up to a quarter longer at random, so that workers do not come back together.
fn pause(first_millis: u64, tries: u32, asked: Option<Duration>) -> Duration {
    let doubled = first_millis.saturating_mul(2u64.saturating_pow(tries.saturating_sub(1)));
    let wait = asked.unwrap_or(Duration::from_millis(doubled)).min(MAX_WAIT);
    wait + wait * (RandomState::new().hash_one(tries) % 250) as u32 / 1000
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_obey_the_provider_and_are_capped() {
        let millis = |tries, asked: Option<u64>| {
            pause(1_000, tries, asked.map(Duration::from_secs)).as_millis()
        };
        assert!((4_000..5_000).contains(&millis(3, None)));
        assert!((8_000..10_000).contains(&millis(1, Some(8))));
        assert!((60_000..75_000).contains(&millis(1, Some(u64::MAX))));
        assert!((60_000..75_000).contains(&millis(u32::MAX, None)));
    }
}
