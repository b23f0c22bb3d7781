//! Where each variable of one function, or of a file, gets its values.

use std::collections::HashMap;

use tree_sitter::Node;

use crate::shapes::{
    Access, ancestors, field, is_block, is_function, is_variable, parts, text, walk,
};

pub(crate) const MAX_CHECKED_LEN: usize = 80;
/// Calls whose receiver takes in their arguments.
const COLLECTORS: &str =
    "append appendline appendformat push extend insert add write writestring concat";
/// In a condition, calls with these in their names vouch for their arguments.
const CHECKS_OF_ARGUMENTS: &str = "valid allow safe permit match test include contains inarray isnumeric ctype islocal member urlsplit urlparse";
/// And these for their receiver.
const CHECKS_OF_RECEIVER: &str =
    "startswith startwith isdigit isalnum isidentifier isrelativeto match";
/// These vouch for their first argument only.
const CHECKS_OF_FIRST: &str = "hasprefix strstartswith";

#[derive(Clone, Copy)]
pub(crate) enum Source<'t> {
    /// Replaces the value with this expression's, or with a part of it.
    Assigned(Node<'t>),
    /// Adds this expression to what it has.
    Extended(Node<'t>),
    /// The declaration of a parameter.
    Parameter(Node<'t>),
    /// A condition has tested it against what is allowed.
    Checked,
}

#[derive(Clone, Copy)]
pub(crate) struct Binding<'t> {
    pub source: Source<'t>,
    /// It holds from this byte on.
    pub from: usize,
    statement: Node<'t>,
}

impl Binding<'_> {
    /// Whether it hides all earlier bindings from a use at this byte.
    pub fn settles(&self, used_at: usize) -> bool {
        !matches!(self.source, Source::Extended(_))
            && ancestors(self.statement)
                .find(|node| is_block(*node))
                .is_none_or(|block| block.byte_range().contains(&used_at))
    }
}

pub(crate) struct Bindings<'t> {
    source: &'t str,
    by_name: HashMap<&'t str, Vec<Binding<'t>>>,
}

impl<'t> Bindings<'t> {
    pub fn of_scope(scope: Node<'t>, source: &'t str) -> Self {
        let mut bindings = Self { source, by_name: HashMap::new() };
        if let Some(list) = field(scope, &["parameters", "parameter"]) {
            bindings.add_parameters(list);
        }
        // A method's receiver in Go is what `self` is elsewhere.
        if let Some(name) =
            field(scope, &["receiver"]).and_then(|list| field(list.named_child(0)?, &["name"]))
        {
            bindings.bind(name, Source::Checked, name, name.end_byte());
        }
        walk(scope, |node| {
            let is_nested = node != scope && is_function(node);
            if !is_nested {
                bindings.visit(node);
            }
            !is_nested
        });
        bindings.by_name.values_mut().for_each(|all| all.sort_by_key(|binding| binding.from));
        bindings
    }

    /// In the order in which they take effect.
    pub fn of(&self, name: &str) -> &[Binding<'t>] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    fn add_parameters(&mut self, list: Node<'t>) {
        for parameter in if is_variable(list) { vec![list] } else { parts(list) } {
            let mut cursor = parameter.walk();
            let mut names: Vec<_> = parameter.children_by_field_name("name", &mut cursor).collect();
            if names.is_empty() {
                let first =
                    parameter.named_child(0).filter(|_| parameter.kind() == "typed_parameter");
                names.push(field(parameter, &["pattern", "left"]).or(first).unwrap_or(parameter));
            }
            for name in names {
                self.bind(name, Source::Parameter(parameter), parameter, parameter.end_byte());
            }
        }
    }

    fn visit(&mut self, node: Node<'t>) {
        let target = || field(node, &["left", "name", "pattern"]);
        let value = || field(node, &["right", "value"]);
        match node.kind() {
            "assignment"
            | "assignment_expression"
            | "assignment_statement"
            | "short_var_declaration"
            | "var_spec"
            | "const_spec"
            | "named_expression"
            | "augmented_assignment"
            | "augmented_assignment_expression"
            | "operator_assignment"
            | "resource" => {
                self.assign(node, target(), value());
            }
            "variable_declarator" => {
                // C# gives the value no field.
                let last = parts(node).pop().filter(|last| Some(*last) != target());
                let last = last.filter(|last| last.kind() != "type_annotation");
                self.assign(node, target(), value().or(last));
            }
            "for_statement"
            | "for_in_statement"
            | "for_in_clause"
            | "range_clause"
            | "for"
            | "enhanced_for_statement"
            | "foreach_statement" => {
                let (target, items) = match (target(), value(), &parts(node)[..]) {
                    (Some(target), Some(items), _) => (target, items),
                    (.., [items, target, ..]) if node.kind() == "foreach_statement" => {
                        (*target, *items)
                    }
                    _ => return,
                };
                // A comprehension's element comes before its `for`.
                let whole = node.parent().filter(|_| node.kind() == "for_in_clause");
                let from = whole.map_or(items.end_byte(), |whole| whole.start_byte());
                self.bind(target, Source::Assigned(items), node, from);
            }
            "as_pattern" => {
                if let (Some(value), Some(alias)) = (node.named_child(0), field(node, &["alias"])) {
                    self.assign(node, alias.named_child(0), Some(value));
                }
            }
            // A function that is called only to check its argument raises if it is bad.
            "expression_statement" => {
                let is_check = |call: &Node| {
                    Access::of(*call, self.source)
                        .is_some_and(|call| call.name_contains("validate"))
                };
                if let Some(call) = node.named_child(0).filter(is_check) {
                    self.add_checks(call, node);
                }
            }
            "block_parameters" => self.add_parameters(node),
            "if_statement" | "if" | "unless" | "if_modifier" | "unless_modifier"
            | "assert_statement" => {
                if let Some(condition) = field(node, &["condition"]).or(node.named_child(0)) {
                    self.add_checks(condition, node);
                }
            }
            _ => self.add_collected(node),
        }
    }

