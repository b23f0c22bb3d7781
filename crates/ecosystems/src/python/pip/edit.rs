//! Changes a requirements file's versions and hashes, and not one byte more.

use std::collections::BTreeMap;

use nightmend_packages::Version;
use nightmend_packages::toml_text::splice;

use crate::python::moves::{Kept, Moves};
use crate::python::requirements::syntax::{Line, parse};
use crate::python::{specifier, version};

/// A package that a compiled file must now list.
pub(super) struct Addition {
    pub name: String,
    pub version: Version,
    pub via: Vec<String>,
}

/// SHA-256 hashes by package.
pub(super) type Hashes = BTreeMap<String, Vec<String>>;

pub(super) fn edit(
    text: &str,
    newline: &str,
    moves: &Moves,
    kept: &Kept,
    additions: &[Addition],
    hashes: &Hashes,
) -> String {
    let lines = parse(text);
    let entries = Vec::from_iter(lines.iter().filter_map(|line| Some((line.requirement()?, line))));
    let hash_list = |name: &str, like: &Line| {
        let flags =
            hashes.get(name).into_iter().flatten().map(|hash| format!("--hash=sha256:{hash}"));
        Vec::from_iter(flags).join(hash_separator(text, like))
    };
    let mut replacements = Vec::new();
    for &(requirement, line) in &entries {
        let Some(to) = moves.get(&requirement.name).filter(|_| !kept.holds(requirement)) else {
            continue;
        };
        let place =
            |span: std::ops::Range<usize>| line.span.start + span.start..line.span.start + span.end;
        match requirement.pin() {
            Some((pin, span)) if version(pin).is_some_and(|pin| pin < *to) => {
                replacements.push((place(span), to.to_string()));
                if let (Some(first), Some(last)) = (line.hashes.first(), line.hashes.last()) {
                    replacements.push((first.start..last.end, hash_list(&requirement.name, line)));
                }
            }
            Some(_) => {}
            None => {
                let widened = specifier::widen(&requirement.specifier, to);
                replacements.extend(
                    widened.map(|widened| (place(requirement.specifier_span.clone()), widened)),
                );
            }
        }
    }

    for Addition { name, version, via } in additions {
        let mut entry = format!("{name}=={version}");
        // Poetry's exports repeat the project's range of Pythons on every line.
        if let Some((parent, _)) = entries.iter().find(|(one, _)| via.contains(&one.name))
            && !parent.marker.is_empty()
        {
            entry += &format!(" ; {}", parent.marker);
        }
        if let Some((_, like)) = entries.iter().find(|(_, line)| !line.hashes.is_empty()) {
            entry = format!("{entry}{}{}", hash_separator(text, like), hash_list(name, like));
        }
        if let Some((_, like)) = entries.iter().find(|(_, line)| !line.via.is_empty()) {
            entry += &via_note(&text[like.span.clone()], &entry, via, newline);
        }
        let next = entries.iter().find(|(other, _)| other.name > *name);
        let at = next
            .map_or(entries.last().map_or(text.len(), |(_, last)| last.span.end), |(_, line)| {
                line.span.start
            });
        let unterminated = at > 0 && !text[..at].ends_with(['\n', '\r']);
        replacements.push((
            at..at,
            if unterminated { format!("{newline}{entry}") } else { format!("{entry}{newline}") },
        ));
    }
    splice(text, replacements)
}

/// Without the entries of these packages.
pub(super) fn remove(text: &str, is_gone: impl Fn(&str) -> bool) -> String {
    let gone = parse(text)
        .into_iter()
        .filter(|line| line.requirement().is_some_and(|one| is_gone(&one.name)));
    splice(text, gone.map(|line| (line.span, String::new())).collect())
}

/// The white space and continuation that the line puts before a hash.
fn hash_separator<'a>(text: &'a str, line: &Line) -> &'a str {
    let before = &text[..line.hashes.last().map_or(0, |hash| hash.start)];
    &before[before.trim_end_matches(|c: char| c.is_whitespace() || c == '\\').len()..]
}

/// A note in the style of the entry `like`: on its own lines, or at the end of the entry's.
fn via_note(like: &str, entry: &str, via: &[String], newline: &str) -> String {
    match (like.lines().next().and_then(|first| first.find("# via")), via) {
        (Some(column), _) => format!(
            "{}# via {}",
            " ".repeat(column.saturating_sub(entry.len()).max(2)),
            via.join(", ")
        ),
        (None, [only]) => format!("{newline}    # via {only}"),
        (None, _) => via.iter().fold(format!("{newline}    # via"), |note, name| {
            format!("{note}{newline}    #   {name}")
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moves(pairs: &[(&str, &str)]) -> Moves {
        pairs.iter().map(|(name, to)| (name.to_string(), version(to).unwrap())).collect()
    }

    #[test]
    fn only_versions_change_and_none_goes_down() {
        let text = "# a==1.0\r\nA [x] == 1.0 ; os_name != 'nt'  # was 1.0\nb==3.0\r\nc>=1,<2";
        let edited = edit(
            text,
            "\r\n",
            &moves(&[("a", "1.1"), ("b", "2.0"), ("c", "2.5")]),
            &Kept::default(),
            &[],
            &Hashes::new(),
        );
        assert_eq!(
            edited,
            "# a==1.0\r\nA [x] == 1.1 ; os_name != 'nt'  # was 1.0\nb==3.0\r\nc>=1,<3"
        );
    }

    #[test]
    fn a_compiled_file_gets_new_hashes_and_entries_in_its_own_style() {
        let text = "a==1.0 \\\n    --hash=sha256:00\n    # via -r requirements.in\nc==1.0 \\\n    --hash=sha256:cc\n    # via a\n";
        let hashes = [("a", vec!["a1", "a2"]), ("b", vec!["b1"])]
            .map(|(n, h)| (n.into(), h.into_iter().map(Into::into).collect()));
        let addition =
            Addition { name: "b".into(), version: version("5").unwrap(), via: vec!["a".into()] };
        assert_eq!(
            edit(
                text,
                "\n",
                &moves(&[("a", "2.0")]),
                &Kept::default(),
                &[addition],
                &hashes.into()
            ),
            "a==2.0 \\\n    --hash=sha256:a1 \\\n    --hash=sha256:a2\n    # via -r requirements.in\n\
             b==5 \\\n    --hash=sha256:b1\n    # via a\nc==1.0 \\\n    --hash=sha256:cc\n    # via a\n"
        );
    }
}
