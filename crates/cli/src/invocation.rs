//! What every command starts from: the home folder, the settings, and a watch for Ctrl-C.

use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use nightmend_config::Settings;
use nightmend_core::text::{Text, one_line};
use nightmend_core::{Fault, ProjectId, Repository};
use nightmend_jobs::{Engine, Lookup};
use nightmend_queue::Links;
use nightmend_server::Api;
use nightmend_store::Store;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::arguments::{Command, Format, Global, Output};
use crate::client::Client;

pub const INTERRUPTED: &str =
    "interrupted; nothing is lost, and the same command carries on from here";

pub const EXPORTS: &str = "exports";
const DATABASE: &str = "nightmend.db";

pub struct Invocation {
    pub home: PathBuf,
    pub settings: Settings,
    pub project: ProjectId,
    /// As given. Only a token can have several.
    pub named_projects: Vec<ProjectId>,
    pub server: Option<String>,
    pub format: Format,
    /// In place of `format`, for a scan's report.
    pub document: Option<Output>,
    pub interrupted: CancellationToken,
    /// Otherwise an unknown project is taken for a misspelling.
    may_make_project: bool,
    /// Whether there is stored state that an interrupted command should get to put in order.
    stateful: AtomicBool,
}

impl Invocation {
    pub fn new(global: &Global, command: &Command) -> Result<Self> {
        let home = home()?;
        let mut settings = load_settings(global.config.as_deref(), &home)?;
        let folder = global
            .advisories
            .clone()
            .or(settings.feeds.folder)
            .filter(|folder| !folder.as_os_str().is_empty());
        settings.feeds.folder = folder.map(std::path::absolute).transpose()?;
        settings.scan.rules.extend_from_slice(&global.rules);
        settings.scan.outside.extend_from_slice(&global.outside);
        settings.model.is_asked_for = global.model.is_some();
        settings.model.name = global.model.clone().or(settings.model.name);
        let interrupted = CancellationToken::new();
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let (mut signal, interrupted) = (signal(kind)?, interrupted.clone());
            tokio::spawn(async move {
                signal.recv().await;
                interrupted.cancel();
            });
        }
        Ok(Self {
            home,
            settings,
            project: global.project.first().cloned().unwrap_or_default(),
            named_projects: global.project.clone(),
            server: global.server.clone().filter(|server| !server.is_empty()),
            format: if global.format == Output::Json { Format::Json } else { Format::Table },
            document: global.format.document(),
            interrupted,
            may_make_project: command.may_make_project(),
            stateful: false.into(),
        })
    }

    pub fn engine(&self) -> Result<Arc<Engine>> {
        self.engine_with(self.settings.clone()).map(Arc::new)
    }

    pub fn engine_with(&self, settings: Settings) -> Result<Engine> {
        create_private(&self.home)?;
        Ok(Engine::new(settings, &self.home.join("cache"), &std::env::current_exe()?))
    }

    /// `actor` is who decides, if not the user's account. A server knows them by their token instead.
    pub async fn client_for(&self, actor: Option<&str>) -> Result<Client> {
        if let Some(server) = &self.server {
            ensure!(
                actor.is_none(),
                "with --server the token says who decides, so leave --actor out"
            );
            return Client::over_http(server, &self.project);
        }
        // A command is gone too soon to signal anyone; the others find its changes by looking.
        let (store, engine) = (self.store().await?, self.engine_with(self.settings.clone())?);
        let engine = Arc::new(if self.is_alone() { engine } else { engine.in_fleet(&store) });
        let api = self.api(&store, Links::default(), &engine);
        Ok(Client::in_process(api, &actor_name(actor), &self.project))
    }

    pub fn api(&self, store: &Store, links: Links, engine: &Arc<Engine>) -> Api {
        let lookup = Arc::new(Lookup { engine: Arc::clone(engine), store: store.clone() });
        Api::new(store.clone(), links, &self.settings, nightmend_jobs::READERS, lookup)
    }

    pub async fn client(&self) -> Result<Client> {
        self.client_for(None).await
    }

    pub async fn store(&self) -> Result<Store> {
        let store = self.open().await?;
        for project in &self.named_projects {
            if self.may_make_project {
                store.acting_as(&actor_name(None)).add_project(project).await?;
            } else {
                ensure!(
                    store.has_project(project).await?,
                    "there is no project `{project}`; check its spelling, or make it with `run` or `repo add`"
                );
            }
        }
        Ok(store)
    }

    async fn open(&self) -> Result<Store> {
        ensure!(
            self.server.is_none(),
            "this command works on this machine, not through a server; leave out --server and NIGHTMEND_SERVER"
        );
        create_private(&self.home)?;
        self.stateful.store(true, Ordering::Relaxed);
        let path = self.home.join(DATABASE);
        let store = match self.settings.database.url.as_deref().filter(|url| !url.is_empty()) {
            // The URL may hold a password, so it is never repeated.
            Some(url) => {
                ensure!(url.starts_with("postgres"), "`database.url` must start with postgres://");
                Store::open(url)
                    .await
                    .context("cannot open the database that `database.url` names")?
            }
            None => Store::open_file(&path)
                .await
                .with_context(|| format!("cannot open {}", path.display()))?,
        };
        nightmend_jobs::take_stored_files(&self.home, &store).await?;
        Ok(store)
    }

    /// This machine's own store, if one was ever made and has the project. A fleet's is not opened unasked.
    pub async fn existing_store(&self) -> Result<Option<Store>> {
        if self.is_alone() && self.home.join(DATABASE).exists() {
            let store = self.open().await?;
            Ok(store.has_project(&self.project).await?.then_some(store))
        } else {
            Ok(None)
        }
    }

    /// The beginning of a command that reaches the same records as this one.
    pub fn program(&self) -> String {
        let server = self.server.iter().map(|server| format!(" --server {}", quoted(server)));
        let project = self.named_projects.first().map(|project| format!(" --project {project}"));
        [program()].into_iter().chain(server).chain(project).collect()
    }

    /// Whether no fleet stands behind the records, so that a command must run its own jobs.
    pub fn is_alone(&self) -> bool {
        self.server.is_none() && self.settings.database.url.as_deref().is_none_or(str::is_empty)
    }

    /// Checks every target before any work starts, and returns each as it is stored.
    pub async fn stored_repositories(
        &self,
        targets: &[String],
    ) -> Result<(Store, Vec<Repository>)> {
        let (given, store, mut stored) =
            (self.repositories(targets)?, self.store().await?, Vec::new());
        for repository in &given {
            stored.push(store.add_repository(repository).await?);
        }
        Ok((store, stored))
    }

    /// Returns well after an interrupted role should have ended.
    pub async fn overdue(&self) {
        self.interrupted.cancelled().await;
        tokio::time::sleep(Duration::from_secs(
            self.settings.queue.drain_seconds.saturating_add(15),
        ))
        .await;
    }

    pub fn grace(&self) -> Duration {
        Duration::from_secs(if self.stateful.load(Ordering::Relaxed) { 10 } else { 0 })
    }

    /// Checks every target before any work starts.
    pub fn repositories(&self, targets: &[String]) -> Result<Vec<Repository>> {
        targets.iter().map(|given| self.repository(given)).collect()
    }

    pub fn repository(&self, target: &str) -> Result<Repository> {
        Ok(Repository::new(&self.project, nightmend_git::parse_target(target)?))
    }
}

