//! A package registry as the operator has set it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use nightmend_config::Registries;
use nightmend_core::Fault;
use nightmend_core::text::root_cause;
use nightmend_packages::age_limit::AgeLimit;
use nightmend_sandbox::{Egress, Gateway, Locked, Upstream, certificate_bundle};
use url::Url;

use crate::error::{EnvError, Result};

const MAX_REDIRECTS: usize = 10;

pub struct Registry {
    /// The main index first. Credentials are stripped.
    pub indexes: Vec<Url>,
    pub egress: Egress,
    /// The package manager's settings that a sandbox needs in order to use the same registry.
    pub settings: BTreeMap<String, String>,
    /// The operator's own, from the package manager's settings.
    pub age_limits: Vec<AgeLimit>,
    /// Those whose URLs had a user in them.
    private: Vec<Upstream>,
    client: reqwest::Client,
    /// For sharing downloads where no registry is private.
    plain_gateway: OnceLock<Result<Arc<Gateway>, Fault>>,
}

impl Registry {
    pub fn new(indexes: &[String], authorities: Vec<PathBuf>) -> Result<Self> {
        if indexes.is_empty() {
            return Err(EnvError::Blocked("the package manager names no registry".to_owned()));
        }
        Self::of_any(indexes, authorities)
    }

    /// Admits no host.
    pub fn none() -> Result<Self> {
        Self::of_any(&[], Vec::new())
    }

