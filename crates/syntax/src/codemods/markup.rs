//! Keeping a request's data from being read as HTML.

use tree_sitter::Node;

use super::change::{Attempt, Change, TAKEN, UNKNOWN_SHAPE, ensure};
use super::file::{File, assigned, callee, child, descendants, has_any};
use super::spliced::{Spliced, outline};
use crate::shapes::is_among;

const SUMMARY: &str = "Escape the request's data in the page";
const ESCAPER: &str = "escapeHtml";
const ESCAPER_BODY: &str =
    r#"return String(value).replace(/[&<>"']/g, (c) => `&#${c.charCodeAt(0)};`)"#;

pub(super) fn python_escape<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    let page = Spliced::of(file, file.argument(call, 0)?)?;
    let mut change = Change::new(SUMMARY);
    // MarkupSafe's would also escape the text that its result is added to.
    let escape = match file.module("html", call, &mut change) {
        Ok(html) => format!("{html}.escape"),
        Err(_) => {
            file.python_member("html", "escape", &mut change).map(|()| "escape".to_owned())?
        }
    };
    for value in to_escape(file, &page)? {
        change = change.replacing(value, format!("{escape}({})", page.as_text(value)?));
    }
    Ok(change)
}

pub(super) fn script_escape<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    let page = Spliced::of(file, file.argument(call, 0)?)?;
    let mut change = Change::new(SUMMARY);
    for value in to_escape(file, &page)? {
        change = change.replacing(value, format!("{ESCAPER}({})", file.text(value)));
    }
    let is_imported =
        file.imports.aliases.iter().any(|(alias, full)| *alias == ESCAPER && full == "escape_html");
    if !is_imported && !file.source.contains(ESCAPER_BODY) {
        ensure(file.mentions(ESCAPER).is_empty(), TAKEN)?;
        file.builtin("String", call)?;
        let signature = if file.is_typed() { "(value: unknown): string" } else { "(value)" };
        let indented = file.source.lines().map(|line| (line, line.trim_start()));
        let mut indents = indented.filter(|(_, code)| code.starts_with(char::is_alphabetic));
        let indent = indents
            .find_map(|(line, code)| line.strip_suffix(code).filter(|indent| !indent.is_empty()));
        let (indent, end) = (indent.unwrap_or("  "), file.semicolon());
        // A function is hoisted, so it can go last, out of the way.
        let gap = if file.source.ends_with('\n') { "\n" } else { "\n\n" };
        let function =
            format!("{gap}function {ESCAPER}{signature} {{\n{indent}{ESCAPER_BODY}{end}\n}}\n");
        change.insert(file.source.len(), function);
    }
    Ok(change)
}

/// The values that come from a request, if escaping is enough where each of them is.
fn to_escape<'t>(file: &File<'t>, page: &Spliced<'_, 't>) -> Attempt<Vec<Node<'t>>> {
    let text = outline(&page.pieces).to_ascii_lowercase();
    ensure(text.contains('<'), "the text may not be HTML")?;
    let mut values = Vec::new();
    for ((at, _), value) in text.match_indices('\0').zip(page.values()) {
        let judged = file.value(value);
        if judged.from_request {
            let is_markup = judged.text.contains(['<', '&'])
                || file
                    .origins(value)
                    .iter()
                    .any(|origin| has_any(file.text(*origin), "html markdown marked render"));
            ensure(!is_markup && !file.is_escaped(value), "a value may be HTML itself")?;
            ensure(
                is_inert(&text[..at]),
                "escaping is not enough in a script, an address or a tag",
            )?;
            values.push(value);
        }
    }
    ensure(!values.is_empty(), UNKNOWN_SHAPE)?;
    Ok(values)
}

/// Whether what follows this HTML is plain text, or the quoted value of a harmless attribute.
fn is_inert(before: &str) -> bool {
    let is_open = |start: &str, end: &str| before.rfind(start) > before.rfind(end);
    if is_open("<script", "</script") || is_open("<style", "</style") {
        return false;
    }
    let (mut tag, mut quote) = (None, None);
    for (at, c) in before.char_indices() {
        match (c, tag, quote) {
            (_, _, Some((open, _))) if c == open => quote = None,
            ('<', None, _) => tag = Some(at),
            ('>', Some(_), None) => tag = None,
            ('"' | '\'', Some(_), None) => quote = Some((c, at)),
            _ => {}
        }
    }
    tag.is_none()
        || quote.is_some_and(|(_, at)| {
            let name = before[..at].trim_end_matches(['=', ' ']).rsplit(char::is_whitespace).next();
            is_among(name.unwrap_or_default(), "value title alt placeholder class id name")
        })
}

pub(super) fn text_content<'t>(file: &File<'t>, node: Node<'t>) -> Attempt<Change> {
    const PLAIN: &str = "decodeURIComponent decodeURI unescape URLSearchParams get slice substring \
        substr split trim toLowerCase toUpperCase";
    let (member, value) = match file.called(node) {
        Some(_) => (callee(node)?, file.argument(node, 0)?),
        None => (child(node, &["left"])?, assigned(node)?),
    };
    let (element, property) =
        (file.text(child(member, &["object"])?), child(member, &["property"])?);
    let replacement = match file.text(property) {
        "innerHTML" => "textContent",
        "html" if element.starts_with('$') || element.starts_with("jQuery(") => "text",
        _ => return Err("this way of writing HTML has no equivalent for text"),
    };
    ensure(!has_any(element, "script style"), "the element may run its text")?;
    let is_plain = |part: Node<'t>| match part.kind() {
        "string_fragment" => !file.text(part).contains('<') && !is_entity(file.text(part)),
        "identifier" => !has_any(file.text(part), "html markup template"),
        "escape_sequence" => false,
        _ => file.called(part).is_none_or(|call| is_among(call.name, PLAIN)),
    };
    let is_text = file.origins(value).into_iter().flat_map(descendants).all(is_plain);
    ensure(is_text, "the value may have markup that is meant")?;
    Ok(Change::new("Write the value into the page as text").replacing(property, replacement))
}

fn is_entity(text: &str) -> bool {
    text.contains('&') && text.contains(';')
}
