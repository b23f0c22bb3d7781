//! The trait by which an ecosystem's files are read, and what it finds.

use std::collections::BTreeSet;

use nightmend_core::{Ecosystem, Files, paths};

use crate::format::Format;
use crate::lockfile::Lockfile;
use crate::manifest::{ManifestFormat, OuterLock, PartialFormat};
use crate::version::Version;

/// The kinds of file that an ecosystem has.
pub struct KnownFiles {
    /// In order of preference, where one folder has several.
    pub lockfiles: &'static [&'static dyn Format],
    /// The files that mark a project's folder.
    pub manifests: &'static [&'static str],
    /// The language's own comes first.
    pub source_extensions: &'static [&'static str],
    /// The manifests whose dependencies are looked for in the lockfiles.
    pub manifest_formats: &'static [ManifestFormat],
    pub partial_formats: &'static [PartialFormat],
    /// Whether sources can be tested with no manifest at all.
    pub runs_bare_sources: bool,
}

impl KnownFiles {
    pub const NONE: Self = Self {
        lockfiles: &[],
        manifests: &[],
        source_extensions: &[],
        manifest_formats: &[],
        partial_formats: &[],
        runs_bare_sources: false,
    };
}

/// All that can be known of an ecosystem's packages without running anything.
pub trait Reader: Send + Sync {
    fn ecosystem(&self) -> Ecosystem;

    fn known_files(&self) -> &'static KnownFiles;

    fn version(&self, text: &str) -> Option<Version> {
        Version::parse_semver(text)
    }

    /// Whether a manifest asks for third-party packages, so that an empty lockfile is a damaged one.
    fn declares_dependencies(&self, _manifest: &str) -> bool {
        false
    }

    /// Whether the modules that the sources import include a package; `None` if names do not tell.
    fn is_imported(&self, _package: &str, _modules: &BTreeSet<&str>) -> Option<bool> {
        None
    }

    /// The lockfile that this one is exported from.
    fn exported_from(&self, _files: &dyn Files, _path: &str) -> Option<String> {
        None
    }

    /// Whether a project of this name is tested before the others in its format.
    fn is_primary(&self, _name: &str) -> bool {
        false
    }

    /// Whether this file makes its folder a project, where no lockfile can.
    fn marks_project(&self, path: &str) -> bool {
        self.known_files().manifests.contains(&paths::file_name(path))
    }

    /// Whether this marking file builds the projects below it as parts of its own.
    fn gathers_modules(&self, _files: &dyn Files, _path: &str) -> bool {
        false
    }

    /// Whether a manifest is that of a copied package, where its folder's name does not tell.
    fn is_vendored(&self, _files: &dyn Files, _path: &str) -> bool {
        false
    }

    /// The folder whose manifests a lockfile answers; `None` if it answers none.
    fn locked_folder(&self, files: &dyn Files, format: &dyn Format, path: &str) -> Option<String> {
        Some(format.project_of(files, path).0)
    }

    /// Another folder whose manifests it answers.
    fn served_folder<'p>(&self, lockfile: &'p str) -> &'p str {
        paths::parent(lockfile)
    }

    /// Whether a lockfile takes in the package of this name, in this folder below its own.
    fn has_member(&self, lock: &OuterLock<'_>, folder: &str, _name: Option<&str>) -> bool {
        lock.names_folder(folder)
    }

    /// The packages whose versions are forced by a file that is no manifest.
    fn overrides_beside(&self, _files: &dyn Files, _folder: &str) -> Vec<String> {
        Vec::new()
    }
}

pub struct Found {
    pub reader: &'static dyn Reader,
    pub format: &'static dyn Format,
    pub lockfile: Lockfile,
}

/// A folder with its own dependencies and tests.
#[derive(Clone)]
pub struct Project {
    pub reader: &'static dyn Reader,
    /// `None` where the ecosystem has no format that is installed from.
    pub format: Option<&'static dyn Format>,
    pub folder: String,
    /// They move together. Empty for a project that locks nothing.
    pub lockfiles: Vec<String>,
}

impl Project {
    pub fn ecosystem(&self) -> Ecosystem {
        self.reader.ecosystem()
    }

    pub fn can_upgrade(&self) -> bool {
        self.format.is_some_and(|format| format.by_hand().is_none())
    }

    pub fn is_same(&self, other: &Self) -> bool {
        (self.ecosystem(), &self.folder, &self.lockfiles)
            == (other.ecosystem(), &other.folder, &other.lockfiles)
    }

    /// Its first lockfile, or else its folder.
    pub fn name(&self) -> &str {
        self.lockfiles.first().unwrap_or(&self.folder)
    }

    pub fn path(&self, name: &str) -> String {
        paths::join(&self.folder, name)
    }
}
