//! The operator's toolchains and registries, each looked up once and outside any repository.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use nightmend_config::settings::{Registries, Settings, Toolchains};
use nightmend_core::ids::ProjectId;
use nightmend_core::package::Ecosystem;
use nightmend_core::stage::Fault;
use nightmend_core::wildcard;
use nightmend_sandbox::{Mount, Sandbox};
use tokio::sync::OnceCell;

use crate::inquiry::Place;
use crate::version::Version;
use crate::{EnvError, Registry, Stock, runtime};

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

impl Toolchain {
    /// Of the runtime itself.
    pub(crate) fn version(&self, ecosystem: Ecosystem) -> Option<Version> {
        Version::parse(ecosystem, self.description.split([' ', ',']).nth(1)?)
    }

    /// Without its image, so that it is the same on every worker, even if each built its own.
    pub fn versions(&self) -> &str {
        self.description.split(IN_IMAGE).next().unwrap_or_default()
    }
}

pub struct Toolbox {
    pub sandbox: Arc<dyn Sandbox>,
    /// Where package managers that nightmend installs for itself are kept.
    pub(crate) tools: PathBuf,
    pub(crate) settings: Settings,
    found: HashMap<Ecosystem, Found>,
    /// By image, or under no name for this machine.
    stocks: Mutex<HashMap<String, Arc<Stock>>>,
    grant: Grant,
    /// For the projects that may use fewer credentials.
    narrower: Mutex<HashMap<Grant, Arc<Self>>>,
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
    fn of(settings: &Registries, admits: impl Fn(&[String]) -> bool) -> Self {
        let private = settings.private.iter();
        let own =
            private.filter(|(_, one)| admits(one.projects.as_ref().unwrap_or(&settings.projects)));
        Self {
            in_urls: admits(&settings.projects),
            prefixes: own.map(|(prefix, _)| prefix.clone()).collect(),
        }
    }
}

#[derive(Default)]
struct Found {
    usual: OnceCell<Arc<Toolchain>>,
    others: OnceCell<Vec<Arc<Toolchain>>>,
    registry: OnceCell<Registry>,
}

impl Toolbox {
    /// The operator's own, with every credential. A repository's code gets one that is [`Self::for_project`].
    pub fn new(sandbox: Arc<dyn Sandbox>, settings: &Settings, tools: &Path) -> Self {
        let found = Ecosystem::ALL.iter().map(|ecosystem| (*ecosystem, Found::default())).collect();
        Self {
            sandbox,
            tools: tools.to_owned(),
            settings: settings.clone(),
            found,
            stocks: Mutex::default(),
            grant: Grant::of(&settings.registries, |_| true),
            narrower: Mutex::default(),
        }
    }

    /// One with only the credentials that the project may use.
    pub fn for_project(self: &Arc<Self>, project: &ProjectId) -> Arc<Self> {
        let names_it =
            |all: &[String]| all.iter().any(|name| wildcard::matches(name, project.as_str()));
        let grant = Grant::of(&self.settings.registries, names_it);
        if grant == self.grant {
            return Arc::clone(self);
        }
        let mut narrower = self.narrower.lock().unwrap_or_else(PoisonError::into_inner);
        let fresh = || Self::new(Arc::clone(&self.sandbox), &self.settings, &self.tools);
        Arc::clone(
            narrower.entry(grant.clone()).or_insert_with(|| Arc::new(Self { grant, ..fresh() })),
        )
    }

    /// The one that a project gets unless it asks for another.
    pub async fn toolchain(&self, ecosystem: Ecosystem) -> Result<&Arc<Toolchain>, EnvError> {
        let image = runtime(ecosystem).image(&self.settings.docker);
        self.found[&ecosystem]
            .usual
            .get_or_try_init(|| self.look_up(ecosystem, &self.settings.toolchains, image))
            .await
    }

    /// `image` counts only where the sandbox has images.
    pub(crate) async fn look_up(
        &self,
        ecosystem: Ecosystem,
        programs: &Toolchains,
        image: Option<&str>,
    ) -> Result<Arc<Toolchain>, EnvError> {
        let runtime = runtime(ecosystem);
        let Some(image) = self.sandbox.image(image).await? else {
            return runtime.toolchain(programs, Place::Machine).await.map(Arc::new);
        };
        let id: String = image.id.trim_start_matches("sha256:").chars().take(12).collect();
        let found =
            runtime.toolchain(programs, Place::Image(Arc::clone(&self.sandbox), image)).await?;
        Ok(Arc::new(Toolchain {
            description: format!("{}{IN_IMAGE}{id}", found.description),
            ..found
        }))
    }

    /// The usual one, and then each other version.
    pub async fn toolchains(&self, ecosystem: Ecosystem) -> Result<Vec<Arc<Toolchain>>, EnvError> {
        let usual = self.toolchain(ecosystem).await?;
        let others =
            self.found[&ecosystem].others.get_or_try_init(|| self.others(ecosystem, usual)).await?;
        Ok([usual].into_iter().chain(others).cloned().collect())
    }

    pub async fn stock(&self, toolchain: &Toolchain) -> Result<Arc<Stock>, EnvError> {
        let stocks = || self.stocks.lock().unwrap_or_else(PoisonError::into_inner);
        let key = toolchain.place.image().map(|image| image.id.clone()).unwrap_or_default();
        if let Some(known) = stocks().get(&key) {
            return Ok(Arc::clone(known));
        }
        let stock = Arc::new(Stock::of(&self.settings.services, &toolchain.place).await?);
        stocks().insert(key, Arc::clone(&stock));
        Ok(stock)
    }

    pub async fn registry(&self, ecosystem: Ecosystem) -> Result<&Registry, EnvError> {
        let find = async || {
            let mut registry = self.configured_registry(ecosystem).await?;
            registry.authenticate(&self.settings.registries, &self.grant)?;
            runtime(ecosystem).admit_downloads(&mut registry).await?;
            Ok(registry)
        };
        self.found[&ecosystem].registry.get_or_try_init(find).await
    }

    /// This machine's package manager knows the operator's mirrors, so an image's is asked only in its absence.
    async fn configured_registry(&self, ecosystem: Ecosystem) -> Result<Registry, EnvError> {
        let (toolchain, runtime) = (self.toolchain(ecosystem).await?, runtime(ecosystem));
        if toolchain.place.image().is_some()
            && let Ok(own) = runtime.toolchain(&self.settings.toolchains, Place::Machine).await
        {
            match runtime.registry(&own, toolchain).await {
                Err(EnvError::Blocked(_)) => {}
                outcome => return outcome,
            }
        }
        runtime.registry(toolchain, toolchain).await
    }

    /// Every toolchain and service that an ecosystem's tests could have here.
    pub async fn inventory(&self, ecosystem: Ecosystem) -> Result<Vec<String>, Fault> {
        let list = async {
            let all = self.toolchains(ecosystem).await?;
            let stock = self.stock(&all[0]).await?;
            Ok(all
                .iter()
                .map(|one| one.versions())
                .chain(stock.names())
                .map(str::to_owned)
                .collect())
        };
        match list.await {
            Err(EnvError::Fault(fault)) => Err(fault),
            outcome => Ok(outcome.unwrap_or_default()),
        }
    }
}
