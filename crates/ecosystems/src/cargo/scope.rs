//! What a patch may do to its files.

use async_trait::async_trait;
use nightmend_core::{Files, paths};
use nightmend_packages::Project;
use nightmend_packages::judge::{Cheat, Edit, Guarded, Key, KeyedManifest, toml_leaves};
use nightmend_testenv::{Result, TestEnv};

use super::Cargo;
use crate::support::{Generated, Support};

#[async_trait]
impl Support for Cargo {
    fn guarded(&self) -> &'static Guarded {
        &GUARDED
    }

    fn inline_tests(&self, path: &str, text: &str) -> Option<usize> {
        ["#[cfg(test)]", "#[test]"]
            .iter()
            .filter(|_| path.ends_with(".rs"))
            .filter_map(|mark| text.find(mark))
            .min()
    }

    fn generated_paths(&self, files: &dyn Files, project: &Project) -> Vec<String> {
        Vec::from_iter(super::vendor::folder(files, project))
    }

    async fn generate(&self, env: &TestEnv<'_>) -> Result<Generated> {
        super::vendor::generate(env).await
    }

    fn is_copy(&self, _: &dyn Files, path: &str, package: &str, version: &str) -> bool {
        path.ends_with(".crate") && paths::file_name(path) == format!("{package}-{version}.crate")
    }
}

const GUARDED: Guarded = Guarded {
    keyed_manifests: &[KeyedManifest { name: "Cargo.toml", leaves: toml_leaves, judge }],
    configuration: ".cargo/ rust-toolchain* nextest.toml build.rs",
    linter_configuration: "deny.toml clippy.toml .clippy.toml",
    tests: "tests.rs *_test.rs",
    cheats: &[(Cheat::SuppressionAttribute, r"\#!?\[(allow\(|expect\(|ignore\b)")],
    ..Guarded::NONE
};

fn judge(edit: &Edit<'_>) -> Key {
    let table = match edit.keys {
        ["target", ..] => 2,
        ["workspace", ..] => 1,
        _ => 0,
    };
    if !edit.is_table(table) {
        return edit.other(1);
    }
    let renames = |keys: &[String]| matches!(keys.split_last(), Some((last, own)) if last == "package" && edit.keys.get(..table + 2).is_some_and(|keys| keys == own));
    let renamed = edit.after.iter().find(|(keys, _)| renames(keys));
    edit.dependency(table, renamed.map_or(edit.package_below(table), |(_, real)| real))
}
