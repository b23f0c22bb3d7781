//! What a node defines, and under which name.

use tree_sitter::Node;

use super::declarations::{Definition, Place, body, name_and_scope};
use super::kinds::Role;
use super::lambdas;
use super::nodes::{brief, child_of_kind, clipped, leading};
use crate::Grammar;
use crate::shapes::{field, text};

pub(super) fn of<'t>(node: Node<'t>, role: Role, place: &Place<'t, '_>) -> Option<Definition<'t>> {
    let named = |kind, name: Node<'t>| Definition {
        kind,
        name: clipped(text(name, place.source)),
        named_at: Some(name),
        owner: None,
        has_code: false,
        has_members: match kind {
            Some("module") => place.grammar == Grammar::Ruby,
            Some("function" | "method" | "constant") => false,
            _ => true,
        },
    };
    let definition = match role {
        Role::Lambda => lambdas::definition(node, place)?,
        Role::Function | Role::Method => {
            // Ruby gives an empty method no body.
            let has_code = body(node).is_some() || place.grammar == Grammar::Ruby;
            if place.grammar.family() == Grammar::C && !has_code && !is_prototype(node) {
                return None;
            }
            let (name, scope) = name_and_scope(node)?;
            let receiver = || leading(field(node, &["receiver"])?).first().copied();
            let owner = scope.or_else(receiver).map(|it| type_name(it, place.source));
            let is_method = role == Role::Method || place.in_type || owner.is_some();
            let kind = if is_method { "method" } else { "function" };
            Definition { owner, has_code, ..named(Some(kind), name) }
        }
        Role::Bodied(_) if body(node).is_none() => return None,
        Role::Named(kind) | Role::Bodied(kind) => {
            let name = if node.kind() == "class" && field(node, &["name"]).is_none() {
                field(place.ancestors().next()?.node, &["name"])?
            } else {
                name_and_scope(node)?.0
            };
            match exact_kind(node, place.grammar).unwrap_or(kind) {
                "extension" => Definition { named_at: None, ..named(None, name) },
                kind => named(Some(kind), name),
            }
        }
        Role::Extension => {
            let extended = field(node, &["type"])?;
            let name = type_name(extended, place.source);
            Definition { name, named_at: None, ..named(None, extended) }
        }
        Role::Variable => named(Some("constant"), constant_name(node, place)?),
    };
    (!definition.name.is_empty()).then_some(definition)
}

/// Some grammars have one node for several kinds of type.
fn exact_kind(node: Node, grammar: Grammar) -> Option<&'static str> {
    let telling = match grammar {
        Grammar::Go => field(node, &["type"]),
        Grammar::Swift => field(node, &["declaration_kind"]),
        Grammar::Kotlin => child_of_kind(node, &["interface", "enum_class_body"]),
        _ => None,
    };
    match telling?.kind() {
        "struct" | "struct_type" => Some("struct"),
        "interface" | "interface_type" => Some("interface"),
        "enum" | "enum_class_body" => Some("enum"),
        "extension" => Some("extension"),
        _ => None,
    }
}

/// Whether a C declaration is of a function, and not of a variable or a pointer to a function.
fn is_prototype(node: Node<'_>) -> bool {
    std::iter::successors(Some(node), |outer| match outer.kind() {
        "reference_declarator" => outer.named_child(0),
        _ => field(*outer, &["declarator"]),
    })
    .take(6)
    .find(|declarator| declarator.kind() == "function_declarator")
    .and_then(|function| field(function, &["declarator"]))
    .is_some_and(|name| name.kind() != "parenthesized_declarator")
}

/// `Store` out of `s *Store[T]`, `&'a db::Store<T>` and the like.
fn type_name(node: Node, source: &str) -> String {
    let written = clipped(text(node, source));
    let plain = written.split(['<', '[']).next().unwrap_or_default();
    let last = plain.rsplit([' ', '*', '&', ':']).next().filter(|name| !name.is_empty());
    last.unwrap_or(&written).to_owned()
}

fn constant_name<'t>(node: Node<'t>, place: &Place<'t, '_>) -> Option<Node<'t>> {
    let value = field(node, &["value", "right"]);
    let is_definition = |value: Node| lambdas::is_lambda(value) || value.kind() == "class";
    if place.in_function || value.is_some_and(is_definition) {
        return None;
    }
    let (name, _) = name_and_scope(node)?;
    let word = brief(name, place.source);
    if word.is_empty() || !word.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '$')) {
        return None;
    }
    let mut ancestors = place.ancestors();
    let (parent, grandparent) = (ancestors.next()?, ancestors.next());
    let in_capitals = word.contains(char::is_uppercase) && !word.contains(char::is_lowercase);
    let is_constant = match place.grammar {
        Grammar::JavaScript | Grammar::TypeScript | Grammar::Tsx => {
            let code = value.map_or("", |value| text(value, place.source));
            text(parent.node, place.source).starts_with("const")
                && matches!(grandparent?.kind, "program" | "export_statement")
                && !code.starts_with("require(")
        }
        Grammar::Ruby => name.kind() == "constant",
        Grammar::CSharp => {
            let is_const = |modifier: &Node| brief(*modifier, place.source) == "const";
            in_capitals || leading(grandparent?.node).iter().any(is_const)
        }
        Grammar::Swift => {
            parent.kind == "source_file" && clipped(text(node, place.source)).contains("let ")
        }
        Grammar::Scala => word.starts_with(char::is_uppercase),
        Grammar::Bash => in_capitals && parent.kind != "command",
        _ => in_capitals,
    };
    is_constant.then_some(name)
}
