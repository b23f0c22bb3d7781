//! What keeps other sites from acting through a person's browser: cookies, origins and headers.

use std::net::IpAddr;
use std::time::Duration;

use axum::http::header::{self, HeaderName};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::Response;
use nightmend_config::{ServerSettings, Settings};
use nightmend_core::digest::{key, sha256};
use url::Url;

use crate::error::{ApiError, Result};

pub(crate) const SIGNED_IN: &str = "nightmend";
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadSetting(&'static str);

pub fn check_settings(Settings { server, oidc, .. }: &Settings) -> Result<(), BadSetting> {
    let is_site = |text: &String| web_url(text).is_some_and(|url| url.path() == "/");
    let problem = if !server.url.iter().chain(&server.origins).all(is_site) {
        "`server.url` and `server.origins` take addresses with no path, such as https://nightmend.example"
    } else if oidc.issuer.as_ref().is_some_and(|issuer| !is_private_channel(issuer)) {
        "`oidc.issuer` must be an https:// address"
    } else if oidc.issuer.is_some() && (oidc.client_id.is_none() || oidc.groups.is_empty()) {
        "`oidc.issuer` needs `oidc.client_id`, and `oidc.groups` to say who may sign in"
    } else {
        return Ok(());
    };
    Err(BadSetting(problem))
}

/// `None` for anything that a link must not lead to.
pub(crate) fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Whether nobody on the network could read what is sent there.
pub(crate) fn is_private_channel(address: &str) -> bool {
    web_url(address).is_some_and(|url| {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        url.scheme() == "https"
            || host == "localhost"
            || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}

/// A request, as a browser would have made it.
#[derive(Clone, Copy)]
pub(crate) struct Browser<'a> {
    pub headers: &'a HeaderMap,
    pub server: &'a ServerSettings,
}

impl Browser<'_> {
    fn header(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap_or_default())
    }

    fn host(&self) -> &str {
        self.header(header::HOST).unwrap_or_default()
    }

    /// With no setting, plain HTTP is believed only on loopback.
    pub fn site(&self) -> String {
        let plain = format!("http://{}", self.host());
        match &self.server.url {
            Some(url) => url.trim_end_matches('/').to_owned(),
            None if is_private_channel(&plain) => plain,
            None => format!("https://{}", self.host()),
        }
    }

    pub fn is_secure(&self) -> bool {
        web_url(&self.site()).is_none_or(|url| url.scheme() == "https")
    }

    /// The prefix keeps a neighbouring subdomain from setting it.
    fn cookie_name(&self, name: &str) -> String {
        format!("{}{name}", if self.is_secure() { "__Host-" } else { "" })
    }

    pub fn cookie(&self, name: &str) -> Option<String> {
        let lines = self
            .headers
            .get_all(header::COOKIE)
            .into_iter()
            .map(|line| String::from_utf8_lossy(line.as_bytes()));
        let start = format!("{}=", self.cookie_name(name));
        lines.into_iter().find_map(|line| {
            line.split(';').find_map(|pair| pair.trim().strip_prefix(&start).map(str::to_owned))
        })
    }

    pub fn set_cookie(&self, name: &str, value: &str, lifetime: Duration) -> (HeaderName, String) {
        let (name, secure) =
            (self.cookie_name(name), if self.is_secure() { "; Secure" } else { "" });
        (
            header::SET_COOKIE,
            format!(
                "{name}={value}; Max-Age={}; Path=/; HttpOnly; SameSite=Lax{secure}",
                lifetime.as_secs()
            ),
        )
    }

    pub fn origin(&self) -> Option<&str> {
        self.header(header::ORIGIN)
    }

    /// Every browser names the origin of a request that is not a plain reading.
    pub fn require_own_origin(&self) -> Result<()> {
        let own =
            [self.site(), format!("https://{}", self.host()), format!("http://{}", self.host())];
        if own.iter().any(|site| self.comes_from(site)) {
            return Ok(());
        }
        let message = "the request did not come from nightmend's own pages; behind a proxy, set `server.url` to their address";
        Err(ApiError::new(StatusCode::FORBIDDEN, message))
    }

    fn comes_from(&self, site: &str) -> bool {
        let theirs = self.origin().and_then(web_url);
        theirs.zip(web_url(site)).is_some_and(|(theirs, ours)| theirs.origin() == ours.origin())
    }

    /// CypherFix's pages are on another port of the same machine. No cookie opens a socket, so that is safe.
    pub fn may_open_socket(&self) -> bool {
        let name = |address: &str| Some(web_url(address)?.host_str()?.to_owned());
        self.origin().is_none_or(|origin| {
            name(origin)
                .is_some_and(|theirs| Some(theirs) == name(&format!("http://{}", self.host())))
                || self
                    .server
                    .url
                    .iter()
                    .chain(&self.server.origins)
                    .any(|site| self.comes_from(site))
        })
    }

    /// `given` is what the page was handed as [`csrf_token`].
    pub fn require_own_page(&self, cookie: &str, given: Option<&str>) -> Result<()> {
        self.require_own_origin()?;
        // Hashes are compared, so the time that it takes tells nothing.
        if given.map(sha256) == Some(sha256(csrf_token(cookie))) {
            return Ok(());
        }
        Err(ApiError::new(
            StatusCode::FORBIDDEN,
            "the page is from an earlier sign-in; reload it and try again",
        ))
    }
}

pub(crate) fn csrf_token(cookie: &str) -> String {
    key(["csrf", cookie])
}

pub(crate) async fn harden(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
