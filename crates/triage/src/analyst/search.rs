//! `web_search`, through Tavily.

use std::time::Duration;

use nightmend_config::{AnalystSettings, Secret};
use nightmend_core::text::{one_line, root_cause};
use nightmend_llm::Schema;
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) const NAME: &str = "web_search";
const TRIES: u32 = 3;
const RESULTS: usize = 5;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    pub query: String,
}

pub(super) struct Search {
    url: String,
    key: Secret,
    client: reqwest::Client,
}

pub(super) fn schema() -> Schema {
    Schema {
        name: NAME.to_owned(),
        description: "Search the web for a public advisory or exploit. The query leaves the company, so put nothing private in it.".to_owned(),
        schema: json!({"type": "object", "additionalProperties": false, "required": ["query"], "properties": {"query": {"type": "string"}}}),
    }
}

impl Search {
    /// `None` without a key.
    pub fn new(settings: &AnalystSettings) -> Option<Self> {
        let key = Secret::new(
            &std::env::var("TAVILY_API_KEY").ok().filter(|key| !key.trim().is_empty())?,
        );
        let client = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(Duration::from_secs(15));
        Some(Self { url: settings.search_url.clone(), key, client: client.build().ok()? })
    }

    pub async fn answer(&self, query: &str) -> Result<String, String> {
        let body =
            json!({"query": one_line(query, 399), "max_results": RESULTS, "search_depth": "basic"})
                .to_string();
        let failed = |error: reqwest::Error| {
            format!("the search failed: {}", root_cause(&error.without_url()))
        };
        for attempt in 0..TRIES {
            tokio::time::sleep(Duration::from_millis(500) * attempt).await;
            let request = self
                .client
                .post(&self.url)
                .bearer_auth(self.key.expose())
                .header("content-type", "application/json");
            let response = request.body(body.clone()).send().await.map_err(failed)?;
            match response.status() {
                StatusCode::TOO_MANY_REQUESTS => continue,
                status if !status.is_success() => {
                    return Err(format!("the search was refused ({})", status.as_u16()));
                }
                _ => {}
            }
            let answer: Value = serde_json::from_slice(&response.bytes().await.map_err(failed)?)
                .unwrap_or_default();
            let results = answer["results"].as_array().ok_or("the search gave no list of results")?.iter().take(RESULTS).map(|result| {
                let field = |name: &str, limit| one_line(result[name].as_str().unwrap_or_default(), limit);
                json!({"title": field("title", 200), "url": field("url", 300), "content": field("content", 1_500)})
            });
            return Ok(Value::from_iter(results).to_string());
        }
        Err("the search is rate-limited; go on without it".to_owned())
    }
}
