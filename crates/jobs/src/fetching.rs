//! Bringing a job's repository into this worker's mirror of it.

use std::time::Duration;

use nightmend_config::{Git, HostCredential, MB};
use nightmend_core::metrics::process::CACHE_SIZE;
use nightmend_core::{Base, Problem, Repository, TargetKind};
use nightmend_git::{GitError, Mirror};
use nightmend_queue::JobContext;
use nightmend_sandbox::{Downloads, Layers};

use crate::{Engine, JobError, Result, blocking};

impl Engine {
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
            let minted = self.forges.connect(url)?.forge.git_token(fresh).await?;
            git.credentials
                .insert(entry.to_owned(), HostCredential { minted, ..credential.clone() });
        }
        Ok(git)
    }

    /// It is not evicted while the value lives.
    pub fn mirror(&self, repository: &Repository) -> Result<Mirror> {
        Ok(Mirror::open(
            &self.cache.join("mirrors").join(repository.id.as_str()),
            &self.settings.limits,
        )?)
    }

    pub fn layers(&self) -> Layers {
        let most_bytes = self.settings.cache.environments_mb.saturating_mul(MB);
        Layers { folder: self.cache.join("environments"), most_bytes }
    }

    pub fn downloads(&self) -> Downloads {
        nightmend_testenv::downloads_in(&self.cache, &self.settings)
    }

    pub async fn trim_cache(&self) -> Result<()> {
        let (mirrors, layers, downloads) =
            (self.cache.join("mirrors"), self.layers(), self.downloads());
        let most = self.settings.cache.mirrors_mb.saturating_mul(MB);
        blocking(move || {
            CACHE_SIZE.set(["mirrors"], nightmend_cache::trim(&mirrors, most) as f64);
            layers.trim();
            downloads.trim();
            Ok(())
        })
        .await
    }

    /// Brings the repository as it is now into a mirror, unless it is still at the `known` base.
    pub(crate) async fn update(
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
        context.acquire_permit(&format!("fetch {host}"), interval).await.map_err(JobError::Stop)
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
        if self.update(mirror, repository, None).await?.0.tree != base.tree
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
