//! Bringing in the names that a fix needs, in the file's own manner.

use tree_sitter::Node;

use super::change::{Attempt, Change, TAKEN, UNKNOWN_SHAPE, ensure};
use super::file::{File, has_any, parent_of_kind};
use crate::shapes::{ancestors, field, is_among, parts};
use crate::values::Values;

impl<'t> File<'t> {
    /// The import statement, or the declaration by `require`, that binds this name.
    pub fn import_of(&self, name: Node<'t>) -> Option<Node<'t>> {
        let binds = |outer: &Node<'t>| {
            let is_required = outer.kind() == "variable_declarator"
                && field(*outer, &["value"]).is_some_and(|value| {
                    self.method(value) == "require" && name.end_byte() <= value.start_byte()
                });
            is_required || is_among(outer.kind(), "import_statement import_from_statement")
        };
        let found = ancestors(name).take(5).find(binds)?;
        if found.kind() == "variable_declarator" { found.parent() } else { Some(found) }
    }

    /// What a module goes by at this place. It is imported if it must be.
    pub fn module(
        &self,
        module: &'static str,
        at: Node<'t>,
        change: &mut Change,
    ) -> Attempt<&'t str> {
        let known = self.imports.aliases.iter().find(|(_, full)| full == module);
        let name = known.map_or(module, |(alias, _)| alias);
        let (imports, uses): (Vec<_>, Vec<_>) =
            self.mentions(name).into_iter().partition(|mention| self.import_of(*mention).is_some());
        // A module is only ever looked into, so any other mention may be of something else.
        let is_module =
            |used: &Node| parent_of_kind(*used, "attribute member_expression").is_some();
        let is_another =
            self.imports.aliases.iter().any(|(alias, full)| *alias == name && full != module);
        ensure(uses.iter().all(is_module) && !is_another, TAKEN)?;
        // `from os import path` does not bind `os`.
        let binding: Vec<_> = imports
            .iter()
            .filter_map(|mention| self.import_of(*mention))
            .filter(|statement| statement.kind() != "import_from_statement")
            .collect();
        let reaches = |statement: &Node| {
            statement.end_byte() <= at.start_byte()
                && statement.parent().is_some_and(|block| block.end_byte() >= at.end_byte())
        };
        if binding.iter().any(reaches) {
            return Ok(name);
        }
        ensure(binding.is_empty() && uses.is_empty(), TAKEN)?;
        if self.is_python() {
            self.add_python_import(&format!("import {module}"), change);
        } else {
            let line = match self.has_es_modules() {
                true if self.is_typed() => format!("import * as {module} from \"{module}\""),
                true => format!("import {module} from \"{module}\""),
                false => format!("const {module} = require(\"{module}\")"),
            };
            let (place, end) = (self.after_script_imports(), self.semicolon());
            change.insert(place, self.requoted(&format!("{line}{end}\n")));
        }
        let is_in_time = change.edits.last().is_some_and(|edit| edit.bytes.end <= at.start_byte());
        ensure(is_in_time, "the code is among the imports")?;
        Ok(module)
    }

    /// `from module import name`, unless that is there already.
    pub fn python_member(
        &self,
        module: &str,
        name: &'static str,
        change: &mut Change,
    ) -> Attempt<()> {
        let line = format!("from {module} import {name}");
        if !self.leading_statements().iter().any(|statement| self.text(*statement) == line) {
            ensure(self.mentions(name).is_empty(), TAKEN)?;
            self.add_python_import(&line, change);
        }
        Ok(())
    }

    /// Makes a name mean another member of the same module, however the module was imported.
    pub fn swap_member(
        &self,
        used: Node<'t>,
        member: &'static str,
        change: &mut Change,
    ) -> Attempt<()> {
        if let Some(old) = field(used, &["attribute", "property"]) {
            change.splice(old.byte_range(), member);
            return Ok(());
        }
        let full = self.full_name(used).ok_or(UNKNOWN_SHAPE)?;
        let wanted = format!("{}.{member}", full.rsplit_once('.').ok_or(UNKNOWN_SHAPE)?.0);
        let mut bound = self.mentions(self.text(used));
        bound.retain(|mention| self.import_of(*mention).is_some());
        let [bound] = bound[..] else { return Err("the function is wrapped, or imported twice") };
        let statement = self.import_of(bound);
        let is_beside = |mention: &Node<'t>| {
            self.import_of(*mention)
                .is_some_and(|other| Some(other) == statement || other.parent() == Some(self.root))
        };
        if let Some((alias, _)) = self.imports.aliases.iter().find(|(_, full)| *full == wanted) {
            let mut values = Values::new(self.language, self.source);
            let mentions = self.mentions(alias);
            ensure(mentions.iter().any(is_beside), TAKEN)?;
            ensure(!mentions.iter().any(|mention| values.is_local(*mention)), TAKEN)?;
            change.splice(used.byte_range(), *alias);
            return Ok(());
        }
        ensure(self.mentions(member).is_empty(), TAKEN)?;
        let item = import_item(bound).ok_or(UNKNOWN_SHAPE)?;
        self.add_item_after(item, member, change);
        change.splice(used.byte_range(), member);
        Ok(())
    }

    fn has_es_modules(&self) -> bool {
        let is_es = |node: &Node| is_among(node.kind(), "import_statement export_statement");
        parts(self.root).iter().any(is_es) || self.is_typed()
    }

    pub fn semicolon(&self) -> &'static str {
        if self.source.lines().any(|line| line.ends_with(';')) { ";" } else { "" }
    }

    /// The docstring, directives and imports with which the file begins.
    fn leading_statements(&self) -> Vec<Node<'t>> {
        let is_leading = |statement: &Node<'t>| {
            let first = statement.named_child(0);
            let is_required = |value: Node| self.text(value).starts_with("require(");
            statement.kind().contains("import")
                || statement.kind() == "hash_bang_line"
                || statement.kind() == "string"
                || (statement.kind() == "expression_statement"
                    && first.is_some_and(|first| first.kind() == "string" || is_required(first)))
                || first.and_then(|first| field(first, &["value"])).is_some_and(is_required)
        };
        parts(self.root).into_iter().take_while(is_leading).collect()
    }

    fn after_script_imports(&self) -> usize {
        let last = self.leading_statements().pop();
        last.map_or_else(|| self.after_opening_comments(), |last| self.after_line(last))
    }

    /// Comments that stand apart, or say how to run the file, stay on top. Any others are about
    /// the first statement, and stay with it.
    fn after_opening_comments(&self) -> usize {
        let nodes: Vec<_> = self.root.named_children(&mut self.root.walk()).collect();
        let mut place = 0;
        for pair in nodes.windows(2).take_while(|pair| pair[0].is_extra()) {
            const PRAGMAS: &str = "#! coding copyright license spdx @flow @ts- <reference eslint";
            if pair[1].start_position().row > pair[0].end_position().row + 1 {
                place = pair[1].start_byte() - pair[1].start_position().column;
            } else if has_any(self.text(pair[0]), PRAGMAS) {
                place = self.after_line(pair[0]);
            }
        }
        place
    }

    fn above_comments(&self, line_start: usize) -> usize {
        let above = self.source.get(..line_start).unwrap_or_default().split_inclusive('\n').rev();
        line_start - above.take_while(|line| line.starts_with('#')).map(str::len).sum::<usize>()
    }

    fn add_python_import(&self, line: &str, change: &mut Change) {
        let leading = self.leading_statements();
        let is_import = |node: &&Node| node.kind().starts_with("import");
        let imports: Vec<_> = leading.iter().filter(is_import).copied().collect();
        // In order among the first group of plain imports, which is the standard library's.
        let first = imports.first().map(|first| first.start_byte() - first.start_position().column);
        let mut place = first;
        for import in imports {
            let is_earlier = self.text(import) < line || line.starts_with("from");
            if import.kind() != "import_statement"
                || !is_earlier
                || place != Some(import.start_byte())
            {
                break;
            }
            place = Some(self.after_line(import));
        }
        // A comment right above the first import is about that one.
        if place == first {
            let floor = leading.iter().rfind(|node| Some(node.end_byte()) <= first);
            let floor = floor.map_or(self.after_opening_comments(), |last| self.after_line(*last));
            place = place.map(|place| self.above_comments(place).max(floor).min(place));
        }
        match (place, leading.last()) {
            (Some(place), _) => change.insert(place, format!("{line}\n")),
            (None, Some(last)) => change.insert(self.after_line(*last), format!("\n{line}\n")),
            (None, None) => change.insert(self.after_opening_comments(), format!("{line}\n\n")),
        }
    }
}

/// The entry of an import's list of names that this name is in.
pub(super) fn import_item(name: Node<'_>) -> Option<Node<'_>> {
    const LISTS: &str = "import_statement import_from_statement named_imports object_pattern";
    [name]
        .into_iter()
        .chain(ancestors(name))
        .take(3)
        .find(|item| parent_of_kind(*item, LISTS).is_some())
}
