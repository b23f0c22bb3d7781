//! The lockfiles and manifests that nightmend knows by name, and does not read.

use std::sync::LazyLock;

use nightmend_core::{Files, Problem, paths};
use regex::Regex;

use crate::manifest::{PartialFormat, Unlocked};

/// The tool, its files' names or endings, and what shows that one lists a dependency.
const FILES: &[(&str, &str, &str)] = &[
    ("Mix", "mix.lock", r"\{:"),
    ("Mix", "mix.exs", r#"\{:\w+,\s*("|git)"#),
    ("rebar3", "rebar.lock", r#"<<""#),
    ("rebar3", "rebar.config", r"\{deps,\s*\[\s*[^\]\s]"),
    ("Gleam", "gleam.toml", r"dependencies\]\s*\w"),
    ("pub", "pubspec.lock", r"source: (hosted|git)"),
    ("pub", "pubspec.yaml", r"(?m)^(dev_)?dependencies:\s*\n\s+\w"),
    ("SwiftPM", "Package.resolved", r#""state""#),
    ("SwiftPM", "Package.swift", r"\.package\s*\([^)]*\b(url|id):"),
    ("CocoaPods", "Podfile.lock", r"PODS:\s*-"),
    ("CocoaPods", "Podfile .podspec", r"(?m)^\s*(pod|\w+\.dependency)[ (]"),
    ("Carthage", "Cartfile Cartfile.resolved", r"(?m)^(github|git|binary) "),
    ("Conan", "conan.lock", r#""[\w.+-]+/\d"#),
    ("Conan", "conanfile.txt conanfile.py", r"requires\]\s*\w|requires\s*[=(]"),
    ("vcpkg", "vcpkg.json", r#""dependencies"\s*:\s*\[\s*[^\]\s]"#),
    ("Cabal", ".cabal cabal.project.freeze", r"(?i)build-depends:|constraints:"),
    ("Stack", "stack.yaml.lock", r"completed:"),
    ("renv", "renv.lock", r#""Package""#),
    ("R", "DESCRIPTION", r"(?m)^Imports:"),
    ("Julia", "Project.toml Manifest.toml", r"\[deps\]\s*\w|git-tree-sha1"),
    ("Clojure", "deps.edn project.clj", r":mvn/version|:git/|:dependencies\s*\[\s*\["),
    ("sbt", "build.sbt", r"libraryDependencies"),
    ("Ivy", "ivy.xml", r"<dependency\s"),
    ("Bazel", "MODULE.bazel maven_install.json", r#"bazel_dep\(|"artifacts"|"coord""#),
    ("Deno", "deno.lock deno.json deno.jsonc", r#""(npm|jsr):|"integrity"|"remote"\s*:\s*\{\s*""#),
    ("Bower", "bower.json", r#"ependencies"\s*:\s*\{\s*""#),
    ("dep", "Gopkg.lock", r"\[\[projects\]\]"),
    ("Glide", "glide.lock", r"- name:"),
    ("Paket", "paket.lock paket.dependencies", r"(?m)^(NUGET|nuget )"),
    ("CPAN", "cpanfile cpanfile.snapshot", r"(?m)^\s*requires[ (]|pathname:"),
    ("Shards", "shard.lock shard.yml", r"(?m)^\s+(git|github|gitlab):"),
    ("Elm", "elm.json", r#""[\w-]+/[\w-]+"\s*:\s*"\d"#),
    ("opam", ".opam", r"depends:"),
    ("LuaRocks", ".rockspec", r#"dependencies\s*=\s*\{\s*["']"#),
    ("Zig", "build.zig.zon", r"\.url\s*="),
    ("pixi", "pixi.lock pixi.toml", r"- (conda|pypi):|dependencies\]\s*\w"),
    ("conda", "conda-lock.yml", r"- name:"),
    ("conda", "environment.yml environment.yaml", r"(?m)^dependencies:\s*(#.*\s*)*[-\[]"),
];

/// Each name or ending, with its row.
static NAMES: LazyLock<Vec<(&str, usize)>> = LazyLock::new(|| {
    let rows = FILES.iter().enumerate();
    rows.flat_map(|(row, (_, names, _))| names.split(' ').map(move |name| (name, row))).collect()
});

fn row(path: &str) -> Option<usize> {
    let name = paths::file_name(path);
    let fits = |known: &str| name == known || (known.starts_with('.') && name.ends_with(known));
    NAMES.iter().find(|(known, _)| fits(known)).map(|(_, row)| *row)
}

pub const FORMAT: PartialFormat = PartialFormat { recognises: |path| row(path).is_some(), read };

/// `None` if it lists no dependency.
fn read(files: &dyn Files, path: &str) -> Option<Unlocked> {
    let ((tool, _, mark), text) = (FILES[row(path)?], files.text(path).map(|text| text.unix()));
    if text.as_ref().is_ok_and(|text| Regex::new(mark).is_ok_and(|mark| !mark.is_match(text))) {
        return None;
    }
    let message = format!(
        "lists dependencies for {tool}, which nightmend does not read, so they were not checked; check them with another scanner"
    );
    Some(Unlocked { problem: Some(Problem::unpinned(path, message)), ..Unlocked::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_mark_compiles_and_needs_some_content() {
        for (_, names, mark) in FILES {
            assert!(!Regex::new(mark).unwrap().is_match("{}\n"), "{names}");
        }
    }
}
