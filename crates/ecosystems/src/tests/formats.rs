//! What each format says about its packages.

use nightmend_core::MemoryFiles;
use nightmend_packages::Project;

use super::{read, samples};
use crate::READERS;

#[test]
fn python_formats_tell_development_from_what_ships() {
    assert_eq!(read(samples::PIPENV), ["a-b 1.0 :2 direct ships", "t 2.0 :4 indirect dev", "g?"]);
    for sample in [samples::PDM, samples::POETRY] {
        assert_eq!(
            read(sample),
            ["a 1 :3 direct ships", "t 2 :6 direct dev", "u 3 :10 indirect dev"]
        );
    }
    assert_eq!(read(samples::UV), ["a 1 :7 direct ships", "t 2 :11 direct dev"]);
    assert_eq!(read(samples::PYLOCK), ["t 2 :3 dev", "g?"]);
    assert_eq!(read(samples::REQUIREMENTS), ["t 2 :1 dev", "u?"]);
    assert_eq!(read(&[("requirements.txt", "a==1")]), ["a 1 :1 ships"]);
}

#[test]
fn cargo_needs_the_manifest_to_tell_development() {
    assert_eq!(read(samples::CARGO), ["a 1.0.0 :6 direct ships", "t 2.0.0 :10 direct dev"]);
    assert_eq!(read(&samples::CARGO[..1]), ["a 1.0.0 :6 direct", "t 2.0.0 :10 direct"]);
}

#[test]
fn bundler_drops_platforms_and_follows_groups() {
    let gems = [
        "g 0.1 :4 direct dev",
        "a 1.2 :15 indirect ships",
        "t 2.0 :16 direct dev",
        "u 3.0 :19 indirect dev",
    ];
    assert_eq!(read(samples::BUNDLER), gems);
}

#[test]
fn composer_and_nuget_leave_out_local_packages() {
    assert_eq!(
        read(samples::COMPOSER),
        ["v/a v1.0.0 :2 direct ships", "v/t 2.0.0 :5 indirect dev", "v/branch?"]
    );
    assert_eq!(read(samples::NUGET), ["a.b 1.0.0 :2 direct", "c 2.0.0 :3 indirect"]);
    assert_eq!(read(samples::PACKAGES_CONFIG), ["a.b 1.0.0 :2 dev"]);
}

#[test]
fn gradle_goes_by_configuration() {
    assert_eq!(read(samples::VERIFICATION), ["g:a 1 :2"]);
    assert_eq!(read(samples::GRADLE), ["g:a 1 :2 ships", "g:t 2 :3 dev"]);
    assert_eq!(
        read(&[("gradle/dependency-locks/testCompile.lockfile", "g:t:2")]),
        ["g:t 2 :1 dev"]
    );
    assert_eq!(
        read(&[("buildscript-gradle.lockfile", "g:p:3=classpath\nempty=")]),
        ["g:p 3 :1 dev"]
    );
}

#[test]
fn a_cut_off_or_empty_file_is_a_problem_with_a_next_step() {
    use samples::*;
    for sample in [PIPENV, PDM, PYLOCK, BUNDLER, COMPOSER, NUGET, GRADLE, MAVEN] {
        let (path, text) = sample[0];
        for kept in [0, 20] {
            let found = read(&[(path, &text[..kept.min(text.len())])]);
            assert!(found.iter().any(|line| line.contains("; ")), "{path} {kept}: {found:?}");
        }
    }
}

#[test]
fn a_read_only_project_never_runs_the_tests() {
    let files = MemoryFiles::new(
        ["app/pdm.lock", "app/Gemfile.lock", "app/a.py", "requirements.txt"].map(|path| (path, "")),
    );
    let chosen = READERS.projects_for_paths(&files, &["app/a.py"]);
    assert_eq!(Vec::from_iter(chosen.iter().map(Project::name)), ["requirements.txt"]);
    assert!(chosen[0].can_upgrade() && !READERS.project_of(&files, "app/pdm.lock").can_upgrade());
}
