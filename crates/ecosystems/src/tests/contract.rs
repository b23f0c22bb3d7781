//! What must hold of every ecosystem. A new one needs a sample of each format, and a row in `WORDS`.

use std::collections::BTreeSet;

use nightmend_config::Settings;
use nightmend_core::{Ecosystem, Files, MemoryFiles, ProblemKind};
use nightmend_packages::Lockfile;

use super::samples::{self, Sample};
use crate::{READERS, Support};

/// Each ecosystem's folder, its tools, and how CI runs its tests, if nightmend does.
pub(super) const WORDS: &[(Ecosystem, &str, &str, &str)] = &[
    (Ecosystem::PyPi, "python", "pip uv poetry pipenv pdm pytest tox nox", "pytest -q"),
    (Ecosystem::Npm, "npm", "npm npx yarn pnpm bun jest mocha vitest", "npx jest"),
    (Ecosystem::Cargo, "cargo", "cargo rustup clippy", "cargo test"),
    (Ecosystem::Go, "go", "go.sum go.work", "go test ./..."),
    (Ecosystem::Maven, "maven", "mvn maven gradle gradlew surefire", "./mvnw verify"),
    (Ecosystem::NuGet, "nuget", "nuget dotnet msbuild csproj", "dotnet test"),
    (Ecosystem::Packagist, "composer", "composer phpunit", "composer test"),
    (Ecosystem::RubyGems, "rubygems", "gemspec rspec minitest", "bundle exec rspec"),
];

/// Each format's samples.
pub(super) fn samples_of(ecosystem: &dyn Support) -> Vec<Sample> {
    let of_format =
        ecosystem.known_files().lockfiles.iter().enumerate().flat_map(|(index, format)| {
            let own = Vec::from_iter(samples::ALL.iter().filter(|one| format.recognises(one[0].0)));
            assert!(!own.is_empty(), "format {index} of {} has no sample", ecosystem.ecosystem());
            own
        });
    of_format.copied().collect()
}

fn each_sample() -> impl Iterator<Item = (&'static dyn Support, Sample)> {
    crate::all().flat_map(|one| samples_of(one).into_iter().map(move |sample| (one, sample)))
}

fn read_as(sample: Sample, save: impl Fn(&str) -> Vec<u8>) -> Lockfile {
    let files = MemoryFiles::new(sample.iter().map(|(path, text)| (*path, save(text))));
    READERS.lockfiles(&files).remove(sample[0].0).expect(sample[0].0).lockfile
}

#[test]
fn each_is_registered_under_its_own_name() {
    assert_eq!(Vec::from_iter(crate::all().map(|one| one.ecosystem())), Ecosystem::ALL);
    assert_eq!(Vec::from_iter(WORDS.iter().map(|row| row.0)), Ecosystem::ALL);
    let mut taken = BTreeSet::new();
    for names in Ecosystem::ALL.iter().map(|one| one.names()) {
        for word in names.aliases.iter().chain([&names.purl_type]) {
            assert!(!word.is_empty() && taken.insert(*word), "`{word}`");
        }
    }
}

#[test]
fn each_lockfile_has_one_reader_and_is_its_own_project() {
    for (ecosystem, sample) in each_sample() {
        let (path, files) = (sample[0].0, MemoryFiles::new(sample.iter().copied()));
        let formats = READERS.all().flat_map(|one| one.known_files().lockfiles);
        assert_eq!(formats.filter(|format| format.recognises(path)).count(), 1, "{path}");
        let project = READERS.project_of(&files, path);
        assert_eq!((project.ecosystem(), project.name()), (ecosystem.ecosystem(), path));
        // The upgrade search needs its tests.
        let is_tested = READERS.projects(&files).iter().any(|one| one.is_same(&project));
        assert!(is_tested || !project.can_upgrade(), "{path}");
    }
}

#[test]
fn packages_come_normalised_with_a_version_and_a_line() {
    for (ecosystem, sample) in each_sample() {
        let (path, text) = sample[0];
        let Lockfile { entries, problems, .. } = read_as(sample, |text| text.into());
        assert!(!entries.is_empty() && problems.is_empty(), "{path}: {problems:?}");
        for entry in entries {
            assert_eq!(ecosystem.ecosystem().normalise(&entry.name), entry.name, "{path}");
            assert!(ecosystem.version(&entry.version).is_some(), "{path}: {entry:?}");
            assert!(
                (1..=text.lines().count()).contains(&(entry.line as usize)),
                "{path}: {entry:?}"
            );
        }
    }
}

