//! Signing in by a token or a one-time link, and signing out.

use std::net::SocketAddr;
use std::time::Duration;

use axum::Form;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{AppendHeaders, Html, IntoResponse, Redirect};
use nightmend_config::Settings;
use nightmend_core::{Grant, Identity, Role, SessionKind, new_secret};
use nightmend_store::{Store, StoreError};
use serde::Deserialize;
use serde_json::json;

use super::render::render;
use super::visit::Result;
use crate::Api;
use crate::browser::{SIGNED_IN, is_private_channel};
use crate::paging::parse_query;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    token: String,
    secret: String,
    csrf: String,
    pub next: String,
}

/// A link that signs `name` in as an admin, for as long as nobody has ever signed in.
pub async fn first_link(
    store: &Store,
    settings: &Settings,
    address: SocketAddr,
    name: &str,
) -> std::result::Result<Option<String>, StoreError> {
    if settings.oidc.issuer.is_some() || store.has_anyone_signed_in().await? {
        return Ok(None);
    }
    let (secret, grants) = (new_secret(), vec![Grant { role: Role::Admin, projects: None }]);
    let identity = Identity {
        name: name.to_owned(),
        actor: format!("{name} (first sign-in link)"),
        token: None,
        grants,
    };
    store.add_session(SessionKind::Link, &secret, &identity).await?;
    let site = match &settings.server.url {
        Some(url) => url.trim_end_matches('/').to_owned(),
        None if address.ip().is_unspecified() => format!("http://localhost:{}", address.port()),
        None => format!("http://{address}"),
    };
    Ok(Some(format!("{site}/sign-in/link?secret={secret}")))
}

/// Only a page of this site, so that no link can send someone elsewhere in its name.
pub(super) fn own_page(next: &str) -> &str {
    if next.starts_with("/p/")
        && next.len() < 2_000
        && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
    {
        next
    } else {
        "/"
    }
}

pub(super) fn form_with(api: &Api, next: &str, problem: Option<&str>) -> Result {
    let oidc_query = serde_urlencoded::to_string([("next", own_page(next))]).unwrap_or_default();
    let content = json!({"next": own_page(next), "oidc_query": oidc_query, "problem": problem, "has_oidc": api.settings.oidc.issuer.is_some()});
    let status = if problem.is_some() { StatusCode::UNAUTHORIZED } else { StatusCode::OK };
    Ok((status, Html(render("sign-in.html", &content)?)).into_response())
}

pub(super) async fn admit(
    api: &Api,
    headers: &HeaderMap,
    identity: &Identity,
    next: &str,
) -> Result {
    let secret = new_secret();
    api.store.add_session(SessionKind::Cookie, &secret, identity).await?;
    let cookie =
        api.browser(headers).set_cookie(SIGNED_IN, &secret, SessionKind::Cookie.lifetime());
    Ok((AppendHeaders([cookie]), Redirect::to(own_page(next))).into_response())
}

pub(super) async fn form(State(api): State<Api>, uri: Uri) -> Result {
    form_with(&api, &parse_query::<Fields>(&uri)?.next, None)
}

pub(super) async fn by_token(
    State(api): State<Api>,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Result {
    let browser = api.browser(&headers);
    browser.require_own_origin()?;
    if browser.is_secure() && browser.origin().is_some_and(|origin| !is_private_channel(origin)) {
        let problem = "this page came over plain HTTP, where your browser would drop its cookie; serve it over HTTPS, or set `server.url` to its http:// address";
        return form_with(&api, &fields.next, Some(problem));
    }
    match api.holder_of(&fields.token).await {
        Err(error) if error.status == StatusCode::UNAUTHORIZED => {
            form_with(&api, &fields.next, Some(&error.message))
        }
        other => admit(&api, &headers, &other?, &fields.next).await,
    }
}

pub(super) async fn by_link(State(api): State<Api>, headers: HeaderMap, uri: Uri) -> Result {
    match api.store.end_session(SessionKind::Link, &parse_query::<Fields>(&uri)?.secret).await? {
        Some(identity) => admit(&api, &headers, &identity, "").await,
        None => form_with(
            &api,
            "",
            Some("that link was used already, or has run out; sign in with a token"),
        ),
    }
}

pub(super) async fn sign_out(
    State(api): State<Api>,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Result {
    let browser = api.browser(&headers);
    browser.require_own_origin()?;
    if let Some(cookie) = browser.cookie(SIGNED_IN) {
        browser.require_own_page(&cookie, Some(&fields.csrf))?;
        api.store.end_session(SessionKind::Cookie, &cookie).await?;
    }
    Ok(([browser.set_cookie(SIGNED_IN, "", Duration::ZERO)], Redirect::to("/sign-in"))
        .into_response())
}
