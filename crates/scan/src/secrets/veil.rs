//! Stand-ins for a repository's secrets. Unlike stars, they can be put back by whoever has the files.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::digest::sha256;
use nightmend_core::files::Files;

const PREFIX: &str = "REDACTED_";
/// A shorter part of a secret, such as the last line of a key, would be found all over a file.
const SHORTEST: usize = 6;

#[derive(Debug, Clone, Default)]
pub struct Veil {
    /// Each secret with its stand-in, longest first.
    pairs: Vec<(String, String)>,
}

impl Veil {
    /// Over the secrets of these files. Each line of a key is one, so that no line moves.
    pub fn over(files: &dyn Files, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut secrets = BTreeSet::new();
        for path in paths {
            let text = files.text_or_empty(path.as_ref());
            let lines = super::spans(path.as_ref(), &text)
                .into_iter()
                .filter_map(|span| text.get(span))
                .flat_map(str::lines);
            let is_armour = |line: &str| line.starts_with("-----") && line.len() < 50;
            secrets.extend(
                lines
                    .map(str::trim)
                    .filter(|line| line.len() >= SHORTEST && !is_armour(line))
                    .map(str::to_owned),
            );
        }
        let mut taken = BTreeMap::<String, usize>::new();
        let mut pairs: Vec<_> = secrets
            .into_iter()
            .map(|secret| {
                // Enough to tell it from its replacement, and too little to confirm a guessed password.
                let mark = sha256(&secret)[..if secret.len() < 24 { 3 } else { 8 }].to_owned();
                let alike = taken.entry(mark.clone()).or_default();
                *alike += 1;
                (secret, format!("{PREFIX}{mark}{}_", "x".repeat(*alike - 1)))
            })
            .collect();
        pairs.sort_by_key(|(secret, _)| std::cmp::Reverse(secret.len()));
        Self { pairs }
    }

    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    /// The part of it that this text needs.
    pub fn within(&self, text: &str) -> Self {
        Self {
            pairs: self.pairs.iter().filter(|(secret, _)| text.contains(secret)).cloned().collect(),
        }
    }

    /// Over every secret of a tree. It reads all of it.
    pub fn over_all(files: &dyn Files) -> Self {
        Self::over(files, files.listing().keys())
    }

    pub fn may_be_in(text: &str) -> bool {
        text.contains(PREFIX)
    }

    /// How many of its stand-ins a text has.
    pub fn stand_ins(&self, text: &str) -> usize {
        self.pairs.iter().map(|(_, stand_in)| text.matches(stand_in).count()).sum()
    }

    /// How many of its secrets a text has only once the quotes and signs between their parts are gone.
    pub fn in_pieces(&self, text: &str) -> usize {
        let bare = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
        let joined = bare(text);
        let secrets = self
            .pairs
            .iter()
            .filter(|(secret, _)| !text.contains(secret))
            .map(|(secret, _)| bare(secret));
        secrets.filter(|secret| secret.len() >= 2 * SHORTEST && joined.contains(secret)).count()
    }

    pub fn hide(&self, text: &str) -> String {
        self.pairs
            .iter()
            .fold(text.to_owned(), |text, (secret, stand_in)| text.replace(secret, stand_in))
    }

    pub fn reveal(&self, text: &str) -> String {
        self.pairs
            .iter()
            .fold(text.to_owned(), |text, (secret, stand_in)| text.replace(stand_in, secret))
    }

    /// As `hide`. A hunk's heading quotes the start of a line, which may end in half a secret.
    pub fn hide_in_patch(&self, patch: &str) -> String {
        let start = |secret: &str| patch.contains(&secret[..secret.floor_char_boundary(SHORTEST)]);
        if !self.pairs.iter().any(|(secret, _)| start(secret)) {
            return patch.to_owned();
        }
        let bare =
            |line: &str| match line.strip_prefix("@@ ").and_then(|rest| rest.split_once(" @@")) {
                Some((place, _)) => format!("@@ {place} @@\n"),
                None => line.to_owned(),
            };
        self.hide(&patch.split_inclusive('\n').map(bare).collect::<String>())
    }
}
