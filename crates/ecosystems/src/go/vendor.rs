//! The copies of its dependencies that a module may keep in `vendor`.

use nightmend_core::files::{Edits, Files};
use nightmend_core::text::first_few;
use nightmend_sandbox::ROOT;

use super::{MODULE, SUMS, go};
use crate::{Project, Site, Trouble};

/// Outside the checkout: what Go would vendor now.
const FRESH: &str = "vendored";

pub(crate) fn folder(files: &dyn Files, project: &Project) -> Option<String> {
    files.has(&project.path("vendor/modules.txt")).then(|| project.path("vendor"))
}

pub(super) fn is_used(site: &Site<'_>) -> bool {
    folder(&*site.files, site.project).is_some()
}

/// What Go would vendor, by path in the repository.
pub(crate) async fn fresh(site: &Site<'_>) -> Result<Edits, Trouble> {
    site.write_plain(&[MODULE, SUMS].map(|name| site.project.path(name)))?;
    site.fetch(go(site, &format!("mod vendor -o {ROOT}/{FRESH}")).await?).await?;
    Ok(site.collect(FRESH, &site.project.path("vendor")))
}

fn committed<'s>(site: &'s Site<'_>) -> impl Iterator<Item = String> + 's {
    site.own_paths().filter(|path| path.starts_with("vendor/")).map(|path| site.project.path(path))
}

/// Go checks no vendored file against `go.sum`, so a patch could hide anything there.
pub(super) async fn require_unaltered(site: &Site<'_>) -> Result<(), Trouble> {
    let fresh = fresh(site).await?;
    // Releases of Go differ in how they word the list, which Go itself checks against `go.mod`.
    let list = site.project.path("vendor/modules.txt");
    let altered = committed(site)
        .filter(|path| *path != list && site.files.bytes(path).ok().as_ref() != fresh.get(path));
    let missing = fresh.keys().filter(|path| path.ends_with(".go") && !site.files.has(path));
    match first_few(altered.chain(missing.cloned()), 3).as_str() {
        "" => Ok(()),
        paths => Err(Trouble::Blocked(format!("`go mod vendor` would change {paths}; run it"))),
    }
}
