//! Which nodes use a name.

use super::nodes::Step;
use crate::Grammar;

/// Whether the node is a name, and not that of a parameter or variable being declared.
pub(super) fn is_use(step: Step, parent: Step, grammar: Grammar) -> bool {
    let is_name = match (grammar, step.kind) {
        (Grammar::Bash, "word") => parent.kind == "command_name",
        (Grammar::Bash, "variable_name") | (Grammar::Php, "name") | (Grammar::Ruby, "constant") => {
            true
        }
        (_, "shorthand_property_identifier_pattern") => true,
        (_, "blank_identifier" | "operator_identifier") => false,
        (_, kind) => kind.ends_with("identifier") && step.node.named_child_count() == 0,
    };
    is_name && !is_declared(step, parent)
}

fn is_declared(step: Step, parent: Step) -> bool {
    let is_naming = matches!(step.field, "name" | "pattern" | "declarator" | "parameter");
    match parent.kind {
        _ if step.kind == "type_identifier" => false,
        "parameters"
        | "formal_parameters"
        | "method_parameters"
        | "block_parameters"
        | "lambda_parameters"
        | "inferred_parameters"
        | "typed_parameter"
        | "variable_declaration" => step.field != "type",
        "variable_name" => parent.field == "name",
        "parameter" | "class_parameter" => is_naming || step.field.is_empty(),
        "let_declaration" | "arrow_function" | "field_declaration" | "declaration" => is_naming,
        kind => is_naming && (kind.contains("parameter") || kind.ends_with("_declarator")),
    }
}
