//! Finding a repository's lockfiles, and the projects that they belong to.

use std::collections::BTreeMap;

use nightmend_core::files::{EntryKind, Files};
use nightmend_core::finding::Problem;
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;

use crate::lockfile::{Lockfile, merge_marker};
use crate::python::requirements::discovery;
use crate::reading::Shared;
use crate::{MANAGERS, Manager, runtime};

/// A folder with its own dependencies and tests.
#[derive(Clone)]
pub struct Project {
    pub manager: &'static dyn Manager,
    pub folder: String,
    /// They move together. Empty for a project that locks nothing.
    pub lockfiles: Vec<String>,
}

pub struct Found {
    pub manager: &'static dyn Manager,
    pub lockfile: Lockfile,
}

impl Project {
    /// `path` may also be a file that a lockfile includes, or that is exported from one.
    pub fn of_lockfile(files: &dyn Files, path: &str) -> Self {
        let lock = crate::python::lock_of_export(files, path);
        let lock = lock.filter(|lock| manager_of(lock).is_some_and(Manager::can_upgrade));
        let path = lock.as_deref().unwrap_or(path);
        let manager = manager_of(path).unwrap_or(&crate::python::Requirements);
        let (folder, lockfiles) = manager.project_of(files, path);
        Self { manager, folder, lockfiles }
    }

    pub fn ecosystem(&self) -> Ecosystem {
        self.manager.ecosystem()
    }

    pub fn is_same(&self, other: &Self) -> bool {
        (self.ecosystem(), &self.folder, &self.lockfiles)
            == (other.ecosystem(), &other.folder, &other.lockfiles)
    }

    /// False where the lockfile's format is only read.
    pub fn can_upgrade(&self) -> bool {
        self.manager.can_upgrade()
    }

    /// Its first lockfile, or else its folder.
    pub fn name(&self) -> &str {
        self.lockfiles.first().unwrap_or(&self.folder)
    }

    pub fn path(&self, name: &str) -> String {
        paths::join(&self.folder, name)
    }
}

fn manager_of(path: &str) -> Option<&'static dyn Manager> {
    MANAGERS.iter().copied().find(|manager| manager.recognises(path))
}

/// Installed packages carry lockfiles of their own, which describe nothing that runs here.
pub(crate) fn own_paths(files: &dyn Files) -> impl Iterator<Item = &String> {
    let installed =
        |path: &str| path.split('/').any(|part| matches!(part, "node_modules" | "site-packages"));
    let listing = files.listing().iter();
    listing
        .filter(move |(path, kind)| **kind != EntryKind::Submodule && !installed(path))
        .map(|(path, _)| path)
}

/// Reads every lockfile and all that they include. One that cannot be read has only problems.
pub fn lockfiles(files: &dyn Files) -> BTreeMap<String, Found> {
    let by_content = |path| {
        discovery::is_compiled(files, path).then_some(&crate::python::Requirements as &dyn Manager)
    };
    let mut pending: Vec<_> = own_paths(files)
        .filter_map(|path| Some((path.clone(), manager_of(path).or_else(|| by_content(path))?)))
        .collect();
    let (mut found, shared) = (BTreeMap::new(), Shared::default());
    while let Some((path, manager)) = pending.pop() {
        if found.contains_key(&path) {
            continue;
        }
        let lockfile = match link_target(files, &path) {
            // The file itself is in the repository, and is read under its own name.
            Some(target) => Lockfile { includes: vec![target], ..Lockfile::default() },
            None => read_among(manager, files, &path, &shared).unwrap_or_else(|cause| Lockfile {
                problems: vec![Problem::unread(&path, cause)],
                ..Lockfile::default()
            }),
        };
        pending.extend(lockfile.includes.iter().map(|include| (include.clone(), manager)));
        found.insert(path, Found { manager, lockfile });
    }
    found
}

fn link_target(files: &dyn Files, path: &str) -> Option<String> {
    files.listing().get(path).filter(|kind| **kind == EntryKind::Link)?;
    let target = String::from_utf8(files.bytes(path).ok()?).ok()?;
    paths::resolve(paths::parent(path), &target).filter(|target| files.has(target))
}

pub(crate) fn read(
    manager: &dyn Manager,
    files: &dyn Files,
    path: &str,
) -> Result<Lockfile, String> {
    read_among(manager, files, path, &Shared::default())
}

