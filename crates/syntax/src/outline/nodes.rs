//! Looking at a node in a time that depends neither on its size nor on its depth.

use tree_sitter::Node;

use crate::shapes::{first_line, text};

/// The most characters in a name or a signature.
const MAX_LEN: usize = 160;
/// What is looked for among a node's children stands among the first of them.
const LEADING: usize = 12;

/// A node on the path from the root. `Node::parent` would search from the root each time.
#[derive(Clone, Copy)]
pub(super) struct Step<'t> {
    pub node: Node<'t>,
    pub kind: &'t str,
    /// The field that it fills in its parent, or "".
    pub field: &'t str,
}

/// The first few named children, comments aside.
pub(super) fn leading(node: Node<'_>) -> Vec<Node<'_>> {
    let mut cursor = node.walk();
    node.named_children(&mut cursor).take(LEADING).filter(|child| !child.is_extra()).collect()
}

pub(super) fn child_of_kind<'t>(node: Node<'t>, kinds: &[&str]) -> Option<Node<'t>> {
    node.children(&mut node.walk()).take(LEADING).find(|child| kinds.contains(&child.kind()))
}

/// A line end that a node takes in does not put it on the next line.
pub(super) fn last_line(node: Node) -> u32 {
    let end = node.end_position();
    (end.row as u32 + u32::from(end.column > 0)).max(first_line(node))
}

/// The first line of a text, cut short.
pub(super) fn clipped(text: &str) -> String {
    let mut line: String = text.chars().take(MAX_LEN).take_while(|c| *c != '\n').collect();
    line.truncate(line.trim_end().len());
    line
}

/// A node's text if it is short, else "".
pub(super) fn brief<'a>(node: Node, source: &'a str) -> &'a str {
    Some(text(node, source)).filter(|text| text.len() <= MAX_LEN).unwrap_or_default()
}

/// The line on which a definition names itself, which is below any annotations.
pub(super) fn signature(definition: Node, name: Node, source: &str) -> String {
    let column = name.start_position().column;
    // In minified code the line begins with something else.
    let start = if column < MAX_LEN {
        name.start_byte().saturating_sub(column)
    } else {
        definition.start_byte().max(name.start_byte().saturating_sub(MAX_LEN / 2))
    };
    let line = source.get(start..).or(source.get(name.start_byte()..)).unwrap_or_default();
    let indent = line.bytes().take(MAX_LEN).take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    clipped(&line[indent..])
}
