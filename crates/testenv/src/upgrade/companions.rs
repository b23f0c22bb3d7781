//! Two package managers' lockfiles in one folder, which share a manifest and so must follow it together.

use std::sync::Arc;

use nightmend_core::Edits;
use nightmend_packages::{CutOff, Project, Upgrade, is_named, project};

use crate::env::TestEnv;
use crate::error::{EnvError, Result};

impl TestEnv<'_> {
    /// The edits that make these upgrades, in every lockfile that a changed manifest would leave behind.
    pub async fn upgrade(&self, upgrades: &[Upgrade], cut_off: &CutOff) -> Result<Edits> {
        let mut edits = self.manager().upgrade(self, upgrades, cut_off).await?;
        let manifests = self.runtime.known_files().manifests;
        let is_manifest = |path: &String| manifests.iter().any(|name| is_named(path, name));
        if self.manager().floats() || !edits.keys().any(is_manifest) {
            return Ok(edits);
        }
        for other in self.companions(upgrades) {
            let (files, workspace) = (Arc::clone(&self.files), Arc::clone(&self.workspace));
            let mut env =
                TestEnv::new(self.toolbox, self.runtime, &other, self.plan, files, workspace);
            env.blocklist = self.blocklist;
            env.adopt(self.toolchain().await?);
            let stuck = |cause: &str| {
                EnvError::Blocked(format!("{} would be left out of step: {cause}", other.name()))
            };
            let more = match env.manager().upgrade(&env, upgrades, cut_off).await {
                Err(EnvError::Blocked(cause)) => return Err(stuck(&cause)),
                outcome => outcome?,
            };
            for (path, content) in more {
                if *edits.entry(path.clone()).or_insert_with(|| content.clone()) != content {
                    return Err(stuck(&format!("it needs another change to {path}")));
                }
            }
        }
        Ok(edits)
    }

    /// Those that are in step now, and lock a version that is to go.
    fn companions(&self, upgrades: &[Upgrade]) -> Vec<Project> {
        let beside = self.own_paths().filter(|name| !name.contains('/'));
        let found = beside.filter_map(|name| {
            let path = self.project.path(name);
            project::format_of(self.project.reader, &path)?;
            let other = project::of_lockfile(self.project.reader, &*self.files, &path);
            let is_exported = other.name() != path;
            if is_exported
                || self.runtime.manager(&other).floats()
                || self.project.lockfiles.contains(&path)
            {
                return None;
            }
            let lock = other.read(&*self.files, &path).ok()?;
            let is_hit = upgrades.iter().any(|upgrade| {
                let mut own = lock.entries.iter().filter(|entry| entry.name == upgrade.name);
                own.any(|entry| upgrade.from.iter().any(|from| from.as_str() == entry.version))
            });
            (is_hit && lock.problems.is_empty()).then_some(other)
        });
        found.collect()
    }
}
