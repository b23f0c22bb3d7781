//! Signing in by OpenID Connect: the code flow with PKCE, and groups mapped to roles.
//!
//! One random value in a cookie gives the state, the nonce and the verifier, so nothing is stored
//! for someone who has not signed in, and any API process can finish what another began.

use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::{AppendHeaders, IntoResponse, Redirect};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use nightmend_config::OidcSettings;
use nightmend_core::digest::key;
use nightmend_core::text::{one_line, root_cause};
use nightmend_core::{Identity, new_secret};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::form_urlencoded::byte_serialize;

use super::id_token::{bad_claim, items, verified};
use super::sign_in::{Fields, admit, form_with, own_page};
use super::visit::Result;
use crate::Api;
use crate::browser::is_private_channel;
use crate::paging::parse_query;

const COOKIE: &str = "nightmend-oidc";
const TIME_TO_SIGN_IN: Duration = Duration::from_secs(600);

/// The error is for the person who is signing in.
type Outcome<T> = std::result::Result<T, String>;

#[derive(Deserialize)]
struct Discovered {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    access_token: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Callback {
    code: String,
    state: String,
    error: Option<String>,
}

struct Provider<'a> {
    settings: &'a OidcSettings,
    client_id: &'a str,
    client: reqwest::Client,
    found: Discovered,
    callback: String,
}

pub(super) async fn begin(State(api): State<Api>, headers: HeaderMap, uri: Uri) -> Result {
    let (next, seed) = (parse_query::<Fields>(&uri)?.next, new_secret());
    match Provider::discover(&api, &headers).await.and_then(|provider| provider.address(&seed)) {
        Ok(address) => {
            let value = format!("{seed}.{}", URL_SAFE_NO_PAD.encode(own_page(&next)));
            Ok((
                [api.browser(&headers).set_cookie(COOKIE, &value, TIME_TO_SIGN_IN)],
                Redirect::to(&address),
            )
                .into_response())
        }
        Err(problem) => form_with(&api, &next, Some(&problem)),
    }
}

pub(super) async fn finish(State(api): State<Api>, headers: HeaderMap, uri: Uri) -> Result {
    let (callback, browser) = (parse_query::<Callback>(&uri)?, api.browser(&headers));
    let cookie = browser.cookie(COOKIE).unwrap_or_default();
    let Some((seed, next)) =
        cookie.split_once('.').filter(|(seed, _)| callback.state == key(["state", seed]))
    else {
        return form_with(
            &api,
            "",
            Some("that sign-in was not begun in this browser, or took too long; try again"),
        );
    };
    let next =
        String::from_utf8(URL_SAFE_NO_PAD.decode(next).unwrap_or_default()).unwrap_or_default();
    let identity = match callback.error {
        Some(error) => Err(format!("the provider refused: {}", one_line(&error, 100))),
        None => {
            async { Provider::discover(&api, &headers).await?.identify(&callback.code, seed).await }
                .await
        }
    };
    let page = match identity {
        Ok(identity) => admit(&api, &headers, &identity, &next).await?,
        Err(problem) => form_with(&api, &next, Some(&problem))?,
    };
    Ok((AppendHeaders([browser.set_cookie(COOKIE, "", Duration::ZERO)]), page).into_response())
}

async fn fetch<T: DeserializeOwned>(request: reqwest::RequestBuilder) -> Outcome<T> {
    let unreachable =
        |error: reqwest::Error| format!("the provider cannot be reached: {}", root_cause(&error));
    let response =
        request.header("accept", "application/json").send().await.map_err(unreachable)?;
    let (status, path) = (response.status(), response.url().path().to_owned());
    let answer = serde_json::from_slice(&response.bytes().await.map_err(unreachable)?).ok();
    answer.filter(|_| status.is_success()).ok_or_else(|| {
        format!(
            "the provider gave no usable answer ({status}) at {path}; check the `oidc` settings"
        )
    })
}

