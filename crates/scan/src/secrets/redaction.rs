//! Placeholders for a repository's secrets. Unlike stars, they can be put back by whoever has the files.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::digest::sha256;
use nightmend_core::{Files, Finding, FindingKind};

const PREFIX: &str = "REDACTED_";
const LINE_PREFIX: &str = "REDACTED_LINE_";
/// A shorter part of a secret, such as the last line of a key, would be found all over a file.
const MIN_LEN: usize = 6;

#[derive(Debug, Clone, Default)]
pub struct Redaction {
    /// Each secret with its placeholder, longest first.
    pairs: Vec<(String, String)>,
}

fn line_pair(line: &str) -> Option<(String, String)> {
    let line = Some(line.trim()).filter(|line| line.len() >= MIN_LEN)?;
    Some((line.to_owned(), format!("{LINE_PREFIX}{}_", &sha256(line)[..12])))
}

impl Redaction {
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
                    .filter(|line| line.len() >= MIN_LEN && !is_armour(line))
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

    /// Over the secrets that a scan found. An outside scanner names only a line, so where our own
    /// rules see no secret in it, the whole line stands for one.
    pub fn over_findings(files: &dyn Files, findings: &[Finding]) -> Self {
        let secrets = || findings.iter().filter(|one| one.kind == FindingKind::Secret);
        let own = Self::over(files, BTreeSet::from_iter(secrets().map(|one| &one.path)));
        let lines = secrets().filter(|one| one.scanner.is_some()).filter_map(|one| {
            let text = files.text_or_empty(&one.path);
            let line = text.lines().nth(one.line.checked_sub(1)? as usize)?;
            line_pair(line).filter(|_| own.within(line).is_empty())
        });
        let lines = Self { pairs: lines.collect() };
        own.and(lines)
    }

    /// Over all that a text's placeholders may stand for in a tree.
    pub fn behind(text: &str, files: &dyn Files) -> Self {
        let mut lines = Self::default();
        for path in files.listing().keys().filter(|_| text.contains(LINE_PREFIX)) {
            let own = files.text_or_empty(path);
            let pairs = own.lines().filter_map(line_pair);
            lines.pairs.extend(pairs.filter(|(_, placeholder)| text.contains(placeholder)));
        }
        Self::over_all(files).and(lines)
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

    /// Its secrets that `other` lacks.
    pub fn beyond(mut self, other: &Self) -> Self {
        self.pairs.retain(|(secret, _)| other.pairs.iter().all(|(known, _)| known != secret));
        self
    }

    /// With the secrets of both. Its own keep their placeholders.
    pub fn and(mut self, other: Self) -> Self {
        self.pairs.extend(other.beyond(&self).pairs);
        self.pairs.sort_by_key(|(secret, _)| std::cmp::Reverse(secret.len()));
        self
    }

    /// Over every secret of a tree. It reads all of it.
    pub fn over_all(files: &dyn Files) -> Self {
        Self::over(files, files.listing().keys())
    }

    pub fn may_be_in(text: &str) -> bool {
        text.contains(PREFIX)
    }

    /// How many of its placeholders a text has.
    pub fn placeholders(&self, text: &str) -> usize {
        self.pairs.iter().map(|(_, placeholder)| text.matches(placeholder).count()).sum()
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
        secrets.filter(|secret| secret.len() >= 2 * MIN_LEN && joined.contains(secret)).count()
    }

    pub fn hide(&self, text: &str) -> String {
        self.pairs
            .iter()
            .fold(text.to_owned(), |text, (secret, placeholder)| text.replace(secret, placeholder))
    }

    /// For a program's output, where a secret may stand without what marked it as one in its file.
    pub fn mask(&self, text: &str) -> String {
        self.hide(&super::mask(text))
    }

    pub fn reveal(&self, text: &str) -> String {
        self.pairs
            .iter()
            .fold(text.to_owned(), |text, (secret, placeholder)| text.replace(placeholder, secret))
    }

    /// As `hide`. A hunk's heading quotes the start of a line, which may end in half a secret.
    pub fn hide_in_patch(&self, patch: &str) -> String {
        let start = |secret: &str| patch.contains(&secret[..secret.floor_char_boundary(MIN_LEN)]);
        if !self.pairs.iter().any(|(secret, _)| start(secret)) {
            return patch.to_owned();
        }
        let bare =
            |line: &str| match line.strip_prefix("@@ ").and_then(|rest| rest.split_once(" @@")) {
                Some((place, heading)) if !heading.starts_with(&format!(" {PREFIX}")) => {
                    format!("@@ {place} @@\n")
                }
                _ => line.to_owned(),
            };
        self.hide(&patch.split_inclusive('\n').map(bare).collect::<String>())
    }
}

#[cfg(test)]
mod tests {
    use nightmend_core::MemoryFiles;

    use super::*;

    #[test]
    fn a_line_that_only_an_outside_scanner_flags_is_hidden_and_comes_back_from_the_files_alone() {
        let text = "a = 1\n  door('open sesame')\n";
        let files = MemoryFiles::new([("a.py", text)]);
        let finding = Finding {
            scanner: Some("other".to_owned()),
            line: 2,
            ..Finding::new(FindingKind::Secret, "door", "a.py", "")
        };
        let hidden = Redaction::over_findings(&files, &[finding]).hide(text);
        assert!(hidden.starts_with("a = 1\n  REDACTED_LINE_") && !hidden.contains("sesame"));
        assert_eq!(Redaction::behind(&hidden, &files).reveal(&hidden), text);
    }
}
