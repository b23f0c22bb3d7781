//! One ecosystem's lockfiles, and the projects that they belong to.

use std::collections::BTreeSet;

use nightmend_core::{Files, paths};

use crate::format::Format;
use crate::lockfile::{Lockfile, merge_marker};
use crate::reader::{Project, Reader};
use crate::reading::{Input, Shared, above, own_paths, paths_below};

pub fn format_of(reader: &dyn Reader, path: &str) -> Option<&'static dyn Format> {
    reader.known_files().lockfiles.iter().copied().find(|format| format.recognises(path))
}

/// `path` may also be a file that a lockfile includes, or that is exported from one.
pub fn of_lockfile(reader: &'static dyn Reader, files: &dyn Files, path: &str) -> Project {
    let can_upgrade =
        |lock: &String| format_of(reader, lock).is_some_and(|one| one.by_hand().is_none());
    let lock = reader.exported_from(files, path).filter(can_upgrade);
    let path = lock.as_deref().unwrap_or(path);
    let including =
        || reader.known_files().lockfiles.iter().copied().find(|format| format.has_includes());
    let format = format_of(reader, path).or_else(including);
    let (folder, lockfiles) = match format {
        Some(format) => format.project_of(files, path),
        None => (paths::parent(path).to_owned(), vec![path.to_owned()]),
    };
    Project { reader, format, folder, lockfiles }
}

impl Project {
    /// A file in the format of its lockfile.
    pub fn read(&self, files: &dyn Files, path: &str) -> Result<Lockfile, String> {
        read(self.reader, self.format.ok_or("is not a lockfile")?, files, path, &Shared::default())
    }

    /// The same, of a text that is not in the repository yet.
    pub fn parse(&self, files: &dyn Files, path: &str, text: &str) -> Result<Lockfile, String> {
        let input = Input { files, path, text, shared: &Shared::default() };
        self.format.ok_or("is not a lockfile")?.read(&input)
    }

    /// Those below it that have a lockfile of the same name.
    pub fn nested_folders<'f>(&self, files: &'f dyn Files) -> impl Iterator<Item = &'f str> {
        let is_other = |path: &&str| {
            paths::file_name(path) == paths::file_name(self.name())
                && paths::parent(path) != self.folder
        };
        paths_below(files, &self.folder).filter(is_other).map(paths::parent)
    }
}

pub fn read(
    reader: &dyn Reader,
    format: &dyn Format,
    files: &dyn Files,
    path: &str,
    shared: &Shared,
) -> Result<Lockfile, String> {
    let text = &files.text(path).map_err(|error| error.to_string())?.unix();
    // A blank file is valid TOML, and would read as a project with nothing to worry about.
    let declares = |name: &&str| {
        reader.declares_dependencies(&files.text_or_empty(&paths::join(paths::parent(path), name)))
    };
    if text.trim().is_empty()
        && path.ends_with(".lock")
        && reader.known_files().manifests.iter().any(declares)
    {
        return Err(
            "is empty, though the project has dependencies; restore it or lock again".to_owned()
        );
    }
    match merge_marker(text) {
        Some(line) => {
            Err(format!("has merge markers at line {line}; finish the merge and run again"))
        }
        None => format.read(&Input { files, path, text, shared }),
    }
}

/// Those with a lockfile that can be installed from.
pub fn locked(reader: &'static dyn Reader, files: &dyn Files) -> Vec<Project> {
    let mut projects = Vec::new();
    for format in reader.known_files().lockfiles.iter().filter(|format| format.can_install()) {
        let own = own_paths(files).filter(|path| format.recognises(path));
        let mut own = Vec::from_iter(own.map(|path| of_lockfile(reader, files, path)));
        own.sort_by_key(|project| !reader.is_primary(project.name()));
        projects.extend(own);
    }
    projects
}

/// `None` if the ecosystem installs from none of its formats.
pub(crate) fn unlocked(reader: &'static dyn Reader, folder: &str) -> Option<Project> {
    let format = *reader.known_files().lockfiles.iter().rfind(|format| format.can_install())?;
    Some(Project { reader, format: Some(format), folder: folder.to_owned(), lockfiles: Vec::new() })
}

/// The folders that manifests and sources make projects of, where lockfiles cannot.
pub(crate) fn marked(reader: &'static dyn Reader, files: &dyn Files) -> Vec<Project> {
    let own = own_paths(files).filter(|path| !path.split('/').any(|part| part == "vendor"));
    let own = Vec::from_iter(own.map(String::as_str));
    let marks = || own.iter().copied().filter(|path| reader.marks_project(path));
    let gathering = marks().filter(|path| reader.gathers_modules(files, path));
    let gathering = BTreeSet::from_iter(gathering.map(paths::parent));
    let is_whole = |folder: &&str| !above(folder).any(|outer| gathering.contains(outer));
    let mut folders = BTreeSet::from_iter(marks().map(paths::parent).filter(is_whole));
    // Sources with no manifest above them can still be tested, from the top.
    let is_stray =
        |path: &&str| is_source(reader, path) && !above(path).any(|one| folders.contains(one));
    if own.iter().any(is_stray) {
        folders.insert("");
    }
    let lockfiles = own.iter().filter(|path| format_of(reader, path).is_some());
    let lockfiles = Vec::from_iter(
        lockfiles.map(|path| (*path, above(path).find(|one| folders.contains(one)))),
    );
    let project = |folder: &&str| {
        let held = lockfiles.iter().filter(|(_, holder)| *holder == Some(folder));
        let lockfiles = held.map(|(path, _)| (*path).to_owned()).collect();
        Project { reader, format: None, folder: (*folder).to_owned(), lockfiles }
    };
    folders.iter().map(project).collect()
}

pub(crate) fn is_source(reader: &dyn Reader, path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, end)| reader.known_files().source_extensions.first() == Some(&end))
}
