//! The ranges that the project's own files declare, and the least edit that moves one.

use std::collections::BTreeMap;

use nightmend_core::text::Text;
use nightmend_core::{Edits, paths};
use nightmend_packages::{Version, pattern};
use nightmend_testenv::{EnvError, Result, TestEnv};
use serde_json::{Map, Value};

use super::merge::render;
use super::unalias;

/// Where pnpm keeps catalogs, and may keep overrides.
pub(super) const PNPM_WORKSPACE: &str = "pnpm-workspace.yaml";

/// A dependency as one of the project's own manifests declares it.
#[derive(Clone)]
pub(super) struct Declaration {
    pub folder: String,
    pub key: String,
    pub spec: String,
}

impl Declaration {
    pub fn range(&self) -> &str {
        unalias(&self.key, &self.spec).1
    }

    /// Another range, behind the same alias.
    pub fn with_range(&self, range: &str) -> String {
        format!("{}{range}", self.spec.strip_suffix(self.range()).unwrap_or_default())
    }

    /// Moved up to `to`, keeping its operator.
    pub fn widened(&self, to: &Version) -> String {
        let simple = pattern!(r"^(\^|~|=|)v?\d+\.\d+\.\d+\S*$|^(\^|~)\S+$");
        let operator = match simple.captures(self.range().trim()) {
            Some(found) => found.get(1).or(found.get(2)).map_or("", |operator| operator.as_str()),
            None => "^",
        };
        self.with_range(&format!("{operator}{to}"))
    }

    /// JSON or YAML with `spec` in place of this one's.
    fn replace_in(&self, text: &str, spec: &str) -> String {
        let (key, old) = (regex::escape(&self.key), regex::escape(&self.spec));
        let pair = format!(
            r#"(?m)((?:"{key}"|'{key}'|^[ \t]+{key})\s*:\s*["']?(?:npm:)?){old}(["']|[ \t]+#|[ \t\r]*$)"#
        );
        let Ok(pair) = regex::Regex::new(&pair) else { return text.to_owned() };
        pair.replace_all(text, |found: &regex::Captures| {
            format!("{}{spec}{}", &found[1], &found[2])
        })
        .into_owned()
    }
}

/// The manifests that an upgrade has changed so far, by path.
#[derive(Clone, Default)]
pub(super) struct Edited(BTreeMap<String, Text>);

impl Edited {
    pub fn redeclare(
        &mut self,
        env: &TestEnv<'_>,
        declaration: &Declaration,
        spec: &str,
    ) -> Result<()> {
        for name in [&paths::join(&declaration.folder, "package.json"), PNPM_WORKSPACE] {
            if env.has(name) {
                self.change(env, name, |text| declaration.replace_in(text, spec))?;
            }
        }
        Ok(())
    }

    /// Sets a `key` in that `table` of the project's `package.json`.
    pub fn set(&mut self, env: &TestEnv<'_>, table: &[&str], key: &str, spec: &str) -> Result<()> {
        self.change(env, "package.json", |text| {
            let mut manifest: Value = serde_json::from_str(text).unwrap_or_default();
            let table = table.iter().try_fold(&mut manifest, |outer, name| {
                Some(outer.as_object_mut()?.entry(*name).or_insert(Map::new().into()))
            });
            let Some(table) = table.and_then(Value::as_object_mut) else { return text.to_owned() };
            table.insert(key.to_owned(), spec.into());
            let changed = render(&manifest, &text.replace("\r\n", "\n"));
            if text.contains("\r\n") { changed.replace('\n', "\r\n") } else { changed }
        })
    }

    /// `name` is relative to the project.
    pub fn change(
        &mut self,
        env: &TestEnv<'_>,
        name: &str,
        change: impl FnOnce(&str) -> String,
    ) -> Result<()> {
        let path = env.project.path(name);
        let mut text = match self.0.get(&path) {
            Some(text) => text.clone(),
            None if env.files.listing().contains_key(&path) => env.original(&path)?,
            None => Text::decode(b"").map_err(|error| EnvError::Blocked(error.to_string()))?,
        };
        let changed = change(&text.content);
        if changed != text.content {
            text.content = changed;
            self.0.insert(path, text);
        }
        Ok(())
    }

    pub fn text(&self, env: &TestEnv<'_>, name: &str) -> String {
        self.0.get(&env.project.path(name)).map_or_else(|| env.text_or_empty(name), Text::unix)
    }

    /// Puts every manifest in the sandbox, over whatever an earlier step left there.
    pub fn write(&self, env: &TestEnv<'_>) -> Result<()> {
        let names = env
            .own_paths()
            .filter(|name| *name == PNPM_WORKSPACE || paths::file_name(name) == "package.json");
        // A test fixture may be no text at all.
        let paths =
            names.map(|name| env.project.path(name)).filter(|path| env.original(path).is_ok());
        env.write_plain(&paths.collect::<Vec<_>>())?;
        let workspace = env.project.path(PNPM_WORKSPACE);
        if !env.has(PNPM_WORKSPACE) && env.read(&workspace).is_ok() {
            env.write(&workspace, "")?;
        }
        Ok(self.0.iter().try_for_each(|(path, text)| env.write(path, text.unix()))?)
    }

    pub fn into_edits(self) -> Edits {
        self.0.into_iter().map(|(path, text)| (path, text.encode(&text.content))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_widened_range_keeps_its_operator() {
        for (spec, expected) in [
            ("^1.2.3", "^2.0.1"),
            ("~1.2", "~2.0.1"),
            ("1.2.3", "2.0.1"),
            ("1.x", "^2.0.1"),
            ("npm:b@~1.0.0", "npm:b@~2.0.1"),
        ] {
            let declaration =
                Declaration { folder: String::new(), key: "a".into(), spec: spec.into() };
            let widened = declaration.widened(&super::super::version("2.0.1").unwrap());
            for layout in [
                "{\"dependencies\":{\r\n\t\"a\" : \"SPEC\",\"aa\":\"1.2.3\"}}",
                "catalog:\r\n  a: SPEC\r\n  aa: 1.2.3\r\n",
            ] {
                let edited = declaration.replace_in(&layout.replace("SPEC", spec), &widened);
                assert_eq!(edited, layout.replace("SPEC", expected));
            }
        }
    }
}
