//! Manifests that hold dependencies beside test and linter settings, and so are judged key by key.

use std::collections::BTreeSet;

use serde_json::Value;

const HARMLESS: &str = "version description keywords author authors contributors license homepage repository readme classifiers";
const SOURCE_KEYS: [&str; 6] = ["git", "path", "url", "registry", "source", "package"];

/// Every value with the keys that lead to it.
pub type Leaves = BTreeSet<(Vec<String>, String)>;

pub struct KeyedManifest {
    pub name: &'static str,
    /// `None` if it cannot be parsed.
    pub leaves: fn(text: &str) -> Option<Leaves>,
    pub judge: fn(&Edit<'_>) -> Key,
}

/// One value that a patch adds or removes.
pub struct Edit<'a> {
    pub keys: &'a [&'a str],
    pub value: &'a str,
    pub before: &'a Leaves,
    pub after: &'a Leaves,
}

pub enum Key {
    Harmless,
    Setting,
    Dependency { package: String, is_from_elsewhere: bool },
}

impl KeyedManifest {
    /// The packages whose declarations changed, or the objection to anything else that did.
    pub fn changed_packages(&self, before: &str, after: &str) -> Result<Vec<String>, String> {
        let leaves = |text: &str| match text.trim() {
            "" => Ok(Leaves::new()),
            _ => (self.leaves)(text).ok_or("cannot be parsed"),
        };
        let (before, after, mut packages) = (&leaves(before)?, &leaves(after)?, Vec::new());
        for leaf @ (keys, value) in before.symmetric_difference(after) {
            let keys = &Vec::from_iter(keys.iter().map(String::as_str));
            match (self.judge)(&Edit { keys, value, before, after }) {
                Key::Harmless => {}
                Key::Setting => {
                    return Err(format!("changes `{}`, which is not a dependency", keys.join(".")));
                }
                Key::Dependency { package, is_from_elsewhere: true } if after.contains(leaf) => {
                    return Err(format!("takes {package} from somewhere other than the registry"));
                }
                Key::Dependency { package, .. } => packages.push(package),
            }
        }
        Ok(packages)
    }
}

impl Edit<'_> {
    /// Whether the key at this place names a table of dependencies.
    pub fn is_table(&self, place: usize) -> bool {
        self.keys.get(place).is_some_and(|key| key.to_lowercase().ends_with("dependencies"))
    }

    /// A key that is no dependency. It is harmless if the one at this place only describes the package.
    pub fn other(&self, place: usize) -> Key {
        let describes = |key: &&str| HARMLESS.split(' ').any(|known| known == *key);
        if self.keys.get(place).is_some_and(describes) { Key::Harmless } else { Key::Setting }
    }

    /// The key below a table, or else the name that the value starts with.
    pub fn package_below(&self, table: usize) -> &str {
        self.keys.get(table + 1).copied().unwrap_or_else(|| self.package_in_value())
    }

    pub fn package_in_value(&self) -> &str {
        self.value
            .split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c))
            .next()
            .unwrap_or_default()
    }

    pub fn dependency(&self, table: usize, package: impl Into<String>) -> Key {
        let is_source = self.keys.len() > table + 2
            && self.keys.last().is_some_and(|key| SOURCE_KEYS.contains(key));
        Key::Dependency {
            package: package.into(),
            is_from_elsewhere: is_source || self.value.contains([':', '/']),
        }
    }
}

pub fn json_leaves(text: &str) -> Option<Leaves> {
    Some(leaves(&serde_json::from_str(text).ok()?))
}

pub fn toml_leaves(text: &str) -> Option<Leaves> {
    Some(leaves(&toml::from_str(text).ok()?))
}

fn leaves(document: &Value) -> Leaves {
    let (mut leaves, mut pending) = (Leaves::new(), vec![(Vec::new(), document)]);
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
    leaves
}
