//! The one pass over a tree that fills its outline.

use std::collections::{HashMap, HashSet};

use tree_sitter::Node;

use super::declarations::{Definition, Place, body};
use super::definitions;
use super::kinds::{self, Role};
use super::nodes::{Step, brief, last_line, signature};
use super::reach::Reach;
use super::{Function, Outline, Symbol, effects, references};
use crate::Grammar;
use crate::shapes::first_line;

/// Without a limit, the names in deeply nested code would take quadratic room.
const MAX_QUALIFIERS: usize = 8;

/// What is known of a node while its children are visited.
struct Frame {
    reach: Reach,
    can_run: bool,
    /// Whether its children are statements of the innermost function's own.
    holds_statements: bool,
    opens_scope: bool,
    opens_function: bool,
}

struct Scope {
    name: String,
    has_members: bool,
}

struct OpenFunction<'t> {
    index: usize,
    body: Option<Node<'t>>,
    /// Counted apart, as they belong to the code around the function.
    header_weight: u32,
    in_body: bool,
}

struct Walker<'t> {
    grammar: Grammar,
    source: &'t str,
    roles: HashMap<&'static str, Role>,
    path: Vec<Step<'t>>,
    frames: Vec<Frame>,
    scopes: Vec<Scope>,
    functions: Vec<OpenFunction<'t>>,
    /// Where the names of definitions start.
    defining: HashSet<usize>,
    referred: HashSet<(&'t str, u32)>,
    outline: Outline,
}

pub(super) fn read<'t>(root: Node<'t>, grammar: Grammar, source: &'t str) -> Outline {
    let mut walker = Walker {
        grammar,
        source,
        roles: kinds::roles(grammar).collect(),
        path: Vec::new(),
        frames: Vec::new(),
        scopes: Vec::new(),
        functions: Vec::new(),
        defining: HashSet::new(),
        referred: HashSet::new(),
        outline: Outline { has_errors: root.has_error(), ..Outline::default() },
    };
    let mut cursor = root.walk();
    loop {
        let node = cursor.node();
        let step = Step { node, kind: node.kind(), field: cursor.field_name().unwrap_or_default() };
        if walker.enter(step) {
            if cursor.goto_first_child() {
                continue;
            }
            walker.leave();
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return walker.outline;
            }
            walker.leave();
        }
    }
}

impl<'t> Walker<'t> {
    /// Whether the node was entered, and so has to be left.
    fn enter(&mut self, step: Step<'t>) -> bool {
        let (grammar, source) = (self.grammar, self.source);
        if step.kind.ends_with("comment") || effects::is_prose(step, grammar) {
            return false;
        }
        // Keywords are shown too: in some grammars only `else` tells the branches apart.
        let can_run = self
            .frames
            .last_mut()
            .is_none_or(|parent| parent.reach.admits(step, grammar) && parent.can_run)
            && step.kind != "ambient_declaration";
        if !step.node.is_named() {
            return false;
        }
        let role = self.roles.get(step.kind).copied();
        let definition = role.and_then(|role| self.definition(step, role));
        let reach = Reach::of(step, grammar, source);
        let mut frame = Frame {
            reach,
            can_run,
            holds_statements: false,
            opens_scope: false,
            opens_function: false,
        };
        if can_run {
            let only_defines = role == Some(Role::Function) && definition.is_some();
            self.weigh(step, &mut frame, only_defines);
        }
        if let Some(definition) = definition {
            self.define(step.node, definition, &mut frame);
        }
        self.refer(step);
        self.path.push(step);
        self.frames.push(frame);
        true
    }

    fn leave(&mut self) {
        let (Some(step), Some(frame)) = (self.path.pop(), self.frames.pop()) else { return };
        if frame.opens_scope {
            self.scopes.pop();
        }
        if let Some(closed) = self.functions.pop_if(|_| frame.opens_function) {
            self.add_weight(self.outline.functions[closed.index].weight + closed.header_weight);
        }
        if let Some(parent) = self.frames.last_mut().filter(|_| frame.can_run) {
            parent.reach.note(step, !frame.opens_function && frame.reach.leaves(step));
        }
    }

