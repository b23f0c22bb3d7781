//! The oldest runtime that a project says it supports.

use nightmend_core::Ecosystem;

use crate::range::lowest;
use crate::release::Release;

pub struct Minimum {
    /// As many parts as the project gives, so that `18` stands for the whole line.
    pub version: Vec<u64>,
    /// The setting or file that states it.
    source: String,
}

impl Minimum {
    pub fn stated(range: &str, source: &str) -> Option<Self> {
        Some(Self { version: lowest(range)?, source: source.to_owned() })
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
        let runtime = ecosystem.names().toolchain.as_ref()?.language;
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
