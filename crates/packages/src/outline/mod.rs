//! The nested keys and values of a generated file, with their lines, borrowed from its text.
//!
//! It reads the YAML that package managers and formatters write, an older notation of `key value` lines, and JSON
//! with comments. Escapes are left as they are, and of a folded value only the first line is kept.
//! A YAML library would refuse the older notation and files indented with tabs, and JSON shares its reader with YAML's brackets.

mod block;
mod flow;

use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    Yaml,
    /// `key value`, with a colon only before nested lines.
    Pairs,
    Json,
}

#[derive(Default)]
struct Item<'a> {
    /// Empty for a list's member and for a document.
    key: &'a str,
    value: &'a str,
    line: u32,
    /// Where its first line starts in the text, and where the next item's does.
    span: Range<usize>,
    /// The index after its last descendant.
    end: usize,
}

/// Flat, so that no depth of nesting can exhaust the stack.
pub struct Outline<'a> {
    text: &'a str,
    items: Vec<Item<'a>>,
}

#[derive(Clone, Copy)]
pub struct Field<'o, 'a> {
    outline: &'o Outline<'a>,
    index: usize,
}

impl<'a> Outline<'a> {
    /// The error reads on from the file's name.
    pub fn parse(text: &'a str, notation: Notation) -> Result<Self, String> {
        let mut outline = Self { text, items: Vec::with_capacity(text.len() / 32) };
        if notation == Notation::Json {
            outline.items.push(Item { line: 1, ..Item::default() });
            let (end, line) = flow::read(&mut outline, 0, 1)?;
            if flow::skip_blanks(text, end, &mut 0) < text.len() {
                return Err(malformed(line));
            }
        } else {
            block::read(&mut outline, notation)?;
        }
        Ok(outline)
    }

    pub fn documents(&self) -> impl Iterator<Item = Field<'_, 'a>> {
        self.siblings(0..self.items.len())
    }

    /// The last document.
    pub fn root(&self) -> Field<'_, 'a> {
        self.documents().last().unwrap_or(Field { outline: self, index: 0 })
    }

    fn siblings(&self, among: Range<usize>) -> impl Iterator<Item = Field<'_, 'a>> {
        let within = move |index: usize| (index < among.end).then_some(index);
        std::iter::successors(within(among.start), move |index| within(self.items[*index].end))
            .map(|index| Field { outline: self, index })
    }
}

impl<'o, 'a> Field<'o, 'a> {
    fn item(self) -> &'o Item<'a> {
        &self.outline.items[self.index]
    }

    pub fn key(self) -> &'a str {
        self.item().key
    }

    pub fn value(self) -> &'a str {
        self.item().value
    }

    pub fn line(self) -> u32 {
        self.item().line
    }

    /// Its whole lines and the blank ones after them; empty inside brackets.
    pub fn span(self) -> Range<usize> {
        self.item().span.clone()
    }

    pub fn source(self) -> &'a str {
        &self.outline.text[self.span()]
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.outline.siblings(self.index + 1..self.item().end)
    }

    pub fn get(self, key: &str) -> Option<Self> {
        self.children().find(|child| child.key() == key)
    }

    /// A child's value, unless it is absent or empty.
    pub fn text(self, key: &str) -> Option<&'a str> {
        self.get(key).map(Self::value).filter(|value| !value.is_empty())
    }

    /// A child's children.
    pub fn under(self, key: &str) -> impl Iterator<Item = Self> + use<'o, 'a> {
        self.get(key).into_iter().flat_map(Self::children)
    }
}

/// Every value of a YAML file with the keys that lead to it; `None` if it cannot be read.
pub fn yaml_leaves(text: &str) -> Option<Vec<(Vec<String>, String)>> {
    const MAX_DEPTH: usize = 32;
    let outline = Outline::parse(text, Notation::Yaml).ok()?;
    let mut pending: Vec<_> = outline.documents().map(|root| (Vec::new(), root)).collect();
    let mut leaves = Vec::new();
    while let Some((keys, field)) = pending.pop() {
        if keys.len() > MAX_DEPTH {
            return None;
        }
        if !field.value().is_empty() {
            leaves.push((keys.clone(), field.value().to_owned()));
        }
        let path = |child: Field| [&keys[..], &[child.key().to_owned()]].concat();
        pending.extend(field.children().map(|child| (path(child), child)));
    }
    Some(leaves)
}

fn malformed(line: u32) -> String {
    format!("is cut off or malformed at line {line}")
}

/// The inside of the quotes that `text` starts with, and what follows them.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let quote = char::from(*text.as_bytes().first()?);
    let mut from = 1;
    loop {
        let at = from + text.get(from..)?.find(quote)?;
        let escapes = text[..at].bytes().rev().take_while(|byte| *byte == b'\\').count();
        from = match quote {
            '"' if escapes % 2 == 1 => at + 1,
            '\'' if text[at + 1..].starts_with('\'') => at + 2,
            _ => return Some((&text[1..at], &text[at + 1..])),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leaves(text: &str) -> Vec<String> {
        let leaves = yaml_leaves(text).unwrap().into_iter();
        let mut lines: Vec<_> =
            leaves.map(|(keys, value)| format!("{}={value}", keys.join("."))).collect();
        lines.sort();
        lines
    }

    #[test]
    fn every_way_to_write_the_same_yaml_reads_alike() {
        for text in [
            "a:\n  'b@1':\n    r: {i: x/y==, t: http://h/p}\n    os: [mac]\n    d: old\n",
            "# c\n\na:\n\t\"b@1\": # c\n\t\tr:\n\t\t\t{\n i: x/y==,\n t: \"http://h/p\",\n}\n\t\tos:\n\t\t- mac\n\t\td: old # c",
            "---\na:\n    ? b@1\n    : r: {i: 'x/y==', t: http://h/p}\n      os:\n        - mac\n      d: |-\n        old\n\n        e: \"\n",
            "a:\n  ? \"b@1\"\n  :\n    r:\n      i: x/y==\n      t:\n        http://h/p\n    os: ['mac']\n    d: 'old'\n",
        ] {
            let expected =
                ["a.b@1.d=old", "a.b@1.os.=mac", "a.b@1.r.i=x/y==", "a.b@1.r.t=http://h/p"];
            assert_eq!(leaves(text), expected, "{text}");
        }
    }

    #[test]
    fn what_is_left_open_is_refused_with_its_line() {
        for text in ["a:\n  b: {c: 1", "a:\n  b: 'c", "a: 1\nb", "a:\n  b: [c}", "a:\n  'b"] {
            assert_eq!(Outline::parse(text, Notation::Yaml).err(), Some(malformed(2)), "{text}");
        }
    }

    #[test]
    fn deep_nesting_needs_no_stack() {
        let text = "[".repeat(200_000) + &"]".repeat(200_000);
        assert_eq!(Outline::parse(&text, Notation::Json).unwrap().root().children().count(), 1);
    }
}
