//! The parts of a declaration, and where it stands.

use tree_sitter::Node;

use super::nodes::{Step, child_of_kind};
use crate::Grammar;
use crate::shapes::field;

#[derive(Default)]
pub(super) struct Definition<'t> {
    /// The kind of symbol, or `None` for what is not listed as one.
    pub kind: Option<&'static str>,
    pub name: String,
    pub named_at: Option<Node<'t>>,
    /// The type that a method defined outside of it belongs to.
    pub owner: Option<String>,
    pub has_code: bool,
    /// Whether a function directly inside is a method.
    pub has_members: bool,
}

/// Where a node stands.
pub(super) struct Place<'t, 'a> {
    pub grammar: Grammar,
    pub source: &'a str,
    /// From the root to the node's parent.
    pub above: &'a [Step<'t>],
    pub in_function: bool,
    pub in_type: bool,
}

impl<'t> Place<'t, '_> {
    pub fn ancestors(&self) -> impl Iterator<Item = Step<'t>> {
        self.above.iter().rev().copied()
    }
}

pub(super) fn body(node: Node<'_>) -> Option<Node<'_>> {
    let kinds = ["function_body", "block", "statements", "arrow_expression_clause"];
    field(node, &["body"]).or_else(|| child_of_kind(node, &kinds))
}

/// The name inside C's declarators or a qualified name, and the last qualifier before it.
pub(super) fn name_and_scope(node: Node<'_>) -> Option<(Node<'_>, Option<Node<'_>>)> {
    let unlabelled = ["identifier", "name", "variable_declaration", "constructor", "deinit"];
    let mut name = field(node, &["name", "declarator", "left", "pattern"])
        .or_else(|| child_of_kind(node, &unlabelled))?;
    let mut scope = None;
    for _ in 0..12 {
        let inner = match name.kind() {
            "qualified_identifier" | "scope_resolution" => {
                scope = field(name, &["scope"]);
                field(name, &["name"])
            }
            "template_function" | "template_type" => field(name, &["name"]),
            "type" | "generic_type" | "variable_declaration" => name.named_child(0),
            kind if kind.ends_with("_declarator") => {
                field(name, &["declarator"]).or_else(|| name.named_child(0))
            }
            _ => None,
        };
        let Some(inner) = inner else { break };
        name = inner;
    }
    Some((name, scope))
}
