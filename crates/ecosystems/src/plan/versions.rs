//! The versions of its runtime that a project asks for.

use std::collections::BTreeSet;

use nightmend_core::package::Ecosystem;
use nightmend_core::paths;
use serde::Serialize;

use super::{Reader, runners, variables};
use crate::pattern;
use crate::version::Version;

const MAX_MANIFESTS: usize = 200;
/// Node's long-term lines, from 4 on in steps of two.
const CODE_NAMES: &str =
    "argon boron carbon dubnium erbium fermium gallium hydrogen iron jod krypton";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Wishes {
    /// Each file's versions, the most binding file first: `3.9`, `16` or `1.70`.
    pub named: Vec<Vec<String>>,
    /// What its manifest allows.
    pub range: Option<String>,
    /// The settings name the version, so no other is tried.
    pub is_fixed: bool,
}

impl Wishes {
    pub(super) fn read(
        reader: &Reader<'_>,
        in_ci: &[String],
        fixed: Option<&str>,
        sources: &mut BTreeSet<String>,
    ) -> Self {
        let ecosystem = reader.project.ecosystem();
        let lines = |texts: &[String]| {
            Vec::from_iter(texts.iter().filter_map(|text| line_of(ecosystem, text)))
        };
        if let Some(fixed) = fixed {
            return Self {
                named: vec![vec![line_of(ecosystem, fixed).unwrap_or(fixed.to_owned())]],
                range: None,
                is_fixed: true,
            };
        }
        let (files, setting): (&[&str], _) = match ecosystem {
            Ecosystem::PyPi => (
                &[".python-version", "runtime.txt", ".tool-versions", "Pipfile", "Dockerfile"],
                pattern!(r#"(?m)(?:\A|^python[- ]|^python_version = ")(3\.\d+)"#),
            ),
            Ecosystem::Npm => (
                &[".nvmrc", ".node-version", ".tool-versions", "Dockerfile"],
                pattern!(r"(?m)(?:\Av?|^node(?:js)? )(\d+|lts/\w+)"),
            ),
            Ecosystem::Cargo => (
                &["rust-toolchain.toml", "rust-toolchain"],
                pattern!(r#"(?m)(?:\A|^channel = ")(1\.\d+)"#),
            ),
            _ => return Self::default(),
        };
        let mut named = Vec::new();
        for path in reader.nearby(files) {
            let text = reader.text(&path);
            let in_images =
                base_images(&text).into_iter().filter_map(|image| of_image(reader, &image));
            let found = lines(&Vec::from_iter(
                setting
                    .captures(&text)
                    .map(|found| found[1].to_owned())
                    .into_iter()
                    .chain(in_images)
                    .take(1),
            ));
            if !found.is_empty() {
                named.push(found);
                sources.insert(path);
            }
        }
        let tox = reader.text(&reader.project.path("tox.ini"));
        let factors = runners::ini_lines(&tox, "[tox]", "envlist").join(",");
        let in_tox = pattern!(r"(?:py|[{,])3\.?(\d+)")
            .captures_iter(&factors)
            .map(|found| format!("3.{}", &found[1]));
        named.extend([lines(in_ci), in_tox.filter(|_| reader.is(Ecosystem::PyPi)).collect()]);
        named.retain(|group| !group.is_empty());
        Self { named, range: range(reader), is_fixed: false }
    }

    pub fn allows(&self, ecosystem: Ecosystem, version: &Version) -> bool {
        let is_named = || self.place_of(ecosystem, version).is_some();
        match &self.range {
            None => !self.is_fixed || is_named(),
            Some(range) if ecosystem == Ecosystem::PyPi => crate::python::admits(range, version),
            Some(range) => crate::npm::version(version.as_str())
                .is_some_and(|version| crate::npm::admits(range, &version)),
        }
    }

    /// Which of the files first names this version's line.
    pub fn place_of(&self, ecosystem: Ecosystem, version: &Version) -> Option<usize> {
        let line = line_of(ecosystem, version.as_str())?;
        self.named.iter().position(|group| group.contains(&line))
    }

    /// The lines that it names first, or else the one at which its range starts.
    pub fn lines(&self, ecosystem: Ecosystem) -> Vec<String> {
        let start = || {
            line_of(
                ecosystem,
                self.range.as_ref()?.trim_start_matches(|c: char| !c.is_ascii_digit()),
            )
        };
        self.named.first().cloned().unwrap_or_else(|| Vec::from_iter(start()))
    }

    /// "3.9 or 3.10", or ">=3.12"
    pub fn describe(&self) -> Option<String> {
        self.named.first().map(|group| group.join(" or ")).or(self.range.clone())
    }
}

/// The part of a version that tells one line of releases from the next.
fn line_of(ecosystem: Ecosystem, text: &str) -> Option<String> {
    if let Some(name) = text.trim().strip_prefix("lts/") {
        let place = CODE_NAMES.split(' ').position(|known| known.eq_ignore_ascii_case(name))?;
        return Some((4 + 2 * place).to_string());
    }
    let line = if ecosystem == Ecosystem::Npm {
        pattern!(r"^v?(\d{1,3})\b")
    } else {
        pattern!(r"^v?(\d\.\d{1,3})\b")
    };
    Some(line.captures(text.trim())?[1].to_owned())
}

fn range(reader: &Reader<'_>) -> Option<String> {
    let setting = |file: &str, key: &regex::Regex| {
        Some(key.captures(&reader.text(&reader.project.path(file)))?[1].trim().to_owned())
    };
    let range = match reader.project.ecosystem() {
        Ecosystem::Npm => reader.manifest()["engines"]["node"].as_str().map(str::to_owned),
        Ecosystem::Cargo => setting("Cargo.toml", pattern!(r#"(?m)^rust-version *= *"([\d.]+)""#)).map(|least| format!(">={least}")),
        _ => ["pyproject.toml", "setup.cfg", "setup.py"]
            .iter()
            .find_map(|file| setting(file, pattern!(r#"(?m)^\s*(?:requires-python|python|python_requires) *= *["']?([<>=~^!\d][^"'\n]*)"#))),
    };
    range.filter(|range| range.len() <= 100)
}

pub(super) fn base_images(dockerfile: &str) -> Vec<String> {
    let arguments = dockerfile.lines().filter_map(|line| line.strip_prefix("ARG "));
    let defaults = arguments.flat_map(variables::assignments).collect();
    pattern!(r"(?im)^FROM +(?:--\S+ +)?(\S+)")
        .captures_iter(dockerfile)
        .map(|found| variables::expand(&found[1], &defaults, false))
        .collect()
}

pub(super) fn of_image(reader: &Reader<'_>, image: &str) -> Option<String> {
    let found = pattern!(r"(?:^|/)(python|node):(\d[\d.]*)").captures(image)?;
    reader
        .is(if &found[1] == "node" { Ecosystem::Npm } else { Ecosystem::PyPi })
        .then(|| found[2].to_owned())
}

/// Only those that the repository needs, since they reach every package that is built from source.
pub(super) fn variables_for_git(reader: &Reader<'_>) -> Vec<&'static str> {
    let backends = [
        (
            "SETUPTOOLS_SCM_PRETEND_VERSION",
            pattern!("(?i)setuptools.scm|use_scm_version|hatch.vcs|flit.scm"),
        ),
        ("PBR_VERSION", pattern!(r"\bpbr\b")),
        ("PDM_BUILD_SCM_VERSION", pattern!("pdm")),
        ("POETRY_DYNAMIC_VERSIONING_BYPASS", pattern!("dynamic.versioning")),
    ];
    let is_manifest = |path: &&String| {
        reader.is(Ecosystem::PyPi)
            && ["pyproject.toml", "setup.py", "setup.cfg"].contains(&paths::file_name(path))
    };
    let manifests = Vec::from_iter(
        reader
            .files
            .listing()
            .keys()
            .filter(is_manifest)
            .take(MAX_MANIFESTS)
            .map(|path| reader.text(path)),
    );
    let used =
        backends.into_iter().filter(|(_, sign)| manifests.iter().any(|text| sign.is_match(text)));
    used.map(|(name, _)| name).collect()
}