impl<'a> Provider<'a> {
    async fn discover(api: &'a Api, headers: &HeaderMap) -> Outcome<Self> {
        let settings = &api.settings.oidc;
        let (issuer, client_id) = settings
            .issuer
            .as_deref()
            .zip(settings.client_id.as_deref())
            .ok_or("OpenID Connect is not set up; use a token")?;
        let client = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(Duration::from_secs(15));
        let (client, issuer) =
            (client.build().map_err(|error| root_cause(&error))?, issuer.trim_end_matches('/'));
        let found: Discovered =
            fetch(client.get(format!("{issuer}/.well-known/openid-configuration"))).await?;
        let addresses = [&found.authorization_endpoint, &found.token_endpoint, &found.jwks_uri];
        if found.issuer.trim_end_matches('/') != issuer {
            return Err(format!(
                "the provider calls itself {}; set `oidc.issuer` to that",
                one_line(&found.issuer, 200)
            ));
        } else if !addresses
            .into_iter()
            .chain(&found.userinfo_endpoint)
            .all(|address| is_private_channel(address))
        {
            return Err("the provider names an address that is not https://".to_owned());
        }
        let callback = format!("{}/sign-in/oidc/callback", api.browser(headers).site());
        Ok(Self { settings, client_id, client, found, callback })
    }

    fn address(&self, seed: &str) -> Outcome<String> {
        let parameters = [
            ("response_type", "code"),
            ("client_id", self.client_id),
            ("redirect_uri", &self.callback),
            ("scope", &self.settings.scopes),
            ("state", &key(["state", seed])),
            ("nonce", &key(["nonce", seed])),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(Sha256::digest(key(["verifier", seed])))),
            ("code_challenge_method", "S256"),
        ];
        url::Url::parse_with_params(&self.found.authorization_endpoint, parameters)
            .map(String::from)
            .map_err(|error| error.to_string())
    }

    async fn redeem(&self, code: &str, seed: &str) -> Outcome<Tokens> {
        let (verifier, mut request) =
            (key(["verifier", seed]), self.client.post(&self.found.token_endpoint));
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.callback),
            ("code_verifier", &verifier),
        ];
        let methods = self.found.token_endpoint_auth_methods_supported.as_ref();
        let escaped = |text: &str| String::from_iter(byte_serialize(text.as_bytes()));
        match self.settings.client_secret.as_deref() {
            Some(secret)
                if methods.is_none_or(|methods| {
                    !methods.iter().any(|method| method == "client_secret_post")
                }) =>
            {
                request = request.basic_auth(escaped(self.client_id), Some(escaped(secret)));
            }
            secret => form.extend(
                [("client_id", self.client_id)]
                    .into_iter()
                    .chain(secret.map(|secret| ("client_secret", secret))),
            ),
        }
        let body = serde_urlencoded::to_string(form).unwrap_or_default();
        fetch(request.header("content-type", "application/x-www-form-urlencoded").body(body)).await
    }

    async fn identify(&self, code: &str, seed: &str) -> Outcome<Identity> {
        let (tokens, keys) = (
            self.redeem(code, seed).await?,
            fetch::<Value>(self.client.get(&self.found.jwks_uri)).await?,
        );
        let claims = verified(&tokens.id_token, &keys)
            .ok_or("the ID token is not signed by one of the provider's keys")?;
        if let Some(claim) =
            bad_claim(&claims, &self.found.issuer, self.client_id, &key(["nonce", seed]))
        {
            return Err(format!(
                "the ID token's `{claim}` is not right for this sign-in; try again"
            ));
        }
        let mut groups = claims[&self.settings.groups_claim].clone();
        // Some providers keep the groups out of the token.
        if let Some((address, token)) = self
            .found
            .userinfo_endpoint
            .as_ref()
            .zip(tokens.access_token)
            .filter(|_| groups.is_null())
        {
            let about: Value = fetch(self.client.get(address).bearer_auth(token)).await?;
            if about["sub"] == claims["sub"] {
                groups = about[&self.settings.groups_claim].clone();
            }
        }
        let grants = Vec::from_iter(
            items(&groups)
                .iter()
                .filter_map(|group| self.settings.groups.get(group.as_str()?))
                .cloned(),
        );
        let name = ["preferred_username", "email", "name", "sub"]
            .iter()
            .find_map(|claim| claims[claim].as_str());
        let name = one_line(name.unwrap_or_default(), 64);
        if grants.is_empty() {
            return Err(format!(
                "{name} is in no group that has a role here; an operator lists those in `oidc.groups`"
            ));
        }
        let actor = format!(
            "{name} (OpenID {})",
            one_line(claims["sub"].as_str().unwrap_or_default(), 255)
        );
        Ok(Identity { name, actor, token: None, grants })
    }
}
