//! Marking statements of Python and JavaScript, so that a test run tells which of them it reached.
//! Unlike a coverage tool's counts, the marks survive any test runner's transforms.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tree_sitter::{Node, Point};

use crate::Language;
use crate::shapes::{ancestors, is_function, text};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probed {
    pub source: String,
    /// For each probe, whether it is in a function. The others run whenever the file loads.
    pub in_function: Vec<bool>,
    /// Each line that got a probe, with that probe's number.
    pub lines: Vec<(u32, usize)>,
}

/// Puts `probe`, with its number for `{}`, before each statement that has one of these lines.
pub fn with_probes(language: Language, source: &str, lines: &[u32], probe: &str) -> Probed {
    let Some(tree) = language.parse(source, None) else { return Probed::default() };
    let (root, rows) = (tree.root_node(), source.split('\n').collect::<Vec<_>>());
    let mut marks = BTreeMap::<usize, (Mark, Vec<u32>)>::new();
    for row in lines.iter().filter_map(|line| (*line as usize).checked_sub(1)) {
        let column = rows.get(row).and_then(|line| line.find(|c: char| !c.is_whitespace()));
        let start = column.map(|column| Point::new(row, column));
        let token = start.and_then(|start| root.descendant_for_point_range(start, start));
        if let Some(mark) = token.and_then(|token| mark(token, source)) {
            marks.entry(mark.at).or_insert((mark, Vec::new())).1.push(row as u32 + 1);
        }
    }
    let (mut probed, mut done) = (Probed::default(), 0);
    for (number, (Mark { at, in_function, is_expression }, lines)) in
        marks.into_values().enumerate()
    {
        let call = probe.replace("{}", &number.to_string());
        let indent = source[..at].rsplit('\n').next().unwrap_or_default();
        probed.source += &source[done..at];
        probed.source += &match language {
            _ if is_expression => format!("{call} || "),
            Language::Python if indent.trim().is_empty() => format!("{call}\n{indent}"),
            _ => format!("{call}; "),
        };
        probed.in_function.push(in_function);
        probed.lines.extend(lines.into_iter().map(|line| (line, number)));
        done = at;
    }
    probed.source += &source[done..];
    probed
}

struct Mark {
    at: usize,
    in_function: bool,
    /// Before the body of an arrow function that has no braces.
    is_expression: bool,
}

fn mark(token: Node, source: &str) -> Option<Mark> {
    let is_listed = |node: &Node| {
        let parent = node.parent().map_or("", |parent| parent.kind());
        let is_arrow_body =
            node.parent().and_then(|arrow| arrow.child_by_field_name("body")) == Some(*node);
        node.is_named()
            && (matches!(parent, "module" | "block" | "program" | "statement_block")
                || (matches!(parent, "switch_case" | "switch_default")
                    && node.kind().ends_with("statement"))
                || (parent == "arrow_function"
                    && is_arrow_body
                    && node.kind().ends_with("_expression")))
    };
    let around = || [token].into_iter().chain(ancestors(token));
    let mut statement = around().find(is_listed).filter(|_| !token.is_extra())?;
    let is_script = ancestors(statement).last()?.kind() == "program";
    // A change to a function's heading is reached when its body is.
    if let Some(function) = around()
        .find(|node| is_function(*node) || *node == statement)
        .filter(|node| is_function(*node))
        && let Some(body) = function.child_by_field_name("body")
    {
        let mut cursor = body.walk();
        let first =
            body.named_children(&mut cursor).find(|first| is_listed(first) && runs(*first, source));
        statement = first.or(Some(body).filter(is_listed)).unwrap_or(statement);
    }
    let parent = statement.parent()?;
    let in_function = ancestors(statement).any(is_function);
    runs(statement, source).then_some(Mark {
        at: statement.start_byte(),
        in_function,
        is_expression: is_script && parent.kind() == "arrow_function",
    })
}

/// False for what only declares, and for what must come first.
fn runs(statement: Node, source: &str) -> bool {
    let kind = statement.kind();
    let is_text = statement.named_child(0).is_some_and(|only| only.kind() == "string");
    !(statement.is_extra()
        || kind.contains("import")
        || matches!(
            kind,
            "hash_bang_line" | "interface_declaration" | "type_alias_declaration" | "case_clause"
        )
        || (kind == "expression_statement" && is_text)
        || text(statement, source).starts_with("super("))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_goes_before_the_statement_that_holds_the_line() {
        let source = "import os\n\ndef f(a):\n    \"Doc.\"\n    # why\n    g(\n        a)\n    if a: h()\nX = 1\n";
        let probed = with_probes(Language::Python, source, &[1, 2, 3, 5, 7, 9], "p({})");
        assert_eq!(
            probed.source,
            "import os\n\ndef f(a):\n    \"Doc.\"\n    # why\n    p(0)\n    g(\n        a)\n    if a: h()\np(1)\nX = 1\n"
        );
        assert_eq!(probed.in_function, [true, false]);
        assert_eq!(probed.lines, [(3, 0), (7, 0), (9, 1)]);
    }

    #[test]
    fn a_function_on_one_line_is_reached_only_when_it_is_called() {
        let probed = with_probes(
            Language::JavaScript,
            "'use strict';\nconst f = (a) =>\n  g(a);\nfunction h() { i(); }\n",
            &[1, 3, 4],
            "p({})",
        );
        assert_eq!(
            probed.source,
            "'use strict';\nconst f = (a) =>\n  p(0) || g(a);\nfunction h() { p(1); i(); }\n"
        );
    }
}
