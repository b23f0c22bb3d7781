//! Which files are requirements files, and which of them are installed, and so upgraded, together.

use nightmend_core::{Files, paths};
use nightmend_packages::{is_development_group, paths_below};

use super::syntax::{Item, parse};
use crate::python::layout::is_test_file;

pub(crate) const FOLDERS: [&str; 4] = ["requirements", "requirements.d", "reqs", "requirement"];
const TEST_FOLDERS: [&str; 2] = ["test", "tests"];
const PLAIN_WORDS: [&str; 7] =
    ["requirements", "requirement", "reqs", "txt", "pip", "lock", "frozen"];
const MAIN_WORDS: [&str; 9] =
    ["base", "common", "main", "core", "default", "app", "prod", "production", "runtime"];
const TEST_WORDS: [&str; 8] =
    ["test", "tests", "testing", "dev", "devel", "develop", "development", "local"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Main,
    Test,
    /// Docs, linters, another platform: never installed unasked.
    Other,
}

pub(crate) fn is_requirements_file(path: &str) -> bool {
    let Some((stem, extension)) = paths::file_name(path).rsplit_once('.') else { return false };
    if !["txt", "pip"].iter().any(|known| known.eq_ignore_ascii_case(extension)) {
        return false;
    }
    let stem = stem.to_ascii_lowercase();
    let by_name = stem.contains("requirements")
        || stem.starts_with("constraints")
        || stem == "requirement"
        || stem == "reqs";
    let by_folder = in_folder(path, &FOLDERS)
        && !["readme", "license", "notes"].iter().any(|word| stem.starts_with(word));
    by_name || by_folder
}

fn in_folder(path: &str, names: &[&str]) -> bool {
    names.iter().any(|name| paths::file_name(paths::parent(path)).eq_ignore_ascii_case(name))
}

fn role(path: &str) -> Role {
    let name = paths::file_name(path).to_ascii_lowercase();
    let words: Vec<&str> =
        name.split(['-', '_', '.']).filter(|word| !PLAIN_WORDS.contains(word)).collect();
    if words.iter().any(|word| !MAIN_WORDS.contains(word) && !TEST_WORDS.contains(word)) {
        Role::Other
    } else if in_folder(path, &TEST_FOLDERS) || words.iter().any(|word| TEST_WORDS.contains(word)) {
        Role::Test
    } else {
        Role::Main
    }
}

/// Whether the file's name says that only development needs it, or that it ships.
pub(crate) fn is_development(path: &str) -> Option<bool> {
    let name = paths::file_name(path).to_ascii_lowercase();
    let folder = paths::file_name(paths::parent(path));
    match role(path) {
        // Constraints bind whatever is installed, for any purpose.
        _ if name.starts_with("constraints") => None,
        Role::Test => Some(true),
        _ if name.split('.').chain([folder]).any(is_development_group) => Some(true),
        Role::Main => Some(false),
        Role::Other => None,
    }
}

/// Whether the file belongs to the set that the project's tests run with.
pub(crate) fn is_primary(path: &str) -> bool {
    role(path) != Role::Other
}

pub(in crate::python) fn project_folder(path: &str) -> &str {
    let folder = paths::parent(path);
    if in_folder(path, &FOLDERS) || in_folder(path, &TEST_FOLDERS) {
        paths::parent(folder)
    } else {
        folder
    }
}

pub(crate) fn included(files: &dyn Files, from: &str, include: &str) -> Option<String> {
    let path = paths::resolve(paths::parent(from), &include.replace('\\', "/"))?;
    if files.listing().contains_key(&path) {
        return Some(path);
    }
    // Written on a machine whose file names ignore case.
    files.listing().keys().find(|known| known.eq_ignore_ascii_case(&path)).cloned()
}

/// The files, followed by all that they include; constraints files only if asked.
pub(crate) fn with_includes(
    files: &dyn Files,
    mut found: Vec<String>,
    constraints_too: bool,
) -> Vec<String> {
    let mut next = 0;
    while let Some(path) = found.get(next).cloned() {
        for line in parse(&files.text_or_empty(&path)) {
            if let Item::Include { path: include, constraints } = line.item
                && (constraints_too || !constraints)
            {
                found.extend(
                    included(files, &path, &include).filter(|include| !found.contains(include)),
                );
            }
        }
        next += 1;
    }
    found
}

/// A project's main files, then its test files.
pub(crate) fn primary(files: &dyn Files, folder: &str) -> Vec<String> {
    let own = |path: &&String| {
        is_requirements_file(path)
            && files.has(path)
            && project_folder(path) == folder
            && is_primary(path)
    };
    let mut found: Vec<String> = files.listing().keys().filter(own).cloned().collect();
    found.sort_by_key(|path| (role(path), path.len()));
    found
}

/// The project folder of `path`, and the files that move with it. The first names the family.
pub(crate) fn of(files: &dyn Files, path: &str) -> (String, Vec<String>) {
    let mut holders = paths::ancestors(project_folder(path))
        .map(|folder| (folder.to_owned(), with_includes(files, primary(files, folder), true)))
        .filter(|(_, family)| family.iter().any(|member| member == path));
    let has_tests =
        |(folder, _): &(String, Vec<String>)| paths_below(files, folder).any(is_test_file);
    match holders.next() {
        // A folder such as `deploy` only keeps the file for the project above that includes it.
        Some(nearest) if !has_tests(&nearest) => holders.find(has_tests).unwrap_or(nearest),
        Some(nearest) => nearest,
        None => (home(path).to_owned(), with_includes(files, vec![path.to_owned()], true)),
    }
}

/// The folder that holds the nearest `requirements` folder above a file.
pub(super) fn above_requirements(path: &str) -> Option<&str> {
    let is_named = |folder: &&str| {
        FOLDERS.iter().any(|name| paths::file_name(folder).eq_ignore_ascii_case(name))
    };
    paths::ancestors(path).find(is_named).map(paths::parent)
}

/// The folder of the project that a file serves, as `requirements/3.11/app.txt` does the root's.
pub(crate) fn home(path: &str) -> &str {
    above_requirements(path).unwrap_or(project_folder(path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use nightmend_core::MemoryFiles;

    #[test]
    fn main_and_test_files_move_together_and_others_alone() {
        let files = MemoryFiles::new([
            ("requirements/dev.txt", "-c ../pins/all.cfg"),
            ("requirements/docs.txt", ""),
            ("requirements/README.txt", ""),
            ("Requirements.TXT", ""),
            ("tests/requirements.txt", ""),
            ("pins/all.cfg", ""),
            ("web/requirements.txt", ""),
        ]);
        let family =
            ["Requirements.TXT", "requirements/dev.txt", "tests/requirements.txt", "pins/all.cfg"];
        for member in family {
            assert_eq!(of(&files, member), (String::new(), family.map(String::from).to_vec()));
        }
        assert_eq!(
            of(&files, "requirements/docs.txt"),
            (String::new(), vec!["requirements/docs.txt".into()])
        );
        assert_eq!(of(&files, "web/requirements.txt").0, "web");
        assert!(!is_requirements_file("requirements/README.txt"));
    }
}
