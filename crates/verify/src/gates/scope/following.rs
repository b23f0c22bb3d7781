//! The files that change only because packages moved.

use nightmend_core::files::Files;
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;
use nightmend_ecosystems::{Project, repinned};

use super::protection;
use crate::Revision;
use crate::copies::is_within;

/// The vendored crates and bundles of the projects whose packages a patch moves. They are compared
/// with what the project's own tools generate.
pub(super) struct Regenerated(Vec<String>);

impl Regenerated {
    pub fn of(base: &Revision, candidate: &Revision) -> Self {
        let changed = base.lockfiles.iter().filter(|(path, found)| {
            [Ecosystem::Npm, Ecosystem::Cargo].contains(&found.manager.ecosystem())
                && base.tree.stamp(path) != candidate.tree.stamp(path)
                && !crate::moves::moves(base, candidate, &[path]).is_empty()
        });
        let projects = changed.map(|(path, _)| Project::of_lockfile(&*base.tree, path));
        Self(projects.flat_map(|project| project.generated_paths(&*base.tree)).collect())
    }

    pub fn holds(&self, path: &str) -> bool {
        self.0.iter().any(|place| is_within(place, path))
    }
}

/// The Python packages whose versions a set-up script, a compiler's input or an image changes, if it changes nothing else.
pub(super) fn repins(base: &Revision, candidate: &Revision, path: &str) -> Option<Vec<String>> {
    let name = paths::file_name(path).to_ascii_lowercase();
    let may_pin = name == "setup.py"
        || [".in", ".sh"].iter().any(|end| name.ends_with(end))
        || ["dockerfile", "containerfile", "environment"].iter().any(|word| name.contains(word));
    if !may_pin || protection(path).is_some() {
        return None;
    }
    let names = repinned(&base.tree.text_or_empty(path), &candidate.tree.text_or_empty(path))?;
    let is_package = |name: &String| base.scan.packages.iter().any(|one| one.package.name == *name);
    (!names.is_empty() && names.iter().all(is_package)).then_some(names)
}
