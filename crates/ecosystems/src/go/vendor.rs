//! The copies of its dependencies that a module may keep in `vendor`.

use nightmend_core::text::first_few;
use nightmend_core::{Edits, Files};
use nightmend_packages::Project;
use nightmend_sandbox::ROOT;
use nightmend_testenv::{EnvError, Result, TestEnv};

use super::{MODULE, SUMS, go};

/// Outside the checkout: what Go would vendor now.
const FRESH: &str = "vendored";

pub(crate) fn folder(files: &dyn Files, project: &Project) -> Option<String> {
    files.has(&project.path("vendor/modules.txt")).then(|| project.path("vendor"))
}

pub(super) fn is_used(env: &TestEnv<'_>) -> bool {
    folder(&*env.files, env.project).is_some()
}

/// What Go would vendor, by path in the repository.
pub(crate) async fn fresh(env: &TestEnv<'_>) -> Result<Edits> {
    env.write_plain(&[MODULE, SUMS].map(|name| env.project.path(name)))?;
    env.fetch(go(env, &format!("mod vendor -o {ROOT}/{FRESH}")).await?).await?;
    Ok(env.collect(FRESH, &env.project.path("vendor")))
}

/// Go checks no vendored file against `go.sum`, so a patch could hide anything there.
pub(super) async fn require_unaltered(env: &TestEnv<'_>) -> Result<()> {
    let fresh = fresh(env).await?;
    // Releases of Go differ in how they word the list, which Go itself checks against `go.mod`.
    let list = env.project.path("vendor/modules.txt");
    let committed = env.own_paths().filter(|path| path.starts_with("vendor/"));
    let altered = committed
        .map(|path| env.project.path(path))
        .filter(|path| *path != list && env.files.bytes(path).ok().as_ref() != fresh.get(path));
    let missing = fresh.keys().filter(|path| path.ends_with(".go") && !env.files.has(path));
    match first_few(altered.chain(missing.cloned()), 3).as_str() {
        "" => Ok(()),
        paths => Err(EnvError::Blocked(format!("`go mod vendor` would change {paths}; run it"))),
    }
}
