//! What a patch may do to its files.

use nightmend_packages::judge::{Cheat, Edit, Guarded, Key, KeyedManifest, json_leaves};

use super::Packagist;
use crate::support::Support;

impl Support for Packagist {
    fn guarded(&self) -> &'static Guarded {
        &GUARDED
    }
}

const GUARDED: Guarded = Guarded {
    keyed_manifests: &[KeyedManifest { name: super::MANIFEST, leaves: json_leaves, judge }],
    configuration: "phpunit.xml* phpunit.dist.xml paratest.xml codeception.yml",
    linter_configuration: "phpcs.xml* phpstan.neon*",
    is_test: |path| path.ends_with("Test.php"),
    closed_to_models: &[super::MANIFEST],
    cheats: &[(Cheat::SuppressionComment, r"phpcs:\s*(ignore|disable) | @phpstan-ignore")],
    ..Guarded::NONE
};

fn judge(edit: &Edit<'_>) -> Key {
    match edit.keys {
        ["require" | "require-dev", package, ..] => edit.dependency(0, *package),
        _ => edit.other(0),
    }
}
