//! pip's requirements files.

pub(crate) mod discovery;
pub(super) mod exported;
pub(super) mod family;
pub(super) mod inputs;
pub(super) mod syntax;

use nightmend_core::text::{count, first_few};
use nightmend_core::{Ecosystem, Files, Problem, paths};
use nightmend_packages::{Entry, Format, Input, Lockfile};
use nightmend_testenv::TestEnv;

use super::normalise;
use syntax::{Item, Line, PROJECT, parse};

pub(crate) use family::is_primary;
pub(crate) use inputs::compiled_for;

pub(crate) struct Requirements;

impl Format for Requirements {
    fn recognises(&self, path: &str) -> bool {
        family::is_requirements_file(path)
    }

    fn read(&self, &Input { files, path, text, .. }: &Input<'_>) -> Result<Lockfile, String> {
        let mut lockfile = Lockfile { partial_graph: true, ..Lockfile::default() };
        let mut invalid = Vec::new();
        let (lines, dev) = (parse(text), family::is_development(path));
        let compiled = lines.iter().any(|line| !line.via.is_empty());
        for line in &lines {
            match &line.item {
                Item::Requirement(requirement) => match (requirement.pin(), &requirement.url) {
                    (Some((version, _)), _) => {
                        let dependents = line.via.iter().filter(|name| *name != PROJECT);
                        dependents.for_each(|dependent| lockfile.add_edge(dependent, &requirement.name));
                        lockfile.entries.push(Entry {
                            dev,
                            name: requirement.name.clone(),
                            version: version.to_owned(),
                            line: line.number,
                            direct: compiled.then(|| line.via.is_empty() || line.via.iter().any(|name| name == PROJECT)),
                            origin: None,
                            checksums: line.hashes.iter().map(|hash| text[hash.clone()].to_owned()).collect(),
                        });
                    }
                    (None, Some(url)) => lockfile.add_foreign(&requirement.name, url),
                    (None, None) => lockfile.unpinned.push(requirement.name.clone()),
                },
                Item::Include { path: include, .. } => match family::included(files, path, include) {
                    Some(found) => lockfile.includes.push(found),
                    None => lockfile.problems.push(Problem::unread(
                        path,
                        format!("line {} includes {include}, which is not in the repository; commit it or mend the path", line.number),
                    )),
                },
                Item::Location(location) if location.contains("://") && !location.starts_with("file:") => {
                    let name = location.split_once("egg=").map(|(_, rest)| rest.split(['&', '[', '=']).next().unwrap_or(rest));
                    lockfile.add_foreign(&name.map_or_else(|| paths::file_name(location).to_owned(), normalise), location);
                }
                // A built package is someone else's code, wherever it is kept.
                Item::Location(location) if [".whl", ".zip", ".tar.gz"].iter().any(|end| location.ends_with(end)) => {
                    lockfile.add_foreign(paths::file_name(location), location);
                }
                Item::Index(source) | Item::Location(source) => _ = lockfile.sources.insert(source.clone()),
                Item::Other => {}
                Item::Invalid => invalid.push(line.number.to_string()),
            }
        }
        if invalid.len() * 2 > lines.len() && lockfile.entries.is_empty() && !text.contains('=') {
            let problems =
                vec![Problem::unchecked(path, "is not in pip's format, so it was not checked")];
            return Ok(Lockfile { problems, ..Lockfile::default() });
        }
        if !invalid.is_empty() {
            let message = format!(
                "has {} that pip cannot read (at {}); mend and run again",
                count(invalid.len(), "line"),
                first_few(&invalid, 5)
            );
            lockfile.problems.push(Problem::unread(path, message));
        }
        Ok(lockfile)
    }

    fn project_of(&self, files: &dyn Files, path: &str) -> (String, Vec<String>) {
        let (folder, mut family) = family::of(files, path);
        // An export moves with its lockfile, if that can move at all.
        let follows = |lock: String| lock.ends_with("uv.lock") || lock.ends_with("poetry.lock");
        family.retain(|one| one == path || !exported::lock_of(files, one).is_some_and(follows));
        (folder, family)
    }

    fn recognises_content(&self, files: &dyn Files, path: &str) -> bool {
        discovery::is_compiled(files, path)
    }

    fn has_includes(&self) -> bool {
        true
    }
}

/// Whether the project's files replace the main index.
pub(super) fn names_own_index(env: &TestEnv<'_>) -> bool {
    let own = env.project.lockfiles.iter().filter(|path| family::is_requirements_file(path));
    let mut lines = own.flat_map(|path| parse(&env.files.text_or_empty(path)));
    lines.any(|Line { item, .. }| {
        matches!(&item, Item::Index(option) if option.starts_with("--index-url"))
            && !names_public_index(&item)
    })
}

/// The public index has had addresses under the language's name and under its own, and exports repeat them.
pub(super) fn names_public_index(item: &Item) -> bool {
    let Item::Index(option) = item else { return false };
    let url = option.split_once("index-url ").and_then(|(_, url)| url::Url::parse(url).ok());
    let labels =
        Vec::from_iter(url.iter().filter_map(url::Url::host_str).flat_map(|host| host.split('.')));
    let is_its_name = |label: &str| label.eq_ignore_ascii_case(Ecosystem::PyPi.as_str());
    matches!(labels[..], [own, "org"] | [own, "python", "org"] if is_its_name(own))
}
