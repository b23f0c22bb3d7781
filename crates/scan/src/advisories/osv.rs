//! The parts of an OSV record that nightmend uses.

use nightmend_core::Severity;
use nightmend_packages::{Reader, Version};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::advisory::{Claim, End, Span};
use crate::malicious;

#[derive(Deserialize)]
pub(super) struct Record {
    pub id: String,
    #[serde(default, deserialize_with = "or_default")]
    pub aliases: Vec<String>,
    pub withdrawn: Option<String>,
    pub summary: Option<String>,
    pub details: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    severity: Vec<Rating>,
    #[serde(default, deserialize_with = "or_default")]
    pub affected: Vec<Affected>,
    #[serde(default)]
    database_specific: Value,
}

#[derive(Deserialize)]
struct Rating {
    score: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Affected {
    #[serde(deserialize_with = "or_default")]
    pub package: Package,
    #[serde(deserialize_with = "or_default")]
    ranges: Vec<Range>,
    #[serde(deserialize_with = "or_default")]
    versions: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    severity: Vec<Rating>,
    database_specific: Value,
}

#[derive(Default, Deserialize)]
pub(super) struct Package {
    pub ecosystem: String,
    pub name: String,
}

#[derive(Deserialize)]
struct Range {
    #[serde(rename = "type")]
    kind: String,
    events: Vec<Event>,
}

#[derive(Deserialize)]
struct Event {
    introduced: Option<String>,
    fixed: Option<String>,
    last_affected: Option<String>,
    limit: Option<String>,
}

/// Some exporters write `null` for an empty list.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

impl Package {
    /// Its name, if it is of this ecosystem. After a colon comes a registry or a release.
    pub fn name_in(&self, reader: &dyn Reader) -> Option<String> {
        let (own, ecosystem) = (self.ecosystem.split(':').next()?.trim(), reader.ecosystem());
        own.eq_ignore_ascii_case(ecosystem.as_str()).then(|| ecosystem.normalise(self.name.trim()))
    }
}

/// The packages that a malformed record is about, if that much of it can be read.
pub(super) fn subjects(text: &str) -> Option<Vec<Package>> {
    #[derive(Deserialize)]
    struct Outline {
        affected: Vec<Subject>,
    }
    #[derive(Deserialize)]
    struct Subject {
        package: Package,
    }
    let outline: Outline = serde_json::from_str(text).ok()?;
    Some(outline.affected.into_iter().map(|subject| subject.package).collect())
}

impl Record {
    /// The highest score that its vectors give.
    pub fn cvss(&self) -> Option<f64> {
        let ratings = self
            .severity
            .iter()
            .chain(self.affected.iter().flat_map(|affected| &affected.severity));
        let vectors = ratings.filter_map(|rating| {
            rating.score.trim().trim_end_matches('/').parse::<cvss::Cvss>().ok()
        });
        // A vector that gives 0 for a published flaw was filled in wrongly.
        vectors.map(|vector| vector.score()).filter(|score| *score > 0.0).reduce(f64::max)
    }

    /// The severity that it states in words, for records with no vector.
    pub fn stated_severity(&self) -> Option<Severity> {
        match self.database_specific["severity"].as_str() {
            Some(word) if word.eq_ignore_ascii_case("moderate") => Some(Severity::Medium),
            Some(word) => word.parse().ok(),
            None => (self.informational() == Some("unsound")).then_some(Severity::Low),
        }
    }

    pub fn is_malicious(&self) -> bool {
        // RustSec says so with a category.
        let categories = self
            .affected
            .iter()
            .filter_map(|affected| affected.database_specific["categories"].as_array());
        malicious::is_declared(self.aliases.iter().chain([&self.id]), self.cwes())
            || categories.flatten().any(|category| category == "malicious")
    }

    pub fn informational(&self) -> Option<&str> {
        self.affected
            .iter()
            .find_map(|affected| affected.database_specific["informational"].as_str())
    }

    pub fn cwes(&self) -> impl Iterator<Item = &str> {
        self.database_specific["cwe_ids"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }
}

impl Affected {
    /// Adds what this entry says is affected.
    pub fn extend(&self, claim: &mut Claim, reader: &dyn Reader) {
        let spans: Vec<Span> = self
            .ranges
            .iter()
            .filter(|range| range.kind != "GIT")
            .flat_map(|range| range.spans(reader))
            .collect();
        let parsed: Vec<Span<Version>> =
            spans.iter().filter_map(|span| span.parse(reader)).collect();
        // Most lists only spell out the ranges, and would be most of the index. Some are made from
        // git tags, and take in the very version that the ranges name as the fix.
        let is_settled = |span: &Span<Version>, version: &Version| {
            span.contains(version) || span.fix() == Some(version)
        };
        let beyond = self.versions.iter().filter(|listed| {
            reader
                .version(listed)
                .is_some_and(|version| !parsed.iter().any(|span| is_settled(span, &version)))
        });
        claim.spans.extend(
            beyond.map(|version| Span {
                from: Some(version.clone()),
                end: End::Last(version.clone()),
            }),
        );
        claim.spans.extend(spans);
    }
}

impl Range {
    fn spans(&self, reader: &dyn Reader) -> Vec<Span> {
        let parse = |text: &Option<String>| reader.version(text.as_deref()?);
        // At one version, a fix closes the earlier span before the next opens, and `last_affected` after.
        let mut events: Vec<(Option<Version>, u8)> = Vec::new();
        for event in &self.events {
            // "0" precedes everything, and so does a start that cannot be read.
            events.extend(
                event
                    .introduced
                    .as_ref()
                    .map(|text| (parse(&event.introduced).filter(|_| text != "0"), 1)),
            );
            events.extend(parse(&event.fixed).map(|version| (Some(version), 0)));
            events.extend(parse(&event.last_affected).map(|version| (Some(version), 2)));
        }
        events.sort();
        let (mut spans, mut open) = (Vec::new(), None);
        for (version, kind) in events {
            match (kind, version) {
                (1, from) => open = open.or(Some(from)),
                (_, Some(to)) => spans.extend(open.take().map(|from| Span {
                    from,
                    end: if kind == 0 { End::Fixed(to) } else { End::Last(to) },
                })),
                _ => {}
            }
        }
        spans.extend(open.map(|from| Span { from, end: End::Open }));
        let unlimited = self.events.iter().any(|event| event.limit.as_deref() == Some("*"));
        if let Some(limit) =
            self.events.iter().filter_map(|event| parse(&event.limit)).max().filter(|_| !unlimited)
        {
            for span in spans
                .iter_mut()
                .filter(|span| span.from.as_ref() > Some(&limit) || span.contains(&limit))
            {
                span.end = End::Before(limit.clone());
            }
        }
        spans.iter().filter_map(|span| span.map(|version| Some(version.to_string()))).collect()
    }
}
