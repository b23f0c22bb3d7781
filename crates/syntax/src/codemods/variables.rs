//! Following a variable back to where it gets its value.

use tree_sitter::Node;

use super::change::{Attempt, TAKEN, UNKNOWN_SHAPE, ensure};
use super::file::{
    File, assigned, descendants, has_any, name_words, parent_of_kind, unparenthesised,
};
use crate::bindings::{Bindings, Source};
use crate::shapes::{ancestors, field, is_among, is_function, is_variable, parts, scopes, words};

const MAX_ORIGINS: usize = 40;
const LOOPS: &str = "for_statement for_in_statement while_statement do_statement for_in_clause";

/// Where the expression that a call is given is written.
#[derive(Clone, Copy)]
pub(super) struct Written<'t> {
    pub expression: Node<'t>,
    /// The statement that puts it in a variable, unless it is in the call itself.
    pub statement: Option<Node<'t>>,
}

impl<'t> File<'t> {
    /// The bindings of a name in the nearest scope that has any.
    pub fn sources(&self, name: &str, at: Node<'t>) -> Vec<Source<'t>> {
        let bound_in = |scope| -> Vec<_> {
            let bindings = Bindings::of_scope(scope, self.source);
            let sources = bindings.of(name).iter().map(|binding| binding.source);
            sources.filter(|source| !matches!(source, Source::Checked)).collect()
        };
        scopes(at).map(bound_in).find(|sources| !sources.is_empty()).unwrap_or_default()
    }

    /// Makes sure that a name such as `str` or `process` means here what it does everywhere.
    pub fn builtin(&self, name: &'static str, at: Node<'t>) -> Attempt<&'static str> {
        let is_declared = self.mentions(name).iter().any(|mention| {
            mention.parent().is_some_and(|parent| field(parent, &["name"]) == Some(*mention))
        });
        let is_intact = match self.imports.aliases.iter().find(|(alias, _)| *alias == name) {
            Some((_, full)) => full == name,
            None => !is_declared && self.sources(name, at).is_empty(),
        };
        ensure(is_intact, TAKEN)?;
        Ok(name)
    }

    /// An argument itself or, for a local variable that serves only this call, what it is set to.
    pub fn written(&self, argument: Node<'t>) -> Attempt<Written<'t>> {
        let used = unparenthesised(argument);
        if used.kind() != "identifier" {
            return Ok(Written { expression: used, statement: None });
        }
        let scope = ancestors(used).find(|outer| is_function(*outer));
        let scope = scope.ok_or("the variable is not a local one")?;
        let mut mentions = self.mentions(self.text(used));
        mentions.retain(|mention| scope.byte_range().contains(&mention.start_byte()));
        let target = match mentions[..] {
            [target, last] if last == used => target,
            _ => return Err("the variable is set or used in other places too"),
        };
        const ELSEWHERE: &str = "the value is made elsewhere";
        // A bare assignment in JavaScript sets an outer variable.
        let kind = if self.is_python() { "assignment" } else { "variable_declarator" };
        let assignment = parent_of_kind(target, kind)
            .filter(|assignment| field(*assignment, &["left", "name"]) == Some(target))
            .ok_or(ELSEWHERE)?;
        let statement = parent_of_kind(
            assignment,
            "expression_statement lexical_declaration variable_declaration",
        )
        .filter(|statement| parts(*statement).len() == 1)
        .ok_or(ELSEWHERE)?;
        let runs_once = ancestors(used)
            .take_while(|outer| !is_among(outer.kind(), LOOPS))
            .any(|outer| Some(outer) == statement.parent());
        ensure(runs_once && field(assignment, &["type"]).is_none(), ELSEWHERE)?;
        let expression = unparenthesised(assigned(assignment)?);
        Ok(Written { expression, statement: Some(statement) })
    }

    /// Makes sure that values mean the same in the call as where the variable was set.
    pub fn can_move(&self, values: &[Node<'t>], from: Written<'t>, call: Node<'t>) -> Attempt<()> {
        let Some(statement) = from.statement else { return Ok(()) };
        let block = statement.parent().ok_or(UNKNOWN_SHAPE)?;
        let between = statement.end_byte()..call.start_byte();
        let inside = || values.iter().flat_map(|value| descendants(*value));
        let is_touched =
            inside().filter(|node| is_variable(*node) || node.kind() == "this").any(|name| {
                words(self.root, self.source, self.text(name))
                    .any(|mention| between.contains(&mention.start_byte()))
                    || self.is_declared_within(name, call, block)
            });
        ensure(!is_touched, "a value may change between the variable and the call")
    }

    /// In JavaScript a declaration hides an outer one throughout its block.
    fn is_declared_within(&self, name: Node<'t>, call: Node<'t>, block: Node<'t>) -> bool {
        let Some(outermost) = ancestors(call).take_while(|outer| *outer != block).last() else {
            return false;
        };
        self.mentions(self.text(name)).into_iter().any(|mention| {
            outermost.byte_range().contains(&mention.start_byte())
                && mention.parent().is_some_and(|parent| {
                    parent.kind() == "variable_declarator"
                        && field(parent, &["name"]) == Some(mention)
                })
        })
    }

    /// An expression, and every other that reaches it through variables.
    pub fn origins(&self, expression: Node<'t>) -> Vec<Node<'t>> {
        let (mut all, mut next) = (vec![expression], 0);
        while let Some(&origin) = all.get(next).filter(|_| next < MAX_ORIGINS) {
            let names = descendants(origin).into_iter().filter(|node| is_variable(*node));
            for name in names.take(MAX_ORIGINS) {
                for source in self.sources(self.text(name), name) {
                    if let Source::Assigned(value) | Source::Extended(value) = source
                        && !all.contains(&value)
                    {
                        all.push(value);
                    }
                }
            }
            next += 1;
        }
        all
    }

    /// Whether someone has already quoted or escaped it, which a fix would then do twice.
    pub fn is_escaped(&self, value: Node<'t>) -> bool {
        const SIGNS: &str = "escape quote sanit replace addslashes literal mogrify repr( clean";
        self.origins(value).iter().any(|origin| has_any(self.text(*origin), SIGNS))
    }

    /// Whether it is certain to be a string already.
    pub fn is_text(&self, value: Node<'t>) -> bool {
        let is_plainly = |node: Node<'t>| {
            let written = self.text(node);
            let is_field = ["request.args[", "request.form[", "request.GET[", "request.POST["]
                .iter()
                .any(|source| written.starts_with(source));
            (is_field && node.kind() == "subscript")
                || is_among(self.method(node), "str String input strip trim toString lower upper")
        };
        let gives_text = |source: &Source<'t>| match *source {
            Source::Assigned(node) => is_plainly(node),
            Source::Parameter(declaration) => field(declaration, &["type"])
                .is_some_and(|declared| self.is_python() && self.text(declared) == "str"),
            _ => false,
        };
        let sources = self.sources(self.text(value), value);
        is_plainly(value) || (!sources.is_empty() && sources.iter().all(gives_text))
    }

    /// The last word of what a value is called: `id` for `req.body.userId`.
    pub fn last_word(&self, value: Node<'t>) -> String {
        let value = match (self.method(value), &self.arguments(value)[..]) {
            ("get" | "str" | "String", [first, ..]) => *first,
            _ => value,
        };
        let word = name_words(self.text(value)).pop().unwrap_or_default();
        word.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned()
    }
}
