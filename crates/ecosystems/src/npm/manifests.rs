//! The project's own `package.json` files.

use std::collections::BTreeMap;

use nightmend_core::{Files, paths};
use nightmend_testenv::plan::Repo;
use serde_json::Value;

/// By folder, below the lockfile's.
#[derive(Default)]
pub(super) struct Manifests(pub BTreeMap<String, Value>);

pub(super) struct Declared<'a> {
    pub key: &'a str,
    pub spec: &'a str,
    pub dev: bool,
    pub optional: bool,
}

impl Manifests {
    /// The one beside the lockfile, and those of its workspaces.
    pub fn beside(files: &dyn Files, lockfile: &str) -> Self {
        let top = paths::parent(lockfile);
        let read = |folder: &str| -> Option<Value> {
            let path = paths::join(top, &paths::join(folder, "package.json"));
            serde_json::from_str(&files.text_or_empty(&path)).ok().filter(Value::is_object)
        };
        let Some(root) = read("") else { return Self::default() };
        let listed = root["workspaces"].as_array().or(root["workspaces"]["packages"].as_array());
        let patterns: Vec<&str> = listed.into_iter().flatten().filter_map(Value::as_str).collect();
        let mut all = BTreeMap::new();
        if !patterns.is_empty() {
            let folders = files
                .listing()
                .keys()
                .filter_map(|path| paths::below(top, path)?.strip_suffix("/package.json"));
            let members = folders.filter(|folder| is_member(&patterns, folder));
            all.extend(members.filter_map(|folder| Some((folder.to_owned(), read(folder)?))));
        }
        all.insert(String::new(), root);
        Self(all)
    }

    pub fn root(&self) -> &Value {
        self.0.get("").unwrap_or(&Value::Null)
    }

    pub fn declared(&self, folder: &str) -> impl Iterator<Item = Declared<'_>> {
        let manifest = self.0.get(folder).unwrap_or(&Value::Null);
        ["dependencies", "optionalDependencies", "devDependencies"].into_iter().flat_map(|table| {
            let (dev, optional) = (table == "devDependencies", table == "optionalDependencies");
            pairs(&manifest[table]).map(move |(key, spec)| Declared { key, spec, dev, optional })
        })
    }
}

/// A table's keys with their text values.
pub(super) fn pairs(table: &Value) -> impl Iterator<Item = (&str, &str)> {
    let all = table.as_object().into_iter().flatten();
    all.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
}

/// The package that a key of `resolutions` or `overrides` is about: `**/a/b`, `a@1>b@<2`.
pub fn overridden_name(key: &str) -> &str {
    let is_parent_end = |at: &usize| !key[..*at].ends_with([' ', '|', '@']);
    let start =
        key.match_indices('>').map(|(at, _)| at).rfind(is_parent_end).map_or(0, |at| at + 1);
    let path = &key[start..];
    let scope = paths::file_name(paths::parent(path));
    let scope_length = if scope.starts_with('@') { scope.len() + 1 } else { 0 };
    let last = &path[path.len() - paths::file_name(path).len() - scope_length..];
    super::resolution::split_name(last).map_or(last, |(name, _)| name)
}

fn is_member(patterns: &[&str], folder: &str) -> bool {
    let fits = |pattern: &str| {
        let parts = pattern.split('/').filter(|part| !matches!(*part, "" | "."));
        let glob = globset::GlobBuilder::new(&Vec::from_iter(parts).join("/"))
            .literal_separator(true)
            .build();
        let set = glob.and_then(|glob| globset::GlobSet::new([glob]));
        // With a slash after it, `a/**` takes `a` itself too.
        let is_deep = pattern.trim_end_matches('/').ends_with("**");
        set.is_ok_and(|set| set.is_match(folder) || is_deep && set.is_match(format!("{folder}/")))
    };
    !folder.split('/').any(|name| name == "node_modules")
        && patterns.iter().any(|pattern| fits(pattern))
        && !patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(fits)
}

pub(super) fn of_repo(repo: &Repo<'_>) -> Value {
    serde_json::from_str(&repo.text(&repo.project.path("package.json"))).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workspaces_are_matched_folder_by_folder() {
        let patterns = ["./apps/*", "libs/**", "!libs/old"];
        let folders = ["apps/a", "apps/a/b", "libs/a/b", "libs/old", "libs/node_modules/a", "x"];
        let members = folders.map(|folder| is_member(&patterns, folder));
        assert_eq!(members, [true, false, true, false, false, false]);
    }

    #[test]
    fn an_override_is_about_the_last_package_that_it_names() {
        for key in ["@s/b", "**/@s/b", "@s/a/@s/b@npm:^1", "a@1>@s/b", "@s/b@>=1 <2"] {
            assert_eq!(overridden_name(key), "@s/b", "{key}");
        }
        assert_eq!(overridden_name("@s/a/b"), "b");
    }
}
