//! The files that change only because packages moved.

use nightmend_core::Files;
use nightmend_ecosystems::{CopyKind, READERS, Support};

use super::protected::protection;
use crate::Revision;
use crate::copies::is_within;

/// The vendored packages and bundles of the projects whose packages a patch moves. They are compared
/// with what the project's own tools generate.
pub(super) struct Regenerated(Vec<String>);

impl Regenerated {
    pub fn of(base: &Revision, candidate: &Revision) -> Self {
        let changed = base.lockfiles.iter().filter(|(path, found)| {
            nightmend_ecosystems::of(found.reader.ecosystem()).copies()
                != CopyKind::CheckedOnInstall
                && base.tree.stamp(path) != candidate.tree.stamp(path)
                && !crate::moves::moves(base, candidate, &[path]).is_empty()
        });
        let projects = changed.map(|(path, _)| READERS.project_of(&*base.tree, path));
        Self(
            projects
                .flat_map(|project| {
                    nightmend_ecosystems::of(project.ecosystem())
                        .generated_paths(&*base.tree, &project)
                })
                .collect(),
        )
    }

    pub fn holds(&self, path: &str) -> bool {
        self.0.iter().any(|place| is_within(place, path))
    }
}

/// The packages whose versions a set-up script, a compiler's input or an image changes, if it changes nothing else.
pub(super) fn repins(base: &Revision, candidate: &Revision, path: &str) -> Option<Vec<String>> {
    let repinned = |one: &dyn Support| one.repinned(&*base.tree, &*candidate.tree, path);
    let names =
        nightmend_ecosystems::all().find_map(repinned).filter(|_| protection(path).is_none())?;
    let is_package = |name: &String| base.scan.packages.iter().any(|one| one.package.name == *name);
    (!names.is_empty() && names.iter().all(is_package)).then_some(names)
}
