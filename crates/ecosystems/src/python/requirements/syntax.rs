//! The lines of a requirements file, read as pip reads them, with their places for editing.

use std::ops::Range;

use crate::python::normalise;
use crate::python::requirement::Requirement;

/// Stands in a `via` note for the project's own input file.
pub(crate) const PROJECT: &str = "";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::python) enum Item {
    /// Its spans count from the start of the line's own.
    Requirement(Requirement),
    Include {
        path: String,
        constraints: bool,
    },
    /// An option that says where packages come from.
    Index(String),
    /// A URL or a path to install.
    Location(String),
    Other,
    Invalid,
}

#[derive(Debug, Clone)]
pub(in crate::python) struct Line {
    pub number: u32,
    /// From its first byte to the end of the notes below it, with the final line ending.
    pub span: Range<usize>,
    pub item: Item,
    /// Each whole `--hash=…`.
    pub hashes: Vec<Range<usize>>,
    /// The dependents that a pip-compile note names.
    pub via: Vec<String>,
}

impl Line {
    pub fn requirement(&self) -> Option<&Requirement> {
        if let Item::Requirement(requirement) = &self.item { Some(requirement) } else { None }
    }
}

pub(in crate::python) fn parse(text: &str) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    // Comments and continuations become spaces, so that offsets into it are offsets into `text`.
    let mut logical = String::new();
    let (mut notes, mut first, mut offset) = (Vec::new(), 1, 0);
    let mut in_via_list = false;
    let mut physical = (1..).zip(physical_lines(text)).peekable();
    while let Some((number, raw)) = physical.next() {
        let (code, comment) = split_comment(raw);
        let continued = comment.is_none().then(|| code.trim_end().strip_suffix('\\')).flatten();
        let code = continued.unwrap_or(code);
        first = if logical.is_empty() { number } else { first };
        logical += code;
        logical.extend(std::iter::repeat_n(' ', raw.len() - code.len()));
        notes.extend(comment);
        offset += raw.len();
        if continued.is_some() && physical.peek().is_some() {
            continue;
        }
        let start = offset - logical.len();
        if !logical.trim().is_empty() {
            lines.push(read_line(&logical, first, start));
            in_via_list = false;
        }
        // An indented comment belongs to the entry right above it.
        let owner = lines.last_mut().filter(|line| {
            line.span.end == offset || (line.span.end == start && raw.starts_with([' ', '\t']))
        });
        if let Some(line) = owner.filter(|_| !notes.is_empty()) {
            line.span.end = offset;
            for note in &notes {
                line.via.extend(dependents(note, &mut in_via_list));
            }
        }
        logical.clear();
        notes.clear();
    }
    lines
}

fn physical_lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = text
            .find(['\n', '\r'])
            .map_or(text.len(), |at| at + if text[at..].starts_with("\r\n") { 2 } else { 1 });
        let line;
        (line, text) = text.split_at(end);
        (!line.is_empty()).then_some(line)
    })
}

/// A `#` starts a comment only at the start of a line or after white space.
fn split_comment(line: &str) -> (&str, Option<&str>) {
    let mut marks = line.match_indices('#').map(|(at, _)| at);
    match marks.find(|at| line[..*at].chars().next_back().is_none_or(char::is_whitespace)) {
        Some(at) => (&line[..at], Some(line[at + 1..].trim_end())),
        None => (line, None),
    }
}

fn dependents(note: &str, in_list: &mut bool) -> Vec<String> {
    let names = match note
        .trim()
        .strip_prefix("via")
        .filter(|rest| rest.is_empty() || rest.starts_with(' '))
    {
        Some(names) => {
            *in_list = names.is_empty();
            names
        }
        None if *in_list && note.starts_with("  ") => note,
        None => "",
    };
    let names =
        names.split(',').map(str::trim).filter(|name| !name.is_empty() && !name.starts_with("-c "));
    names
        .map(|name| if name.contains(' ') { PROJECT.to_owned() } else { normalise(name) })
        .collect()
}

