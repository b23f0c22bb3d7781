//! Which of the tests below a project's folder are its own.

use std::collections::BTreeSet;

use nightmend_core::{Files, paths};
use nightmend_packages::{Project, Reader, pattern};

use super::PyPi;

/// Paths are from the project's folder.
pub(crate) struct Layout {
    /// Folders that lock dependencies of their own, and so have tests of their own.
    pub nested: BTreeSet<String>,
    pub test_files: Vec<String>,
}

impl Layout {
    pub fn of(files: &dyn Files, project: &Project) -> Self {
        let formats =
            Vec::from_iter(PyPi.known_files().lockfiles.iter().filter(|one| one.can_install()));
        let nested = files.listing().keys().filter_map(|path| {
            let (folder, _) =
                formats.iter().find(|one| one.recognises(path))?.project_of(files, path);
            paths::below(&project.folder, &folder)
                .filter(|below| !below.is_empty())
                .map(str::to_owned)
        });
        let mut layout = Self { nested: nested.collect(), test_files: Vec::new() };
        let is_own_test = |path: &&str| is_test_file(path) && !layout.is_nested(path);
        let below = files.listing().keys().filter_map(|path| paths::below(&project.folder, path));
        layout.test_files = below.filter(is_own_test).map(str::to_owned).collect();
        layout
    }

    pub fn is_nested(&self, path: &str) -> bool {
        self.nested.iter().any(|folder| paths::below(folder, path).is_some())
    }
}

pub(super) fn is_test_file(path: &str) -> bool {
    pattern!(r"(^|/)(test_[^/]*|[^/]*_test|tests?)\.py$").is_match(path)
}