fn read_among(
    manager: &dyn Manager,
    files: &dyn Files,
    path: &str,
    shared: &Shared,
) -> Result<Lockfile, String> {
    let text = files.text(path).map_err(|error| error.to_string())?.unix();
    // A blank file is valid TOML, and would read as a project with nothing to worry about.
    let runtime = runtime(manager.ecosystem());
    let declares = |name: &&str| {
        runtime.declares_dependencies(&files.text_or_empty(&paths::join(paths::parent(path), name)))
    };
    if text.trim().is_empty() && path.ends_with(".lock") && runtime.manifests().iter().any(declares)
    {
        return Err(
            "is empty, though the project has dependencies; restore it or lock again".to_owned()
        );
    }
    match merge_marker(&text) {
        Some(line) => {
            Err(format!("has merge markers at line {line}; finish the merge and run again"))
        }
        None => manager.read_among(files, path, &text, shared),
    }
}

/// The projects whose tests speak for a change to these paths.
pub fn projects_for_paths(files: &dyn Files, changed: &[&str]) -> Vec<Project> {
    let all = all_projects(files);
    let mut chosen: Vec<Project> = Vec::new();
    let (locks, others): (Vec<&str>, Vec<&str>) = changed
        .iter()
        .partition(|path| all.iter().any(|project| project.lockfiles.iter().any(|l| l == *path)));
    for path in locks {
        if !chosen.iter().any(|project| project.lockfiles.iter().any(|lockfile| lockfile == path)) {
            // The reader of a format that is never upgraded cannot install; its project can.
            let tested_only = all.iter().find(|project| {
                !project.can_upgrade() && project.lockfiles.iter().any(|lockfile| lockfile == path)
            });
            chosen.push(tested_only.cloned().unwrap_or_else(|| Project::of_lockfile(files, path)));
        }
    }
    for path in others {
        let name = paths::file_name(path);
        let extension = name.rsplit('.').next().unwrap_or_default();
        let speaks_for = |project: &Project| {
            let runtime = runtime(project.ecosystem());
            runtime.manifests().contains(&name) || runtime.source_extensions().contains(&extension)
        };
        // A project already chosen stands for the others of its kind in the same folder.
        let around = chosen
            .iter()
            .chain(&all)
            .filter(|project| paths::below(&project.folder, path).is_some());
        let nearest = around
            .min_by_key(|project| (!speaks_for(project), std::cmp::Reverse(project.folder.len())));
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

/// The ecosystem whose tests would speak for a source file.
pub fn ecosystem_of_source(path: &str) -> Option<Ecosystem> {
    let extension = path.rsplit('.').next()?;
    Ecosystem::ALL
        .iter()
        .copied()
        .find(|ecosystem| runtime(*ecosystem).source_extensions().contains(&extension))
}

/// Those that can be tested.
pub fn all_projects(files: &dyn Files) -> Vec<Project> {
    let mut projects: Vec<Project> = Vec::new();
    let managers = || MANAGERS.iter().copied().filter(|manager| manager.can_install());
    for manager in managers() {
        let own = own_paths(files).filter(|path| manager.recognises(path));
        let mut own: Vec<Project> = own.map(|path| Project::of_lockfile(files, path)).collect();
        own.sort_by_key(|project| !crate::python::is_primary(project.name()));
        projects.extend(own);
    }
    // A project that locks nothing can still be tested. Plain Python needs not even a manifest.
    for path in own_paths(files) {
        for manager in managers().rev() {
            let ecosystem = manager.ecosystem();
            let covered = || {
                projects
                    .iter()
                    .any(|p| p.ecosystem() == ecosystem && paths::below(&p.folder, path).is_some())
            };
            if runtime(ecosystem).manifests().contains(&paths::file_name(path)) && !covered() {
                projects.push(Project {
                    manager,
                    folder: paths::parent(path).to_owned(),
                    lockfiles: Vec::new(),
                });
            }
        }
    }
    if own_paths(files).any(|path| path.ends_with(".py")) {
        projects.push(Project {
            manager: &crate::python::Requirements,
            folder: String::new(),
            lockfiles: Vec::new(),
        });
    }
    projects.extend(crate::languages::projects(files));
    projects
}
