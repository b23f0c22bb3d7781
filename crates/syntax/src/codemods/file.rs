//! A parsed file, and what codemods ask of its nodes.

use std::ops::Range;

use tree_sitter::Node;

use super::change::{Attempt, Change, UNKNOWN_SHAPE, ensure};
use crate::Language;
use crate::flow::Value;
use crate::imports::Imports;
use crate::shapes::{
    Access, ancestors, field, is_among, is_variable, parts, text, unquoted, walk, words,
};
use crate::values::Values;

pub(super) fn syntax_errors(language: Language, source: &str) -> usize {
    let Some(tree) = language.parse(&language.code_of(source), None) else { return usize::MAX };
    let (mut errors, mut pending) = (0, vec![tree.root_node()]);
    while let Some(node) = pending.pop() {
        errors += usize::from(node.is_error() || node.is_missing());
        pending.extend(node.children(&mut node.walk()).filter(Node::has_error));
    }
    errors.max(tree.root_node().has_error().into())
}

pub(super) struct File<'t> {
    pub language: Language,
    pub source: &'t str,
    pub root: Node<'t>,
    pub imports: Imports<'t>,
}

impl<'t> File<'t> {
    pub fn new(language: Language, source: &'t str, root: Node<'t>) -> Self {
        Self { language, source, root, imports: Imports::of(language, root, source) }
    }

    pub fn is_python(&self) -> bool {
        self.language == Language::Python
    }

    pub fn is_typed(&self) -> bool {
        matches!(self.language, Language::TypeScript | Language::Tsx)
    }

