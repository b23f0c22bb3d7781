//! What every command starts from: the home folder, the settings, and a watch for Ctrl-C.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use nightmend_core::ids::ProjectId;
use nightmend_core::settings::Settings;
use nightmend_core::stage::Fault;
use nightmend_core::target::Repository;
use nightmend_core::text::Text;
use nightmend_jobs::Engine;
use nightmend_store::Store;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::arguments::{Format, Global};

pub const INTERRUPTED: &str =
    "interrupted; nothing is lost, and the same command carries on from here";

pub struct Invocation {
    pub home: PathBuf,
    pub settings: Settings,
    pub project: ProjectId,
    pub format: Format,
    pub interrupted: CancellationToken,
    /// Whether there is stored state that an interrupted command should get to put in order.
    stateful: AtomicBool,
}

impl Invocation {
    pub fn new(global: &Global) -> Result<Self> {
        let home = home()?;
        let mut settings = load_settings(global.config.as_deref(), &home)?;
        let folder = global
            .advisories
            .clone()
            .or(settings.feeds.folder)
            .filter(|folder| !folder.as_os_str().is_empty());
        settings.feeds.folder = folder.map(std::path::absolute).transpose()?;
        let plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        ensure!(
            (1..=64).contains(&global.project.len()) && global.project.chars().all(plain),
            "a project's id is up to 64 letters, digits, dots and dashes"
        );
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
            project: global.project.as_str().into(),
            format: global.format,
            interrupted,
            stateful: false.into(),
        })
    }

    pub fn engine(&self) -> Result<Arc<Engine>> {
        self.engine_with(self.settings.clone())
    }

    pub fn engine_with(&self, settings: Settings) -> Result<Arc<Engine>> {
        create_private(&self.home)?;
        Ok(Arc::new(Engine::new(settings, &self.home.join("cache"), &std::env::current_exe()?)))
    }

    pub async fn store(&self) -> Result<Store> {
        create_private(&self.home)?;
        self.stateful.store(true, Ordering::Relaxed);
        let path = self.home.join("nightmend.db");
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
        store.add_project(&self.project).await?;
        Ok(store)
    }

    pub fn grace(&self) -> Duration {
        Duration::from_secs(if self.stateful.load(Ordering::Relaxed) { 10 } else { 0 })
    }

    /// Checks every target before any work starts.
    pub fn repositories(&self, targets: &[String]) -> Result<Vec<Repository>> {
        targets
            .iter()
            .map(|given| Ok(Repository::new(&self.project, nightmend_git::parse_target(given)?)))
            .collect()
    }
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
        if ignore.exists() || home.read_dir()?.next().is_some() {
            Ok(())
        } else {
            std::fs::write(ignore, "*\n")
        }
    };
    create().map_err(|error| {
        anyhow!(
            "{}; NIGHTMEND_HOME chooses another folder",
            Fault::io(format!("use {}", home.display()), &error)
        )
    })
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
