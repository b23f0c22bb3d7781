//! The lockfiles and manifests that nightmend knows by name, and does not read.

use std::sync::LazyLock;

use nightmend_core::files::Files;
use nightmend_core::finding::Problem;
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;
use regex::Regex;

use super::Unlocked;
use crate::lockfile::Entry;
use crate::pattern;
use crate::python::requirement::Requirement;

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
const BINARY_LOCKFILE: &str = "bun.lockb";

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

pub(super) fn recognises(path: &str) -> bool {
    paths::file_name(path) == BINARY_LOCKFILE || row(path).is_some()
}

/// `None` if it lists no dependency.
pub(super) fn read(files: &dyn Files, path: &str) -> Option<Unlocked> {
    let Some(row) = row(path) else {
        let cause = "is binary; make a bun.lock with `bun install --save-text-lockfile`";
        let is_superseded = files.has(&paths::join(paths::parent(path), "bun.lock"));
        let problem = Some(Problem::unread(path, cause));
        return (!is_superseded).then(|| Unlocked { problem, ..Unlocked::default() });
    };
    let ((tool, _, mark), text) = (FILES[row], files.text(path).map(|text| text.unix()));
    if text.as_ref().is_ok_and(|text| Regex::new(mark).is_ok_and(|mark| !mark.is_match(text))) {
        return None;
    }
    let message = format!(
        "lists dependencies for {tool}, which nightmend does not read, so they were not checked; check them with another scanner"
    );
    let pins = if tool == "conda" { pip_pins(&text.unwrap_or_default()) } else { Vec::new() };
    Some(Unlocked {
        ecosystem: (!pins.is_empty()).then_some(Ecosystem::PyPi),
        pins,
        problem: Some(Problem::unpinned(path, message)),
        ..Unlocked::default()
    })
}

/// What a conda environment has pip install.
fn pip_pins(text: &str) -> Vec<Entry> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut lines =
        (1..).zip(text.lines()).filter(|(_, line)| !pattern!(r"^\s*(#|$)").is_match(line));
    let Some((_, heading)) = lines.find(|(_, line)| line.trim() == "- pip:") else {
        return Vec::new();
    };
    let pins =
        lines.take_while(|(_, line)| indent(line) > indent(heading)).filter_map(|(line, item)| {
            let requirement =
                Requirement::parse(item.split(" #").next()?.trim_matches([' ', '-', '"', '\'']))?;
            let version = requirement.pin()?.0.to_owned();
            Some(Entry {
                name: requirement.name,
                version,
                line,
                direct: Some(true),
                ..Entry::default()
            })
        });
    pins.collect()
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
