//! The versions of its runtime that a project asks for.

use std::collections::BTreeSet;

use nightmend_packages::{Version, pattern};
use serde::Serialize;

use super::repo::{Conventions, Repo};
use super::variables;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct RuntimeVersions {
    /// Each file's versions, the most binding file first: `3.9`, `16` or `1.70`.
    pub named: Vec<Vec<String>>,
    /// What its manifest allows.
    pub range: Option<String>,
    /// The settings name the version, so no other is tried.
    pub is_fixed: bool,
}

impl RuntimeVersions {
    pub(super) fn read(
        repo: &Repo<'_>,
        in_ci: &[String],
        fixed: Option<&str>,
        sources: &mut BTreeSet<String>,
    ) -> Self {
        let own = repo.own();
        let lines =
            |texts: &[String]| Vec::from_iter(texts.iter().filter_map(|text| own.line_of(text)));
        if let Some(fixed) = fixed {
            return Self {
                named: vec![vec![own.line_of(fixed).unwrap_or(fixed.to_owned())]],
                range: None,
                is_fixed: true,
            };
        }
        let files = own.runtime_names().files;
        if files.is_empty() {
            return Self::default();
        }
        let mut named = Vec::new();
        for path in repo.nearby(files) {
            let text = repo.text(&path);
            let in_images =
                base_images(&text).into_iter().filter_map(|image| of_image(repo, &image));
            let found =
                lines(&Vec::from_iter(own.runtime_in(&text).into_iter().chain(in_images).take(1)));
            if !found.is_empty() {
                named.push(found);
                sources.insert(path);
            }
        }
        named.extend([lines(in_ci), own.runtimes_of_tasks(repo)]);
        named.retain(|group| !group.is_empty());
        Self {
            named,
            range: own.runtime_range(repo).filter(|range| range.len() <= 100),
            is_fixed: false,
        }
    }

    pub fn allows(&self, own: &dyn Conventions, version: &Version) -> bool {
        let is_named = || self.place_of(own, version).is_some();
        match &self.range {
            None => !self.is_fixed || is_named(),
            Some(range) => own.admits_runtime(range, version),
        }
    }

    /// Which of the files first names this version's line.
    pub fn place_of(&self, own: &dyn Conventions, version: &Version) -> Option<usize> {
        let line = own.line_of(version.as_str())?;
        self.named.iter().position(|group| group.contains(&line))
    }

    /// The lines that it names first, or else the one at which its range starts.
    pub fn lines(&self, own: &dyn Conventions) -> Vec<String> {
        let start =
            || own.line_of(self.range.as_ref()?.trim_start_matches(|c: char| !c.is_ascii_digit()));
        self.named.first().cloned().unwrap_or_else(|| Vec::from_iter(start()))
    }

    /// "3.9 or 3.10", or ">=3.12"
    pub fn describe(&self) -> Option<String> {
        self.named.first().map(|group| group.join(" or ")).or(self.range.clone())
    }
}

pub(super) fn base_images(dockerfile: &str) -> Vec<String> {
    let arguments = dockerfile.lines().filter_map(|line| line.strip_prefix("ARG "));
    let defaults = arguments.flat_map(variables::assignments).collect();
    pattern!(r"(?im)^FROM +(?:--\S+ +)?(\S+)")
        .captures_iter(dockerfile)
        .map(|found| variables::expand(&found[1], &defaults, false))
        .collect()
}

pub(super) fn of_image(repo: &Repo<'_>, image: &str) -> Option<String> {
    let mut tags = pattern!(r"(?:^|/)(\w+):(\d[\d.]*)").captures_iter(image);
    Some(tags.find(|found| found[1] == *repo.own().runtime_names().image)?[2].to_owned())
}
