//! What a file defines and uses, and how much each of its functions does.

mod declarations;
mod definitions;
mod effects;
mod kinds;
mod lambdas;
mod nodes;
mod reach;
mod references;
#[cfg(test)]
mod tests;
mod walker;

use serde::{Deserialize, Serialize};

use crate::Grammar;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Symbol {
    /// function, method, class, struct, interface, enum, trait, module, type or constant.
    pub kind: String,
    pub name: String,
    /// The enclosing symbol's name, or that of the type that a method is declared for.
    pub parent: Option<String>,
    /// The line of its name, which is below any decorators or annotations.
    pub line: u32,
    pub end_line: u32,
    /// That line, cut to 160 characters.
    pub signature: String,
}

/// Any function with a body, anonymous or not.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Function {
    /// Qualified by the enclosing symbols, as in `Store.find`. An anonymous one is named by what
    /// it is assigned to, or by the call it is passed to, as in `app.get("/users")`, or else
    /// `(anonymous)`. Names may repeat.
    pub name: String,
    pub line: u32,
    pub end_line: u32,
    /// The named nodes in the part of its body that can run, nested functions included.
    pub weight: u32,
    /// Whether that part at most logs, raises, or returns a constant or an empty collection.
    pub is_hollow: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    pub symbols: Vec<Symbol>,
    pub functions: Vec<Function>,
    /// Each name that is used, once for each line that it is used on.
    pub references: Vec<(String, u32)>,
    pub has_errors: bool,
}

pub fn outline(grammar: Grammar, source: &str) -> Outline {
    // Kotlin's scanner never stops on an annotation that the file ends in, unless a line end follows.
    let ending = if source.ends_with('\n') { "" } else { "\n" };
    let source = &format!("{source}{ending}");
    match grammar.parse(source) {
        Some(tree) => walker::read(tree.root_node(), grammar, source),
        None => Outline { has_errors: true, ..Outline::default() },
    }
}
