//! Everything tree-sitter: ast-grep rules that see through imports and follow values, and the
//! pool of child processes in which repository content is parsed.

mod bindings;
mod codemods;
mod flow;
mod imports;
mod language;
mod matching;
pub mod pool;
mod requests;
mod rule;
mod shapes;
mod spelling;
mod values;

pub use codemods::{Flaw, Mended, Mending, can_move_secrets, has_codemod, mend};
pub use language::Language;
pub use matching::{Doubt, Hit, Matcher, Matches, find};
pub use rule::{BadRule, Needs, Rule};
