//! What a process's jobs share: settings, caches on disk, and the sandbox.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use nightmend_config::{Feeds as FeedSettings, SandboxKind, SandboxSettings, ScanPolicy, Settings};
use nightmend_core::{Candidate, Fault, Repository, Stop};
use nightmend_ecosystems::READERS;
use nightmend_forge::Forges;
use nightmend_llm::{LlmError, Model};
use nightmend_queue::JobContext;
use nightmend_sandbox::{Bubblewrap, Command, Docker, Observed, Sandbox, Unavailable};
use nightmend_scan::advisories::{FeedSource, Feeds};
use nightmend_scan::{Inspector, Kinds, Outside, Scanner};
use nightmend_store::Store;
use nightmend_testenv::Toolbox;
use tokio::sync::OnceCell;

use crate::shared_advisories::SharedAdvisories;
use crate::{JobError, Result};

const WAIT_FOR_ADVISORIES: Duration = Duration::from_secs(5);

type Scanners = (Arc<Inspector>, Option<Arc<Outside>>);

pub struct Engine {
    pub settings: Settings,
    pub(crate) forges: Forges,
    /// Everything in it can be made again.
    pub(crate) cache: PathBuf,
    /// The binary that sandboxes and parsers use as their helper.
    helper: PathBuf,
    toolbox: Arc<OnceCell<Arc<Toolbox>>>,
    model: OnceLock<Result<Option<Model>, LlmError>>,
    kinds: Kinds,
    scanners: Arc<OnceCell<Scanners>>,
    /// For projects whose policies choose otherwise, by what they choose.
    pub(crate) variants: Mutex<HashMap<String, Arc<Self>>>,
    /// Set in a worker, whose jobs come from other people.
    pub(crate) fleet: Option<Store>,
    /// Set once the store has been seen to have them.
    has_advisories: OnceLock<()>,
    /// The error of the first job that met a full disk.
    pub full_disk: OnceLock<String>,
}

impl Engine {
    pub fn new(settings: Settings, cache: &Path, helper: &Path) -> Self {
        Self {
            forges: Forges::new(&settings),
            settings,
            cache: cache.to_owned(),
            helper: helper.to_owned(),
            toolbox: Arc::default(),
            model: OnceLock::new(),
            kinds: Kinds::ALL,
            scanners: Arc::default(),
            variants: Mutex::default(),
            fleet: None,
            has_advisories: OnceLock::new(),
            full_disk: OnceLock::new(),
        }
    }

    /// One that shares this one's sandbox and scanners.
    pub(crate) fn with_settings(&self, settings: Settings) -> Self {
        Self {
            toolbox: Arc::clone(&self.toolbox),
            scanners: Arc::clone(&self.scanners),
            kinds: self.kinds,
            fleet: self.fleet.clone(),
            ..Self::new(settings, &self.cache, &self.helper)
        }
    }

    /// Takes advisories from the store, and fetches only from the configured hosts.
    pub fn in_fleet(self, store: &Store) -> Self {
        Self { fleet: Some(store.clone()), ..self }
    }

    /// For a scan that is not stored: to a stored one, what was not looked for would seem fixed.
    pub fn scanning_only(self, kinds: Kinds) -> Self {
        Self { kinds, ..self }
    }

    pub fn feeds(&self) -> Feeds {
        Feeds::new(&self.settings.feeds, &self.cache.join("advisories"), READERS)
    }

    pub(crate) fn refresh_interval(&self) -> Duration {
        Duration::from_secs(self.settings.feeds.refresh_hours.min(1 << 20) * 3600)
    }

    pub(crate) fn advisories_in(&self, store: &Store) -> SharedAdvisories {
        SharedAdvisories {
            store: store.clone(),
            folder: self.cache.join("advisories/shared"),
            refresh_interval: self.refresh_interval(),
        }
    }

    fn shared_advisories(&self) -> Option<SharedAdvisories> {
        self.fleet
            .as_ref()
            .filter(|_| self.settings.feeds.folder.is_none())
            .map(|store| self.advisories_in(store))
    }

