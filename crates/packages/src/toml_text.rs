//! TOML files as text, so that an edit changes only the bytes it must.

use std::collections::HashMap;
use std::ops::Range;

use nightmend_core::text::one_line;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::reading::Lines;

pub fn parse<T: serde::de::DeserializeOwned>(text: &str, tool: &str) -> Result<T, String> {
    toml::from_str(text).map_err(|error| {
        let line = Lines::of(text).at(error.span().map_or(0, |span| span.start));
        format!(
            "is not valid at line {line}: {}; make it anew with `{tool}`",
            one_line(error.message(), 200)
        )
    })
}

/// A string value and where it stands.
pub struct Located {
    /// The keys that lead to it; arrays add none.
    pub keys: Vec<String>,
    pub value: String,
    /// Between the quotes.
    pub span: Range<usize>,
}

impl Located {
    pub fn path(&self) -> Vec<&str> {
        self.keys.iter().map(String::as_str).collect()
    }
}

/// Every string in a document; none if it does not parse.
pub fn strings(text: &str) -> Vec<Located> {
    let Ok(root) = DeTable::parse(text) else { return Vec::new() };
    let mut found = Vec::new();
    let root = Spanned::new(root.span(), DeValue::Table(root.into_inner()));
    let mut pending = vec![(Vec::new(), &root)];
    while let Some((keys, value)) = pending.pop() {
        match value.get_ref() {
            DeValue::String(string) => {
                let span = value.span();
                let quote = if ["\"\"\"", "'''"].iter().any(|q| text[span.clone()].starts_with(q)) {
                    3
                } else {
                    1
                };
                found.push(Located {
                    keys,
                    value: string.to_string(),
                    span: span.start + quote..span.end - quote,
                });
            }
            DeValue::Array(items) => pending.extend(items.iter().map(|item| (keys.clone(), item))),
            DeValue::Table(table) => {
                pending.extend(
                    table.iter().map(|(key, item)| {
                        ([&keys[..], &[key.get_ref().to_string()]].concat(), item)
                    }),
                );
            }
            _ => {}
        }
    }
    found.sort_by_key(|located| located.span.start);
    found
}

/// Applies replacements that do not overlap. Insertions at one place keep their order.
pub fn splice(text: &str, mut replacements: Vec<(Range<usize>, String)>) -> String {
    replacements.sort_by_key(|(span, _)| (span.start, span.end));
    replacements.dedup();
    let (mut spliced, mut done) = (String::new(), 0);
    for (span, replacement) in replacements {
        if let Some(between) = text.get(done..span.start) {
            spliced += between;
            spliced += &replacement;
            done = span.end;
        }
    }
    spliced + &text[done..]
}

/// The line of each `[[package]]` table's `name`, in order.
pub fn package_lines(text: &str) -> impl Iterator<Item = u32> {
    let mut lines = (1..).zip(text.lines().map(str::trim)).peekable();
    let names = std::iter::from_fn(move || {
        let (header, _) = lines.find(|(_, line)| line.starts_with("[[package]]"))?;
        let mut keys = std::iter::from_fn(|| lines.next_if(|(_, line)| !line.starts_with('[')));
        Some(keys.find(|(_, line)| line.starts_with("name")).map_or(header, |(number, _)| number))
    });
    names.chain(std::iter::repeat(1))
}

/// A lockfile cut into its `[[package]]` tables. Versions of one package share a block.
#[derive(Debug, Clone, Default)]
pub struct Blocks {
    pub head: String,
    pub packages: Vec<(String, String)>,
    pub tail: String,
}

impl Blocks {
    pub fn parse(text: &str, normalise: impl Fn(&str) -> String) -> Self {
        let mut blocks = Self::default();
        let mut tables: Vec<String> = Vec::new();
        for line in text.split_inclusive('\n') {
            let leaves =
                line.starts_with('[') && !line.trim_start_matches('[').starts_with("package");
            if line.trim() == "[[package]]" && blocks.tail.is_empty() {
                tables.push(String::new());
            }
            match tables.last_mut() {
                None => blocks.head += line,
                Some(table) if blocks.tail.is_empty() && !leaves => *table += line,
                Some(_) => blocks.tail += line,
            }
        }
        for table in tables {
            let name =
                table.lines().find_map(|line| line.strip_prefix("name = \"")?.strip_suffix('"'));
            let (name, table) =
                (normalise(name.unwrap_or_default()), format!("{}\n\n", table.trim_end()));
            match blocks.packages.last_mut() {
                Some((last, block)) if *last == name => *block += &table,
                _ => blocks.packages.push((name, table)),
            }
        }
        blocks
    }

