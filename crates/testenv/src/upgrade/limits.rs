//! Holding a release against the project's limits and the operator's.

use nightmend_core::Move;
use nightmend_core::time::{self, DAY, Millis};
use nightmend_packages::age_limit::AgeLimit;
use nightmend_packages::{Obstacle, ProjectLimits, Release, Version};

use crate::env::TestEnv;
use crate::error::{EnvError, Result};

impl TestEnv<'_> {
    pub async fn limits(&self) -> Result<&ProjectLimits> {
        self.limits.get_or_try_init(|| self.read_limits()).await
    }

    async fn read_limits(&self) -> Result<ProjectLimits> {
        let days = self.toolbox.settings.fix.min_release_days;
        let mut age_limits = self.runtime.age_limits(&*self.files, self.project);
        age_limits.extend(self.registry().await?.age_limits.iter().cloned());
        age_limits.extend(AgeLimit::in_days(&days.to_string(), "`fix.min_release_days`"));
        let entries = self.entries().filter(|_| !self.manager().holds_all_to_minimum());
        let (dev, shipped): (Vec<_>, Vec<_>) = entries.partition(|entry| entry.dev == Some(true));
        let dev = dev.into_iter().map(|entry| entry.name.clone());
        Ok(ProjectLimits {
            ecosystem: self.project.ecosystem(),
            age_limits,
            minimum: self.runtime.minimum(self),
            for_development: dev
                .filter(|name| shipped.iter().all(|one| one.name != *name))
                .collect(),
        })
    }

    /// The newest release of a package manager that a project `admits`, and that is old enough to trust.
    pub async fn tool_release(
        &self,
        name: &str,
        admits: &(dyn Fn(&Version) -> bool + Sync),
        wanted: &str,
    ) -> Result<Version> {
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

    /// The base cannot say what a package is for that an upgrade has only just brought.
    pub(super) fn note_purposes(&self, moves: &[Move]) {
        let exempt =
            moves.iter().filter(|moved| moved.dev && !self.manager().holds_all_to_minimum());
        self.record().for_development = exempt.map(|moved| moved.package.clone()).collect();
    }

    /// What rules out moving a package to this version, from the newest locked one below it.
    pub async fn obstacle(&self, name: &str, to: &Version) -> Result<Option<Obstacle>> {
        if let Some(cause) = self.why_malicious(name, to).await? {
            return Ok(Some(cause.into()));
        }
        let releases = self.catalogue.releases(name).await?;
        let find = |version: &Version| releases.iter().find(|one| one.version == *version);
        let Some(release) = find(to) else { return Ok(None) };
        let published = self.catalogue.date(name, to.as_str()).await?;
        let locked = self.entries().filter(|entry| entry.name == name);
        let locked = locked.filter_map(|entry| self.runtime.version(&entry.version));
        let from = locked.filter(|version| version <= to).max();
        let runtime =
            release.runtime.clone().filter(|_| !self.record().for_development.contains(name));
        let dated = Release { published, runtime, ..release.clone() };
        Ok(self.limits().await?.obstacle(name, &dated, from.as_ref().and_then(find)))
    }
}
