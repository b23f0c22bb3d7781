//! Which pnpm a project uses, and so where its settings count. pnpm 9 reads them only from
//! `package.json`, pnpm 11 only from `pnpm-workspace.yaml`, and pnpm 10 from both.

use std::collections::BTreeMap;

use nightmend_packages::range::lowest;
use nightmend_packages::{Notation, Outline, Version, pattern};
use nightmend_testenv::{Result, TestEnv};
use serde_json::{Value, json};

use crate::npm::ranges::{Edited, PNPM_WORKSPACE};

/// Selectors such as `parent@1.0.0>child`, with their versions.
pub(super) type Overrides = BTreeMap<String, String>;

/// The major version that the project names, or that its files give away.
fn major(env: &TestEnv<'_>) -> Option<u64> {
    let (manifest, lock) = (crate::npm::manifest(env), env.files.text_or_empty(env.project.name()));
    let named = manifest["packageManager"].as_str().and_then(|name| name.strip_prefix("pnpm@"));
    let for_developers =
        Some(&manifest["devEngines"]["packageManager"]).filter(|one| one["name"] == "pnpm");
    let first = |range: &str| lowest(range)?.first().copied();
    let workflows =
        env.files.listing().keys().filter(|path| path.starts_with(".github/workflows/"));
    let in_ci = || {
        let setup =
            pattern!(r#"pnpm/action-setup.*\n(?:.*\n){0,2}?\s*version: *["']?(\d+)|\bpnpm@(\d+)"#);
        workflows.map(|path| env.files.text_or_empty(path)).find_map(|text| {
            let found = setup.captures(&text)?;
            first(found.get(1).or(found.get(2))?.as_str())
        })
    };
    let stated = named.or(for_developers.and_then(|one| one["version"].as_str())).and_then(first);
    stated
        .or((!super::split_documents(&lock).0.is_empty()).then_some(11))
        .or(super::format(&lock).filter(|format| *format < 9).map(|_| 8))
        .or(manifest["engines"]["pnpm"].as_str().and_then(first).filter(|major| *major >= 11))
        .or_else(in_ci)
}

/// Whether the project's pnpm ignores the `pnpm` field of `package.json`, which ours would read.
fn ignores_manifest(env: &TestEnv<'_>) -> bool {
    major(env) >= Some(11)
}

/// Puts the manifests in the sandbox, with only the settings that the project's own pnpm heeds.
pub(super) fn write(env: &TestEnv<'_>, edited: &Edited) -> Result<()> {
    edited.write(env)?;
    if ignores_manifest(env)
        && let Ok(Value::Object(mut manifest)) =
            serde_json::from_str(&edited.text(env, "package.json"))
        && manifest.shift_remove("pnpm").is_some()
    {
        env.write(&env.project.path("package.json"), Value::Object(manifest).to_string())?;
    }
    Ok(())
}

fn has_overrides(workspace: &str) -> bool {
    pattern!(r#"(?m)^["']?overrides\b"#).is_match(workspace)
}

/// Forces a version for good, where the project's own pnpm will see it.
pub(super) fn overrule(
    env: &TestEnv<'_>,
    edited: &mut Edited,
    key: &str,
    to: &Version,
) -> Result<()> {
    let is_taken = has_overrides(&env.text_or_empty(PNPM_WORKSPACE));
    let uses_manifest = crate::npm::manifest(env)["pnpm"].is_object();
    let (in_manifest, in_workspace) = match major(env) {
        Some(11..) => (false, true),
        Some(..=9) => (true, false),
        _ if is_taken => (false, true),
        Some(_) => (true, false),
        None => (true, !uses_manifest),
    };
    if in_manifest {
        edited.set(env, &["pnpm", "overrides"], key, &format!("^{to}"))?;
    }
    if in_workspace {
        // pnpm 9 refuses a file that lists no packages.
        let start = if in_manifest && !env.has(PNPM_WORKSPACE) { "packages:\n  - .\n" } else { "" };
        let added = [(key.to_owned(), format!("^{to}"))].into();
        edited.change(env, PNPM_WORKSPACE, |text| {
            with_overrides(if text.is_empty() { start } else { text }, &added)
        })?;
    }
    Ok(())
}

/// For one resolution, beside the project's own overrides, since pnpm reads only one of the two places.
pub(super) fn add_for_now(
    env: &TestEnv<'_>,
    edited: &mut Edited,
    overrides: &Overrides,
) -> Result<()> {
    if overrides.is_empty() {
        Ok(())
    } else if has_overrides(&edited.text(env, PNPM_WORKSPACE)) || ignores_manifest(env) {
        edited.change(env, PNPM_WORKSPACE, |text| with_overrides(text, overrides))
    } else {
        overrides.iter().try_for_each(|(key, to)| edited.set(env, &["pnpm", "overrides"], key, to))
    }
}

/// A block keeps its own lines and their indentation.
fn with_overrides(workspace: &str, added: &Overrides) -> String {
    let text = workspace.replace("\r\n", "\n");
    let Ok(outline) = Outline::parse(&text, Notation::Yaml) else { return workspace.to_owned() };
    let own = outline.root().get("overrides");
    let span = own.map_or(text.len()..text.len(), |own| own.span());
    let known = own.into_iter().flat_map(|own| own.children());
    let mut all =
        Overrides::from_iter(known.map(|field| (field.key().into(), field.value().into())));
    let block = text[span.clone()].trim_end();
    let indent =
        pattern!(r"\Aoverrides:[^{]*?\n( +)[^ #]").captures(block).map(|found| found[1].to_owned());
    let (head, indent) = match indent.filter(|_| added.keys().all(|key| !all.contains_key(key))) {
        Some(indent) => {
            all.clear();
            (block, indent)
        }
        None => ("overrides:", "  ".to_owned()),
    };
    all.extend(added.clone());
    let lines = String::from_iter(
        all.iter().map(|(key, range)| format!("\n{indent}{}: {}", json!(key), json!(range))),
    );
    let (before, after) = (&text[..span.start], &text[span.start + block.len()..]);
    let gap = if before.is_empty() || before.ends_with('\n') { "" } else { "\n" };
    let changed =
        format!("{before}{gap}{head}{lines}{}", if after.is_empty() { "\n" } else { after });
    if workspace.contains("\r\n") { changed.replace('\n', "\r\n") } else { changed }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_override_joins_those_that_are_there() {
        let added = [("a>b".to_owned(), "^2".to_owned())].into();
        for (before, after) in [
            ("", "overrides:\n  \"a>b\": \"^2\"\n"),
            ("packages: [x]", "packages: [x]\noverrides:\n  \"a>b\": \"^2\"\n"),
            (
                "overrides:\r\n    c: 1 # why\r\n\r\nx: y\r\n",
                "overrides:\r\n    c: 1 # why\r\n    \"a>b\": \"^2\"\r\n\r\nx: y\r\n",
            ),
            ("overrides: {c: 1}\nx: y\n", "overrides:\n  \"a>b\": \"^2\"\n  \"c\": \"1\"\nx: y\n"),
        ] {
            assert_eq!(with_overrides(before, &added), after);
        }
    }
}
