//! Reaches registries in the place of a sandbox, which never holds the credentials of private ones.

mod authority;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use hyper::{HeaderMap, Method, Response};
use nightmend_config::{HostCredential, PrivateRegistry, Secret};
use nightmend_core::text::one_line;
use nightmend_core::{Fault, wildcard};
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_native_tls::TlsStream;
use url::Url;

use authority::Authority;

use crate::certificate_bundle;

const REQUEST_HEADERS: [&str; 7] = [
    "accept",
    "accept-encoding",
    "user-agent",
    "range",
    "if-range",
    "if-none-match",
    "if-modified-since",
];
/// Any other could carry a session that the credential opened.
const RESPONSE_HEADERS: [&str; 10] = [
    "content-type",
    "content-length",
    "content-encoding",
    "content-range",
    "accept-ranges",
    "cache-control",
    "etag",
    "last-modified",
    "location",
    "retry-after",
];

/// One private registry.
#[derive(Clone)]
pub struct Upstream {
    /// Ends in a slash. The credential goes only to URLs that start with it.
    pub prefix: Url,
    username: Option<String>,
    credential: HostCredential,
    names: Vec<String>,
    is_withheld: bool,
}

impl Upstream {
    pub fn new(prefix: &str, settings: &PrivateRegistry) -> Result<Self, Fault> {
        let prefix = Url::parse(&format!("{}/", prefix.trim_end_matches('/')))
            .ok()
            .filter(|url| url.scheme().starts_with("http") && url.username().is_empty())
            .ok_or_else(|| Fault::new("each key of `registries.private` must be an http or https URL, with no user in it"))?;
        let PrivateRegistry { token_file, token_variable, username, names, .. } = settings.clone();
        let names = names.iter().map(|name| normalized(name)).collect();
        Ok(Self {
            prefix,
            username,
            credential: HostCredential { token_file, token_variable, ..HostCredential::default() },
            names,
            is_withheld: false,
        })
    }

    /// The registry of a URL that has a user in it. Its files lie beside its `simple` folder.
    pub fn named_in(url: &Url) -> Option<Self> {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let folder = ["+simple/", "simple/"]
            .iter()
            .find_map(|end| url.path().strip_suffix(end))
            .filter(|rest| rest.ends_with('/'))
            .unwrap_or(url.path());
        let minted = Some(Secret::new(&decoded(url.password().unwrap_or_default())));
        Some(Self {
            prefix: Url::parse(&format!("{}{folder}", url.origin().ascii_serialization())).ok()?,
            username: Some(Some(decoded(url.username())).filter(|name| !name.is_empty())?),
            credential: HostCredential { minted, ..HostCredential::default() },
            names: Vec::new(),
            is_withheld: false,
        })
    }

    /// The same with no credential, for a project that may not use it. Its names stay its own.
    pub fn withheld(self) -> Self {
        Self { credential: HostCredential::default(), is_withheld: true, ..self }
    }

    /// A server may decode `..%2f` after we have compared the path.
    fn holds(&self, url: &Url) -> bool {
        let path = percent_decode_str(url.path()).decode_utf8_lossy();
        url.as_str().starts_with(self.prefix.as_str())
            && !path.split(['/', '\\', ';']).any(|part| part == "..")
    }
}

pub struct Gateway {
    registries: Vec<Upstream>,
    authority: Authority,
    client: reqwest::Client,
}

impl std::fmt::Debug for Gateway {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.registries.iter().map(|one| one.prefix.as_str())).finish()
    }
}

impl Gateway {
    /// `authorities` are trusted beside the system's.
    pub fn new(registries: Vec<Upstream>, authorities: &[PathBuf]) -> Result<Self, Fault> {
        let roots =
            reqwest::Certificate::from_pem_bundle(certificate_bundle(authorities).as_bytes());
        // The sandbox follows redirects itself, so each is held against the rules afresh.
        let client = reqwest::Client::builder()
            .tls_certs_merge(roots.unwrap_or_default())
            .redirect(reqwest::redirect::Policy::none())
            .no_gzip()
            .connect_timeout(Duration::from_secs(30))
            .build()
            .map_err(Fault::new)?;
        for one in &registries {
            one.credential.token().map_err(|fault| {
                Fault::new(format!("the private registry {}: {fault}", one.prefix))
            })?;
        }
        Ok(Self { registries, authority: Authority::new().map_err(Fault::new)?, client })
    }

    fn holder(&self, url: &Url) -> Option<&Upstream> {
        let holders = self.registries.iter().filter(|one| one.holds(url));
        holders.max_by_key(|one| one.prefix.as_str().len())
    }

    /// Whether the URL is a private registry's whose credential this project may not use.
    pub fn withholds(&self, url: &Url) -> bool {
        self.holder(url).is_some_and(|registry| registry.is_withheld)
    }

    /// The `Authorization` header for a URL. The token is read each time, since it may be rotated.
    pub fn authorization(&self, url: &Url) -> Option<Secret> {
        let registry = self.holder(url)?;
        let token = registry.credential.token().ok()??;
        Some(Secret::new(&match &registry.username {
            Some(name) => format!(
                "Basic {}",
                base64::engine::general_purpose::STANDARD
                    .encode(format!("{name}:{}", token.expose()))
            ),
            None => format!("Bearer {}", token.expose()),
        }))
    }

