//! Seeing through imports: a file is rewritten with each imported name in full, so that the
//! pattern `subprocess.run(…)` also matches `sp.run(…)` and a bare `run(…)`.

use std::ops::Range;

use tree_sitter::{InputEdit, Node, Point, Tree};

use crate::Language;
use crate::imports::Imports;
use crate::shapes::{ancestors, field, words};
use crate::values::Values;

/// A file with its names in full. Every line keeps its number.
pub(crate) struct Qualified {
    pub source: String,
    /// Where each replacement is now, and where it was.
    replaced: Vec<(Range<usize>, Range<usize>)>,
}

impl Qualified {
    /// `None` if no name that is `wanted` is short for anything.
    pub fn of(
        language: Language,
        root: Node,
        source: &str,
        wanted: impl Fn(&str) -> bool,
    ) -> Option<Self> {
        let imports = Imports::of(language, root, source);
        let mut edits = imports.inline;
        edits.retain(|(_, full)| wanted(full));
        let mut values = Values::new(language, source);
        for (alias, full) in
            imports.aliases.into_iter().filter(|(alias, full)| alias != full && wanted(full))
        {
            let uses = words(root, source, alias)
                .filter(|node| is_reference(*node) && !values.is_local(*node));
            edits.extend(uses.map(|node| (node.byte_range(), full.clone())));
        }
        edits.sort_by_key(|(range, _)| range.start);
        let (mut qualified, mut done) = (Self { source: String::new(), replaced: Vec::new() }, 0);
        for (range, full) in edits {
            if range.start < done || source[range.clone()].contains('\n') {
                continue;
            }
            qualified.source.push_str(&source[done..range.start]);
            let start = qualified.source.len();
            qualified.source.push_str(&full);
            done = range.end;
            qualified.replaced.push((start..qualified.source.len(), range));
        }
        qualified.source.push_str(&source[done..]);
        (!qualified.replaced.is_empty()).then_some(qualified)
    }

    /// Parses only what differs from the file as it was written.
    pub fn parse(&self, language: Language, written: &Tree) -> Option<Tree> {
        let (mut tree, mut row, mut counted_to) = (written.clone(), 0, 0);
        for (now, was) in &self.replaced {
            row += self.source[counted_to..now.start].matches('\n').count();
            counted_to = now.start;
            let column = now.start - self.source[..now.start].rfind('\n').map_or(0, |end| end + 1);
            tree.edit(&InputEdit {
                start_byte: now.start,
                old_end_byte: now.start + was.len(),
                new_end_byte: now.end,
                start_position: Point::new(row, column),
                old_end_position: Point::new(row, column + was.len()),
                new_end_position: Point::new(row, column + now.len()),
            });
        }
        language.parse(&self.source, Some(&tree))
    }

    /// Where a byte of the rewritten file was.
    pub fn original(&self, at: usize) -> usize {
        match self.replaced[..self.replaced.partition_point(|(now, _)| now.start <= at)].last() {
            Some((now, was)) if at < now.end => was.start,
            Some((now, was)) => was.end + (at - now.end),
            None => at,
        }
    }
}

/// Whether a name is used here, rather than declared, imported, or looked up in something else.
fn is_reference(node: Node) -> bool {
    let Some(parent) = node.parent() else { return false };
    let is =
        |names: &[&str]| names.iter().any(|name| parent.child_by_field_name(name) == Some(node));
    let is_unqualified_call =
        parent.kind() == "method_invocation" && field(parent, &["object"]).is_none();
    let is_import = |node: Node| {
        let kind = node.kind();
        kind.starts_with("import")
            || kind.ends_with("_pattern")
            || matches!(kind, "using_directive" | "namespace_use_declaration" | "export_clause")
    };
    matches!(node.kind(), "identifier" | "name" | "constant" | "package_identifier")
        && (is_unqualified_call || !is(&["attribute", "name", "field", "method", "left"]))
        && !matches!(parent.kind(), "variable_name" | "qualified_name")
        && !ancestors(node).take(4).any(is_import)
}