fn read_line(logical: &str, number: u32, start: usize) -> Line {
    let mut hashes = Vec::new();
    for (at, flag) in logical.match_indices("--hash") {
        let value =
            logical[at + flag.len()..].trim_start_matches(|c: char| c == '=' || c.is_whitespace());
        let length = value.find(char::is_whitespace).unwrap_or(value.len());
        hashes.push(start + at..start + logical.len() - value.len() + length);
    }
    Line {
        number,
        span: start..start + logical.len(),
        item: read_item(logical),
        hashes,
        via: Vec::new(),
    }
}

fn read_item(logical: &str) -> Item {
    let line = logical.trim();
    if let Some(option) = line.strip_prefix('-') {
        let (name, value) = match option.strip_prefix('-') {
            Some(long) => long.split_once([' ', '\t', '=']).unwrap_or((long, "")),
            None => option.split_at_checked(1).unwrap_or_default(),
        };
        let value = value.trim().trim_matches(['"', '\'']).to_owned();
        return match name {
            "r" | "requirement" | "requirements" => {
                Item::Include { path: value, constraints: false }
            }
            "c" | "constraint" | "constraints" => Item::Include { path: value, constraints: true },
            "e" | "editable" => Item::Location(value),
            "i" | "index-url" => Item::Index(format!("--index-url {value}")),
            "f" | "find-links" => Item::Index(format!("--find-links {value}")),
            "extra-index-url" | "trusted-host" => Item::Index(format!("--{name} {value}")),
            _ if option.starts_with('-') => Item::Other,
            _ => Item::Invalid,
        };
    }
    let options = logical
        .match_indices("--")
        .map(|(at, _)| at)
        .find(|at| logical[..*at].ends_with(char::is_whitespace));
    let archive = [".whl", ".zip", ".tar.gz"].iter().any(|suffix| line.ends_with(suffix));
    match Requirement::parse(&logical[..options.unwrap_or(logical.len())]) {
        Some(requirement) if !archive || requirement.url.is_some() => {
            Item::Requirement(requirement)
        }
        _ if archive
            || line.starts_with(['.', '$'])
            || line.split_whitespace().next().is_some_and(|word| word.contains('/')) =>
        {
            Item::Location(line.to_owned())
        }
        _ => Item::Invalid,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_compiled_entry_keeps_its_hashes_and_notes_together() {
        let text = "# header\r\na==1.0 \\\r\n    --hash=sha256:aa \\\r\n    --hash=sha256:bb\r\n    # via\r\n    \
                    #   -r requirements.in\r\n    #   B_c\r\n\r\n# about d\r\nd==2  # via a, e\r\n-r x.txt";
        let lines = parse(text);
        assert_eq!(lines.iter().map(|line| line.number).collect::<Vec<_>>(), [2, 10, 11]);
        assert_eq!(
            lines[0].hashes.iter().map(|h| &text[h.clone()]).collect::<Vec<_>>(),
            ["--hash=sha256:aa", "--hash=sha256:bb"]
        );
        assert_eq!(
            (&lines[0].via[..], &lines[1].via[..]),
            (&[PROJECT, "b-c"].map(String::from)[..], &["a", "e"].map(String::from)[..])
        );
        assert!(text[lines[0].span.clone()].ends_with("B_c\r\n"));
        assert_eq!(lines[2].item, Item::Include { path: "x.txt".into(), constraints: false });
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_span_lies_in_the_text(text in r"(a|é|==|1\.0| |\\|\n|\r|#|via|--hash|=|-r|-|\[|\]|;|,|\(|@){0,30}") {
            for line in parse(&text) {
                let own = &text[line.span.clone()];
                prop_assert!(line.hashes.iter().all(|hash| text[hash.clone()].starts_with("--hash")));
                if let Item::Requirement(requirement) = &line.item && let Some((version, span)) = requirement.pin() {
                    prop_assert_eq!(&own[span], version);
                }
            }
        }
    }
}