    /// The private package that a URL would take from anywhere but its own registry.
    pub fn stray_name(&self, url: &Url) -> Option<String> {
        let path = percent_decode_str(url.path()).decode_utf8_lossy();
        // Some registries' tarballs repeat the name after `-`, without its scope.
        let is_tarball = |(_, file): &(&str, &str)| {
            file.ends_with(".tgz")
                && file.matches('/').count() <= usize::from(file.starts_with('@'))
        };
        let mut parts = path
            .rsplit_once("/-/")
            .filter(is_tarball)
            .map_or(&*path, |(package, _)| package)
            .split('/');
        while let Some(part) = parts.next() {
            let is_file = [".whl", ".gz", ".zip", ".bz2", ".crate", ".metadata"]
                .iter()
                .any(|end| part.ends_with(end));
            let version = part
                .match_indices('-')
                .map(|(at, _)| at)
                .find(|at| part[at + 1..].starts_with(|c: char| c.is_ascii_digit()));
            let name = normalized(&match version.filter(|_| is_file) {
                Some(at) => part[..at].to_owned(),
                None if part.starts_with('@') => {
                    format!("{part}/{}", parts.next().unwrap_or_default())
                }
                None => part.to_owned(),
            });
            let mut homes = self
                .registries
                .iter()
                .filter(|one| one.names.iter().any(|own| wildcard::matches(own, &name)))
                .peekable();
            if homes.peek().is_some() && !homes.any(|home| home.holds(url)) {
                return Some(one_line(&name, 80));
            }
        }
        None
    }

    /// Whether requests to this `host:port` must be seen, and not merely tunnelled.
    pub(crate) fn watches(&self, address: &str) -> bool {
        self.registries
            .iter()
            .any(|one| !one.names.is_empty() || address_of(&one.prefix) == address)
    }

    /// What a sandbox must trust, as PEM.
    pub(crate) fn certificate(&self) -> &str {
        &self.authority.pem
    }

    pub(crate) async fn accept<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        host: &str,
        client: S,
    ) -> io::Result<TlsStream<S>> {
        self.authority.acceptor(host)?.accept(client).await.map_err(io::Error::other)
    }

    /// `None` if the server does not answer.
    pub(crate) async fn fetch(
        &self,
        method: Method,
        url: &Url,
        headers: &HeaderMap,
    ) -> Option<Response<reqwest::Body>> {
        let mut request = self.client.request(method, url.clone());
        request = request.headers(only(&REQUEST_HEADERS, headers));
        if let Some(secret) = self.authorization(url) {
            request = request.header("authorization", secret.expose());
        } else if let Some(own) =
            headers.get("authorization").filter(|_| !self.watches(&address_of(url)))
        {
            // As it would pass through a tunnel.
            request = request.header("authorization", own);
        }
        let response = request.send().await.ok()?;
        let (status, headers) = (response.status(), only(&RESPONSE_HEADERS, response.headers()));
        let mut response = Response::new(response.into());
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Some(response)
    }
}

fn address_of(url: &Url) -> String {
    format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(0))
}

fn only(names: &[&str], headers: &HeaderMap) -> HeaderMap {
    let kept = headers.iter().filter(|(name, _)| names.contains(&name.as_str()));
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// Registries take `A_b` and `a.b` for `a-b`.
fn normalized(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gateway() -> Gateway {
        let settings = PrivateRegistry {
            names: vec!["acme-*".into(), "@acme/*".into(), "exact-name".into()],
            ..PrivateRegistry::default()
        };
        let mut own = Upstream::new("https://own.example/team", &settings).unwrap();
        own.credential.minted = Some(Secret::new("key"));
        Gateway::new(vec![own], &[]).unwrap()
    }

    #[test]
    fn a_credential_stays_under_its_prefix() {
        let gateway = gateway();
        let header = |url: &str| {
            gateway.authorization(&url.parse().unwrap()).map(|one| one.expose().to_owned())
        };
        assert_eq!(header("https://own.example:443/team/a").as_deref(), Some("Bearer key"));
        for path in ["teams/a", "team/../admin", "team/..%2fadmin", "team/..;/admin"] {
            assert_eq!(header(&format!("https://own.example/{path}")), None, "{path}");
        }
        assert_eq!(
            header("http://own.example/team/a").or(header("https://own.example.net/team/a")),
            None
        );
    }

    #[test]
    fn a_withheld_registry_gets_neither_its_own_credential_nor_a_wider_one() {
        let wide = Upstream::named_in(&"https://u:p@own.example/".parse().unwrap()).unwrap();
        let own = gateway().registries.remove(0).withheld();
        let gateway = Gateway::new(vec![wide, own], &[]).unwrap();
        let url = |path: &str| format!("https://own.example/{path}").parse().unwrap();
        assert!(
            gateway.authorization(&url("team/a")).is_none() && gateway.withholds(&url("team/a"))
        );
        assert!(gateway.authorization(&url("other/a")).is_some());
        assert!(gateway.stray_name(&url("other/acme-lib")).is_some());
    }

    #[test]
    fn a_user_in_an_index_url_is_not_lent_to_the_whole_host() {
        let own =
            Upstream::named_in(&"https://u:p@own.example/api/pypi/x/simple/".parse().unwrap())
                .unwrap();
        assert_eq!(own.prefix.as_str(), "https://own.example/api/pypi/x/");
    }

    #[test]
    fn a_private_name_is_known_however_it_is_spelt() {
        let gateway = gateway();
        let is_stray =
            |path: &str| gateway.stray_name(&format!("https://{path}").parse().unwrap()).is_some();
        for path in [
            "simple/Acme_Lib/",
            "@acme%2flib",
            "@acme/lib/-/lib-1.tgz",
            "f/Exact_Name-1.0.whl",
            "groups/1/-/simple/acme-lib/",
        ] {
            assert!(
                is_stray(&format!("public.example/{path}"))
                    && !is_stray(&format!("own.example/team/{path}")),
                "{path}"
            );
        }
        assert!(!is_stray("public.example/@other/acme-lib/-/acme-lib-1.tgz"));
    }
}