    fn assign(&mut self, statement: Node<'t>, target: Option<Node<'t>>, value: Option<Node<'t>>) {
        let (Some(target), Some(value)) = (target, value) else { return };
        let operator = field(statement, &["operator"]).map(|operator| text(operator, self.source));
        let replaces = matches!(operator, None | Some("=" | ":="));
        let is_list = |node: Node| node.kind().ends_with("_list") || node.kind() == "tuple";
        let (targets, values) = (parts(target), parts(value));
        let pairs = if is_list(target) && is_list(value) && targets.len() == values.len() {
            targets.into_iter().zip(values).collect()
        } else {
            vec![(target, value)]
        };
        for (target, value) in pairs {
            let source = if replaces { Source::Assigned(value) } else { Source::Extended(value) };
            self.bind(target, source, statement, statement.end_byte());
        }
    }

    fn add_collected(&mut self, node: Node<'t>) {
        let is_shovel = node.kind() == "binary"
            && field(node, &["operator"]).is_some_and(|operator| operator.kind() == "<<");
        let (mut receiver, added) = match Access::of(node, self.source) {
            Some(call) if call.is_named(COLLECTORS) => {
                (call.receiver, call.arguments.unwrap_or_default())
            }
            _ if is_shovel => (field(node, &["left"]), Vec::from_iter(field(node, &["right"]))),
            _ => return,
        };
        // `builder.append(a).append(b)`
        while let Some(earlier) = receiver.and_then(|receiver| Access::of(receiver, self.source)) {
            receiver = earlier.receiver.filter(|_| earlier.is_named(COLLECTORS));
        }
        for value in added {
            if let Some(variable) = receiver.filter(|receiver| is_variable(*receiver)) {
                self.bind(variable, Source::Extended(value), node, node.end_byte());
            }
        }
    }

    fn add_checks(&mut self, condition: Node<'t>, statement: Node<'t>) {
        let (mut checked, mut compared) = (Vec::new(), Vec::new());
        walk(condition, |node| {
            if node.kind() == "comparison_operator"
                && field(node, &["operators"])
                    .is_some_and(|operator| operator.kind().ends_with("in"))
            {
                checked.extend(node.named_child(0));
            } else if let Some(variable) = compared_with_text(node, self.source) {
                // `order != "asc" && order != "desc"` lists what is allowed.
                let name = text(variable, self.source);
                checked.extend(compared.contains(&name).then_some(variable));
                compared.push(name);
            } else if let Some(call) = Access::of(node, self.source) {
                let mut arguments = call.arguments.iter().flatten().copied();
                if call.is_named(CHECKS_OF_FIRST) {
                    checked.extend(arguments.next());
                } else if call.name_contains(CHECKS_OF_ARGUMENTS) {
                    checked.extend(arguments);
                }
                checked.extend(call.receiver.filter(|_| call.name_contains(CHECKS_OF_RECEIVER)));
            }
            true
        });
        for node in checked {
            let node = node.named_child(0).filter(|_| node.kind() == "argument").unwrap_or(node);
            if is_variable(node) {
                self.bind(node, Source::Checked, statement, condition.end_byte());
            } else if node.byte_range().len() <= MAX_CHECKED_LEN {
                // `is_safe(request.args["next"])` vouches for that expression, as written.
                let binding =
                    Binding { source: Source::Checked, from: condition.end_byte(), statement };
                self.by_name.entry(text(node, self.source)).or_default().push(binding);
            }
        }
    }

    /// Binds each variable of a pattern. A member or an element of something is not a variable.
    fn bind(&mut self, pattern: Node<'t>, source: Source<'t>, statement: Node<'t>, from: usize) {
        walk(pattern, |node| {
            let kind = node.kind();
            if is_variable(node) || kind == "implicit_parameter" {
                let binding = Binding { source, from, statement };
                self.by_name.entry(text(node, self.source)).or_default().push(binding);
            }
            kind.ends_with("pattern")
                || kind.ends_with("_list")
                || matches!(kind, "pair" | "tuple" | "list_literal")
        });
    }
}

/// The left side of a test for equality with some constant text.
fn compared_with_text<'t>(node: Node<'t>, source: &str) -> Option<Node<'t>> {
    let operator = field(node, &["operator", "operators"])?.kind();
    let [left, right] = parts(node)[..] else { return None };
    let is_text = right.kind().contains("string") && text(right, source).len() > 2;
    (is_text && matches!(operator, "==" | "!=" | "===" | "!==")).then_some(left)
}
