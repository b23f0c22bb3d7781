//! What a patch may do to its files.

use async_trait::async_trait;
use nightmend_core::{FileChange, Files, Move};
use nightmend_packages::judge::{Cheat, Guarded};
use nightmend_packages::{Entry, Project};
use nightmend_testenv::{EnvError, Result, TestEnv};

use super::modfile::ModFile;
use super::{Go, MODULE, SUMS, followers, go, lock, vendor};
use crate::support::{CopyKind, Generated, Snapshot, Support, one_by_one};

#[async_trait]
impl Support for Go {
    fn guarded(&self) -> &'static Guarded {
        &GUARDED
    }

    fn follows_lockfile(&self, revision: Snapshot<'_>, path: &str) -> bool {
        followers::module_of(revision, path).is_some()
    }

    fn follower_objection(
        &self,
        base: Snapshot<'_>,
        candidate: Snapshot<'_>,
        file: &FileChange,
    ) -> Option<String> {
        followers::objection(base, candidate, file)
    }

    fn advice_for_unlisted(&self, package: &str) -> Option<&'static str> {
        (package == lock::STANDARD_LIBRARY).then_some(
            "this is Go's own library; raise the `toolchain` line, and build with that release",
        )
    }

    /// Go still selects a module that another requires, on any platform.
    fn builds_dropped_packages(&self) -> bool {
        true
    }

    async fn returning_package(
        &self,
        env: &TestEnv<'_>,
        dropped: &[Move],
    ) -> Result<Option<String>> {
        let path = env.project.path(MODULE);
        env.write_plain(&[path.clone(), env.project.path(SUMS)])?;
        env.fetch(go(env, "mod tidy -e").await?).await?;
        let tidied = env.read(&path)?;
        let file = ModFile::parse(&tidied)
            .map_err(|cause| EnvError::Blocked(format!("{path} {cause}")))?;
        let sums = env.read(&env.project.path(SUMS)).unwrap_or_default();
        let mut needed = lock::lockfile(&file, SUMS, &sums).entries.into_iter();
        let back = needed.find(|entry| dropped.iter().any(|moved| moved.package == entry.name));
        Ok(back.map(|Entry { name, version, .. }| {
            format!("{name} is no longer listed, but `go mod tidy` brings back {version}")
        }))
    }

    /// The install allows for how releases of Go word their list of what is vendored.
    fn copies(&self) -> CopyKind {
        CopyKind::CheckedOnInstall
    }

    fn generated_paths(&self, files: &dyn Files, project: &Project) -> Vec<String> {
        Vec::from_iter(vendor::folder(files, project))
    }

    async fn generate(&self, env: &TestEnv<'_>) -> Result<Generated> {
        Ok(one_by_one(vendor::fresh(env).await?))
    }
}

const GUARDED: Guarded = Guarded {
    configuration: "go.work",
    linter_configuration: ".golangci.*",
    tests: "*_test.go",
    cheats: &[
        (Cheat::SuppressionComment, "lint:ignore | nolint"),
        (Cheat::DetectsTests, r"testing\.Testing\("),
    ],
    ..Guarded::NONE
};