    fn definition(&self, step: Step<'t>, role: Role) -> Option<Definition<'t>> {
        let place = Place {
            grammar: self.grammar,
            source: self.source,
            above: &self.path,
            in_function: !self.functions.is_empty(),
            in_type: self.scopes.last().is_some_and(|scope| scope.has_members),
        };
        definitions::of(step.node, role, &place)
    }

    fn define(&mut self, node: Node<'t>, definition: Definition<'t>, frame: &mut Frame) {
        let Definition { kind, name, named_at, owner, has_code, has_members } = definition;
        let line = first_line(named_at.unwrap_or(node));
        let end_line = last_line(node).max(line);
        self.defining.extend(named_at.map(|name| name.start_byte()));
        let own_name = owner.as_ref().map_or(name.clone(), |owner| format!("{owner}.{name}"));
        if has_code {
            let nearest = &self.scopes[self.scopes.len().saturating_sub(MAX_QUALIFIERS)..];
            let names: Vec<_> = nearest.iter().map(|it| &*it.name).chain([&*own_name]).collect();
            let (index, body) = (self.outline.functions.len(), body(node));
            let name = names.join(".");
            self.outline.functions.push(Function {
                name,
                line,
                end_line,
                weight: 0,
                is_hollow: true,
            });
            self.functions.push(OpenFunction { index, body, header_weight: 0, in_body: false });
            frame.opens_function = true;
        }
        if let Some(kind) = kind {
            self.outline.symbols.push(Symbol {
                kind: kind.to_owned(),
                name,
                parent: owner.or_else(|| self.scopes.last().map(|scope| scope.name.clone())),
                line,
                end_line,
                signature: signature(node, named_at.unwrap_or(node), self.source),
            });
        }
        if kind.is_some() || has_members {
            self.scopes.push(Scope { name: own_name, has_members });
            frame.opens_scope = true;
        }
    }

    /// Counts a node that can run towards the innermost function.
    fn weigh(&mut self, step: Step<'t>, frame: &mut Frame, only_defines: bool) {
        let (Some(function), Some(parent), Some(above)) =
            (self.functions.last_mut(), self.frames.last(), self.path.last())
        else {
            return;
        };
        let is_statement = if parent.opens_function {
            // Kotlin's and Scala's lambdas hold their statements themselves.
            let is_bare = matches!(above.kind, "lambda_literal" | "lambda_expression")
                && !step.kind.contains("parameter")
                && step.field.is_empty();
            function.in_body = function.body.map_or(is_bare, |body| body == step.node);
            function.in_body || step.kind == "field_initializer_list"
        } else {
            parent.holds_statements && step.field != "condition"
        };
        frame.holds_statements =
            is_statement && (effects::is_transparent(step.kind) || frame.reach.is_foregone());
        if is_statement && !frame.holds_statements && !only_defines {
            let is_hollow = &mut self.outline.functions[function.index].is_hollow;
            *is_hollow = *is_hollow && effects::is_idle(step, self.source);
        }
        // The braces around a body are not in it.
        self.add_weight(u32::from(!(parent.opens_function && frame.holds_statements)));
    }

    fn add_weight(&mut self, weight: u32) {
        match self.functions.last_mut() {
            Some(open) if open.in_body => self.outline.functions[open.index].weight += weight,
            Some(open) => open.header_weight += weight,
            None => {}
        }
    }

    fn refer(&mut self, step: Step<'t>) {
        if self.path.last().is_some_and(|parent| references::is_use(step, *parent, self.grammar))
            && !self.defining.contains(&step.node.start_byte())
        {
            let (name, line) = (brief(step.node, self.source), first_line(step.node));
            if !name.is_empty() && self.referred.insert((name, line)) {
                self.outline.references.push((name.to_owned(), line));
            }
        }
    }
}
