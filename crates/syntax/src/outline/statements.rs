//! The lines on which a coverage tool can see Python or JavaScript run.

use super::nodes::{Step, child_of_kind, first_line, last_line, leading};
use crate::Grammar;
use crate::shapes::field;

/// The first and last line of a simple statement, or of a compound one's header.
pub(super) fn lines(step: Step, grammar: Grammar) -> Option<(u32, u32)> {
    let last = match grammar.family() {
        Grammar::Python => python_end(step),
        Grammar::JavaScript => script_end(step),
        _ => None,
    };
    Some((first_line(step.node), last?))
}

fn python_end(Step { node, kind, .. }: Step) -> Option<u32> {
    match kind {
        "global_statement" | "nonlocal_statement" => None,
        "if_statement"
        | "elif_clause"
        | "for_statement"
        | "while_statement"
        | "try_statement"
        | "except_clause"
        | "with_statement"
        | "match_statement"
        | "case_clause"
        | "function_definition"
        | "class_definition" => {
            Some(child_of_kind(node, &[":"]).map_or(first_line(node), last_line))
        }
        "expression_statement" if node.named_child(0)?.kind() == "ellipsis" => None,
        _ => (kind == "decorator" || kind.ends_with("_statement")).then(|| last_line(node)),
    }
}

fn script_end(Step { node, kind, field: filled }: Step) -> Option<u32> {
    let end_of = |part| Some(field(node, &[part]).map_or(first_line(node), last_line));
    match kind {
        // Parts of a `for` header.
        _ if matches!(filled, "initializer" | "condition") => None,
        "empty_statement" | "labeled_statement" => None,
        "import_statement" | "export_statement" if child_of_kind(node, &["type"]).is_some() => None,
        "export_statement" if field(node, &["declaration"]).is_some() => None,
        "expression_statement" if leading(node).first()?.kind() == "internal_module" => None,
        "if_statement" | "while_statement" => end_of("condition"),
        "switch_statement" => end_of("value"),
        "with_statement" => end_of("object"),
        "for_statement" | "for_in_statement" => {
            Some(child_of_kind(node, &[")"]).map_or(first_line(node), last_line))
        }
        "do_statement" | "try_statement" => Some(first_line(node)),
        "class_declaration" | "abstract_class_declaration" => {
            field(node, &["body"]).map(first_line)
        }
        "lexical_declaration" | "variable_declaration" => Some(last_line(node)),
        _ => kind.ends_with("_statement").then(|| last_line(node)),
    }
}
