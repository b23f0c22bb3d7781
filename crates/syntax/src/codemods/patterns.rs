//! Searching for a value, where the value was made part of the search's own syntax.

use tree_sitter::Node;

use super::change::{Attempt, Change, UNKNOWN_SHAPE, ensure};
use super::file::{File, assigned, has_any};
use super::spliced::{Spliced, outline};
use crate::shapes::{field, is_among, parts};

pub(super) fn escape_regex<'t>(file: &File<'t>, construction: Node<'t>) -> Attempt<Change> {
    const MEANT: &str = "the request may be meant to give a pattern";
    let pattern = file.argument(construction, 0)?;
    let values = if is_among(pattern.kind(), "template_string binary_expression") {
        let spliced = Spliced::of(file, pattern)?;
        ensure(
            !outline(&spliced.pieces).contains(['[', '{']),
            "a value may be in a class or a count",
        )?;
        spliced.values()
    } else {
        vec![pattern]
    };
    let mut change = Change::new("Search for the request's text literally")
        .noting("Characters such as `.` and `*` in the request now match only themselves.");
    let escape = file.requoted(r#".replace(/[.*+?^${}()|[\]\\]/g, "\\$&")"#);
    for value in values.into_iter().filter(|value| file.value(*value).from_request) {
        let is_meant =
            |origin: &Node| has_any(file.text(*origin), "regex pattern expr join( replace");
        ensure(!file.value(value).built && !file.origins(value).iter().any(is_meant), MEANT)?;
        // `new RegExp(undefined)` matches everything, which an optional filter relies on.
        let is_whole = value == pattern && !file.is_text(value);
        let fallback = if is_whole { file.requoted(" ?? \"\"") } else { String::new() };
        ensure(!is_whole || !value.kind().ends_with("ary_expression"), UNKNOWN_SHAPE)?;
        let string = file.builtin("String", value)?;
        change =
            change.replacing(value, format!("{string}({}{fallback}){escape}", file.text(value)));
    }
    ensure(!change.edits.is_empty(), UNKNOWN_SHAPE)?;
    Ok(change)
}

pub(super) fn mongo_equality<'t>(file: &File<'t>, pair: Node<'t>) -> Attempt<Change> {
    const OTHER: &str = "the clause is not one comparison of a field with quoted text";
    let clause = Spliced::of(file, assigned(pair)?)?;
    let text = outline(&clause.pieces);
    let (left, right) = text.split_once("===").or(text.split_once("==")).ok_or(OTHER)?;
    let name = left.trim().strip_prefix("this.").ok_or(OTHER)?;
    let is_field = name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_quoted = matches!(right.trim(), "'\0'" | "\"\0\"");
    ensure(is_field && is_quoted && clause.written.statement.is_none(), OTHER)?;
    let value = *clause.values().first().ok_or(OTHER)?;
    ensure(!file.is_escaped(value), "a value may be escaped already")?;
    let may_clash =
        |other: &Node| field(*other, &["key"]).is_none_or(|key| file.unquoted(key) == name);
    let query = pair.parent().ok_or(UNKNOWN_SHAPE)?;
    ensure(!parts(query).iter().any(may_clash), "the query may test that field already")?;
    Ok(Change::new("Compare the field with $eq instead of running JavaScript")
        .noting("The field now matches only if it is stored as a string, or as a list that has it.")
        .replacing(pair, format!("{name}: {{ $eq: {} }}", clause.as_text(value)?)))
}