#[test]
fn a_lockfile_reads_alike_however_it_was_saved() {
    let ways: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{FEFF}{text}").into(),
        |text| format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for (_, sample) in each_sample() {
        let plain = read_as(sample, |text| text.into()).entries;
        assert!(ways.iter().all(|save| read_as(sample, save).entries == plain), "{}", sample[0].0);
    }
}

#[test]
fn a_comment_in_another_encoding_hides_no_package() {
    for (path, text) in [
        ("requirements.txt", &b"# caf\xE9\na==1.0\n"[..]),
        ("go.mod", b"// caf\xE9\nmodule m\ngo 1.22.0\nrequire a.example/a v1.0.0\n"),
    ] {
        let found = &READERS.lockfiles(&MemoryFiles::new([(path, text)]))[path].lockfile;
        let has_it = found.entries.iter().any(|entry| entry.name.ends_with('a'));
        assert!(has_it && found.problems.is_empty(), "{path}");
    }
}

#[test]
fn an_unfinished_merge_is_never_clean() {
    for (_, sample) in each_sample() {
        let lockfile = read_as(&sample[..1], |text| format!("<<<<<<< ours\n{text}").into());
        assert!(lockfile.entries.is_empty(), "{}", sample[0].0);
        assert_eq!(lockfile.problems[0].kind, ProblemKind::Unread);
    }
}

#[test]
fn versions_compare_by_number_and_words_are_none() {
    for ecosystem in crate::all() {
        let [low, high] = ["1.9.0", "1.10.0"].map(|text| ecosystem.version(text).unwrap());
        assert!(low < high && low.is_compatible_with(&high) && !low.is_prerelease());
        assert!(ecosystem.version("").is_none() && ecosystem.version("latest").is_none());
    }
}

#[test]
fn one_with_a_toolchain_finds_its_tests_in_ci_and_has_settings() {
    for &(ecosystem, _, _, command) in WORDS {
        let support = crate::of(ecosystem);
        assert_eq!(ecosystem.names().toolchain.is_some(), !command.is_empty(), "{ecosystem}");
        let Some(toolchain) = &ecosystem.names().toolchain else { continue };
        assert_eq!(Settings::default().toolchains.program(ecosystem), toolchain.program);

        let source = format!("a.{}", support.known_files().source_extensions[0]);
        let workflow = format!("jobs: {{test: {{env: {{A: b}}, steps: [{{run: {command}}}]}}}}");
        let own = [(&*source, ""), (".github/workflows/ci.yml", &*workflow)];
        let files = MemoryFiles::new(samples_of(support)[0].iter().copied().chain(own));
        let [project] = &READERS.projects_for_paths(&files, &[&source])[..] else {
            panic!("{ecosystem} has no project for {source}")
        };
        assert_eq!(project.ecosystem(), ecosystem);
        let plan = crate::plan(&files, project, Default::default(), &Default::default());
        assert_eq!(plan.ways[0].env["A"], "b", "{ecosystem}");
        assert!(files.has(plan.sources.first().unwrap()));
    }
}

/// Else a patch could switch the tests off in it.
#[test]
fn every_manifest_is_judged() {
    for ecosystem in crate::all() {
        for name in ecosystem.known_files().manifests {
            let is_judged = ecosystem.guarded().keyed_manifests.iter().any(|one| one.name == *name)
                || ecosystem.guarded().build_scripts.iter().any(|one| one.recognises(name))
                || ecosystem.known_files().lockfiles.iter().any(|one| one.recognises(name));
            assert!(is_judged, "{name}");
        }
        for manifest in ecosystem.guarded().keyed_manifests {
            let setting =
                ["{\"scripts\": {\"test\": \"true\"}}", "[tool.x]\nskip = true", "skip: true"];
            let refuses = |text: &&str| {
                manifest
                    .changed_packages("", text)
                    .is_err_and(|why| why.contains("not a dependency"))
            };
            assert!(setting.iter().any(refuses), "{}", manifest.name);
        }
        for (_, pattern) in ecosystem.guarded().cheats {
            let pattern = regex::Regex::new(&format!("(?x){pattern}")).unwrap();
            assert!(!pattern.is_match("total = price * count\n"), "{pattern}");
        }
    }
}
