//! The operator's toolchains and registries, each looked up once and outside any repository.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use nightmend_config::{MB, Settings};
use nightmend_core::{Ecosystem, Fault, ProjectId, wildcard};
use nightmend_sandbox::{Downloads, Sandbox};
use tokio::sync::OnceCell;

use crate::error::{EnvError, Result};
use crate::messages::Messages;
use crate::registry::{Grant, Registry};
use crate::services::Services;
use crate::toolchain::{IN_IMAGE, Place, Toolchain};
use crate::tooling::Tooling;

pub struct Toolbox {
    pub sandbox: Arc<dyn Sandbox>,
    /// Holds the package managers that nightmend installs for itself, and the downloads.
    pub(crate) cache: PathBuf,
    pub settings: Settings,
    tooling: fn(Ecosystem) -> &'static dyn Tooling,
    messages: OnceLock<Messages>,
    found: HashMap<Ecosystem, Found>,
    /// By image, or under no name for this machine.
    services: Mutex<HashMap<String, Arc<Services>>>,
    grant: Grant,
    /// For the projects that may use fewer credentials.
    narrower: Mutex<HashMap<Grant, Arc<Self>>>,
}

#[derive(Default)]
struct Found {
    usual: OnceCell<Arc<Toolchain>>,
    others: OnceCell<Vec<Arc<Toolchain>>>,
    registry: OnceCell<Registry>,
}

impl Toolbox {
    /// The operator's own, with every credential. A repository's code gets one that is [`Self::for_project`].
    pub fn new(
        sandbox: Arc<dyn Sandbox>,
        settings: &Settings,
        cache: &Path,
        tooling: fn(Ecosystem) -> &'static dyn Tooling,
    ) -> Self {
        let found = Ecosystem::ALL.iter().map(|ecosystem| (*ecosystem, Found::default())).collect();
        Self {
            sandbox,
            cache: cache.to_owned(),
            settings: settings.clone(),
            tooling,
            messages: OnceLock::new(),
            found,
            services: Mutex::default(),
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
        let fresh =
            || Self::new(Arc::clone(&self.sandbox), &self.settings, &self.cache, self.tooling);
        Arc::clone(
            narrower.entry(grant.clone()).or_insert_with(|| Arc::new(Self { grant, ..fresh() })),
        )
    }

    pub(crate) fn tooling(&self, ecosystem: Ecosystem) -> &'static dyn Tooling {
        (self.tooling)(ecosystem)
    }

    pub fn messages(&self) -> &Messages {
        let all = Ecosystem::ALL.iter().map(|ecosystem| self.tooling(*ecosystem).patterns());
        self.messages.get_or_init(|| Messages::new(all))
    }

    /// The one that a project gets unless it asks for another.
    pub async fn toolchain(&self, ecosystem: Ecosystem) -> Result<&Arc<Toolchain>> {
        let Settings { toolchains, docker, .. } = &self.settings;
        let usual =
            || self.look_up(ecosystem, toolchains.program(ecosystem), docker.image_for(ecosystem));
        self.found[&ecosystem].usual.get_or_try_init(usual).await
    }

    /// `image` counts only where the sandbox has images.
    pub(crate) async fn look_up(
        &self,
        ecosystem: Ecosystem,
        program: &str,
        image: Option<&str>,
    ) -> Result<Arc<Toolchain>> {
        let tooling = self.tooling(ecosystem);
        let Some(image) = self.sandbox.image(image).await? else {
            return tooling.toolchain(program, Place::Machine).await.map(Arc::new);
        };
        let id: String = image.id.trim_start_matches("sha256:").chars().take(12).collect();
        let place = Place::Image(Arc::clone(&self.sandbox), image, tooling.registry_variables());
        let found = tooling.toolchain(program, place).await?;
        Ok(Arc::new(Toolchain {
            description: format!("{}{IN_IMAGE}{id}", found.description),
            ..found
        }))
    }

    /// The usual one, and then each other version.
    pub async fn toolchains(&self, ecosystem: Ecosystem) -> Result<Vec<Arc<Toolchain>>> {
        let usual = self.toolchain(ecosystem).await?;
        let others =
            self.found[&ecosystem].others.get_or_try_init(|| self.others(ecosystem, usual)).await?;
        Ok([usual].into_iter().chain(others).cloned().collect())
    }

    pub async fn services(&self, toolchain: &Toolchain) -> Result<Arc<Services>> {
        let services = || self.services.lock().unwrap_or_else(PoisonError::into_inner);
        let key = toolchain.place.image().map(|image| image.id.clone()).unwrap_or_default();
        if let Some(known) = services().get(&key) {
            return Ok(Arc::clone(known));
        }
        let available = Arc::new(Services::of(&self.settings.services, &toolchain.place).await?);
        services().insert(key, Arc::clone(&available));
        Ok(available)
    }

    pub async fn registry(&self, ecosystem: Ecosystem) -> Result<&Registry> {
        let find = async || {
            let mut registry = self.configured_registry(ecosystem).await?;
            registry.authenticate(&self.settings.registries, &self.grant)?;
            self.tooling(ecosystem).admit_downloads(&mut registry).await?;
            Ok(registry)
        };
        self.found[&ecosystem].registry.get_or_try_init(find).await
    }

    /// This machine's package manager knows the operator's mirrors, so an image's is asked only in its absence.
    async fn configured_registry(&self, ecosystem: Ecosystem) -> Result<Registry> {
        let (toolchain, tooling) = (self.toolchain(ecosystem).await?, self.tooling(ecosystem));
        if toolchain.place.image().is_some()
            && let Ok(own) =
                tooling.toolchain(self.settings.toolchains.program(ecosystem), Place::Machine).await
        {
            match tooling.registry(&own, toolchain).await {
                Err(EnvError::Blocked(_)) => {}
                outcome => return outcome,
            }
        }
        let is_only_tested =
            tooling.known_files().lockfiles.iter().all(|format| format.by_hand().is_some());
        match tooling.registry(toolchain, toolchain).await {
            // A project with nothing to download needs neither a registry nor a package manager.
            Err(EnvError::Blocked(_)) if is_only_tested => Registry::none(),
            outcome => outcome,
        }
    }

    /// Every toolchain and service that an ecosystem's tests could have here.
    pub async fn inventory(&self, ecosystem: Ecosystem) -> Result<Vec<String>, Fault> {
        let list = async {
            let all = self.toolchains(ecosystem).await?;
            let available = self.services(&all[0]).await?;
            Ok(all
                .iter()
                .map(|one| one.versions())
                .chain(available.names())
                .map(str::to_owned)
                .collect())
        };
        match list.await {
            Err(EnvError::Fault(fault)) => Err(fault),
            outcome => Ok(outcome.unwrap_or_default()),
        }
    }
}

/// Those under a home's `cache`.
pub fn downloads_in(cache: &Path, settings: &Settings) -> Downloads {
    Downloads {
        folder: cache.join("downloads"),
        most_bytes: settings.cache.downloads_mb.saturating_mul(MB),
    }
}