    pub fn block(&self, name: &str) -> Option<&str> {
        self.packages.iter().find(|(known, _)| known == name).map(|(_, block)| block.as_str())
    }

    /// Takes on what a tool changed between `before` and `after`, and nothing of its house style.
    /// `restyle` writes one of the tool's blocks as this file would. Returns the names it restyled.
    pub fn merge(
        &mut self,
        before: &Self,
        after: &Self,
        restyle: impl Fn(&str, &str) -> String,
    ) -> Vec<String> {
        self.packages
            .retain(|(name, _)| before.block(name).is_none() || after.block(name).is_some());
        let (mut next, mut restyled) = (0, Vec::new());
        for (name, block) in &after.packages {
            let place = self.packages.iter().position(|(known, _)| known == name);
            let old = before.block(name);
            if old != Some(block) {
                let patched = place
                    .zip(old)
                    .and_then(|(place, old)| swap_lines(&self.packages[place].1, old, block));
                let merged = patched.unwrap_or_else(|| {
                    restyled.push(name.clone());
                    restyle(name, block)
                });
                match place {
                    Some(place) => self.packages[place].1 = merged,
                    None => {
                        self.packages.insert(next, (name.clone(), merged));
                        next += 1;
                    }
                }
            }
            next = place.map_or(next, |place| place + 1);
        }
        restyled
    }

    pub fn render(&self) -> String {
        let body: String = self.packages.iter().map(|(_, block)| block.as_str()).collect();
        let body =
            if self.tail.is_empty() { body.strip_suffix('\n').unwrap_or(&body) } else { &body };
        format!("{}{body}{}", self.head, self.tail)
    }
}

/// `own` with the lines that differ between two renderings swapped, if the version stayed.
fn swap_lines(own: &str, before: &str, after: &str) -> Option<String> {
    let swaps: HashMap<&str, &str> =
        before.lines().zip(after.lines()).filter(|(old, new)| old != new).collect();
    let fits = before.lines().count() == after.lines().count()
        && swaps.keys().all(|old| {
            !old.starts_with("version = ") && own.lines().filter(|line| line == old).count() == 1
        });
    fits.then(|| {
        own.lines().map(|line| format!("{}\n", swaps.get(line).unwrap_or(&line))).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lock(style: &str, packages: &[(&str, &str)]) -> String {
        let tables = packages
            .iter()
            .map(|(n, v)| format!("[[package]]\nname = \"{n}\"\nversion = \"{v}\"\n{style}\n"));
        format!("# {style}\n{}[metadata]\n{style}", tables.collect::<String>())
    }

    #[test]
    fn a_merge_takes_the_changes_and_not_the_style() {
        let parse = |text: String| Blocks::parse(&text, str::to_owned);
        let old = [("a", "1"), ("c", "1"), ("d", "1")];
        let new = [("a", "1"), ("b", "1"), ("c", "2")];
        let mut own = parse(lock("old = 1\n", &old));
        own.merge(&parse(lock("new = 1\n", &old)), &parse(lock("new = 1\n", &new)), |_, b| {
            b.replace("new", "old")
        });
        assert_eq!(own.render(), lock("old = 1\n", &new));
    }

    #[test]
    fn strings_are_found_between_their_quotes() {
        let text = "[a]\r\nb = ['x', {c = \"y\"}] # z\r\n";
        let found: Vec<_> =
            strings(text).iter().map(|s| (s.keys.join("."), &text[s.span.clone()])).collect();
        assert_eq!(found, [("a.b".to_owned(), "x"), ("a.b.c".to_owned(), "y")]);
    }
}
