//! The limits that a project or the operator sets on the releases that an upgrade may take.

mod cutoff;
mod runtime;

use nightmend_core::package::Ecosystem;
use nightmend_core::time::{self, DAY, Millis};
use serde::{Deserialize, Serialize};

pub(crate) use cutoff::{Cutoff, of_npm, of_operators_uv};
pub(crate) use runtime::lowest;

use crate::version::Version;
use crate::{EnvError, Release, TestEnv};
use runtime::Minimum;

/// Why an upgrade cannot be made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Obstacle {
    pub reason: String,
    /// Time alone will remove it.
    pub is_temporary: bool,
}

impl From<String> for Obstacle {
    fn from(reason: String) -> Self {
        Self { reason, is_temporary: false }
    }
}

pub struct ProjectLimits {
    ecosystem: Ecosystem,
    cutoffs: Vec<Cutoff>,
    minimum: Option<Minimum>,
    /// Packages that the project's users never install, so that its minimum runtime does not bind them.
    for_development: Vec<String>,
}

impl ProjectLimits {
    async fn of(env: &TestEnv<'_>) -> Result<Self, EnvError> {
        let (project, days) = (env.project, env.toolbox.settings.fix.min_release_days);
        let mut cutoffs = cutoff::of_project(&*env.files, project);
        cutoffs.extend(env.registry().await?.cutoffs.iter().cloned());
        cutoffs.extend(Cutoff::in_days(&days.to_string(), "`fix.min_release_days`"));
        // Cargo, uv and Poetry hold everything that they lock to the minimum.
        let is_lenient = project.ecosystem() == Ecosystem::Npm || project.manager.floats();
        let entries = Vec::from_iter(env.entries().filter(|_| is_lenient));
        let (dev, shipped): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|entry| entry.dev == Some(true));
        let dev = dev.into_iter().map(|entry| entry.name.clone());
        Ok(Self {
            ecosystem: project.ecosystem(),
            cutoffs,
            minimum: Minimum::of(env),
            for_development: dev
                .filter(|name| shipped.iter().all(|one| one.name != *name))
                .collect(),
        })
    }

    /// The strictest of the cut-offs.
    pub fn before(&self) -> Option<Millis> {
        self.cutoffs.iter().filter(|cutoff| cutoff.is_general()).map(Cutoff::moment).min()
    }

    /// What rules out `release`. One that is `locked` may have passed the minimum runtime already.
    pub fn obstacle(
        &self,
        name: &str,
        release: &Release,
        locked: Option<&Release>,
    ) -> Option<Obstacle> {
        let subject = format!("{name} {}", release.version);
        let minimum =
            self.minimum.as_ref().filter(|_| !self.for_development.iter().any(|dev| dev == name));
        if let Some(cause) = minimum.and_then(|one| one.objection(self.ecosystem, release, locked))
        {
            return Some(format!("{subject} {cause}").into());
        }
        let binding = self.cutoffs.iter().filter(|cutoff| cutoff.rules_out(name, release));
        Some(binding.min_by_key(|cutoff| (cutoff.is_age(), cutoff.moment()))?.obstacle(&subject))
    }
}

impl TestEnv<'_> {
    pub async fn limits(&self) -> Result<&ProjectLimits, EnvError> {
        self.limits.get_or_try_init(|| ProjectLimits::of(self)).await
    }

    /// The newest release of a package manager that a project `admits`, and that is old enough to trust.
    pub(crate) async fn tool_release(
        &self,
        name: &str,
        admits: &(dyn Fn(&Version) -> bool + Sync),
        wanted: &str,
    ) -> Result<Version, EnvError> {
        let days = Millis::from(self.toolbox.settings.fix.min_release_days);
        let (releases, before) = (self.catalogue.releases(name).await?, time::now() - days * DAY);
        let found = releases
            .iter()
            .rfind(|one| one.is_stable() && one.came_before(Some(before)) && admits(&one.version));
        found.map(|one| one.version.clone()).ok_or_else(|| {
            EnvError::Blocked(format!(
                "the project asks for {name} {wanted}, and the registry has no such release that is older than `fix.min_release_days`"
            ))
        })
    }

    /// What rules out moving a package to this version, from the newest locked one below it.
    pub async fn obstacle(&self, name: &str, to: &Version) -> Result<Option<Obstacle>, EnvError> {
        if let Some(cause) = self.malice(name, to).await? {
            return Ok(Some(cause.into()));
        }
        let releases = self.catalogue.releases(name).await?;
        let find = |version: &Version| releases.iter().find(|one| one.version == *version);
        let Some(release) = find(to) else { return Ok(None) };
        let published = self.catalogue.date(name, to.as_str()).await?;
        let locked = self.entries().filter(|entry| entry.name == name);
        let locked =
            locked.filter_map(|entry| Version::parse(self.project.ecosystem(), &entry.version));
        let from = locked.filter(|version| version <= to).max();
        let dated = Release { published, ..release.clone() };
        Ok(self.limits().await?.obstacle(name, &dated, from.as_ref().and_then(find)))
    }
}
