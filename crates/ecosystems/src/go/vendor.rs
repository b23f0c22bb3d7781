//! The copies of its dependencies that a module may keep in `vendor`.

use std::collections::BTreeSet;

use nightmend_core::files::Edits;
use nightmend_core::paths;
use nightmend_core::text::first_few;
use nightmend_sandbox::ROOT;

use super::go;
use crate::{Site, Trouble};

/// Outside the checkout: what Go would vendor now.
const FRESH: &str = "vendored";

pub(super) fn is_used(site: &Site<'_>) -> bool {
    site.has("vendor/modules.txt")
}

/// What Go would vendor, by path in the repository.
async fn fresh(site: &Site<'_>) -> Result<Edits, Trouble> {
    site.fetch(go(site, &format!("mod vendor -o {ROOT}/{FRESH}")).await?).await?;
    let (mut files, mut pending) = (Edits::new(), vec![String::new()]);
    while let Some(path) = pending.pop() {
        let full = format!("{FRESH}/{path}");
        match site.workspace.read(full.trim_end_matches('/')) {
            Some(content) => {
                _ = files.insert(site.project.path(&format!("vendor/{path}")), content)
            }
            None => {
                let names = site.workspace.list(full.trim_end_matches('/'));
                pending.extend(names.iter().map(|name| paths::join(&path, name)));
            }
        }
    }
    Ok(files)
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

/// The changes to `vendor` that follow from the `go.mod` in the sandbox.
pub(super) async fn renew(site: &Site<'_>) -> Result<Edits, Trouble> {
    let mut fresh = fresh(site).await?;
    let gone: BTreeSet<String> = committed(site).filter(|path| !fresh.contains_key(path)).collect();
    if !gone.is_empty() {
        return Err(Trouble::Blocked(format!(
            "it removes {}, and nightmend's upgrades delete no file; use `go get` and `go mod vendor`",
            first_few(gone, 2)
        )));
    }
    fresh.retain(|path, content| site.files.bytes(path).ok().as_ref() != Some(content));
    Ok(fresh)
}
