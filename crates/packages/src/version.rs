//! Versions, in the orders that ecosystems choose from.

use std::cmp::Ordering;
use std::fmt;

use crate::ranked;

/// Compares by meaning and prints as it was written.
#[derive(Debug, Clone)]
pub struct Version {
    text: String,
    parsed: Parsed,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Parsed {
    /// From before PEP 440. These come before all others.
    Legacy(Vec<String>),
    Pep440(pep440_rs::Version),
    Semver(semver::Version),
    Ranked(Vec<ranked::Part>),
}

impl Version {
    pub fn parse_pep440(text: &str) -> Option<Self> {
        let parsed = text.parse().ok().map(Parsed::Pep440).or_else(|| legacy(text))?;
        Some(Self { text: text.to_owned(), parsed })
    }

    pub fn parse_semver(text: &str) -> Option<Self> {
        Some(Self { text: text.to_owned(), parsed: Parsed::Semver(loose_semver(text)?) })
    }

    /// In an ecosystem's own order, which `parts` gives.
    pub fn parse_ranked(text: &str, parts: fn(&str) -> Option<Vec<ranked::Part>>) -> Option<Self> {
        text.find(|c: char| c.is_ascii_digit())?;
        Some(Self { text: text.to_owned(), parsed: Parsed::Ranked(parts(text.trim())?) })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn is_prerelease(&self) -> bool {
        match &self.parsed {
            Parsed::Legacy(_) => true,
            Parsed::Pep440(version) => version.any_prerelease(),
            Parsed::Semver(version) => !version.pre.is_empty(),
            Parsed::Ranked(parts) => parts.iter().any(|part| part.rank < ranked::RELEASE),
        }
    }

    /// Major, minor and patch.
    pub fn numbers(&self) -> [u64; 3] {
        match &self.parsed {
            Parsed::Pep440(version) => {
                [0, 1, 2].map(|i| version.release().get(i).copied().unwrap_or(0))
            }
            Parsed::Legacy(_) => [0; 3],
            Parsed::Semver(version) => [version.major, version.minor, version.patch],
            Parsed::Ranked(_) => {
                let pieces = self
                    .text
                    .trim_start_matches(['v', 'V'])
                    .split(|c: char| c != '.' && !c.is_ascii_digit());
                let mut numbers = pieces.take(1).flat_map(|start| start.split('.'));
                [(); 3].map(|()| numbers.next().and_then(|n| n.parse().ok()).unwrap_or(0))
            }
        }
    }

    /// Whether both share the major version or, below 1.0, the minor too.
    pub fn is_compatible_with(&self, other: &Self) -> bool {
        let ([major, minor, _], [other_major, other_minor, _]) = (self.numbers(), other.numbers());
        major == other_major && (major > 0 || minor == other_minor)
    }

    pub fn pep440(&self) -> Option<&pep440_rs::Version> {
        match &self.parsed {
            Parsed::Pep440(version) => Some(version),
            _ => None,
        }
    }

    pub fn semver(&self) -> Option<&semver::Version> {
        match &self.parsed {
            Parsed::Semver(version) => Some(version),
            _ => None,
        }
    }
}

/// Runs of digits, padded to compare as numbers, and words, marked to come before them.
fn legacy(text: &str) -> Option<Parsed> {
    text.find(|c: char| c.is_ascii_digit())?;
    let lower = text.to_ascii_lowercase();
    let runs = crate::pattern!(r"[0-9]+|[a-z]+|[^.]").find_iter(&lower).map(|run| run.as_str());
    let parts = runs.chain(["final"]).map(|run| match run {
        "pre" | "preview" | "rc" => "*c".to_owned(),
        "dev" => "*@".to_owned(),
        "-" => "*final-".to_owned(),
        _ if run.starts_with(|c: char| c.is_ascii_digit()) => format!("{run:0>20}"),
        _ => format!("*{run}"),
    });
    Some(Parsed::Legacy(parts.collect()))
}

/// Advisories and old packages write `1.2`, `v1.2.3`, `1.02.3` and `1.0.0beta`.
/// Build metadata has no bearing on order.
fn loose_semver(text: &str) -> Option<semver::Version> {
    let text = text.trim().trim_start_matches(['v', '=']).split('+').next()?;
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let mut numbers = text[..end].trim_end_matches('.').split('.').map(str::parse::<u64>);
    let mut version = semver::Version::new(numbers.next()?.ok()?, 0, 0);
    version.minor = numbers.next().unwrap_or(Ok(0)).ok()?;
    version.patch = numbers.next().unwrap_or(Ok(0)).ok()?;
    if numbers.next().is_some() {
        return None;
    }
    let label = text[end..].strip_prefix('-').unwrap_or(&text[end..]).split('.');
    let label: Vec<String> =
        label.map(|part| part.parse::<u64>().map_or(part.to_owned(), |n| n.to_string())).collect();
    version.pre = semver::Prerelease::new(&label.join(".")).ok()?;
    Some(version)
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.parsed == other.parsed
    }
}

impl Eq for Version {}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.parsed.cmp(&other.parsed)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}
