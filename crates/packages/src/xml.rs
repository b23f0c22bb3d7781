//! XML as build tools accept it, within limits that a hostile file cannot exceed.

use roxmltree::{Document, Node, ParsingOptions};

use crate::lockfile::{Entry, Lockfile};
use crate::reading::{Input, Lines};

/// The parser recurses once for each level.
const MAX_DEPTH: usize = 64;

/// The text without what build tools forgive and the parser does not, with every line in its place.
pub fn tidy(text: &str) -> String {
    let mut text = text.to_owned();
    // The text is decoded already, and blank lines may have got in before the declaration.
    let start = text.len() - text.trim_start().len();
    if let Some(length) = text[start..].find("?>").filter(|_| text[start..].starts_with("<?xml")) {
        let feeds = "\n".repeat(text[start..start + length].matches('\n').count());
        text.replace_range(start..start + length + 2, &feeds);
    }
    // Some know HTML's entities, which people's names use. No coordinate has any, so none expands.
    text.replace('&', "_")
}

pub fn parse(tidied: &str) -> Result<Document<'_>, String> {
    if is_too_deep(tidied) {
        return Err(format!("nests elements more than {MAX_DEPTH} deep"));
    }
    if tidied.contains("<!ENTITY") {
        return Err("declares XML entities, which are not expanded".to_owned());
    }
    Document::parse_with_options(tidied, ParsingOptions { allow_dtd: true, ..Default::default() })
        .map_err(|error| format!("is not well-formed XML ({error})"))
}

/// Every element and attribute below the root, in order, with the names that lead to it and its text.
pub fn xml_leaves(text: &str) -> Option<Vec<(Vec<String>, String)>> {
    let text = tidy(text);
    let (document, mut leaves) = (parse(&text).ok()?, Vec::new());
    for node in document.root_element().descendants().filter(Node::is_element) {
        let above = node.ancestors().filter(|one| one.parent_element().is_some());
        let mut keys = Vec::from_iter(above.map(|one| one.tag_name().name().to_owned()));
        keys.reverse();
        leaves.push((keys.clone(), content(node)));
        leaves.extend(node.attributes().map(|attribute| {
            ([&keys[..], &[attribute.name().to_owned()]].concat(), attribute.value().to_owned())
        }));
    }
    Some(leaves)
}

/// A format that is only a list: each element of this name under `root` is one package.
pub fn listed(
    input: &Input<'_>,
    root: &str,
    element: &str,
    entry: fn(Node) -> Option<Entry>,
) -> Result<Lockfile, String> {
    const REMEDY: &str = "restore it";
    let text = tidy(input.text);
    let (document, lines) =
        (parse(&text).map_err(|cause| format!("{cause}; {REMEDY}"))?, Lines::of(&text));
    if !document.root_element().has_tag_name(root) {
        return Err(format!("has no <{root}>; {REMEDY}"));
    }
    let (mut lockfile, mut bad) =
        (Lockfile { partial_graph: true, ..Lockfile::default() }, Vec::new());
    for node in document.descendants().filter(|node| node.has_tag_name(element)) {
        let line = lines.at(node.range().start);
        match entry(node) {
            Some(entry) => lockfile.entries.push(Entry { line, ..entry }),
            None => bad.push(line),
        }
    }
    lockfile.problems.extend(input.bad_lines(&bad, REMEDY));
    Ok(lockfile)
}

pub fn is_too_deep(mut text: &str) -> bool {
    const OPAQUE: [(&str, &str); 3] = [("!--", "-->"), ("![CDATA[", "]]>"), ("?", "?>")];
    let mut depth = 0_usize;
    while let Some((_, tag)) = text.split_once('<') {
        text = tag;
        if let Some((inside, end)) =
            OPAQUE.iter().find_map(|(start, end)| Some((tag.strip_prefix(start)?, end)))
        {
            text = inside.split_once(end).map_or("", |(_, rest)| rest);
        } else if tag.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else {
            let mut quote = None;
            let end = tag.bytes().position(|byte| {
                match quote {
                    None if matches!(byte, b'"' | b'\'') => quote = Some(byte),
                    Some(open) if open == byte => quote = None,
                    _ => {}
                }
                quote.is_none() && byte == b'>'
            });
            let inside;
            (inside, text) = tag.split_at(end.unwrap_or(tag.len()));
            depth += usize::from(!inside.ends_with('/') && !inside.starts_with('!'));
            if depth > MAX_DEPTH {
                return true;
            }
        }
    }
    false
}

pub fn child<'a, 't>(node: Node<'a, 't>, name: &str) -> Option<Node<'a, 't>> {
    node.children().find(|child| child.tag_name().name() == name)
}

/// The elements inside the one that these names lead to.
pub fn under<'a, 't>(
    node: Node<'a, 't>,
    names: &[&str],
) -> impl Iterator<Item = Node<'a, 't>> + use<'a, 't> {
    let list = names.iter().try_fold(node, |node, name| child(node, name));
    list.into_iter().flat_map(|list| list.children()).filter(Node::is_element)
}

/// Comments may split a value.
pub fn content(node: Node<'_, '_>) -> String {
    let pieces = node.children().filter(Node::is_text).filter_map(|piece| piece.text());
    pieces.collect::<String>().trim().to_owned()
}

/// Empty if it is absent.
pub fn field(node: Node<'_, '_>, name: &str) -> String {
    child(node, name).map(content).unwrap_or_default()
}
