//! The oldest runtime that a project says it supports.

use nightmend_core::package::Ecosystem;

use crate::{Release, TestEnv, pattern};

pub(super) struct Minimum {
    /// As many parts as the project gives, so that `18` stands for the whole line.
    version: Vec<u64>,
    /// Such as "`rust-version`".
    source: String,
}

impl Minimum {
    pub fn of(env: &TestEnv<'_>) -> Option<Self> {
        let stated = |range: &str, source: &str| {
            Some(Self { version: lowest(range)?, source: source.to_owned() })
        };
        let range = env.plan.versions.range.as_deref().unwrap_or_default();
        match env.project.ecosystem() {
            Ecosystem::Npm => stated(range, "`engines`"),
            Ecosystem::PyPi => {
                let name = env.project.name();
                let compiled = crate::python::compiled_for(name, &env.files.text_or_empty(name));
                compiled
                    .and_then(|python| stated(&python, name))
                    .or_else(|| stated(range, "its manifest"))
            }
            Ecosystem::Cargo => {
                let members = crate::cargo::rust_versions(env).into_iter();
                let members = members.filter_map(|version| stated(&version, "`rust-version`"));
                let pinned = env.plan.versions.named.first().and_then(|group| group.first());
                members
                    .min_by(|one, other| one.version.cmp(&other.version))
                    .or_else(|| stated(pinned?, "its toolchain file"))
            }
            _ => None,
        }
    }

    /// It reads on from the release's name.
    pub fn objection(
        &self,
        ecosystem: Ecosystem,
        release: &Release,
        locked: Option<&Release>,
    ) -> Option<String> {
        let needs = |release: &Release| lowest(release.runtime.as_ref()?);
        let (needed, had) = (needs(release)?, locked.and_then(needs));
        let runtime = match ecosystem {
            Ecosystem::Npm => "Node",
            Ecosystem::PyPi => "Python",
            _ => "Rust",
        };
        let is_raised =
            exceeds(&needed, &self.version) && had.is_none_or(|had| exceeds(&needed, &had));
        is_raised.then(|| {
            format!(
                "needs {runtime} {}, and the project supports {} by {}; raise that to take it",
                dotted(&needed),
                dotted(&self.version),
                self.source
            )
        })
    }
}

fn exceeds(needed: &[u64], line: &[u64]) -> bool {
    needed[..needed.len().min(line.len())] > *line
}

fn dotted(version: &[u64]) -> String {
    Vec::from_iter(version.iter().map(u64::to_string)).join(".")
}

/// Where a range starts, in npm's, Python's or Poetry's syntax; `None` if it is open below.
pub(crate) fn lowest(range: &str) -> Option<Vec<u64>> {
    let start = |alternative: &str| {
        let clauses =
            pattern!(r"([<>=!~^]*| - )\s*v?(\d+(?:\.\d+)*)[\w.*+]*").captures_iter(alternative);
        let lower = clauses.filter(|found| !found[1].contains(['<', '!', '-']));
        let numbers = |text: &str| text.split('.').map_while(|part| part.parse().ok()).collect();
        lower.map(|found| -> Vec<u64> { numbers(&found[2]) }).max()
    };
    range.split("||").map(start).min().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_starts_at_its_lowest_alternative() {
        for (range, start) in [
            (">=3.8,!=3.9.*,<4", "3.8"),
            ("^14.17.0 || >= 16", "14.17.0"),
            ("18.x", "18"),
            ("12 - 16", "12"),
            ("1.63", "1.63"),
            ("<4", ""),
            ("* || >=4", ""),
        ] {
            assert_eq!(dotted(&lowest(range).unwrap_or_default()), start, "{range}");
        }
    }

    #[test]
    fn a_line_includes_its_later_releases() {
        assert!(!exceeds(&[18, 18, 0], &[18]) && !exceeds(&[1, 63], &[1, 63, 0]));
        assert!(exceeds(&[18, 18], &[18, 0, 0]) && exceeds(&[3, 10], &[3, 9]));
    }
}
