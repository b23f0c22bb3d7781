//! The operator's toolchains and registries, each looked up once and outside any repository.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use nightmend_core::package::Ecosystem;
use nightmend_core::settings::{DockerSettings, Settings, Toolchains};
use nightmend_core::stage::Fault;
use nightmend_core::text::root_cause;
use nightmend_sandbox::{Egress, Mount, Sandbox, certificate_bundle};
use tokio::sync::OnceCell;
use url::Url;

use crate::inquiry::Place;
use crate::version::Version;
use crate::{Trouble, runtime};

const IN_IMAGE: &str = " in image ";

#[derive(Clone)]
pub struct Toolchain {
    /// Such as "Python 3.11.7".
    pub description: String,
    pub(crate) place: Place,
    pub(crate) program: PathBuf,
    pub(crate) mounts: Vec<Mount>,
    pub(crate) path: Vec<String>,
}

pub struct Registry {
    /// The main index first. Credentials are stripped.
    pub indexes: Vec<Url>,
    pub egress: Egress,
    /// The package manager's settings that a sandbox needs in order to use the same registry.
    pub(crate) settings: BTreeMap<String, String>,
    client: reqwest::Client,
}

#[derive(Debug, Clone)]
pub struct Release {
    pub version: Version,
    pub yanked: bool,
    /// Package names with the ranges that this release asks of them.
    pub(crate) requires: Vec<(String, String)>,
    /// The registry's own record, for the ecosystem that fetched it.
    pub(crate) record: serde_json::Value,
}

impl Release {
    pub fn is_stable(&self) -> bool {
        !self.yanked && !self.version.is_prerelease()
    }
}

pub struct Toolbox {
    pub sandbox: Arc<dyn Sandbox>,
    /// Where package managers that nightmend installs for itself are kept.
    pub(crate) tools: PathBuf,
    programs: Toolchains,
    images: DockerSettings,
    found: HashMap<Ecosystem, (OnceCell<Toolchain>, OnceCell<Registry>)>,
}

impl Toolbox {
    pub fn new(sandbox: Arc<dyn Sandbox>, settings: &Settings, tools: &Path) -> Self {
        let found =
            Ecosystem::ALL.iter().map(|ecosystem| (*ecosystem, Default::default())).collect();
        Self {
            sandbox,
            tools: tools.to_owned(),
            programs: settings.toolchains.clone(),
            images: settings.docker.clone(),
            found,
        }
    }

    pub async fn toolchain(&self, ecosystem: Ecosystem) -> Result<&Toolchain, Trouble> {
        let find = async || {
            let runtime = runtime(ecosystem);
            let Some(image) = self.sandbox.image(runtime.image(&self.images)).await? else {
                return runtime.toolchain(&self.programs, Place::Machine).await;
            };
            let id: String = image.id.trim_start_matches("sha256:").chars().take(12).collect();
            let found = runtime
                .toolchain(&self.programs, Place::Image(Arc::clone(&self.sandbox), image))
                .await?;
            Ok(Toolchain { description: format!("{}{IN_IMAGE}{id}", found.description), ..found })
        };
        self.found[&ecosystem].0.get_or_try_init(find).await
    }

    /// This machine's package manager knows the operator's mirrors, so an image's is asked only in its absence.
    pub async fn registry(&self, ecosystem: Ecosystem) -> Result<&Registry, Trouble> {
        let (toolchain, runtime) = (self.toolchain(ecosystem).await?, runtime(ecosystem));
        let find = async || {
            if toolchain.place.image().is_some()
                && let Ok(own) = runtime.toolchain(&self.programs, Place::Machine).await
            {
                match runtime.registry(&own, toolchain).await {
                    Err(Trouble::Blocked(_)) => {}
                    outcome => return outcome,
                }
            }
            runtime.registry(toolchain, toolchain).await
        };
        self.found[&ecosystem].1.get_or_try_init(find).await
    }

