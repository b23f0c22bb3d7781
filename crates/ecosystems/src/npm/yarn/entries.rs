//! A `yarn.lock` as entries whose ranges can change hands. What is not changed keeps its text.

use std::collections::BTreeSet;

use nightmend_packages::{Field, Version};
use nightmend_testenv::Result;

use super::lock::{self, METADATA, plain};
use crate::npm::relock::{Round, unreadable};
use crate::npm::resolution::Source;
use crate::npm::{admits, unalias, version};

/// The name under which a package is needed, and the range.
pub(super) type Descriptor = (String, String);

#[derive(Clone)]
pub(super) struct Entry {
    pub descriptors: BTreeSet<Descriptor>,
    /// The key's lines as they were read, and the descriptors that they name.
    pub heading: Option<(String, BTreeSet<Descriptor>)>,
    pub body: String,
    pub name: String,
    /// `None` unless it is from a registry.
    pub version: Option<Version>,
    /// Yarn 1's `resolved`, or Berry's `resolution`.
    pub place: String,
    pub needs: Vec<Descriptor>,
}

pub(super) struct Entries {
    /// All that comes before the first entry.
    pub head: String,
    pub all: Vec<Entry>,
    berry: bool,
}

pub(super) fn owned((key, spec): (&str, &str)) -> Descriptor {
    (key.to_owned(), spec.to_owned())
}

/// The real name and the range.
pub(super) fn meaning((key, spec): &Descriptor) -> (&str, &str) {
    unalias(key, plain(spec))
}

impl Entry {
    fn read(field: Field, berry: bool) -> Option<Self> {
        let package = lock::package(field, berry)?;
        let descriptors: BTreeSet<_> = lock::descriptors(field.key()).map(owned).collect();
        let heading_length =
            field.children().next()?.span().start.checked_sub(field.span().start)?;
        let (heading, body) = field.source().split_at_checked(heading_length)?;
        let needs = field.under("dependencies").chain(field.under("optionalDependencies"));
        Some(Self {
            heading: Some((heading.to_owned(), descriptors.clone())),
            descriptors,
            body: body.trim_end().to_owned(),
            name: package.name.to_owned(),
            version: version(package.version)
                .filter(|_| matches!(package.source, Source::Registry(_))),
            place: field
                .text(if berry { "resolution" } else { "resolved" })
                .unwrap_or_default()
                .to_owned(),
            needs: needs.map(|needed| owned((needed.key(), needed.value()))).collect(),
        })
    }

    pub fn is(&self, name: &str, version: &Version) -> bool {
        self.name == name && self.version.as_ref() == Some(version)
    }

    /// Where the round sends this copy.
    pub fn destination<'r>(&self, round: &'r Round) -> Option<&'r Version> {
        round.moves().find(|(node, _)| self.is(&node.name, &node.version)).map(|(_, to)| to)
    }

    /// In Yarn's order.
    fn written_descriptors(&self) -> BTreeSet<String> {
        self.descriptors.iter().map(|(key, spec)| format!("{key}@{spec}")).collect()
    }
}

impl Entries {
    pub fn parse(text: &str) -> Result<Self> {
        let (outline, berry) = (lock::outline(text).map_err(unreadable)?, lock::is_berry(text));
        let fields = || outline.root().children().filter(|field| field.key() != METADATA);
        let all = fields().map(|field| Entry::read(field, berry)).collect::<Option<_>>();
        let head =
            text[..fields().next().map_or(text.len(), |first| first.span().start)].to_owned();
        Ok(Self {
            head,
            all: all.ok_or_else(|| unreadable("has an entry that cannot be edited".into()))?,
            berry,
        })
    }

    pub fn descriptors(&self) -> BTreeSet<&Descriptor> {
        self.all.iter().flat_map(|entry| &entry.descriptors).collect()
    }

    /// For a new range: a version that the round has chosen, or else one that is locked and stays.
    pub fn known_fit(&self, descriptor: &Descriptor, round: &Round) -> Option<Version> {
        let (name, range) = meaning(descriptor);
        let chosen = round.moves().filter(|(node, _)| node.name == name).map(|(_, to)| to);
        let staying = self
            .all
            .iter()
            .filter(|entry| entry.name == name && entry.destination(round).is_none());
        let locked = staying.filter_map(|entry| entry.version.as_ref());
        let fits = |version: &&Version| admits(range, version);
        chosen.filter(fits).min().or_else(|| locked.filter(fits).max()).cloned()
    }

    pub fn render(&self) -> String {
        let is_intact = |entry: &&Entry| {
            entry.heading.as_ref().is_some_and(|(_, named)| *named == entry.descriptors)
        };
        let (mut ordered, changed): (Vec<&Entry>, Vec<&Entry>) =
            self.all.iter().filter(|entry| !entry.descriptors.is_empty()).partition(is_intact);
        for entry in changed {
            let first = entry.written_descriptors().pop_first();
            let place =
                ordered.partition_point(|other| other.written_descriptors().pop_first() < first);
            ordered.insert(place, entry);
        }
        let texts = ordered.into_iter().map(|entry| {
            let written = || entry.written_descriptors().into_iter();
            let heading = match &entry.heading {
                Some((text, _)) if is_intact(&entry) => text.clone(),
                // YAML allows a key of over 1024 characters only in this form.
                _ if self.berry => {
                    format!("? \"{}\"\n:\n", written().collect::<Vec<_>>().join(", "))
                }
                _ => {
                    written().map(|text| classic_word(&text)).collect::<Vec<_>>().join(", ") + ":\n"
                }
            };
            format!("{heading}{}\n", entry.body)
        });
        self.head.clone() + &texts.collect::<Vec<_>>().join("\n")
    }
}

/// In quotes wherever Yarn 1 would put them.
pub(super) fn classic_word(text: &str) -> String {
    let is_bare = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !["true", "false"].iter().any(|word| text.starts_with(word))
        && !text.contains(|c: char| c.is_whitespace() || ":\\\",[]".contains(c));
    if is_bare { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}
