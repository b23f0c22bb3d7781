//! The version requirements in a project's `Cargo.toml` files.

use std::ops::Range;

use nightmend_core::text::Text;
use nightmend_core::{Edits, paths};
use nightmend_packages::toml_text::strings;
use nightmend_testenv::TestEnv;

pub(crate) struct Declaration {
    pub path: String,
    /// The crate's real name, if it is renamed.
    pub name: String,
    pub requirement: String,
    pub span: Range<usize>,
}

/// The manifests that this lockfile serves: those with no nearer lockfile of their own.
pub(super) fn manifests(env: &TestEnv<'_>) -> Vec<String> {
    let named =
        |name: &'static str| env.own_paths().filter(move |path| paths::file_name(path) == name);
    let nested: Vec<&str> =
        named("Cargo.lock").map(paths::parent).filter(|folder| !folder.is_empty()).collect();
    let is_vendored =
        |path: &str| env.has(&paths::join(paths::parent(path), ".cargo-checksum.json"));
    let own = named("Cargo.toml").filter(|path| {
        !path.starts_with("vendor/")
            && !is_vendored(path)
            && !nested.iter().any(|f| paths::below(f, path).is_some())
    });
    own.map(|path| env.project.path(path)).collect()
}

/// The oldest Rust that each of the project's crates supports.
pub(crate) fn rust_versions(env: &TestEnv<'_>) -> Vec<String> {
    let all = manifests(env).into_iter().flat_map(|path| strings(&env.files.text_or_empty(&path)));
    let stated = all.filter(|string| string.path().ends_with(&["package", "rust-version"]));
    stated.map(|string| string.value).collect()
}

pub(super) fn text(env: &TestEnv<'_>, edits: &Edits, path: &str) -> Option<Text> {
    edits.get(path).map_or_else(|| env.files.text(path).ok(), |bytes| Text::decode(bytes).ok())
}

pub(super) fn declarations(env: &TestEnv<'_>, edits: &Edits) -> Vec<Declaration> {
    manifests(env)
        .iter()
        .filter_map(|path| Some(declared_in(path, &text(env, edits, path)?.content)))
        .flatten()
        .collect()
}

pub(crate) fn declared_in(path: &str, text: &str) -> Vec<Declaration> {
    let strings = strings(text);
    let declarations = strings.iter().filter_map(|string| {
        let keys = string.path();
        let (["target", _, rest @ ..] | ["workspace", rest @ ..] | rest) = keys.as_slice();
        let ([table, key] | [table, key, "version"]) = rest else { return None };
        ["dependencies", "dev-dependencies", "build-dependencies"]
            .contains(&table.replace('_', "-").as_str())
            .then_some(())?;
        let beside = &string.keys[..keys.len() + 2 - rest.len()];
        let renamed = strings
            .iter()
            .find(|other| other.keys.strip_prefix(beside).is_some_and(|rest| rest == ["package"]));
        let name = renamed.map_or(*key, |other| &other.value).to_owned();
        Some(Declaration {
            path: path.to_owned(),
            name,
            requirement: string.value.clone(),
            span: string.span.clone(),
        })
    });
    declarations.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requirements_are_found_in_every_table() {
        let text = "[package]\nversion = \"9\"\n[dependencies]\na = \"1\"\nb = { package = \"real\", version = \"2\" }\n\
                    [target.'cfg(unix)'.dev-dependencies.c]\nversion = \"3\"\n[workspace.dependencies]\nd = \"4\"\n";
        let found: Vec<_> = declared_in("", text)
            .into_iter()
            .map(|d| format!("{} {}", d.name, &text[d.span]))
            .collect();
        assert_eq!(found, ["a 1", "real 2", "c 3", "d 4"]);
    }
}
