//! A package registry as the operator has set it, and the releases that it lists.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use nightmend_config::settings::Registries;
use nightmend_core::package::Ecosystem;
use nightmend_core::stage::Fault;
use nightmend_core::text::root_cause;
use nightmend_core::time::Millis;
use nightmend_sandbox::{Egress, Gateway, Upstream, certificate_bundle};
use url::Url;

use crate::limits::Cutoff;
use crate::toolbox::Grant;
use crate::version::Version;
use crate::{EnvError, Toolbox, runtime};

const REQUESTS_AT_ONCE: usize = 8;
const MAX_REDIRECTS: usize = 10;

pub struct Registry {
    /// The main index first. Credentials are stripped.
    pub indexes: Vec<Url>,
    pub egress: Egress,
    /// The package manager's settings that a sandbox needs in order to use the same registry.
    pub(crate) settings: BTreeMap<String, String>,
    /// The operator's own, from the package manager's settings.
    pub(crate) cutoffs: Vec<Cutoff>,
    /// Those whose URLs had a user in them.
    private: Vec<Upstream>,
    client: reqwest::Client,
}

#[derive(Debug, Clone)]
pub struct Release {
    pub version: Version,
    pub yanked: bool,
    /// `None` where the registry does not say.
    pub published: Option<Millis>,
    /// The versions of Python, Node or Rust that it says it works with.
    pub(crate) runtime: Option<String>,
    /// Package names with the ranges that this release asks of them.
    pub(crate) requires: Vec<(String, String)>,
    /// The registry's own record, for the ecosystem that fetched it.
    pub(crate) record: serde_json::Value,
}

impl Release {
    pub fn is_stable(&self) -> bool {
        !self.yanked && !self.version.is_prerelease()
    }

    /// One with no date passes.
    pub fn came_before(&self, limit: Option<Millis>) -> bool {
        self.published.zip(limit).is_none_or(|(published, limit)| published <= limit)
    }
}

/// One job's view of a registry: each package is asked for once.
pub struct Catalogue<'a> {
    toolbox: &'a Toolbox,
    ecosystem: Ecosystem,
    known: Mutex<HashMap<String, Arc<Vec<Release>>>>,
}

impl<'a> Catalogue<'a> {
    /// When each of these packages was published at that version, where the registry says.
    pub async fn dates(
        &self,
        packages: &[(String, String)],
    ) -> Result<Vec<Option<Millis>>, EnvError> {
        let lookups =
            Vec::from_iter(packages.iter().map(|(name, version)| self.date(name, version)));
        futures_util::stream::iter(lookups).buffered(REQUESTS_AT_ONCE).try_collect().await
    }

    pub fn new(toolbox: &'a Toolbox, ecosystem: Ecosystem) -> Self {
        Self { toolbox, ecosystem, known: Mutex::default() }
    }

    pub(crate) async fn date(&self, name: &str, version: &str) -> Result<Option<Millis>, EnvError> {
        let (wanted, releases) =
            (Version::parse(self.ecosystem, version), self.releases(name).await?);
        let Some(release) = releases.iter().find(|one| Some(&one.version) == wanted.as_ref())
        else {
            return Ok(None);
        };
        runtime(self.ecosystem)
            .date(self.toolbox.registry(self.ecosystem).await?, name, release)
            .await
    }

    /// Ascending.
    pub async fn releases(&self, name: &str) -> Result<Arc<Vec<Release>>, EnvError> {
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(releases) = known().get(name) {
            return Ok(Arc::clone(releases));
        }
        // The name comes from a repository and goes into a URL.
        let plain = |c: char| c.is_ascii_alphanumeric() || "@/._-~".contains(c);
        let mut releases = Vec::new();
        if name.starts_with(|c: char| c != '.' && c != '/')
            && name.chars().all(plain)
            && !name.contains("..")
        {
            releases = runtime(self.ecosystem)
                .releases(self.toolbox.registry(self.ecosystem).await?, name)
                .await?;
        }
        releases.sort_by(|a, b| a.version.cmp(&b.version));
        Ok(Arc::clone(known().entry(name.to_owned()).or_insert(Arc::new(releases))))
    }
}

impl Registry {
    pub(crate) fn new(indexes: &[String], authorities: Vec<PathBuf>) -> Result<Self, EnvError> {
        if indexes.is_empty() {
            return Err(EnvError::Blocked("the package manager names no registry".to_owned()));
        }
        Self::of_any(indexes, authorities)
    }

    /// Admits no host.
    pub(crate) fn none() -> Result<Self, EnvError> {
        Self::of_any(&[], Vec::new())
    }

    fn of_any(indexes: &[String], authorities: Vec<PathBuf>) -> Result<Self, EnvError> {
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
            cutoffs: Vec::new(),
            private,
            client,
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

    fn withholds(&self, url: &Url) -> bool {
        self.egress.gateway.as_ref().is_some_and(|gateway| gateway.withholds(url))
    }

    /// For a package manager that asks every index for every package, and stops at one that refuses.
    pub(crate) fn drop_withheld_extras(&mut self) {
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
    pub(crate) async fn get(
        &self,
        index: &Url,
        path: &str,
        accept: &str,
    ) -> Result<Option<(Url, String)>, EnvError> {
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
    pub(crate) async fn admit_download(&mut self, download: &Url) {
        self.egress.admit(download);
        if let Ok(Some(response)) = self.send(reqwest::Method::HEAD, download.clone(), "*/*").await
        {
            self.egress.admit(response.url());
        }
    }
}