    fn of_any(indexes: &[String], authorities: Vec<PathBuf>) -> Result<Self> {
        let mut egress = Egress { authorities, ..Egress::default() };
        let (mut urls, mut private) = (Vec::new(), Vec::new());
        for index in indexes {
            let mut url =
                Url::parse(&format!("{}/", index.trim_end_matches('/'))).map_err(|error| {
                    EnvError::Blocked(format!(
                        "the package manager's registry is not a URL: {error}"
                    ))
                })?;
            private.extend(Upstream::named_in(&url));
            let _ = (url.set_username(""), url.set_password(None));
            egress.admit(&url);
            urls.push(url);
        }
        let roots = reqwest::Certificate::from_pem_bundle(
            certificate_bundle(&egress.authorities).as_bytes(),
        );
        let client = reqwest::Client::builder()
            .tls_certs_merge(roots.unwrap_or_default())
            .user_agent(concat!("nightmend/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(20))
            .read_timeout(Duration::from_secs(120))
            .build()
            .map_err(Fault::new)?;
        Ok(Self {
            indexes: urls,
            egress,
            settings: BTreeMap::new(),
            age_limits: Vec::new(),
            private,
            client,
            plain_gateway: OnceLock::new(),
        })
    }

    /// From here on, private registries are reached with the credentials that are granted.
    pub(crate) fn authenticate(
        &mut self,
        settings: &Registries,
        grant: &Grant,
    ) -> Result<(), Fault> {
        let in_urls = std::mem::take(&mut self.private).into_iter();
        let mut private =
            Vec::from_iter(in_urls.map(|one| if grant.in_urls { one } else { one.withheld() }));
        for (prefix, one) in &settings.private {
            let registry = Upstream::new(prefix, one)?;
            if grant.prefixes.contains(prefix) {
                self.egress.admit(&registry.prefix);
                private.push(registry);
            } else {
                private.push(registry.withheld());
            }
        }
        if !private.is_empty() {
            self.egress.gateway = Some(Arc::new(Gateway::new(private, &self.egress.authorities)?));
        }
        Ok(())
    }

    /// Its egress, with the proxy answering from these downloads.
    pub(crate) fn egress_with(&self, downloads: Locked) -> Result<Egress, Fault> {
        let mut egress = Egress { downloads: Some(Arc::new(downloads)), ..self.egress.clone() };
        if egress.gateway.is_none() {
            let plain = || Gateway::new(Vec::new(), &egress.authorities).map(Arc::new);
            egress.gateway = Some(self.plain_gateway.get_or_init(plain).clone()?);
        }
        Ok(egress)
    }

    fn withholds(&self, url: &Url) -> bool {
        self.egress.gateway.as_ref().is_some_and(|gateway| gateway.withholds(url))
    }

    /// For a package manager that asks every index for every package, and stops at one that refuses.
    pub fn drop_withheld_extras(&mut self) {
        let extras = self.indexes.split_off(self.indexes.len().min(1));
        let open = Vec::from_iter(extras.into_iter().filter(|index| !self.withholds(index)));
        self.indexes.extend(open);
    }

    /// Each redirect gets only the credential that is its own. `None` if a private name would go astray.
    async fn send(
        &self,
        method: reqwest::Method,
        mut url: Url,
        accept: &str,
    ) -> reqwest::Result<Option<reqwest::Response>> {
        let gateway = self.egress.gateway.as_deref();
        for _ in 0..MAX_REDIRECTS {
            if gateway.is_some_and(|gateway| gateway.stray_name(&url).is_some()) {
                break;
            }
            let mut request =
                self.client.request(method.clone(), url.clone()).header("Accept", accept);
            if let Some(secret) = gateway.and_then(|gateway| gateway.authorization(&url)) {
                request = request.header("Authorization", secret.expose());
            }
            let response = request.send().await?;
            let next = response
                .headers()
                .get("location")
                .and_then(|next| url.join(next.to_str().ok()?).ok());
            match next.filter(|_| response.status().is_redirection()) {
                Some(next) => url = next,
                None => return Ok(Some(response)),
            }
        }
        Ok(None)
    }

    /// The page's final address and body; `None` if the registry does not have it or will not show it.
    pub async fn get(
        &self,
        index: &Url,
        path: &str,
        accept: &str,
    ) -> Result<Option<(Url, String)>> {
        let outage = |cause: String| {
            Fault::new(format!(
                "the registry at {} does not answer ({cause}); check your network",
                index.authority()
            ))
        };
        let Ok(url) = Url::parse(&format!("{index}{path}")) else { return Ok(None) };
        let response = self
            .send(reqwest::Method::GET, url, accept)
            .await
            .map_err(|error| outage(root_cause(&error)))?;
        let Some(response) = response else { return Ok(None) };
        match response.status().as_u16() {
            200 => {
                let url = response.url().clone();
                Ok(Some((url, response.text().await.map_err(|error| outage(root_cause(&error)))?)))
            }
            403 | 404 | 410 | 451 => Ok(None),
            401 if self.withholds(response.url()) => Err(EnvError::Blocked(format!(
                "this project may not use the token for {}; name it in that registry's `projects`, or in `registries.projects`",
                index.authority()
            ))),
            401 => Err(Fault::new(format!(
                "the registry at {} demands credentials; give it a valid token in `registries.private`",
                index.authority()
            )).into()),
            status => Err(outage(format!("status {status}")).into()),
        }
    }

    /// Admits the host of a download that the index names, and the one that it redirects to.
    pub async fn admit_download(&mut self, download: &Url) {
        self.egress.admit(download);
        if let Ok(Some(response)) = self.send(reqwest::Method::HEAD, download.clone(), "*/*").await
        {
            self.egress.admit(response.url());
        }
    }
}

/// The registries' credentials that may be used.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Grant {
    /// Those in the URLs that the operator's package managers are set to.
    pub in_urls: bool,
    /// Keys of `registries.private`.
    pub prefixes: BTreeSet<String>,
}

impl Grant {
    pub fn of(settings: &Registries, admits: impl Fn(&[String]) -> bool) -> Self {
        let private = settings.private.iter();
        let own =
            private.filter(|(_, one)| admits(one.projects.as_ref().unwrap_or(&settings.projects)));
        Self {
            in_urls: admits(&settings.projects),
            prefixes: own.map(|(prefix, _)| prefix.clone()).collect(),
        }
    }
}
