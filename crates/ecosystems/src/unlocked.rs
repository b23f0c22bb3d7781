//! Manifests that declare dependencies which no lockfile pins.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::files::Files;
use nightmend_core::finding::Problem;
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;

use crate::maven::gradle;
use crate::project::{Found, own_paths};
use crate::reading::{ends_with, is_named};
use crate::{Manager, composer, python, rubygems, runtime};

/// The manifest of a format that is only read.
struct Manifest {
    ecosystem: Ecosystem,
    recognises: fn(path: &str) -> bool,
    declares_dependencies: fn(text: &str) -> bool,
    command: &'static str,
}

const MANIFESTS: [Manifest; 5] = [
    Manifest {
        ecosystem: Ecosystem::PyPi,
        recognises: |path| is_named(path, "Pipfile"),
        declares_dependencies: |text| {
            python::pipenv::declared(text).is_none_or(|all| !all.is_empty())
        },
        command: "pipenv lock",
    },
    Manifest {
        ecosystem: Ecosystem::RubyGems,
        recognises: |path| is_named(path, "Gemfile") || is_named(path, "gems.rb"),
        declares_dependencies: |text| {
            !rubygems::gemfile::gems(text).is_empty()
                || text.lines().any(|line| line.starts_with("gemspec"))
        },
        command: "bundle lock",
    },
    Manifest {
        ecosystem: Ecosystem::Packagist,
        recognises: |path| is_named(path, "composer.json"),
        declares_dependencies: |text| composer::required(text).is_none_or(|all| !all.is_empty()),
        command: "composer update",
    },
    Manifest {
        ecosystem: Ecosystem::Maven,
        recognises: |path| is_named(path, "build.gradle") || is_named(path, "build.gradle.kts"),
        declares_dependencies: |text| text.contains("dependencies"),
        command: "gradle dependencies --write-locks",
    },
    Manifest {
        ecosystem: Ecosystem::NuGet,
        recognises: |path| [".csproj", ".fsproj", ".vbproj"].iter().any(|end| ends_with(path, end)),
        declares_dependencies: |text| text.to_ascii_lowercase().contains("<packagereference"),
        command: "dotnet restore --use-lock-file",
    },
];

/// The folders that have a lockfile, for each ecosystem.
struct Locked(BTreeSet<(Ecosystem, String)>);

impl Locked {
    fn of(files: &dyn Files, found: &BTreeMap<String, Found>) -> Self {
        let folders = found.iter().filter_map(|(path, Found { manager, .. })| {
            let folder = match manager.ecosystem() {
                // A `pom.xml` says nothing of the Gradle build beside it.
                Ecosystem::Maven if !gradle::GRADLE.recognises(path) => return None,
                Ecosystem::Maven => gradle::locked_folder(path)?.to_owned(),
                _ => manager.project_of(files, path).0,
            };
            Some((manager.ecosystem(), folder))
        });
        Self(folders.collect())
    }

    fn covers(&self, ecosystem: Ecosystem, manifest: &str) -> bool {
        // These have no workspaces: each project needs a lockfile of its own.
        let alone = matches!(ecosystem, Ecosystem::Maven | Ecosystem::NuGet | Ecosystem::RubyGems);
        let mut folders = std::iter::successors(Some(paths::parent(manifest)), |folder| {
            (!alone && !folder.is_empty()).then(|| paths::parent(folder))
        });
        folders.any(|folder| self.0.contains(&(ecosystem, folder.to_owned())))
    }
}

/// What declares dependencies that no lockfile read here pins.
pub fn manifests_without_lock(
    files: &dyn Files,
    found: &BTreeMap<String, Found>,
) -> Vec<(Ecosystem, Problem)> {
    const UNLOCKED: &str = "has no lockfile, so its dependencies were not checked; commit one";
    let locked = Locked::of(files, found);
    let mut problems = Vec::new();
    for path in own_paths(files) {
        let (folder, name) = (paths::parent(path), paths::file_name(path));
        let is_unlocked = |ecosystem, declares: &dyn Fn(&str) -> bool| {
            !locked.covers(ecosystem, path) && declares(&files.text_or_empty(path))
        };
        if name == "bun.lockb" {
            let cause = "is binary; make a bun.lock with `bun install --save-text-lockfile`";
            let superseded = files.has(&paths::join(folder, "bun.lock"));
            problems.extend((!superseded).then(|| (Ecosystem::Npm, Problem::unread(path, cause))));
        } else if let Some(manifest) = MANIFESTS.iter().find(|manifest| (manifest.recognises)(path))
        {
            if is_unlocked(manifest.ecosystem, &manifest.declares_dependencies) {
                let message = format!("{UNLOCKED} from `{}`", manifest.command);
                problems.push((manifest.ecosystem, Problem::unchecked(path, message)));
            }
        } else if let Some(&ecosystem) =
            Ecosystem::ALL.iter().find(|e| runtime(**e).manifests().contains(&name))
            && is_unlocked(ecosystem, &|text| runtime(ecosystem).declares_dependencies(text))
            && !(ecosystem == Ecosystem::Npm && files.has(&paths::join(folder, "bun.lockb")))
        {
            problems.push((ecosystem, Problem::unchecked(path, UNLOCKED)));
        }
    }
    problems
}
