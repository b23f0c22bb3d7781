//! Which children of a node can run, decided as they come.

use tree_sitter::Node;

use super::effects::{self, is_sequence};
use super::nodes::{Step, brief};
use crate::Grammar;

#[derive(Clone, Copy, Default, PartialEq)]
enum Branch {
    Test,
    #[default]
    Then,
    Otherwise,
}

pub(super) enum Reach {
    /// Statements, one after the other.
    Sequence {
        has_left: bool,
    },
    Choice(Choice),
    Exit,
    Other,
}

#[derive(Default)]
pub(super) struct Choice {
    /// The condition's value where it is a constant.
    verdict: Option<bool>,
    is_loop: bool,
    /// That of the child being visited.
    branch: Branch,
    then_leaves: bool,
    otherwise_leaves: Option<bool>,
}

impl Reach {
    pub fn of(step: Step, grammar: Grammar, source: &str) -> Self {
        let choice = |is_negated: bool, is_loop| {
            let verdict = verdict(step.node, grammar, source).map(|holds| holds != is_negated);
            Self::Choice(Choice { verdict, is_loop, ..Choice::default() })
        };
        match step.kind {
            "if_statement" | "if_expression" | "if" | "if_modifier" | "elif_clause" | "elsif"
            | "else_if_clause" | "preproc_if" => choice(false, false),
            "unless" | "unless_modifier" => choice(true, false),
            "while_statement" | "while_expression" | "while" => choice(false, true),
            "switch_case" | "switch_default" | "lambda_literal" => {
                Self::Sequence { has_left: false }
            }
            kind if is_sequence(kind) => Self::Sequence { has_left: false },
            _ if effects::is_exit(step, grammar, source) => Self::Exit,
            _ => Self::Other,
        }
    }

    /// Whether the next child can run, given that this node can.
    pub fn admits(&mut self, child: Step, grammar: Grammar) -> bool {
        match self {
            Self::Sequence { has_left } => {
                let is_entry = match child.kind {
                    "labeled_statement" => grammar.family() != Grammar::JavaScript,
                    "named_label_statement" | "case_statement" | "rescue" | "ensure" => {
                        grammar != Grammar::Bash
                    }
                    _ => false,
                };
                *has_left &= !is_entry;
                !*has_left || is_hoisted(child.kind, grammar)
            }
            Self::Choice(choice) => {
                let is_else = matches!(child.kind, "else" | "else_clause" | "elif_clause");
                if is_else || child.field == "alternative" {
                    choice.branch = Branch::Otherwise;
                } else if matches!(child.field, "condition" | "initializer") {
                    choice.branch = Branch::Test;
                } else if choice.branch == Branch::Test {
                    choice.branch = Branch::Then;
                }
                !matches!(
                    (choice.branch, choice.verdict),
                    (Branch::Then, Some(false)) | (Branch::Otherwise, Some(true))
                )
            }
            Self::Exit | Self::Other => true,
        }
    }

    /// Takes note of whether the child last admitted always leaves.
    pub fn note(&mut self, child: Step, leaves: bool) {
        match self {
            Self::Sequence { has_left } => *has_left |= leaves,
            Self::Choice(choice) => match choice.branch {
                Branch::Then => choice.then_leaves |= leaves,
                // Swift's `else` is a named node with nothing in it.
                Branch::Otherwise if child.kind == "else" && child.node.child_count() == 0 => {}
                Branch::Otherwise => *choice.otherwise_leaves.get_or_insert(true) &= leaves,
                Branch::Test => {}
            },
            Self::Exit | Self::Other => {}
        }
    }

    /// Whether what follows this node is never reached through it.
    pub fn leaves(&self, step: Step) -> bool {
        match self {
            Self::Exit => true,
            Self::Sequence { has_left } => *has_left && is_sequence(step.kind),
            Self::Choice(choice) if !choice.is_loop => {
                (choice.then_leaves || choice.verdict == Some(false))
                    && (choice.otherwise_leaves == Some(true) || choice.verdict == Some(true))
            }
            Self::Choice(_) | Self::Other => false,
        }
    }

    /// Whether this is a choice that was made when the code was written.
    pub fn is_foregone(&self) -> bool {
        matches!(self, Self::Choice(Choice { verdict: Some(holds), is_loop, .. }) if !(*holds && *is_loop))
    }
}

/// Declarations that can be called from above a `return` that precedes them.
fn is_hoisted(kind: &str, grammar: Grammar) -> bool {
    match kind {
        "function_declaration" => grammar != Grammar::Kotlin,
        "function_definition" => grammar == Grammar::Php,
        "generator_function_declaration" | "local_function_statement" => true,
        _ => grammar == Grammar::Rust && kind.ends_with("_item"),
    }
}

fn verdict(choice: Node, grammar: Grammar, source: &str) -> Option<bool> {
    let mut cursor = choice.walk();
    let mut tests = choice.children_by_field_name("condition", &mut cursor).filter(Node::is_named);
    let test = tests.next().filter(|_| tests.next().is_none())?;
    match brief(test, source).trim_matches(['(', ')', ' ', '\n', '\t']) {
        "0" | "1" if grammar == Grammar::Ruby => Some(true),
        "false" | "False" | "FALSE" | "0" | "None" | "null" | "nil" | "!true" | "not True" => {
            Some(false)
        }
        "true" | "True" | "TRUE" | "1" | "!false" | "not False" => Some(true),
        _ => None,
    }
}
