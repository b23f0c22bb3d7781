//! What a codemod proposes, and how that is applied to text.

use std::ops::Range;

use tree_sitter::Node;

/// The error is why the codemod declines.
pub(super) type Attempt<T> = Result<T, &'static str>;

pub(super) const TAKEN: &str = "a name that the fix needs is taken";
pub(super) const UNKNOWN_SHAPE: &str = "the code has a shape that the codemod does not know";

pub(super) fn ensure(holds: bool, otherwise: &'static str) -> Attempt<()> {
    if holds { Ok(()) } else { Err(otherwise) }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Edit {
    pub bytes: Range<usize>,
    pub text: String,
}

impl Edit {
    pub fn overlaps(&self, other: &Self) -> bool {
        self != other && self.bytes.start < other.bytes.end && other.bytes.start < self.bytes.end
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Change {
    pub summary: &'static str,
    pub notes: Vec<String>,
    pub edits: Vec<Edit>,
    /// Each environment variable that it brings in, with the literal that it stands for.
    pub variables: Vec<(String, String)>,
}

impl Change {
    pub fn new(summary: &'static str) -> Self {
        Self { summary, ..Self::default() }
    }

    pub fn noting(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn replacing(mut self, node: Node, text: impl Into<String>) -> Self {
        self.splice(node.byte_range(), text);
        self
    }

    pub fn splice(&mut self, bytes: Range<usize>, text: impl Into<String>) {
        self.edits.push(Edit { bytes, text: text.into() });
    }

    pub fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.splice(at..at, text);
    }

    /// Takes an item out of a list, with its comma.
    pub fn remove_item(&mut self, item: Node, source: &str) -> Attempt<()> {
        let bytes = match (item.prev_named_sibling(), item.next_named_sibling()) {
            (_, Some(next)) if !next.is_extra() => item.start_byte()..next.start_byte(),
            (Some(previous), None) if !previous.is_extra() => previous.end_byte()..item.end_byte(),
            (Some(_), Some(_)) if source[item.end_byte()..].starts_with(',') => {
                item.start_byte()..item.end_byte() + 1
            }
            _ => return Err(UNKNOWN_SHAPE),
        };
        self.splice(bytes, "");
        Ok(())
    }

    pub fn absorb(&mut self, other: Self) {
        self.summary = other.summary;
        self.edits.extend(other.edits);
        self.variables.extend(other.variables);
        for note in other.notes {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }
}

/// Edits in order, none twice and none overlapping.
#[derive(Default)]
pub(super) struct Edits(Vec<Edit>);

impl Edits {
    pub fn with(&self, more: &[Edit]) -> Attempt<Self> {
        let mut all = [&self.0[..], more].concat();
        all.sort_by(|a, b| {
            (a.bytes.start, a.bytes.end, &a.text).cmp(&(b.bytes.start, b.bytes.end, &b.text))
        });
        all.dedup();
        let clash = all.windows(2).any(|pair| pair[1].bytes.start < pair[0].bytes.end);
        ensure(!clash, "it overlaps another fix")?;
        Ok(Self(all))
    }

    pub fn apply(&self, source: &str) -> Attempt<String> {
        // A byte order mark stays first.
        let first = if source.starts_with('\u{feff}') { 3 } else { 0 };
        let (mut result, mut done) = (String::new(), 0);
        for edit in &self.0 {
            let kept = source.get(done..edit.bytes.start.max(first)).ok_or(UNKNOWN_SHAPE)?;
            result.extend([kept, &edit.text]);
            done = edit.bytes.end.max(first);
        }
        Ok(result + source.get(done..).ok_or(UNKNOWN_SHAPE)?)
    }

    /// Where a byte ends up. One that was replaced goes to the start of its replacement.
    pub fn moved(&self, at: usize) -> usize {
        let (mut added, mut removed) = (0, 0);
        for edit in self.0.iter().take_while(|edit| edit.bytes.start <= at) {
            if edit.bytes.end > at {
                return edit.bytes.start + added - removed;
            }
            added += edit.text.len();
            removed += edit.bytes.len();
        }
        at + added - removed
    }
}
