//! A git patch as the runs of lines that it changes, and each run as edits to its tokens.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::diff::{self, Hunk, text_of};

/// Comparing more tokens than this would take too long, so such a run counts as one edit.
const MAX_TOKENS: usize = 4_000;

#[derive(Debug, Default)]
pub struct FilePatch<'a> {
    pub path: String,
    pub is_new: bool,
    pub is_deleted: bool,
    /// What it says that is not about lines: a change of mode, or binary content.
    pub rest: Vec<&'a str>,
    pub blocks: Vec<Block<'a>>,
}

/// Changed lines with no unchanged one between them.
#[derive(Debug, Default, Clone)]
pub struct Block<'a> {
    /// Where it starts in the old file.
    pub line: u32,
    /// The unchanged lines on either side.
    pub above: Option<&'a str>,
    pub below: Option<&'a str>,
    pub old: Vec<&'a str>,
    pub new: Vec<&'a str>,
}

/// Tokens that went, and those that came in their place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

pub fn files(patch: &str) -> Vec<FilePatch<'_>> {
    let plain = ["diff --git ", "index ", "new file mode", "deleted file mode", "--- ", "+++ "];
    let is_notable = |line: &&str| !plain.iter().any(|start| line.starts_with(start));
    let files = diff::parse(patch.as_bytes()).files.into_iter().map(|file| FilePatch {
        path: file.path().to_owned(),
        is_new: file.old.is_none(),
        is_deleted: file.new.is_none(),
        rest: file.header.iter().copied().map(text_of).filter(is_notable).collect(),
        blocks: file.hunks.iter().flat_map(blocks).collect(),
    });
    files.collect()
}

fn blocks<'a>(hunk: &Hunk<'a>) -> Vec<Block<'a>> {
    let (mut blocks, mut line, mut at) = (Vec::new(), hunk.old_start, 0usize);
    let text_at = |at: usize| hunk.lines.get(at).map(|line| text_of(line.bytes));
    for run in hunk.lines.chunk_by(|one, next| one.sign != ' ' && next.sign != ' ') {
        let signed = |sign| {
            Vec::from_iter(run.iter().filter(|one| one.sign == sign).map(|one| text_of(one.bytes)))
        };
        if run[0].sign != ' ' {
            let (above, below) = (at.checked_sub(1).and_then(text_at), text_at(at + run.len()));
            blocks.push(Block { line, above, below, old: signed('-'), new: signed('+') });
        }
        line = line.saturating_add(run.iter().filter(|one| one.sign != '+').count() as u32);
        at += run.len();
    }
    blocks
}

pub fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

impl Block<'_> {
    /// One block for each line, if as many came as went.
    pub fn by_line(&self) -> Vec<Self> {
        if self.old.len() != self.new.len() {
            return vec![self.clone()];
        }
        let pairs = self.old.iter().zip(&self.new).zip(self.line..);
        pairs
            .map(|((old, new), line)| Self { line, old: vec![old], new: vec![new], ..*self })
            .collect()
    }

    /// The old text and the new, less the indentation and the line endings that all lines share.
    pub fn texts(&self) -> [String; 2] {
        let all = || self.old.iter().chain(&self.new);
        let written = all().filter(|line| !line.trim().is_empty());
        let shared = written.map(|line| indentation(line)).min_by_key(|start| start.len());
        let ending = if all().all(|line| line.ends_with('\r')) { "\r" } else { "" };
        [&self.old, &self.new].map(|lines| {
            let bare = lines.iter().map(|line| {
                let line = line.strip_suffix(ending).unwrap_or(line);
                line.strip_prefix(shared.unwrap_or_default()).unwrap_or(line)
            });
            Vec::from_iter(bare).join("\n")
        })
    }
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphanumeric() || c == '_')
}

/// A value that says nothing of what it is the value of.
pub fn is_literal(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_digit())
        || ["true", "false", "none", "null", "nil"]
            .iter()
            .any(|word| token.eq_ignore_ascii_case(word))
}

/// Words, numbers with their dots, runs of spaces, and single other characters.
pub fn tokens(text: &str) -> Vec<&str> {
    let (mut all, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let goes_on = |c: char| match first {
            ' ' | '\t' => matches!(c, ' ' | '\t'),
            _ if is_word(rest) => {
                c.is_alphanumeric() || c == '_' || (c == '.' && first.is_ascii_digit())
            }
            _ => false,
        };
        let end = rest.char_indices().skip(1).find(|(_, c)| !goes_on(*c));
        let (token, after) = rest.split_at(end.map_or(rest.len(), |(at, _)| at));
        all.push(token);
        rest = after;
    }
    all
}

pub fn edits(old: &[&str], new: &[&str]) -> Vec<Edit> {
    if old.len() + new.len() > MAX_TOKENS {
        return vec![Edit { old: 0..old.len(), new: 0..new.len() }];
    }
    let steps = capture_diff_slices(Algorithm::Myers, old, new);
    let changes = steps.iter().filter(|step| step.tag() != DiffTag::Equal);
    changes.map(|step| Edit { old: step.old_range(), new: step.new_range() }).collect()
}

/// The tokens of an edit, with the dotted name that they are part of, or the name that they are the value of.
pub fn with_subject(old: &[&str], new: &[&str], edit: &Edit) -> Range<usize> {
    let Range { mut start, mut end } = edit.old;
    let is_name = |token: &&str| is_word(token) && !is_literal(token);
    let has_literal =
        old[start..end].iter().chain(&new[edit.new.clone()]).any(|token| is_literal(token));
    if has_literal && start < end && !old[start..end].iter().any(is_name) {
        let name = old[..start].iter().rposition(is_name);
        start = name.unwrap_or(start);
    }
    if start >= 2 && old[start - 1] == "." && is_word(old[start - 2]) {
        start -= 2;
    }
    if matches!(old[end..], [".", name, ..] if is_word(name)) {
        end += 2;
    }
    start..end
}