    pub fn text(&self, node: Node) -> &'t str {
        text(node, self.source)
    }

    pub fn unquoted(&self, node: Node) -> &'t str {
        unquoted(node, self.source)
    }

    pub fn node_at(&self, bytes: &Range<usize>) -> Attempt<Node<'t>> {
        let node = self.root.named_descendant_for_byte_range(bytes.start, bytes.end);
        let node = node.filter(|node| node.byte_range() == *bytes).ok_or(UNKNOWN_SHAPE)?;
        let is_broken = node.has_error() || ancestors(node).any(|outer| outer.is_error());
        ensure(!is_broken, "the code there does not parse")?;
        Ok(node)
    }

    pub fn value(&self, node: Node<'t>) -> Value {
        Values::new(self.language, self.source).of(node)
    }

    pub fn called(&self, node: Node<'t>) -> Option<Access<'t, 't>> {
        Access::of(node, self.source).filter(|access| access.arguments.is_some())
    }

    /// The last part of the name that is called, or nothing if this is no call.
    pub fn method(&self, node: Node<'t>) -> &'t str {
        self.called(node).map_or("", |call| call.name)
    }

    pub fn arguments(&self, call: Node<'t>) -> Vec<Node<'t>> {
        self.called(call).and_then(|call| call.arguments).unwrap_or_default()
    }

    pub fn argument(&self, call: Node<'t>, nth: usize) -> Attempt<Node<'t>> {
        self.arguments(call).get(nth).copied().ok_or(UNKNOWN_SHAPE)
    }

    /// The keyword argument, or the pair of an options object, with one of these names.
    pub fn option(&self, call: Node<'t>, names: &str) -> Option<Node<'t>> {
        let spread =
            |node: Node<'t>| if node.kind() == "object" { parts(node) } else { vec![node] };
        self.arguments(call).into_iter().flat_map(spread).find(|option| {
            matches!(option.kind(), "keyword_argument" | "pair")
                && field(*option, &["name", "key"])
                    .is_some_and(|name| is_among(self.unquoted(name), names))
        })
    }

    pub fn full_name(&self, node: Node<'t>) -> Option<String> {
        self.imports.full_name(self.text(node))
    }

    /// Whether it imports one of these modules, or something from one.
    pub fn imports_any(&self, modules: &str) -> bool {
        let aliased = self.imports.aliases.iter().map(|(_, full)| full);
        aliased.chain(self.imports.inline.iter().map(|(_, full)| full)).any(|full| {
            modules.split_whitespace().any(|module| {
                full.strip_prefix(module)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            })
        })
    }

    /// Wherever this name is a variable's, a function's or a module's, rather than a member's.
    pub fn mentions(&self, name: &'t str) -> Vec<Node<'t>> {
        let is_label = |node: Node| {
            node.parent().is_some_and(|parent| match parent.kind() {
                "attribute" => field(parent, &["attribute"]) == Some(node),
                "keyword_argument" => field(parent, &["name"]) == Some(node),
                "dotted_name" => node.prev_named_sibling().is_some(),
                _ => false,
            })
        };
        words(self.root, self.source, name)
            .filter(|node| is_variable(*node) || node.kind() == "type_identifier")
            .filter(|node| !is_label(*node))
            .collect()
    }

    /// What comes before a node on its line, if that is only indentation.
    pub fn indentation(&self, node: Node) -> Option<&'t str> {
        let before = self.source[..node.start_byte()].rsplit('\n').next()?;
        before.trim().is_empty().then_some(before)
    }

    /// In a list, on a line of its own if `item` is.
    pub fn add_item_after(&self, item: Node, added: &str, change: &mut Change) {
        let space = self.indentation(item).map_or(" ".into(), |indent| format!("\n{indent}"));
        change.insert(item.end_byte(), format!(",{space}{added}"));
    }

    /// The lines of a statement, if it has them to itself.
    pub fn own_lines(&self, statement: Node) -> Option<Range<usize>> {
        let start = statement.start_byte() - self.indentation(statement)?.len();
        let after = self.source[statement.end_byte()..].split_inclusive('\n').next().unwrap_or("");
        after.trim().is_empty().then_some(start..statement.end_byte() + after.len())
    }

    pub fn after_line(&self, node: Node) -> usize {
        let end = node.end_byte();
        self.source[end..].find('\n').map_or(self.source.len(), |at| end + at + 1)
    }

    /// The quote that most of its strings have.
    pub fn quote(&self) -> char {
        let strings = descendants(self.root).into_iter().filter(|node| node.kind() == "string");
        let (single, double): (Vec<_>, Vec<_>) = strings
            .filter(|string| !self.text(*string).ends_with("\"\"\""))
            .partition(|string| self.text(*string).ends_with('\''));
        if single.len() > double.len() { '\'' } else { '"' }
    }

    /// Code that was written with double quotes, in the file's own.
    pub fn requoted(&self, code: &str) -> String {
        code.replace('"', &self.quote().to_string())
    }
}

pub(super) fn child<'t>(node: Node<'t>, names: &[&str]) -> Attempt<Node<'t>> {
    field(node, names).ok_or(UNKNOWN_SHAPE)
}

pub(super) fn callee(call: Node<'_>) -> Attempt<Node<'_>> {
    child(call, &["function"])
}

/// The value of an assignment, a pair or a keyword argument.
pub(super) fn assigned(node: Node<'_>) -> Attempt<Node<'_>> {
    child(node, &["right", "value"])
}

pub(super) fn parent_of_kind<'t>(node: Node<'t>, kinds: &str) -> Option<Node<'t>> {
    node.parent().filter(|parent| is_among(parent.kind(), kinds))
}

pub(super) fn unparenthesised(mut node: Node<'_>) -> Node<'_> {
    while let ("parenthesized_expression", [inner]) = (node.kind(), &parts(node)[..]) {
        node = *inner;
    }
    node
}

/// A node and everything named in it.
pub(super) fn descendants(top: Node<'_>) -> Vec<Node<'_>> {
    let mut all = Vec::new();
    walk(top, |node| {
        all.push(node);
        true
    });
    all
}

/// Whether one of these is somewhere in the text, in any letter case.
pub(super) fn has_any(text: &str, fragments: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    fragments.split_whitespace().any(|fragment| lower.contains(fragment))
}

/// `req.body.userId` is `req`, `body`, `user` and `id`.
pub(super) fn name_words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for c in name.chars() {
        if c.is_ascii_uppercase() && (previous.is_ascii_lowercase() || previous.is_ascii_digit()) {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
