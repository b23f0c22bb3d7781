//! What can be told of an expression's value by following it through its function's variables.

mod calls;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use tree_sitter::Node;

use crate::bindings::{Binding, Bindings, MAX_CHECKED_LEN, Source};
use crate::flow::Value;
use crate::shapes::{
    Access, ancestors, field, first_line, is_among, is_function, is_variable, parts, scopes, text,
};
use crate::{Language, requests};

/// Of the stack. What lies deeper is judged first, on its own.
const MAX_DEPTH: usize = 80;
/// How many times over. Finding a name's scope takes time that grows with the square of its depth.
const MAX_DEFERRED: usize = 32;
const MAX_STEPS: usize = 200_000;

/// What the program holds for itself, or is given by whoever runs it.
const OWN: &str = "self this cls $this settings config conf process.env os.environ sys.version_info sys.executable sys.platform __dirname __file__ __name__";

pub(crate) struct Values<'t> {
    language: Language,
    source: &'t str,
    scopes: HashMap<usize, Rc<Bindings<'t>>>,
    /// By node, so that a chain of assignments is followed once.
    known: HashMap<usize, Value>,
    /// The nodes that are being judged. A value may be made from itself.
    open: HashSet<usize>,
    /// What lay too deep. Until it is judged, no result counts.
    deferred: Option<Node<'t>>,
    /// The line of the first value that took too many steps.
    pub gave_up_at: Option<u32>,
    steps: usize,
    depth: usize,
}

impl<'t> Values<'t> {
    pub fn new(language: Language, source: &'t str) -> Self {
        let (scopes, known, open) = Default::default();
        Self {
            language,
            source,
            scopes,
            known,
            open,
            deferred: None,
            gave_up_at: None,
            steps: 0,
            depth: 0,
        }
    }

    pub fn of(&mut self, expression: Node<'t>) -> Value {
        self.steps = 0;
        let mut pending = vec![expression];
        while let Some(node) = pending.pop() {
            self.open.remove(&node.id());
            let value = self.remembered(node);
            match self.deferred.take() {
                None if pending.is_empty() => return value,
                None => {}
                Some(_) if self.steps > MAX_STEPS || pending.len() > MAX_DEFERRED => break,
                Some(deeper) => {
                    self.open.insert(node.id());
                    pending.extend([node, deeper]);
                }
            }
        }
        self.open.clear();
        self.gave_up_at.get_or_insert(first_line(expression));
        Value::varying()
    }

    /// Whether a function around this name binds it, other than by an import.
    pub fn is_local(&mut self, name: Node<'t>) -> bool {
        ancestors(name).filter(|node| is_function(*node)).any(|scope| self.binds(scope, name))
    }

    fn binds(&mut self, scope: Node<'t>, name: Node<'t>) -> bool {
        let source = self.source;
        let loads = |value: Node| {
            ["require(", "await import(", "promisify(", "util.promisify("]
                .iter()
                .any(|call| text(value, source).starts_with(call))
        };
        let is_import =
            |binding: &Binding| matches!(binding.source, Source::Assigned(value) if loads(value));
        !self.bindings(scope).of(text(name, source)).iter().all(is_import)
    }

