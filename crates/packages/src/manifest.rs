//! What manifests and build scripts declare.

use std::cell::OnceCell;

use nightmend_core::{Ecosystem, Files, Problem};

use crate::lockfile::Entry;
use crate::pattern;
use crate::reading::Shared;
use crate::version::Version;

pub struct ManifestFormat {
    pub recognises: fn(path: &str) -> bool,
    /// `None` if it is malformed.
    pub read: fn(text: &str) -> Option<Manifest>,
    /// Whether a locked version answers a range. One that cannot be read admits any.
    pub admits: fn(range: &str, version: &Version) -> bool,
    /// The folder of the project that it describes.
    pub folder: fn(path: &str) -> &str,
    /// It lists versions for the projects below it, and has no lockfile of its own.
    pub is_catalog: bool,
    /// What writes its lockfile.
    pub command: &'static str,
}

/// A file that lists dependencies, and that cannot be checked in full.
pub struct PartialFormat {
    pub recognises: fn(path: &str) -> bool,
    /// `None` if it leaves nothing unchecked.
    pub read: fn(files: &dyn Files, path: &str) -> Option<Unlocked>,
}

#[derive(Default)]
pub struct Manifest {
    /// Of the package that it describes.
    pub name: Option<String>,
    /// Those from the repository itself are left out.
    pub dependencies: Vec<Dependency>,
    /// It has others, which only running it would name.
    pub has_more: bool,
    /// The packages whose versions it forces, whatever any manifest asks for.
    pub overrides: Vec<String>,
}

#[derive(Default)]
pub struct Dependency {
    /// Normalised.
    pub name: String,
    pub range: String,
    /// The one version that the range stands for.
    pub pin: Option<String>,
    pub line: u32,
    pub dev: Option<bool>,
    /// A lockfile may rightly lack it, as when it is for another platform.
    pub is_conditional: bool,
    /// It comes from git or a URL.
    pub is_foreign: bool,
}

/// A file with dependencies that no lockfile pins.
#[derive(Debug, Default)]
pub struct Unlocked {
    /// `None` for one that nightmend does not read.
    pub ecosystem: Option<Ecosystem>,
    /// Those that it pins itself.
    pub pins: Vec<Entry>,
    pub unpinned: Vec<String>,
    /// Those of them that come from no registry.
    pub foreign: Vec<String>,
    pub problem: Option<Problem>,
}

/// No range, wildcard or variable.
pub fn is_plain_version(text: &str) -> bool {
    pattern!(r"^v?\d+(\.\d+)*([.-]?[A-WYZa-wyz][\w.-]*)?$").is_match(text)
}

/// For tools that take a stated version as the least that will do.
pub fn is_at_least(parse: fn(&str) -> Option<Version>, least: &str, version: &Version) -> bool {
    !is_plain_version(least) || parse(least).is_none_or(|least| *version >= least)
}

/// A lockfile that may also serve manifests in the folders below it. It is read when first needed.
pub struct OuterLock<'a> {
    pub files: &'a dyn Files,
    pub path: &'a str,
    pub shared: Shared,
    text: OnceCell<String>,
}

impl<'a> OuterLock<'a> {
    pub(crate) fn new(files: &'a dyn Files, path: &'a str) -> Self {
        Self { files, path, shared: Shared::default(), text: OnceCell::new() }
    }

    pub fn text(&self) -> &str {
        self.text.get_or_init(|| self.files.text_or_empty(self.path))
    }

    pub fn names_folder(&self, folder: &str) -> bool {
        self.text().match_indices(folder).any(|(at, _)| {
            let (before, after) = (&self.text()[..at], &self.text()[at + folder.len()..]);
            before.trim_end_matches("./").ends_with(['"', '\'', ' ', ':', '\n'])
                && after.trim_start_matches('/').starts_with(['"', '\'', ':', '[', '\n'])
        })
    }
}
