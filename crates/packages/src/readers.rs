//! Questions put to every ecosystem's reader at once.

use std::collections::BTreeMap;

use nightmend_core::{Ecosystem, EntryKind, Files, Problem, paths};

use crate::lockfile::Lockfile;
use crate::project;
use crate::reader::{Found, Project, Reader};
use crate::reading::{Shared, own_paths};

/// Every ecosystem's reader.
#[derive(Clone, Copy)]
pub struct Readers(pub fn(Ecosystem) -> &'static dyn Reader);

impl Readers {
    pub fn of(self, ecosystem: Ecosystem) -> &'static dyn Reader {
        self.0(ecosystem)
    }

    pub fn all(self) -> impl Iterator<Item = &'static dyn Reader> {
        Ecosystem::ALL.iter().copied().map(self.0)
    }

    pub fn of_lockfile(self, path: &str) -> Option<&'static dyn Reader> {
        self.all().find(|reader| project::format_of(*reader, path).is_some())
    }

    /// The ecosystem whose tests would speak for a source file.
    pub fn of_source(self, path: &str) -> Option<&'static dyn Reader> {
        let extension = path.rsplit('.').next()?;
        self.all().find(|reader| reader.known_files().source_extensions.contains(&extension))
    }

    /// Reads every lockfile and all that they include, by path. One that cannot be read has only problems.
    pub fn lockfiles(self, files: &dyn Files) -> BTreeMap<String, Found> {
        let formats = self.all().flat_map(|reader| {
            reader.known_files().lockfiles.iter().map(move |one| (reader, *one))
        });
        let formats = Vec::from_iter(formats);
        let recognised = own_paths(files).filter_map(|path| {
            let by_content = || formats.iter().find(|(_, one)| one.recognises_content(files, path));
            let format =
                formats.iter().find(|(_, one)| one.recognises(path)).or_else(by_content)?;
            Some((path.clone(), *format))
        });
        let (mut pending, mut found) = (Vec::from_iter(recognised), BTreeMap::new());
        let shared = Shared::default();
        while let Some((path, (reader, format))) = pending.pop() {
            if found.contains_key(&path) {
                continue;
            }
            let unread = |cause| Lockfile {
                problems: vec![Problem::unread(&path, cause)],
                ..Lockfile::default()
            };
            let lockfile = match link_target(files, &path) {
                // The file itself is in the repository, and is read under its own name.
                Some(target) => Lockfile { includes: vec![target], ..Lockfile::default() },
                None => project::read(reader, format, files, &path, &shared).unwrap_or_else(unread),
            };
            pending.extend(
                lockfile.includes.iter().map(|include| (include.clone(), (reader, format))),
            );
            found.insert(path, Found { reader, format, lockfile });
        }
        found
    }

    /// The project of a lockfile, or of a file that one includes.
    pub fn project_of(self, files: &dyn Files, path: &str) -> Project {
        let including = || {
            self.all().find(|one| one.known_files().lockfiles.iter().any(|one| one.has_includes()))
        };
        let reader = self.of_lockfile(path).or_else(including);
        project::of_lockfile(reader.unwrap_or(self.of(Ecosystem::ALL[0])), files, path)
    }

    /// Those that can be tested, the most plainly declared first.
    pub fn projects(self, files: &dyn Files) -> Vec<Project> {
        let mut projects =
            Vec::from_iter(self.all().flat_map(|reader| project::locked(reader, files)));
        for path in own_paths(files) {
            for reader in self.all().filter(|reader| reader.marks_project(path)) {
                let covers = |one: &Project| {
                    one.ecosystem() == reader.ecosystem()
                        && paths::below(&one.folder, path).is_some()
                };
                if !projects.iter().any(covers) {
                    projects.extend(project::unlocked(reader, paths::parent(path)));
                }
            }
        }
        let mut marked = Vec::new();
        for reader in self.all() {
            let has_sources = || own_paths(files).any(|path| project::is_source(reader, path));
            match project::unlocked(reader, "") {
                Some(bare) if reader.known_files().runs_bare_sources && has_sources() => {
                    projects.push(bare)
                }
                Some(_) => {}
                None => marked.extend(project::marked(reader, files)),
            }
        }
        // A stray script must not take the top from a language that has its manifest there.
        let has_manifest_on_top = |project: &Project| {
            own_paths(files).any(|path| !path.contains('/') && project.reader.marks_project(path))
        };
        marked.sort_by_cached_key(|project| {
            project.folder.is_empty() && !has_manifest_on_top(project)
        });
        projects.extend(marked);
        projects
    }

    /// The projects whose tests speak for a change to these paths.
    pub fn projects_for_paths(self, files: &dyn Files, changed: &[&str]) -> Vec<Project> {
        let all = self.projects(files);
        let mut chosen: Vec<Project> = Vec::new();
        let holds = |project: &Project, path: &str| project.lockfiles.iter().any(|own| own == path);
        let (locks, others): (Vec<&str>, Vec<&str>) =
            changed.iter().partition(|path| all.iter().any(|project| holds(project, path)));
        for path in locks {
            if !chosen.iter().any(|project| holds(project, path)) {
                // The reader of a format that is never upgraded cannot install; its project can.
                let tested_only = all.iter().find(|one| !one.can_upgrade() && holds(one, path));
                chosen.push(tested_only.cloned().unwrap_or_else(|| self.project_of(files, path)));
            }
        }
        for path in others {
            let name = paths::file_name(path);
            let extension = name.rsplit('.').next().unwrap_or_default();
            let speaks_for = |project: &Project| {
                let known = project.reader.known_files();
                known.manifests.contains(&name) || known.source_extensions.contains(&extension)
            };
            // A project already chosen stands for the others of its kind in the same folder.
            let around = chosen
                .iter()
                .chain(&all)
                .filter(|project| paths::below(&project.folder, path).is_some());
            let nearest = around.min_by_key(|project| {
                (!speaks_for(project), std::cmp::Reverse(project.folder.len()))
            });
            if let Some(project) = nearest.cloned()
                && !chosen
                    .iter()
                    .any(|c| c.ecosystem() == project.ecosystem() && c.folder == project.folder)
            {
                chosen.push(project);
            }
        }
        chosen
    }
}

fn link_target(files: &dyn Files, path: &str) -> Option<String> {
    files.listing().get(path).filter(|kind| **kind == EntryKind::Link)?;
    let target = String::from_utf8(files.bytes(path).ok()?).ok()?;
    paths::resolve(paths::parent(path), &target).filter(|target| files.has(target))
}
