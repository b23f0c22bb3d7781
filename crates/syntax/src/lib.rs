//! Everything tree-sitter: ast-grep rules that see through imports and follow values, and the
//! pool of child processes in which repository content is parsed.

mod bindings;
mod codemods;
mod flow;
mod grammar;
mod imports;
mod language;
mod matching;
mod outline;
pub mod pool;
mod probes;
mod qualified;
mod repository_map;
mod requests;
mod rewriting;
mod routes;
mod rule;
mod shapes;
mod splices;
mod values;
mod wiring;

pub use codemods::{
    CodemodOutcome, CodemodResult, Flaw, can_move_secrets, has_codemod, run_codemods,
};
pub use grammar::Grammar;
pub use language::Language;
pub use matching::{Doubt, Hit, Matcher, Matches, find};
pub use outline::{Function, Outline, Symbol, outline};
pub use probes::{Probed, with_probes};
pub use repository_map::repository_map;
pub use rewriting::{Rewriter, Rewritten};
pub use routes::{Inclusion, Route, Routes, fastapi_routes};
pub use rule::{BadRule, Needs, Rule, alternatives};
pub use splices::{Splice, splices};
pub use wiring::{Binding, Mount, Served, UNKNOWN_PREFIX, Wiring, wiring};
