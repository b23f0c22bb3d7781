//! What a process's jobs share: settings, caches on disk, and the sandbox.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use nightmend_core::finding::Problem;
use nightmend_core::hold::Stance;
use nightmend_core::job::{Base, Stop};
use nightmend_core::settings::{Git, HostCredential, MB, SandboxKind, SandboxSettings, Settings};
use nightmend_core::stage::Fault;
use nightmend_core::target::{Repository, TargetKind};
use nightmend_ecosystems::Toolbox;
use nightmend_forge::Forges;
use nightmend_git::{GitError, Mirror};
use nightmend_llm::{LlmError, Model};
use nightmend_queue::JobContext;
use nightmend_sandbox::{Bubblewrap, Command, Docker, Observed, Sandbox, Unavailable};
use nightmend_scan::advisories::{Feeds, Supplier};
use nightmend_scan::{Inspector, Kinds, Outside, Scanner};
use nightmend_store::Store;
use tokio::sync::OnceCell;

use crate::advisories::SharedAdvisories;
use crate::{JobError, Result, blocking};

const WAIT_FOR_ADVISORIES: Duration = Duration::from_secs(5);

type Scanners = (Arc<Inspector>, Option<Arc<Outside>>);

pub struct Engine {
    pub settings: Settings,
    pub(crate) forges: Forges,
    /// Everything in it can be made again.
    pub(crate) cache: PathBuf,
    /// The binary that sandboxes and parsers use as their helper.
    helper: PathBuf,
    toolbox: Arc<OnceCell<Toolbox>>,
    model: OnceLock<Result<Option<Model>, LlmError>>,
    kinds: Kinds,
    scanners: Arc<OnceCell<Scanners>>,
    /// For projects whose policies choose otherwise, by what they choose.
    pub(crate) variants: Mutex<HashMap<String, Arc<Self>>>,
    /// Set in a worker, whose jobs come from other people.
    fleet: Option<Store>,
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
        Feeds::new(&self.settings.feeds, &self.cache.join("advisories"))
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
    pub async fn scanner(&self, stance: Stance) -> Result<Scanner> {
        let prepare = async || {
            let Settings { scan, limits, sandbox, .. } = &self.settings;
            let inspector = Inspector::new(self.kinds, &scan.rules, limits, &self.helper)
                .map_err(|error| JobError::Invalid(error.to_string()))?;
            let mut outside = None;
            if Outside::is_wanted(scan).map_err(JobError::Invalid)? {
                let caps = SandboxSettings {
                    memory_mb: scan.outside_memory_mb,
                    command_seconds: scan.outside_seconds,
                    ..sandbox.clone()
                };
                let toolbox = self.start_toolbox(&caps).await?;
                outside = Some(Arc::new(Outside::new(scan, self.feeds().archives(), toolbox)));
            }
            Ok::<_, JobError>((Arc::new(inspector), outside))
        };
        let (inspector, outside) = self.scanners.get_or_try_init(prepare).await?.clone();
        let feeds: Box<dyn Supplier> = match self.shared_advisories() {
            Some(shared) => Box::new(shared),
            None => Box::new(self.feeds()),
        };
        Ok(Scanner::new(feeds, inspector, outside, stance))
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
    pub async fn toolbox(&self) -> Result<&Toolbox, Unavailable> {
        self.toolbox.get_or_try_init(|| self.start_toolbox(&self.settings.sandbox)).await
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
        Ok(Toolbox::new(sandbox, &self.settings, &self.cache.join("tools")))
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
        Ok(self.forges.place(&repository.target.location).map(drop)?)
    }

    pub(crate) fn require_configured_host(&self, url: &str) -> Result<()> {
        let git = &self.settings.git;
        if self.fleet.is_some() && !git.hosts.is_empty() && git.host_of(url).is_none() {
            return Err(JobError::Invalid(format!(
                "{url} is on none of this worker's `git.hosts`"
            )));
        }
        Ok(())
    }

    /// The job's repository, if this process may work on it.
    pub(crate) async fn repository(&self, context: &JobContext) -> Result<Repository> {
        let id = context.job.repository.as_ref();
        let id = id.ok_or_else(|| JobError::Invalid("the job names no repository".to_owned()))?;
        let repository = context.store.repository(&context.job.project, id).await?;
        if repository.target.kind != TargetKind::Graph {
            self.require_configured_host(&repository.target.location)?;
        }
        Ok(repository)
    }

    /// The git settings, with an App's token for this URL if that is how it is reached.
    pub(crate) async fn git_access(&self, url: &str, fresh: bool) -> Result<Git> {
        let mut git = self.settings.git.clone();
        if let Some((entry, credential)) =
            self.settings.git.credential_entry(url).filter(|(_, own)| own.app_id.is_some())
        {
            let minted = self.forges.place(url)?.forge.git_token(fresh).await?;
            git.credentials
                .insert(entry.to_owned(), HostCredential { minted, ..credential.clone() });
        }
        Ok(git)
    }

    /// The job's repository, once there are advisories to scan it with.
    pub(crate) async fn admit(&self, context: &JobContext) -> Result<Repository> {
        let repository = self.repository(context).await?;
        if let Some(shared) = self.shared_advisories()
            && !shared.are_there().await?
        {
            tracing::warn!("waiting for a scheduler to store the advisories");
            return Err(JobError::Stop(Stop::Snooze(WAIT_FOR_ADVISORIES)));
        }
        Ok(repository)
    }

    /// It is not evicted while the value lives.
    pub(crate) fn mirror(&self, repository: &Repository) -> Result<Mirror> {
        Ok(Mirror::open(
            &self.cache.join("mirrors").join(repository.id.as_str()),
            &self.settings.limits,
        )?)
    }

    pub async fn trim_cache(&self) -> Result<u64> {
        let (folder, most) =
            (self.cache.join("mirrors"), self.settings.cache.mirrors_mb.saturating_mul(MB));
        blocking(move || Ok(nightmend_git::trim_mirrors(&folder, most))).await
    }

    /// Brings the repository as it is now into a mirror.
    pub(crate) async fn update(
        &self,
        mirror: &Mirror,
        repository: &Repository,
    ) -> Result<(Base, Vec<Problem>)> {
        self.update_unless(mirror, repository, None).await
    }

    /// The same, unless the remote is still at the `known` base.
    pub(crate) async fn update_unless(
        &self,
        mirror: &Mirror,
        repository: &Repository,
        known: Option<&Base>,
    ) -> Result<(Base, Vec<Problem>)> {
        let fetch = async |fresh| {
            let (mirror, target, known) =
                (mirror.clone(), repository.target.clone(), known.cloned());
            let git = self.git_access(&target.location, fresh).await?;
            let minted = git != self.settings.git;
            Ok::<_, JobError>((
                blocking(move || mirror.update(&target, &git, known.as_ref())).await,
                minted,
            ))
        };
        match fetch(false).await? {
            // An App's token can be revoked before its time.
            (Err(JobError::Git(GitError::Denied { .. })), true) => fetch(true).await?.0,
            (outcome, _) => outcome,
        }
    }

    /// Keeps to the rate limit of the repository's host.
    pub(crate) async fn take_turn(
        &self,
        context: &JobContext,
        repository: &Repository,
    ) -> Result<()> {
        let git = &self.settings.git;
        let interval = Duration::from_secs(60).checked_div(git.fetches_per_minute);
        let Some((host, interval)) = git.host_of(&repository.target.location).zip(interval) else {
            return Ok(());
        };
        context.take_turn(&format!("fetch {host}"), interval).await.map_err(JobError::Stop)
    }

    /// Whether the mirror has a base, fetching it if need be. Some hosts give out only their heads.
    pub(crate) async fn obtain(
        &self,
        context: &JobContext,
        mirror: &Mirror,
        repository: &Repository,
        base: &Base,
    ) -> Result<bool> {
        if mirror.has_tree(&base.tree) {
            return Ok(true);
        }
        self.take_turn(context, repository).await?;
        if self.update(mirror, repository).await?.0.tree != base.tree
            && let Some(commit) = base.commit.clone()
        {
            let (mirror, url, git) = (
                mirror.clone(),
                repository.target.location.clone(),
                self.git_access(&repository.target.location, false).await?,
            );
            if let Err(error) = blocking(move || mirror.fetch_commit(&url, &commit, &git)).await {
                tracing::debug!(%error, "the base cannot be fetched");
            }
        }
        Ok(mirror.has_tree(&base.tree))
    }
}