    fn bindings(&mut self, scope: Node<'t>) -> Rc<Bindings<'t>> {
        let source = self.source;
        Rc::clone(
            self.scopes
                .entry(scope.id())
                .or_insert_with(|| Rc::new(Bindings::of_scope(scope, source))),
        )
    }

    fn remembered(&mut self, node: Node<'t>) -> Value {
        if !self.open.insert(node.id()) {
            return Value::varying();
        }
        let value = self.judge(node);
        self.open.remove(&node.id());
        if self.deferred.is_none() {
            self.known.entry(node.id()).or_insert_with(|| value.clone());
        }
        value
    }

    fn judge(&mut self, node: Node<'t>) -> Value {
        self.steps += 1;
        if let Some(value) = self.known.get(&node.id()) {
            return value.clone();
        }
        if self.deferred.is_some() || self.steps > MAX_STEPS || self.depth > MAX_DEPTH {
            self.deferred.get_or_insert(node);
            return Value::default();
        }
        self.depth += 1;
        let value = self.judge_by_kind(node);
        self.depth -= 1;
        value
    }

    fn any_of(&mut self, nodes: impl IntoIterator<Item = Node<'t>>) -> Value {
        nodes.into_iter().fold(Value::default(), |all, node| all.or(self.judge(node)))
    }

    fn spliced(&mut self, first: Value, nodes: impl IntoIterator<Item = Node<'t>>) -> Value {
        nodes.into_iter().fold(first, |all, node| all.then(self.judge(node)))
    }

    fn judge_by_kind(&mut self, node: Node<'t>) -> Value {
        let (kind, written) = (node.kind(), text(node, self.source));
        if requests::is_source(self.language, written, None) {
            return Value::request();
        }
        if written.len() < 20 && is_among(written, OWN) {
            return Value::own();
        }
        if !is_variable(node) && written.len() <= MAX_CHECKED_LEN && self.was_checked(node) {
            return Value::own();
        }
        if is_variable(node) {
            // In Ruby, a name that nothing binds is a method of the object itself.
            let unbound = Value {
                from_outside: self.language != Language::Ruby && by_name(written).varies,
                ..by_name(written)
            };
            return self.variable(node).unwrap_or(unbound);
        }
        if let Some(access) = Access::of(node, self.source) {
            return self.access(&access);
        }
        match kind {
            "string_start"
            | "string_end"
            | "heredoc_start"
            | "heredoc_end"
            | "interpolation_start"
            | "interpolation_brace"
            | "interpolation_quote"
            | "raw_string_start"
            | "raw_string_end" => Value::default(),
            "interpolation" => self
                .any_of(parts(node).into_iter().find(|part| part.kind() != "interpolation_brace")),
            "heredoc_beginning" => {
                let mut later = [node]
                    .into_iter()
                    .chain(ancestors(node))
                    .filter_map(|node| node.next_named_sibling());
                self.any_of(later.find(|next| next.kind() == "heredoc_body"))
            }
            _ if kind.ends_with("_content")
                || kind.ends_with("_fragment")
                || kind == "escape_sequence" =>
            {
                Value::constant(written, true)
            }
            _ if kind.contains("string") || kind.contains("doc") || kind.contains("shell") => {
                let inside = parts(node);
                let bare = if inside.is_empty() {
                    written.trim_matches(['"', '\'', '`', '@'])
                } else {
                    ""
                };
                self.spliced(Value::constant(bare, true), inside)
            }
            "binary_operator" | "binary_expression" | "binary" | "boolean_operator" => {
                let sides = [field(node, &["left"]), field(node, &["right"])].into_iter().flatten();
                match field(node, &["operator"]).map_or("", |operator| operator.kind()) {
                    "+" | "%" | "." | "<<" => self.spliced(Value::default(), sides),
                    "/" => Value { built: false, ..self.spliced(Value::default(), sides) },
                    "or" | "||" | "??" | "and" | "&&" => self.any_of(sides),
                    _ => Value::own(),
                }
            }
            "conditional_expression" | "ternary_expression" | "conditional" => {
                let mut branches = parts(node);
                let condition = field(node, &["condition"]).or(branches.get(1).copied());
                branches.retain(|branch| Some(*branch) != condition);
                self.any_of(branches)
            }
            // The keys of a table choose among its values, and are not among them.
            "subscript"
            | "subscript_expression"
            | "index_expression"
            | "array_access"
            | "element_reference"
            | "element_access_expression" => {
                let whole = node.named_child(0);
                let is_request = whole.is_some_and(|whole| text(whole, self.source) == "Request");
                if is_request {
                    Value::request()
                } else {
                    Value { unknown: true, ..self.any_of(whole) }
                }
            }
            "cast_expression" | "as_expression" | "type_conversion_expression" => {
                match field(node, &["type"]).is_some_and(|cast| is_numeric(text(cast, self.source)))
                {
                    true => Value::own(),
                    false => {
                        self.any_of(field(node, &["value", "operand"]).or(node.named_child(0)))
                    }
                }
            }
            "pair" | "keyword_argument" => self.any_of(field(node, &["value"])),
            "argument" | "array_element_initializer" | "keyed_element" => {
                self.any_of(parts(node).pop())
            }
            _ if kind.ends_with("comprehension")
                || kind == "generator_expression"
                || is_function(node) =>
            {
                self.any_of(field(node, &["body"]))
            }
            "comparison_operator"
            | "not_operator"
            | "class_constant_access_expression"
            | "scope_resolution"
            | "class_literal"
            | "typeof_expression"
            | "name" => Value::own(),
            _ if node.named_child_count() == 0 => Value::constant(written, false),
            _ => self.any_of(parts(node)),
        }
    }

    fn was_checked(&mut self, node: Node<'t>) -> bool {
        let (written, used_at) = (text(node, self.source), node.start_byte());
        let is_lookup = written.ends_with([')', ']'])
            || node.kind().contains("member")
            || node.kind() == "attribute";
        is_lookup
            && scopes(node).next().is_some_and(|scope| {
                self.bindings(scope)
                    .of(written)
                    .iter()
                    .any(|check| check.from <= used_at && check.settles(used_at))
            })
    }

    /// `None` if nothing in the file binds it.
    fn variable(&mut self, node: Node<'t>) -> Option<Value> {
        let (name, used_at) = (text(node, self.source), node.start_byte());
        for (level, scope) in scopes(node).enumerate() {
            let bindings = self.bindings(scope);
            // A function may run at any time, so every binding outside it counts.
            let in_force: Vec<_> =
                bindings.of(name).iter().filter(|b| level > 0 || b.from <= used_at).collect();
            let first =
                in_force.iter().rposition(|b| b.from <= used_at && b.settles(used_at)).unwrap_or(0);
            let is_extended_only = in_force.iter().all(|b| matches!(b.source, Source::Extended(_)));
            let start = if is_extended_only { by_name(name) } else { Value::default() };
            if !in_force.is_empty() {
                return Some(in_force[first..].iter().fold(
                    start,
                    |all, binding| match binding.source {
                        Source::Assigned(value) => all.or(self.remembered(value)),
                        Source::Extended(value) => all.then(self.remembered(value)),
                        Source::Parameter(declaration) => all.or(self.parameter(declaration)),
                        Source::Checked => all.or(Value::own()),
                    },
                ));
            }
        }
        None
    }

    fn parameter(&self, declaration: Node<'t>) -> Value {
        if field(declaration, &["type"])
            .is_some_and(|declared| is_numeric(text(declared, self.source)))
        {
            Value::own()
        } else if requests::fills(declaration, self.source) {
            Value::request()
        } else {
            Value::outside()
        }
    }
}

/// A name in capitals is a constant by convention, and an object's own fields are its own.
fn by_name(name: &str) -> Value {
    let is_constant = name.len() > 1 && !name.contains(|c: char| c.is_lowercase());
    if is_constant || name.starts_with("__") || name.starts_with('@') {
        Value::own()
    } else {
        Value::outside()
    }
}

fn is_numeric(declared: &str) -> bool {
    let word = declared
        .trim_matches([':', ' ', '?'])
        .trim_end_matches(char::is_numeric)
        .to_ascii_lowercase();
    matches!(
        word.as_str(),
        "int"
            | "uint"
            | "integer"
            | "long"
            | "float"
            | "double"
            | "decimal"
            | "number"
            | "bool"
            | "boolean"
            | "uuid"
            | "guid"
    )
}