    /// The same on every worker that has these versions, even if each built its own image.
    pub async fn versions(&self, ecosystem: Ecosystem) -> Result<Option<&str>, Fault> {
        match self.toolchain(ecosystem).await {
            Ok(toolchain) => Ok(toolchain.description.split(IN_IMAGE).next()),
            Err(Trouble::Blocked(_)) => Ok(None),
            Err(Trouble::Fault(fault)) => Err(fault),
        }
    }

    /// Changes when results obtained with this toolchain may no longer hold.
    pub async fn describe(&self, ecosystem: Ecosystem) -> String {
        let toolchain = self.toolchain(ecosystem).await;
        toolchain.map_or_else(
            |_| format!("no {ecosystem} toolchain"),
            |toolchain| toolchain.description.clone(),
        )
    }
}

/// One job's view of a registry: each package is asked for once.
pub struct Catalogue<'a> {
    toolbox: &'a Toolbox,
    ecosystem: Ecosystem,
    known: Mutex<HashMap<String, Arc<Vec<Release>>>>,
}

impl<'a> Catalogue<'a> {
    pub fn new(toolbox: &'a Toolbox, ecosystem: Ecosystem) -> Self {
        Self { toolbox, ecosystem, known: Mutex::default() }
    }

    /// Ascending.
    pub async fn releases(&self, name: &str) -> Result<Arc<Vec<Release>>, Trouble> {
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
    pub(crate) fn new(indexes: &[String], authorities: Vec<PathBuf>) -> Result<Self, Trouble> {
        if indexes.is_empty() {
            return Err(Trouble::Blocked("the package manager names no registry".to_owned()));
        }
        Self::of_any(indexes, authorities)
    }

    /// Admits no host.
    pub(crate) fn none() -> Result<Self, Trouble> {
        Self::of_any(&[], Vec::new())
    }

    fn of_any(indexes: &[String], authorities: Vec<PathBuf>) -> Result<Self, Trouble> {
        let mut egress = Egress { authorities, ..Egress::default() };
        let mut urls = Vec::new();
        for index in indexes {
            let mut url =
                Url::parse(&format!("{}/", index.trim_end_matches('/'))).map_err(|error| {
                    Trouble::Blocked(format!(
                        "the package manager's registry is not a URL: {error}"
                    ))
                })?;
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
            .connect_timeout(Duration::from_secs(20))
            .read_timeout(Duration::from_secs(120))
            .build()
            .map_err(Fault::new)?;
        Ok(Self { indexes: urls, egress, settings: BTreeMap::new(), client })
    }

    /// The page's final address and body; `None` if the registry does not have it or will not show it.
    pub(crate) async fn get(
        &self,
        index: &Url,
        path: &str,
        accept: &str,
    ) -> Result<Option<(Url, String)>, Fault> {
        let outage = |cause: String| {
            Fault(format!(
                "the registry at {} does not answer ({cause}); check your network",
                index.authority()
            ))
        };
        let request = self.client.get(format!("{index}{path}")).header("Accept", accept);
        let response = request.send().await.map_err(|error| outage(root_cause(&error)))?;
        match response.status().as_u16() {
            200 => {
                let url = response.url().clone();
                Ok(Some((url, response.text().await.map_err(|error| outage(root_cause(&error)))?)))
            }
            403 | 404 | 410 | 451 => Ok(None),
            401 => Err(Fault(format!(
                "the registry at {} demands credentials, which nightmend does not pass on; use a mirror that needs none",
                index.authority()
            ))),
            status => Err(outage(format!("status {status}"))),
        }
    }

    /// Admits the host of a download that the index names, and the one that it redirects to.
    pub(crate) async fn admit_download(&mut self, download: &Url) {
        self.egress.admit(download);
        if let Ok(response) = self.client.head(download.clone()).send().await {
            self.egress.admit(response.url());
        }
    }
}
