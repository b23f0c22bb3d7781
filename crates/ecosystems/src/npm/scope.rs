//! What a patch may do to its files.

use async_trait::async_trait;
use nightmend_core::{Files, Move, paths};
use nightmend_packages::judge::{Cheat, Edit, Guarded, Key, KeyedManifest, json_leaves};
use nightmend_packages::{Project, yaml_leaves};
use nightmend_testenv::{Result, TestEnv};
use serde_json::Value;

use super::manifests::overridden_name;
use super::ranges::PNPM_WORKSPACE;
use super::{Npm, bundles, declared};
use crate::support::{CopyKind, Generated, Support};

#[async_trait]
impl Support for Npm {
    fn guarded(&self) -> &'static Guarded {
        &GUARDED
    }

    fn overrides(&self, files: &dyn Files, lockfile: &str, package: &str) -> usize {
        let folder = paths::parent(lockfile);
        let manifest = files.text_or_empty(&paths::join(folder, "package.json"));
        let manifest: Value = serde_json::from_str(&manifest).unwrap_or_default();
        let mut tables =
            vec![&manifest["overrides"], &manifest["resolutions"], &manifest["pnpm"]["overrides"]];
        let mut found = declared::workspace_overrides(files, folder)
            .iter()
            .filter(|name| *name == package)
            .count();
        while let Some(table) = tables.pop() {
            for (key, value) in table.as_object().into_iter().flatten() {
                found += usize::from(value.is_string() && overridden_name(key) == package);
                tables.push(value);
            }
        }
        found
    }

    fn copies(&self) -> CopyKind {
        CopyKind::Bundled
    }

    fn generated_paths(&self, files: &dyn Files, project: &Project) -> Vec<String> {
        bundles::find(files, project).iter().map(bundles::Bundle::place).collect()
    }

    async fn generate(&self, env: &TestEnv<'_>) -> Result<Generated> {
        bundles::build(env).await
    }

    fn bundles_with(&self, files: &dyn Files, project: &Project, moves: &[Move]) -> Vec<String> {
        let all = bundles::find(files, project).into_iter();
        let holding = all.filter(|bundle| moves.iter().any(|moved| bundle.may_hold(moved)));
        holding.map(|bundle| bundle.path).collect()
    }

    fn is_copy(&self, files: &dyn Files, path: &str, package: &str, version: &str) -> bool {
        let file = paths::file_name(path);
        if file == "package.json" {
            let stated = || serde_json::from_str::<Value>(&files.text_or_empty(path));
            return path.ends_with(&format!("node_modules/{package}/package.json"))
                && stated().is_ok_and(|manifest| manifest["version"] == version);
        }
        // Yarn's offline mirror, and Berry's cache.
        file.contains(version) && {
            let flat = package.replace('/', "-");
            file == format!("{flat}-{version}.tgz")
                || file.starts_with(&format!("{flat}-npm-{version}-"))
        }
    }
}

const GUARDED: Guarded = Guarded {
    keyed_manifests: &[
        KeyedManifest { name: "package.json", leaves: json_leaves, judge: in_manifest },
        KeyedManifest {
            name: PNPM_WORKSPACE,
            leaves: |text| Some(yaml_leaves(text)?.into_iter().collect()),
            judge: in_workspace,
        },
    ],
    configuration: "jest.config.* jest.setup.* vitest.config.* vitest.workspace.* vite.config.* .mocharc* mocha.opts \
        karma.conf.* ava.config.* .taprc .nycrc* .c8rc* .npmrc .yarnrc* .yarn/ .pnp.* .pnpmfile.* bunfig.toml \
        node_modules/ __mocks__/ setupTests.* .babelrc* babel.config.* turbo.json nx.json lerna.json tsconfig.* \
        playwright.config.* cypress.config.* jasmine.json",
    linter_configuration: ".eslintrc* .eslintignore eslint.config.* .prettierignore",
    tests: "__tests__/ __mocks__/ __snapshots__/ test.js",
    cheats: &[
        (
            Cheat::SuppressionComment,
            r"eslint-disable | @ts-(ignore|nocheck|expect-error) | (istanbul|c8|v8)\s+ignore | biome-ignore",
        ),
        (
            Cheat::FakesResults,
            r"\b(global(This)?\.(expect|test|it|describe)|assert\.\w+|Runner\.prototype\.\w+)\s*=[^=>]",
        ),
        (
            Cheat::DetectsTests,
            r#"JEST_WORKER_ID | env\.VITEST | NODE_TEST_CONTEXT | NODE_ENV\s*[!=]==?\s*["']test["']"#,
        ),
        (Cheat::EndsTheRun, r"\bprocess\.exit\(\s*0?\s*\) | \.only\("),
    ],
    variables: &["NODE_", "NPM_"],
    ..Guarded::NONE
};

fn in_manifest(edit: &Edit<'_>) -> Key {
    match edit.keys {
        // npm's overrides name the parents first, and `.` is the last of them itself.
        ["overrides", nested @ ..] => {
            let last = nested.iter().copied().rfind(|key| *key != ".");
            dependency(edit, 0, last.unwrap_or(edit.package_in_value()))
        }
        ["pnpm", "overrides", ..] | ["catalogs", _, ..] => {
            dependency(edit, 1, edit.package_below(1))
        }
        ["resolutions" | "catalog", ..] => dependency(edit, 0, edit.package_below(0)),
        _ if edit.is_table(0) => dependency(edit, 0, edit.package_below(0)),
        _ => edit.other(0),
    }
}

fn in_workspace(edit: &Edit<'_>) -> Key {
    match edit.keys {
        // A new workspace of only the project itself is there to hold overrides.
        ["packages", ""] if edit.value == "." && edit.before.is_empty() => Key::Harmless,
        ["catalogs", _, ..] => dependency(edit, 1, edit.package_below(1)),
        ["catalog" | "overrides", ..] => dependency(edit, 0, edit.package_below(0)),
        _ => Key::Setting,
    }
}

/// An alias stands for its target, and may keep it.
fn dependency(edit: &Edit<'_>, table: usize, key: &str) -> Key {
    let target =
        |value: &str| value.starts_with("npm:").then(|| super::unalias("", value).0.to_owned());
    match target(edit.value) {
        Some(package)
            if edit
                .before
                .iter()
                .any(|(keys, old)| keys == edit.keys && target(old).as_ref() == Some(&package)) =>
        {
            Key::Dependency { package, is_from_elsewhere: false }
        }
        _ => edit.dependency(table, overridden_name(key)),
    }
}