    /// Fails if the operator's rules or outside scanners are not well described.
    pub async fn scanner(&self, scan_policy: ScanPolicy) -> Result<Scanner> {
        let prepare = async || {
            let Settings { scan, limits, sandbox, .. } = &self.settings;
            let inspector = Inspector::new(self.kinds, &scan.rules, limits, &self.helper, READERS)
                .map_err(|error| JobError::Invalid(error.to_string()))?;
            let mut outside = None;
            if Outside::is_wanted(scan).map_err(JobError::Invalid)? {
                let caps = SandboxSettings {
                    memory_mb: scan.outside_memory_mb,
                    command_seconds: scan.outside_seconds,
                    ..sandbox.clone()
                };
                let toolbox = self.start_toolbox(&caps).await?;
                outside = Some(Arc::new(Outside::new(
                    scan,
                    self.feeds().archives(),
                    Box::new(crate::outside_scanners::InSandbox(toolbox)),
                )));
            }
            Ok::<_, JobError>((Arc::new(inspector), outside))
        };
        let (inspector, outside) = self.scanners.get_or_try_init(prepare).await?.clone();
        Ok(Scanner::new(self.feed_source(), inspector, outside, scan_policy))
    }

    pub(crate) fn feed_source(&self) -> Box<dyn FeedSource> {
        match self.shared_advisories() {
            Some(shared) => Box::new(shared),
            None => Box::new(self.feeds()),
        }
    }

    /// Where no folder is named, the one that a candidate was checked against stands in for a download.
    pub(crate) fn feed_source_for(&self, candidate: &Candidate) -> Box<dyn FeedSource> {
        match candidate.advisories_folder.clone().filter(|folder| folder.is_dir()) {
            folder @ Some(_) if self.downloads_advisories() => {
                let feeds = FeedSettings { folder, ..self.settings.feeds.clone() };
                Box::new(Feeds::new(&feeds, &self.cache.join("advisories"), READERS))
            }
            _ => self.feed_source(),
        }
    }

    pub(crate) fn downloads_advisories(&self) -> bool {
        self.fleet.is_none() && self.settings.feeds.folder.is_none()
    }

    pub fn has_model(&self) -> bool {
        self.settings.model.name.as_ref().is_some_and(|name| !name.trim().is_empty())
    }

    /// Fails if none is set, or its provider's variables are not.
    pub fn model(&self) -> Result<&Model> {
        match self
            .model
            .get_or_init(|| Model::new(&self.settings.model, &|name| std::env::var(name).ok()))
        {
            Ok(Some(model)) => Ok(model),
            Ok(None) => Err(JobError::Invalid(
                "no model is set; name one with --model, or as `model.name` in the settings. A policy's `model` must be among `model.choices`"
                    .to_owned(),
            )),
            Err(error) => Err(JobError::Invalid(error.to_string())),
        }
    }

    /// Fails if no sandbox starts here. Repository code never runs without one.
    pub async fn toolbox(&self) -> Result<&Arc<Toolbox>, Unavailable> {
        let start = async || self.start_toolbox(&self.settings.sandbox).await.map(Arc::new);
        self.toolbox.get_or_try_init(start).await
    }

    async fn start_toolbox(&self, caps: &SandboxSettings) -> Result<Toolbox, Unavailable> {
        let folder = self.cache.join("workspaces");
        let sandbox: Arc<dyn Sandbox> = match caps.kind {
            SandboxKind::Bubblewrap => {
                Arc::new(Observed::new(Bubblewrap::probe(caps, &self.helper, &folder).await?))
            }
            SandboxKind::Docker => {
                let docker = Docker::probe(caps, &self.settings.docker, &self.helper, &folder);
                Arc::new(Observed::new(docker.await?))
            }
        };
        Ok(nightmend_ecosystems::toolbox(sandbox, &self.settings, &self.cache))
    }

    /// Whether a sandbox still starts. A command that a person runs reports its faults instead.
    pub(crate) async fn check_machine(&self) -> Result<(), Fault> {
        if self.fleet.is_some() {
            let sandbox = &self.toolbox().await.map_err(Fault::new)?.sandbox;
            sandbox.run(&sandbox.workspace()?, &Command::default().args(["true"])).await?;
        }
        Ok(())
    }

    /// Fails if the settings do not say how to reach this repository's forge.
    pub fn require_forge(&self, repository: &Repository) -> Result<()> {
        Ok(self.forges.connect(&repository.target.location).map(drop)?)
    }

    /// The job's repository, once there are advisories to scan it with.
    pub(crate) async fn admit(&self, context: &JobContext) -> Result<Repository> {
        let repository = self.repository(context).await?;
        if let Some(shared) =
            self.shared_advisories().filter(|_| self.has_advisories.get().is_none())
        {
            if !shared.are_there().await? {
                tracing::warn!("waiting for a scheduler to store the advisories");
                return Err(JobError::Stop(Stop::Snooze(WAIT_FOR_ADVISORIES)));
            }
            self.has_advisories.get_or_init(|| ());
        }
        Ok(repository)
    }
}
