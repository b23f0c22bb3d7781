//! The templates and assets, which are built into the binary. Every value is escaped.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
use nightmend_core::Spend;
use nightmend_core::digest::short_key;
use nightmend_core::text::{count, printable, root_cause};
use nightmend_core::time::{self, Millis};
use serde_json::Value;

use crate::browser::web_url;
use crate::error::{ApiError, Result};

macro_rules! embedded {
    ($folder:literal: $($name:literal),+) => { &[$(($name, include_str!(concat!("../../", $folder, "/", $name)))),+] };
}

const TEMPLATES: &[(&str, &str)] = embedded!("templates":
    "base.html", "frame.html", "parts.html", "error.html", "sign-in.html",
    "overview.html", "inbox.html", "candidate.html", "candidate-pane.html", "campaigns.html", "campaign.html",
    "campaign-group.html", "pull-requests.html",
    "remediations.html", "remediation.html", "repositories.html", "jobs.html", "job.html",
    "job-status.html", "job-events.html", "fleet.html", "settings.html", "tokens.html",
    "audit.html");
const ASSETS: &[(&str, &str)] =
    embedded!("assets": "style.css", "forms.js", "inbox.js", "job.js", "icon.svg");

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_loader(|name| {
        Ok(TEMPLATES.iter().find(|(known, _)| *known == name).map(|(_, text)| (*text).to_owned()))
    });
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.add_global("version", short_key(ASSETS.iter().map(|(_, text)| text)));
    environment.add_filter("words", |name: &str| name.replace('_', " "));
    environment.add_filter("printable", printable);
    environment.add_filter("iso", time::iso);
    environment.add_filter("day", time::day);
    environment.add_filter("minute", time::minute);
    environment.add_filter("ago", |at: Millis| ago(time::now() - at));
    environment.add_filter("grouped", grouped);
    environment.add_filter("of", |number: usize, noun: &str| {
        count(number, noun).replacen(&number.to_string(), &grouped(number as i64), 1)
    });
    environment.add_filter("repository", last_two_parts);
    environment.add_filter("person", |actor: &str| {
        actor.rsplit_once(" (").map_or(actor, |(name, _)| name).to_owned()
    });
    environment.add_function("money", |micro_usd, unpriced_tokens| {
        Spend { micro_usd, unpriced_tokens }.to_string()
    });
    environment.add_test("past", |at: Millis| at < time::now());
    environment.add_test("web", |address: &str| web_url(address).is_some());
    environment
});

pub(super) fn render(template: &str, content: &Value) -> Result<String> {
    let page = ENVIRONMENT.get_template(template).and_then(|page| page.render(Serde(content)));
    page.map_err(|error| {
        tracing::error!(template, cause = root_cause(&error), "a page could not be made");
        let message = "the page could not be made; the server's log says why";
        ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    })
}

/// Pages name them with their version, so a browser need never ask again.
pub(super) async fn asset(Path(name): Path<String>) -> Response {
    let Some((_, text)) = ASSETS.iter().find(|(known, _)| *known == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    ([(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=31536000, immutable")], *text).into_response()
}

fn ago(millis: Millis) -> String {
    match usize::try_from(millis / 60_000).unwrap_or(0) {
        0 => "just now".to_owned(),
        minutes @ ..60 => format!("{minutes} min ago"),
        minutes @ ..2_880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1_440),
    }
}

/// "12,345"
fn grouped(number: i64) -> String {
    if number < 1_000 {
        number.to_string()
    } else {
        format!("{},{:03}", grouped(number / 1_000), number % 1_000)
    }
}

/// "acme/shop"
fn last_two_parts(location: &str) -> String {
    let location = location.trim_end_matches('/').trim_end_matches(".git");
    location
        .rmatch_indices(['/', ':'])
        .nth(1)
        .map_or(location, |(at, _)| &location[at + 1..])
        .to_owned()
}
