//! Names for functions that have none, which stay the same when the lines around them move.

use tree_sitter::Node;

use super::declarations::{Definition, Place, body, name_and_scope};
use super::nodes::{Step, brief, child_of_kind, clipped, leading};
use crate::shapes::{field, is_among, is_function, text};

/// What may stand between a function and the assignment or call that takes it.
const WRAPPERS: &str = "parenthesized_expression as_expression satisfies_expression \
    expression_list literal_element arguments argument_list argument keyword_argument \
    value_arguments value_argument annotated_lambda call_suffix lambda accessor_list block";

const ASSIGNMENTS: &str = "variable_declarator assignment assignment_expression pair \
    field_definition public_field_definition short_var_declaration assignment_statement var_spec \
    keyed_element let_declaration init_declarator property_declaration val_definition \
    var_definition";

const CALLS: &str = "call call_expression invocation_expression function_call_expression \
    method_invocation member_call_expression nullsafe_member_call_expression \
    scoped_call_expression new_expression object_creation_expression";

pub(super) fn is_lambda(node: Node) -> bool {
    is_function(node) || matches!(node.kind(), "generator_function" | "lambda_literal")
}

pub(super) fn definition<'t>(node: Node<'t>, place: &Place<'t, '_>) -> Option<Definition<'t>> {
    let source = place.source;
    let labelled = |name| Definition { name, has_code: true, ..Definition::default() };
    let taker = place.ancestors().take(4).find(|step| !is_among(step.kind, WRAPPERS));
    let target = taker.filter(|step| is_among(step.kind, ASSIGNMENTS)).and_then(assigned_to);
    if matches!(node.kind(), "accessor_declaration" | "getter" | "setter") {
        body(node)?;
        let verb = field(node, &["name"]).or_else(|| child_of_kind(node, &["get", "set"]))?;
        let property = target.map_or("this", |target| brief(target, source));
        return Some(labelled(format!("{property}.{}", brief(verb, source))));
    }
    let own_name = field(node, &["name"]).filter(|name| name.kind() == "identifier");
    // `module.exports = function parse() {}` is known as `parse`.
    let target = target.filter(|it| own_name.is_none() || brief(*it, source) != "module.exports");
    let Some(target) = target.or(own_name) else {
        let call = taker.filter(|step| is_among(step.kind, CALLS));
        let name = call.and_then(|call| call_label(call.node, source));
        return Some(labelled(name.unwrap_or_else(|| "(anonymous)".to_owned())));
    };
    let (name, owner) = member_and_owner(target, source);
    let is_key = taker.is_some_and(|step| matches!(step.kind, "pair" | "keyed_element"));
    let kind = if place.in_type || owner.is_some() { "method" } else { "function" };
    // Callbacks in an object of options would drown the symbols.
    let kind = (!(is_key && place.in_function)).then_some(kind);
    let name = clipped(text(name, source)).trim_matches(['"', '\'', '$']).to_owned();
    let named_at = Some(field(target, &["property"]).unwrap_or(target));
    Some(if name.is_empty() {
        labelled("(anonymous)".to_owned())
    } else {
        Definition { kind, named_at, owner, ..labelled(name) }
    })
}

fn assigned_to(assignment: Step<'_>) -> Option<Node<'_>> {
    let target = field(assignment.node, &["key", "property"])
        .or_else(|| Some(name_and_scope(assignment.node)?.0))?;
    if target.kind() == "expression_list" { target.named_child(0) } else { Some(target) }
}

/// `Store.prototype.find` is `find` of `Store`, and `exports.find` is plain `find`.
fn member_and_owner<'t>(target: Node<'t>, source: &str) -> (Node<'t>, Option<String>) {
    let (Some(object), Some(member)) =
        (field(target, &["object"]), field(target, &["property", "attribute"]))
    else {
        return (target, None);
    };
    match brief(object, source).trim_end_matches(".prototype") {
        "module" => (target, None),
        "" | "exports" | "module.exports" | "this" | "self" | "window" => (member, None),
        owner => (member, Some(clipped(owner))),
    }
}

/// As in `app.get("/users")`.
fn call_label(outer: Node, source: &str) -> Option<String> {
    // Kotlin and Scala read `get("/") { … }` as a call of a call.
    let call = outer.named_child(0).filter(|it| it.kind() == "call_expression").unwrap_or(outer);
    let is_list = |node: &Node| node.kind().contains("argument") && node.kind() != "type_arguments";
    let holder = child_of_kind(call, &["call_suffix"]).unwrap_or(call);
    let list = field(call, &["arguments"]).or_else(|| leading(holder).into_iter().find(is_list));
    let end = list.or_else(|| field(call, &["block"])).or_else(|| leading(call).pop())?;
    let callee = callee(source.get(call.start_byte()..end.start_byte())?)?;
    let value = |it| if is_list(&it) { leading(it).pop() } else { Some(it) };
    let is_string = |it: &Node| it.kind().contains("string");
    let string = list.and_then(|list| leading(list).into_iter().filter_map(value).find(is_string));
    let Some(string) = string else { return Some(format!("{callee}()")) };
    // A formatter may change the quotes.
    let string = clipped(text(string, source));
    Some(format!("{callee}(\"{}\")", string.trim_matches(['"', '\'', '`'])))
}

/// All of a short callee, or the last name of a long chain.
fn callee(written: &str) -> Option<&str> {
    let written = written.trim_end();
    if written.len() <= 80 && !written.contains(['\n', '{']) {
        return Some(written).filter(|written| !written.is_empty());
    }
    let letters = written.char_indices().rev().take(80);
    let (start, _) = letters.take_while(|(_, c)| c.is_alphanumeric() || *c == '_').last()?;
    Some(&written[start..])
}
