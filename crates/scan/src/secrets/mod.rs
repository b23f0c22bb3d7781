//! Finding secrets. No part of one goes into a finding.

mod assignments;
mod encoded;
mod heuristics;
mod keys;
mod providers;
mod redaction;
#[cfg(test)]
mod tests;
mod urls;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use nightmend_core::digest::sha256;
use nightmend_core::{Fault, Finding, FindingKind, Problem, Severity};

use encoded::Decoded;
use providers::Provider;

const MAX_IN_A_FILE: usize = 500;
pub use redaction::Redaction;

use crate::inspection::Inspection;
use crate::places::{self, Place};
use crate::prefilter::{Keywords, Prefilter, Trigger};

const ADVICE: &str = "Revoke it, since the history keeps it, and read its replacement from the environment or a secret store.";

/// How surely it is a secret, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Certainty {
    /// It has the form of one, but cannot be used, for this reason.
    Void(&'static str),
    Generic,
    /// It counts wherever it lies.
    Provider,
}

struct Secret<'a> {
    bytes: Range<usize>,
    rule: &'a str,
    title: String,
    severity: Severity,
    certainty: Certainty,
}

impl Secret<'static> {
    fn generic(bytes: Range<usize>, rule: &'static str, title: &str, severity: Severity) -> Self {
        Self { bytes, rule, title: title.to_owned(), severity, certainty: Certainty::Generic }
    }
}

#[derive(Default)]
pub(crate) struct Secrets {
    providers: Vec<Provider>,
}

impl Secrets {
    pub fn new(words: &mut Keywords) -> Result<Self, Fault> {
        let providers = providers::built_in()?;
        for (index, provider) in providers.iter().enumerate() {
            provider.words().for_each(|word| words.trigger(word, Trigger::Provider(index)));
        }
        words.trigger(keys::TRIGGER, Trigger::PrivateKey);
        words.trigger(urls::TRIGGER, Trigger::Url);
        assignments::TRIGGERS.iter().for_each(|word| words.trigger(word, Trigger::Assignment));
        Ok(Self { providers })
    }

    /// An empty path stands for text that is no file, such as a log.
    pub fn search<'c>(&self, path: &'c str, content: &'c [u8]) -> Search<'_, 'c> {
        Search {
            secrets: self,
            path,
            content,
            form: None,
            searched_to: Vec::new(),
            found: Vec::new(),
        }
    }
}

static MASKER: LazyLock<Option<(Secrets, Prefilter)>> = LazyLock::new(|| {
    let mut words = Keywords::default();
    Some((Secrets::new(&mut words).ok()?, words.build().ok()?))
});

fn searched<'c>(path: &'c str, text: &'c str) -> Option<Search<'static, 'c>> {
    let (secrets, prefilter) = MASKER.as_ref()?;
    let mut search = secrets.search(path, text.as_bytes());
    search.run(prefilter);
    Some(search)
}

/// Where the secrets of a file are, in order.
pub(crate) fn spans(path: &str, text: &str) -> Vec<Range<usize>> {
    let Some(mut search) = searched(path, text) else { return Vec::new() };
    search.settle();
    search.found.into_iter().map(|secret| secret.bytes).collect()
}

/// The text with each secret in it starred out.
pub fn mask(text: &str) -> String {
    // Most short texts can be cleared at a glance, and so need no rules.
    let is_suspect = |word: &str| {
        word.contains('=')
            || word.contains("://")
            || (word.len() >= 12
                && (word.contains(char::is_uppercase) || !heuristics::is_prose(word.as_bytes())))
    };
    let is_plain = text.len() < 500 && !text.split_whitespace().any(is_suspect);
    let search = if is_plain { None } else { searched("", text) };
    search.map_or_else(|| text.to_owned(), Search::masked)
}

pub(crate) struct Search<'a, 'c> {
    secrets: &'a Secrets,
    path: &'c str,
    content: &'c [u8],
    form: Option<assignments::Form>,
    /// For each provider.
    searched_to: Vec<usize>,
    found: Vec<Secret<'a>>,
}

impl Search<'_, '_> {
    /// Searches the content, and what is encoded in it. Returns which of the prefilter's words it has.
    pub fn run(&mut self, prefilter: &Prefilter) -> Vec<bool> {
        let present = prefilter.pass(self.content, |trigger, at| self.follow(trigger, at));
        if !self.secrets.providers.is_empty() {
            encoded::each_base64(self.content, |text| self.run_within(prefilter, &text));
        }
        present
    }