/// The name given, or else the user's account.
pub fn actor_name(given: Option<&str>) -> String {
    let uid = nix::unistd::getuid();
    let given = given.map(|name| one_line(name, 100)).filter(|name| !name.is_empty());
    let account = || Some(nix::unistd::User::from_uid(uid).ok()??.name);
    given.or_else(account).unwrap_or_else(|| format!("uid {uid}"))
}

fn home() -> Result<PathBuf> {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let data =
        || variable("XDG_DATA_HOME").or_else(|| Some(std::env::home_dir()?.join(".local/share")));
    let home = variable("NIGHTMEND_HOME").or_else(|| Some(data()?.join("nightmend")));
    Ok(std::path::absolute(home.context("there is no home folder; set NIGHTMEND_HOME")?)?)
}

/// It holds copies of private repositories.
fn create_private(home: &Path) -> Result<()> {
    let create = || {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(home)?;
        // Keeps git, and our own walk, out of it if it lies inside a target.
        let ignore = home.join(".gitignore");
        if !ignore.exists() && home.read_dir()?.next().is_none() {
            std::fs::write(ignore, "*\n")?;
        }
        // A home that was there before keeps its own permissions.
        private_folder(&home.join("cache"))?;
        let exports = home.join(EXPORTS);
        if exports.exists() { private_folder(&exports) } else { Ok(()) }
    };
    create().map_err(|error| {
        anyhow!(
            "{}; NIGHTMEND_HOME chooses another folder",
            Fault::io(format!("use {}", home.display()), &error)
        )
    })
}

/// Makes sure of a folder that only its owner can enter.
pub fn private_folder(folder: &Path) -> std::io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let metadata = folder.metadata()?;
    // A volume that is mounted there may be another account's to set.
    if metadata.mode() & 0o077 != 0 && metadata.uid() == nix::unistd::geteuid().as_raw() {
        std::fs::set_permissions(folder, PermissionsExt::from_mode(0o700))?;
    }
    Ok(())
}

fn load_settings(named: Option<&Path>, home: &Path) -> Result<Settings> {
    let path = named.map_or_else(|| home.join("config.toml"), Path::to_owned);
    let text = match std::fs::read(&path) {
        Ok(bytes) => {
            Text::decode(&bytes).map_err(|error| anyhow!("{} {error}", path.display()))?.unix()
        }
        Err(_) if named.is_none() && !path.exists() => String::new(),
        Err(error) => {
            return Err(anyhow!("cannot read the settings in {}: {error}", path.display()));
        }
    };
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    Ok(Settings::load(&text, variables)?)
}

/// How to call this very binary, so that a suggested command can be pasted as it is.
fn program() -> String {
    let Ok(own) = std::env::current_exe() else { return "nightmend".to_owned() };
    let path = std::env::var_os("PATH").unwrap_or_default();
    let first = std::env::split_paths(&path)
        .find_map(|folder| folder.join("nightmend").canonicalize().ok());
    if first.as_ref() == Some(&own) {
        return "nightmend".to_owned();
    }
    let nearby = std::env::current_dir()
        .ok()
        .and_then(|here| own.strip_prefix(here).ok().map(Path::to_owned));
    quoted(&nearby.filter(|path| path.components().count() > 1).unwrap_or(own).to_string_lossy())
}

/// As one word for a shell.
pub fn quoted(word: &str) -> String {
    let plain = word.chars().all(|c| c.is_alphanumeric() || "/._-:@+~".contains(c));
    if plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
