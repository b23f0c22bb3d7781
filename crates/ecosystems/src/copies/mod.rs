//! What a repository keeps of its packages beside the lockfile: vendored folders, bundles and archives.

mod bundles;

use std::collections::BTreeMap;

use nightmend_core::candidate::Move;
use nightmend_core::files::{Edits, Files};
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;

use crate::reading::paths_below;
use crate::{EnvError, Project, TestEnv, cargo, go, python};

/// By the file or folder that is replaced as a whole, what the project's own tools write there.
pub type Generated = BTreeMap<String, Edits>;

impl Project {
    /// The files and folders that are generated from its packages.
    pub fn generated_paths(&self, files: &dyn Files) -> Vec<String> {
        match self.ecosystem() {
            Ecosystem::Npm => {
                bundles::find(files, self).iter().map(bundles::Bundle::place).collect()
            }
            Ecosystem::Cargo => Vec::from_iter(cargo::vendor::folder(files, self)),
            Ecosystem::Go => Vec::from_iter(go::vendor::folder(files, self)),
            _ => Vec::new(),
        }
    }

    /// The bundles that have, or may well have, these packages' code in them.
    pub fn bundles_with(&self, files: &dyn Files, moves: &[Move]) -> Vec<String> {
        let all = bundles::find(files, self).into_iter();
        all.filter(|bundle| moves.iter().any(|moved| bundle.may_hold(moved)))
            .map(|bundle| bundle.path)
            .collect()
    }

    /// A file that still pins or holds a version that the package leaves, and that nothing here makes anew.
    pub fn straggler(&self, files: &dyn Files, moved: &Move) -> Option<String> {
        let (ecosystem, name) = (self.ecosystem(), &moved.package);
        moved.from.iter().find_map(|version| {
            let holds = |path: &&str| is_copy(files, ecosystem, path, name, version);
            let nested = Vec::from_iter(self.nested_folders(files));
            let own = |path: &&str| nested.iter().all(|other| paths::below(other, path).is_none());
            let copy = paths_below(files, &self.folder).filter(holds).find(own);
            let copy = copy.map(|path| format!("{path} is a committed copy of {name} {version}"));
            let pin = || python::pinned_in(files, self, name, version);
            copy.or_else(|| Some(format!("{} also pins {name} {version}", pin()?)))
        })
    }

    /// Those below it that have a lockfile of the same name.
    fn nested_folders<'f>(&self, files: &'f dyn Files) -> impl Iterator<Item = &'f str> {
        let is_other = |path: &&str| {
            paths::file_name(path) == paths::file_name(self.name())
                && paths::parent(path) != self.folder
        };
        paths_below(files, &self.folder).filter(is_other).map(paths::parent)
    }
}

fn is_copy(files: &dyn Files, ecosystem: Ecosystem, path: &str, name: &str, version: &str) -> bool {
    let may_be_one = path.contains(version) || path.ends_with("/package.json");
    if !may_be_one
        || crate::pattern!(r"(^|/)(tests?|__tests__|spec|fixtures|testdata)/").is_match(path)
    {
        return false;
    }
    let file = paths::file_name(path);
    match ecosystem {
        Ecosystem::Npm if file == "package.json" => {
            let stated = || serde_json::from_str::<serde_json::Value>(&files.text_or_empty(path));
            path.ends_with(&format!("node_modules/{name}/package.json"))
                && stated().is_ok_and(|manifest| manifest["version"] == version)
        }
        // Yarn's offline mirror, and Berry's cache.
        Ecosystem::Npm if file.contains(version) => {
            let flat = name.replace('/', "-");
            file == format!("{flat}-{version}.tgz")
                || file.starts_with(&format!("{flat}-npm-{version}-"))
        }
        Ecosystem::PyPi => path.split('/').any(|part| {
            part.split_once(&format!("-{version}")).is_some_and(|(project, rest)| {
                ecosystem.normalise(project) == name
                    && ([".tar.gz", ".zip", ".dist-info"].contains(&rest)
                        || rest.starts_with('-') && rest.ends_with(".whl"))
            })
        }),
        Ecosystem::Cargo => file == format!("{name}-{version}.crate"),
        _ => false,
    }
}

impl TestEnv<'_> {
    /// Vendors or bundles this revision's packages afresh. Bundling runs the repository's code.
    pub async fn generate(&self) -> Result<Generated, EnvError> {
        match self.project.ecosystem() {
            Ecosystem::Npm => bundles::build(self).await,
            Ecosystem::Cargo => cargo::vendor::generate(self).await,
            Ecosystem::Go => Ok(one_by_one(go::vendor::fresh(self).await?)),
            _ => Ok(Generated::new()),
        }
    }

    /// What lies at or below `from` in the workspace, by the path that it would have at `to`.
    pub(crate) fn collect(&self, from: &str, to: &str) -> Edits {
        let (mut files, mut pending) = (Edits::new(), vec![(from.to_owned(), to.to_owned())]);
        while let Some((from, to)) = pending.pop() {
            match self.workspace.read(&from) {
                Some(content) => _ = files.insert(to, content),
                None => {
                    let names = self.workspace.list(&from);
                    pending.extend(
                        names.iter().map(|name| (paths::join(&from, name), paths::join(&to, name))),
                    );
                }
            }
        }
        files
    }
}

fn one_by_one(files: Edits) -> Generated {
    files.into_iter().map(|(path, content)| (path.clone(), [(path, content)].into())).collect()
}

#[cfg(test)]
mod tests {
    use nightmend_core::files::MemoryFiles;

    use super::*;

    #[test]
    fn committed_copies_are_known_by_name_and_version() {
        for (ecosystem, name, path) in [
            (Ecosystem::Npm, "@s/a", "node_modules/@s/a/package.json"),
            (Ecosystem::Npm, "@s/a", ".yarn/cache/@s-a-npm-1.2.3-0a1b-2c3d.zip"),
            (Ecosystem::Npm, "a", "offline/a-1.2.3.tgz"),
            (Ecosystem::PyPi, "a-b", "wheels/A_b-1.2.3-py3-none-any.whl"),
            (Ecosystem::PyPi, "a-b", "lib/a_b-1.2.3.dist-info/METADATA"),
            (Ecosystem::Cargo, "a", "registry/a-1.2.3.crate"),
        ] {
            let files = MemoryFiles::new([(path, r#"{"version": "1.2.3"}"#)]);
            assert!(is_copy(&files, ecosystem, path, name, "1.2.3"), "{path}");
            assert!(!is_copy(&files, ecosystem, path, name, "1.2"), "{path}");
            assert!(!is_copy(&files, ecosystem, path, "b", "1.2.3"), "{path}");
        }
    }
}