    fn run_within(&mut self, prefilter: &Prefilter, decoded: &Decoded) {
        let mut inner = self.secrets.search("", &decoded.bytes);
        prefilter.pass(&decoded.bytes, |trigger, at| inner.follow(trigger, at));
        for secret in inner.found.into_iter().take(4 * MAX_IN_A_FILE + 1) {
            let mut bytes = decoded.source_of(&secret.bytes);
            // The encoded text may have been taken for a secret as it stands, and must stay masked.
            for Secret { bytes: other, .. } in self.found.iter().take(4 * MAX_IN_A_FILE) {
                if other.start < bytes.end && bytes.start < other.end {
                    bytes = bytes.start.min(other.start)..bytes.end.max(other.end);
                }
            }
            self.found.push(Secret { bytes, ..secret });
        }
    }

    fn follow(&mut self, trigger: Trigger, at: usize) {
        let Self { secrets, path, content, .. } = *self;
        if self.found.len() > 4 * MAX_IN_A_FILE && !path.is_empty() {
            return;
        }
        match trigger {
            Trigger::Provider(index) => {
                self.searched_to.resize(secrets.providers.len(), 0);
                secrets.providers[index].search(
                    content,
                    at,
                    &mut self.searched_to[index],
                    &mut self.found,
                );
            }
            Trigger::PrivateKey => self.found.extend(keys::private_key(content, at)),
            Trigger::Url => self.found.extend(urls::password(content, at)),
            Trigger::Assignment => {
                let form = *self.form.get_or_insert_with(|| assignments::Form::of(path, content));
                self.found.extend(assignments::assigned(content, at, form));
            }
        }
    }

    /// In order; of those that overlap, only the surest.
    fn settle(&mut self) {
        self.found.sort_by_key(|secret| (secret.bytes.start, std::cmp::Reverse(secret.bytes.end)));
        let rank = |secret: &Secret| {
            (secret.certainty != Certainty::Generic, secret.certainty, secret.severity)
        };
        self.found.dedup_by(|later, kept| {
            let overlaps = later.bytes.start < kept.bytes.end;
            if overlaps && rank(later) > rank(kept) {
                std::mem::swap(later, kept);
            }
            overlaps
        });
    }

    fn masked(self) -> String {
        let mut content = self.content.to_vec();
        for secret in &self.found {
            content[secret.bytes.clone()]
                .iter_mut()
                .filter(|byte| **byte != b'\n')
                .for_each(|byte| *byte = b'*');
        }
        String::from_utf8_lossy(&content).into_owned()
    }

    pub fn report(mut self, inspection: &mut Inspection) {
        let is_cut_short = self.found.len() > 4 * MAX_IN_A_FILE;
        self.settle();
        let Self { path, content, mut found, .. } = self;
        if found.is_empty() {
            found.extend(keys::sensitive_file(path, content));
        }
        let mut values = HashSet::new();
        found.retain(|secret| values.insert(&content[secret.bytes.clone()]));
        if is_cut_short || found.len() > MAX_IN_A_FILE {
            let message = format!(
                "has more than {MAX_IN_A_FILE} secrets, and the rest are not listed; remove some and run again"
            );
            inspection.problems.push(Problem::unread(path, message));
        }
        let (place, mut ordinals) = (
            found.first().and_then(|_| places::of_file(path, content)),
            crate::inspection::Ordinals::default(),
        );
        let (mut line, mut counted_to) = (1, 0);
        for Secret { bytes, rule, title, severity, certainty } in
            found.into_iter().take(MAX_IN_A_FILE)
        {
            line += memchr::memchr_iter(b'\n', &content[counted_to..bytes.start]).count() as u32;
            counted_to = bytes.start;
            let value = &content[bytes.clone()];
            // Enough to tell it from its replacement, and too little to confirm a guessed password.
            let kept = if value.len() < 24 && certainty == Certainty::Generic { 3 } else { 20 };

            let is_comment = rule == "generic-secret"
                && assignments::is_in_comment(path, &content[..bytes.start]);
            let identity = ordinals.mark(sha256(value)[..kept].to_owned());
            inspection.findings.push(Finding {
                severity,
                title,
                line,
                cwes: vec!["CWE-798".to_owned()],
                advice: Some(ADVICE.to_owned()),
                noise: match certainty {
                    Certainty::Void(reason) => Some(reason.to_owned()),
                    Certainty::Generic
                        if place.is_none()
                            && severity < Severity::High
                            && places::is_for_development(path) =>
                    {
                        Some("in settings for development".to_owned())
                    }
                    Certainty::Generic if place.is_none() && is_comment => {
                        Some("in a comment or a code sample".to_owned())
                    }
                    Certainty::Generic => place.map(Place::reason),
                    Certainty::Provider => None,
                },
                ..Finding::new(FindingKind::Secret, rule, path, &identity)
            });
        }
    }
}
