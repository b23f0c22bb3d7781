//! What an ecosystem tells the `scope` gate about the files that a patch may touch.

mod keyed;
mod script;

pub use keyed::{Edit, Key, KeyedManifest, Leaves, json_leaves, toml_leaves};
pub use script::{BuildScript, other_elements, other_lines};

/// What no patch may change or write, or only in part. Each text holds file names, where `*` may stand at one end,
/// and folder names that end in `/`.
pub struct Guarded {
    pub keyed_manifests: &'static [KeyedManifest],
    pub build_scripts: &'static [BuildScript],
    pub sensitive: &'static str,
    /// Files that steer tests or builds.
    pub configuration: &'static str,
    pub linter_configuration: &'static str,
    pub tests: &'static str,
    /// For the tests that such a list cannot describe.
    pub is_test: fn(path: &str) -> bool,
    /// The endings of build files that a model may not edit.
    pub closed_to_models: &'static [&'static str],
    /// Regular expressions, in which white space does not count.
    pub cheats: &'static [(Cheat, &'static str)],
    /// How the variables start that change how its tests run.
    pub variables: &'static [&'static str],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cheat {
    /// What follows the mark of a comment that silences a checker, in any letter case.
    SuppressionComment,
    SuppressionAttribute,
    FakesResults,
    DetectsTests,
    EndsTheRun,
}

impl Guarded {
    pub const NONE: Self = Self {
        keyed_manifests: &[],
        build_scripts: &[],
        sensitive: "",
        configuration: "",
        linter_configuration: "",
        tests: "",
        is_test: |_| false,
        closed_to_models: &[],
        cheats: &[],
        variables: &[],
    };
}
