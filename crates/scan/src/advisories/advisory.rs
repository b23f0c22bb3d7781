//! One flaw in one package, merged from all the records that are aliases of each other.

use nightmend_core::Severity;
use nightmend_packages::{Reader, Version};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Advisory {
    /// The GHSA id where there is one.
    pub id: String,
    pub aliases: Vec<String>,
    pub summary: String,
    pub severity: Severity,
    pub cvss: Option<f64>,
    pub cwes: Vec<String>,
    pub kev: bool,
    pub epss: Option<f64>,
    /// Set for news that is not a vulnerability, such as "unmaintained".
    pub notice: Option<String>,
    /// The affected versions are malware, and must never be installed.
    pub malicious: bool,
    pub(super) claims: Vec<Claim>,
}

/// What one record says is affected.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Claim {
    pub spans: Vec<Span>,
    /// No other record's fix narrows it.
    pub is_final: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Span<V = String> {
    /// Inclusive; `None` precedes everything.
    pub from: Option<V>,
    pub end: End<V>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum End<V> {
    Fixed(V),
    /// Inclusive, and names no fix.
    Last(V),
    /// Exclusive, and names no fix.
    Before(V),
    Open,
}

impl<V> Span<V> {
    pub fn map<W>(&self, convert: impl Fn(&V) -> Option<W>) -> Option<Span<W>> {
        let end = match &self.end {
            End::Fixed(version) => End::Fixed(convert(version)?),
            End::Last(version) => End::Last(convert(version)?),
            End::Before(version) => End::Before(convert(version)?),
            End::Open => End::Open,
        };
        Some(Span {
            from: self.from.as_ref().map_or(Some(None), |from| convert(from).map(Some))?,
            end,
        })
    }
}

impl Span {
    pub fn parse(&self, reader: &dyn Reader) -> Option<Span<Version>> {
        self.map(|text| reader.version(text))
    }
}

impl Span<Version> {
    pub fn contains(&self, version: &Version) -> bool {
        self.from.as_ref() <= Some(version)
            && match &self.end {
                End::Fixed(end) | End::Before(end) => version < end,
                End::Last(end) => version <= end,
                End::Open => true,
            }
    }

    pub fn fix(&self) -> Option<&Version> {
        if let End::Fixed(fix) = &self.end { Some(fix) } else { None }
    }
}

/// The versions that an advisory affects, with its records' disagreements settled.
pub struct Exposure(Vec<Span<Version>>);

impl Advisory {
    pub fn exposure(&self, reader: &dyn Reader) -> Exposure {
        let parse =
            |claim: &Claim| claim.spans.iter().filter_map(|span| span.parse(reader)).collect();
        let claims: Vec<Vec<Span<Version>>> = self.claims.iter().map(parse).collect();
        let mut spans = Vec::new();
        for (index, claim) in claims.iter().enumerate() {
            let others = claims.iter().enumerate().filter(|(other, _)| *other != index);
            let highest = others.flat_map(|(_, spans)| spans.iter().filter_map(Span::fix)).max();
            let highest = highest.filter(|_| !self.claims[index].is_final);
            // A record that names no fix yields to the highest that an alias names, unless it
            // knows of that fix and says that the flaw came back.
            let comes_back = |span: &Span<Version>| {
                claim.iter().filter_map(Span::fix).any(|own| Some(own) <= span.from.as_ref())
            };
            let begins_below = |fix: &&Version| {
                claim.iter().any(|span| span.fix().is_none() && span.from.as_ref() < Some(*fix))
            };
            for span in claim {
                match highest.filter(begins_below).filter(|_| span.fix().is_none()) {
                    Some(fix) if span.from.as_ref() >= Some(fix) && !comes_back(span) => {}
                    Some(fix) if span.contains(fix) && span.from.as_ref() < Some(fix) => {
                        spans.push(Span { from: span.from.clone(), end: End::Fixed(fix.clone()) });
                    }
                    _ => spans.push(span.clone()),
                }
            }
        }
        Exposure(spans)
    }
}

impl Exposure {
    pub fn affects(&self, version: &Version) -> bool {
        self.0.iter().any(|span| span.contains(version))
    }

    /// Whether it affects every version, past and future.
    pub fn is_total(&self) -> bool {
        let is_first = |from: &Version| from.numbers() == [0; 3];
        self.0.iter().any(|span| span.end == End::Open && span.from.as_ref().is_none_or(is_first))
    }

    /// PEP 440 clauses that shut these versions out. They cannot say so of a span with two ends, so they name only those.
    pub(crate) fn exclusions(&self) -> Vec<String> {
        let clauses = self.0.iter().flat_map(|span| {
            match (span.from.as_ref().filter(|from| from.as_str() != "0"), &span.end) {
                (Some(from), End::Last(last)) => vec![format!("!={from}"), format!("!={last}")],
                (None, End::Open) => vec!["<0".to_owned()],
                (Some(from), End::Open) => vec![format!("<{from}")],
                (None, End::Last(last)) => vec![format!(">{last}")],
                (None, End::Fixed(end) | End::Before(end)) => vec![format!(">={end}")],
                (Some(from), _) => vec![format!("!={from}")],
            }
        });
        // Only equality may name a local version.
        let valid = clauses.filter(|clause| clause.starts_with('!') || !clause.contains('+'));
        Vec::from_iter(std::collections::BTreeSet::from_iter(valid))
    }

    /// The lowest named fix above `version` that no record still counts as affected.
    pub fn fix_for(&self, version: &Version) -> Option<&Version> {
        self.0.iter().filter_map(Span::fix).filter(|fix| *fix > version && !self.affects(fix)).min()
    }
}
