//! Manifests hold dependencies beside test and linter settings, so they are judged key by key.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::candidate::FileChange;
use nightmend_core::files::Files;
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;
use nightmend_ecosystems::{overridden_name, yaml_leaves};
use serde_json::Value;

use super::Change;

const HARMLESS_KEYS: [&str; 11] = [
    "version",
    "description",
    "keywords",
    "author",
    "authors",
    "contributors",
    "license",
    "homepage",
    "repository",
    "readme",
    "classifiers",
];
const COMPOSER: &str = "composer.json";
const PNPM_WORKSPACE: &str = "pnpm-workspace.yaml";
const SOURCE_KEYS: [&str; 6] = ["git", "path", "url", "registry", "source", "package"];

type Leaves = BTreeSet<(Vec<String>, String)>;

pub(super) fn is_manifest(name: &str) -> bool {
    matches!(
        name,
        "package.json"
            | PNPM_WORKSPACE
            | "pyproject.toml"
            | "Cargo.toml"
            | "setup.cfg"
            | "Pipfile"
            | COMPOSER
    )
}

/// Adds the packages whose declarations changed to `declared`.
pub(super) fn objection(
    change: &Change<'_>,
    file: &FileChange,
    declared: &mut BTreeSet<String>,
) -> Option<String> {
    let name = paths::file_name(&file.path);
    let [before, after] = [change.base, change.candidate]
        .map(|revision| leaves(name, &revision.tree.text_or_empty(&file.path)));
    let (Some(before), Some(after)) = (before, after) else {
        return Some("cannot be parsed".to_owned());
    };
    let is_python = !matches!(name, "package.json" | PNPM_WORKSPACE | "Cargo.toml" | COMPOSER);
    for leaf @ (keys, value) in before.symmetric_difference(&after) {
        // A new workspace of only the project itself is there to hold overrides.
        if name == PNPM_WORKSPACE
            && file.before.is_none()
            && keys == &["packages", ""]
            && value == "."
        {
            continue;
        }
        let is_range =
            |table: &String| ["catalog", "catalogs", "overrides"].contains(&table.as_str());
        if name == PNPM_WORKSPACE && !keys.first().is_some_and(is_range) {
            return Some(format!("changes `{}`, which is not a dependency", keys.join(".")));
        }
        let Some(table) = dependency_table(keys) else {
            let depth = usize::from(!name.ends_with(".json"))
                + usize::from(keys.first().is_some_and(|key| key == "tool"));
            let own_table = depth < 2 || keys.get(1).is_some_and(|tool| tool == "poetry");
            if own_table && keys.get(depth).is_some_and(|key| HARMLESS_KEYS.contains(&key.as_str()))
            {
                continue;
            }
            return Some(format!("changes `{}`, which is not a dependency", keys.join(".")));
        };
        let listed =
            is_python && name != "Pipfile" && keys.get(1).is_none_or(|tool| tool != "poetry");
        // npm's overrides name the parents first, and `.` is the last of them itself.
        let is_nested = name == "package.json" && keys[0] == "overrides";
        let key =
            if is_nested { keys[1..].iter().rfind(|key| *key != ".") } else { keys.get(table + 1) };
        let package = match key {
            Some(key) if name == COMPOSER => key,
            Some(key) if !listed => overridden_name(key),
            _ => value
                .split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c))
                .next()
                .unwrap_or_default(),
        };
        let is_source = keys.len() > table + 2
            && keys.last().is_some_and(|key| SOURCE_KEYS.contains(&key.as_str()));
        let alias = |value: &str| {
            value
                .starts_with("npm:")
                .then(|| value.rsplit_once('@').map(|(target, _)| target.to_owned()))
        };
        let same_alias = alias(value).is_some()
            && before.iter().any(|(other, old)| other == keys && alias(old) == alias(value));
        if after.contains(leaf) && (is_source || (value.contains([':', '/']) && !same_alias)) {
            return Some(format!("takes {package} from somewhere other than the registry"));
        }
        let package = alias(value)
            .flatten()
            .map_or_else(|| package.to_owned(), |target| target["npm:".len()..].to_owned());
        let renamed = after.iter().find(|(other, _)| {
            other.get(..table + 2) == keys.get(..table + 2)
                && other.last().is_some_and(|key| key == "package")
        });
        let package = renamed.map_or(package, |(_, real)| real.clone());
        declared.insert(if is_python { Ecosystem::PyPi.normalise(&package) } else { package });
    }
    None
}

/// Where, among the keys, a table of dependencies is named. Tools' settings reuse such names.
fn dependency_table(keys: &[String]) -> Option<usize> {
    let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
    let place = match keys[..] {
        ["tool", "poetry", "group", ..] => 4,
        ["tool", "poetry" | "uv", ..] | ["target", ..] => 2,
        ["catalogs", _, ..] => return Some(1),
        ["require" | "require-dev" | "packages" | "dev-packages", _, ..] => return Some(0),
        ["options.extras_require", ..] | ["options", "tests_require" | "setup_requires"] => {
            return Some(0);
        }
        ["project" | "workspace" | "options", ..] | ["pnpm", "overrides", ..] => 1,
        _ => 0,
    };
    let table = keys.get(place)?.to_lowercase();
    let others = ["dependency-groups", "overrides", "resolutions", "catalog", "install_requires"];
    (table.ends_with("dependencies") || others.contains(&table.as_str())).then_some(place)
}

/// Every value with the keys that lead to it. An absent file has none.
fn leaves(name: &str, text: &str) -> Option<Leaves> {
    let document: Value = match name {
        _ if text.trim().is_empty() => return Some(Leaves::new()),
        "package.json" | COMPOSER => serde_json::from_str(text).ok()?,
        PNPM_WORKSPACE => return Some(yaml_leaves(text)?.into_iter().collect()),
        "setup.cfg" => return Some(ini_leaves(text)),
        _ => toml::from_str(text).ok()?,
    };
    let (mut leaves, mut pending) = (Leaves::new(), vec![(Vec::new(), &document)]);
    while let Some((keys, value)) = pending.pop() {
        match value {
            Value::Object(table) => pending.extend(
                table
                    .iter()
                    .map(|(key, item)| ([&keys[..], std::slice::from_ref(key)].concat(), item)),
            ),
            Value::Array(items) => pending.extend(items.iter().map(|item| (keys.clone(), item))),
            Value::String(text) => _ = leaves.insert((keys, text.clone())),
            other => _ = leaves.insert((keys, other.to_string())),
        }
    }
    Some(leaves)
}

fn ini_leaves(text: &str) -> Leaves {
    let mut values: BTreeMap<Vec<String>, Vec<&str>> = BTreeMap::new();
    let (mut section, mut key) = ("", "");
    for line in text
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(['#', ';']))
    {
        let mut value = line;
        if line.starts_with('[') {
            section = line.trim().trim_matches(['[', ']']);
            continue;
        } else if !line.starts_with(char::is_whitespace) {
            (key, value) = line.split_once(['=', ':']).unwrap_or((line, ""));
        }
        values
            .entry(vec![section.to_owned(), key.trim().to_owned()])
            .or_default()
            .push(value.trim());
    }
    values
        .into_iter()
        .flat_map(|(keys, lines)| {
            lines.into_iter().map(move |line| (keys.clone(), line.to_owned()))
        })
        .collect()
}
