//! Gradle's lockfiles: one for a project, or, before Gradle 7, one for each configuration.

use nightmend_core::{Problem, paths};
use nightmend_packages::{Entry, Input, Lockfile, ReadOnly, ends_with, is_named};

pub(crate) const GRADLE: ReadOnly = ReadOnly {
    recognises: |path| {
        ends_with(path, ".lockfile")
            && (is_named(path, "gradle.lockfile")
                || ends_with(path, "-gradle.lockfile")
                || is_per_configuration(path))
    },
    read,
    by_hand: "use `gradle dependencies --update-locks`",
};

const REMEDY: &str = "restore it, or run `gradle dependencies --write-locks`";
/// How the configurations of tests, checks and the build itself are named.
const TOOLING: &str = "classpath buildscript- developmentonly checkstyle pmd spotbugs spotless \
                       jacoco detekt ktlint errorprone annotationprocessor kapt";

fn is_per_configuration(path: &str) -> bool {
    is_named(paths::parent(path), "dependency-locks")
}

/// The folder of the build file whose dependencies this lockfile pins. Plugins are not those.
pub(crate) fn locked_folder(path: &str) -> Option<&str> {
    let folder = paths::parent(path);
    if is_per_configuration(path) {
        return Some(paths::parent(paths::parent(folder)));
    }
    is_named(path, "gradle.lockfile").then_some(folder)
}

fn is_development(configuration: &str) -> bool {
    let lower = configuration.trim().to_ascii_lowercase();
    lower.starts_with("test")
        || configuration.contains("Test")
        || TOOLING.split(' ').any(|start| lower.starts_with(start))
}

fn read(input: &Input<'_>) -> Result<Lockfile, String> {
    if input.text.trim().is_empty() {
        return Err(format!("is empty; {REMEDY}"));
    }
    let only = is_per_configuration(input.path).then(|| paths::file_name(input.path));
    let mut lockfile = Lockfile { partial_graph: true, ..Lockfile::default() };
    let (mut bad, mut ended) = (Vec::new(), only.is_some());
    for (line, text) in (1..).zip(input.text.lines().map(str::trim)) {
        let (module, configurations) =
            text.split_once('=').map_or((text, only), |(m, c)| (m, Some(c)));
        match module.trim_end().split(':').collect::<Vec<_>>()[..] {
            _ if text.is_empty() || text.starts_with('#') => {}
            ["empty"] => ended = true,
            [group, artifact, version]
                if ![group, artifact, version].contains(&"")
                    && !module.trim_end().contains(' ') =>
            {
                lockfile.entries.push(Entry {
                    name: format!("{group}:{artifact}"),
                    version: version.to_owned(),
                    line,
                    dev: configurations.map(|names| names.split(',').all(is_development)),
                    ..Entry::default()
                })
            }
            _ => bad.push(line),
        }
    }
    lockfile.problems.extend(input.bad_lines(&bad, REMEDY));
    if !ended {
        let cause = format!("lacks its closing `empty=` line, so it seems cut off; {REMEDY}");
        lockfile.problems.push(Problem::unread(input.path, cause));
    }
    Ok(lockfile)
}
