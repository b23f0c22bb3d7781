//! One file's part in a web application: the routes that it declares, and how its routers join others'.
//! It knows FastAPI, Flask and Express.

mod python;
mod script;

use serde::{Deserialize, Serialize};

use crate::Grammar;

/// Stands for a prefix that is not written out.
pub const UNKNOWN_PREFIX: &str = "/…";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Wiring {
    /// The names of the applications that it makes.
    pub applications: Vec<String>,
    /// The routers that it makes, each with its own prefix.
    pub routers: Vec<(String, String)>,
    pub routes: Vec<Served>,
    pub mounts: Vec<Mount>,
    pub bindings: Vec<Binding>,
    /// The name of what a script exports as a whole.
    pub exported: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Served {
    /// The application or router, as written.
    pub owner: String,
    pub methods: Vec<String>,
    pub path: String,
    /// As written.
    pub handler: String,
    /// Whether the lines are the handler's own. Otherwise it is only named there.
    pub is_here: bool,
    pub line: u32,
    pub end_line: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mount {
    pub owner: String,
    pub router: String,
    pub prefix: String,
    /// The prefix takes the place of the router's own, as in Flask.
    pub replaces: bool,
}

/// A name that an import gives.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub name: String,
    /// In Python, with the member as its last part.
    pub module: String,
    pub member: Option<String>,
}

pub fn wiring(grammar: Grammar, source: &str) -> Wiring {
    match grammar.parse(source) {
        Some(tree) if grammar == Grammar::Python => python::read(tree.root_node(), source),
        Some(tree) => script::read(tree.root_node(), source),
        None => Wiring::default(),
    }
}

fn lines(node: tree_sitter::Node) -> (u32, u32) {
    (node.start_position().row as u32 + 1, node.end_position().row as u32 + 1)
}
