//! The texts with something from outside spliced in, wherever a file hands them on.

use serde::{Deserialize, Serialize};

use crate::Language;
use crate::shapes::{Access, first_line, parts, walk};
use crate::values::Values;

/// Shorter texts are too alike to tell apart.
const MIN_LETTERS: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Splice {
    /// Where the call or the `return` starts.
    pub line: u32,
    /// The letters of its constant parts, less any placeholder's name.
    pub letters: String,
}

pub fn splices(language: Language, source: &str) -> Vec<Splice> {
    let code = language.code_of(source);
    let Some(tree) = language.parse(&code, None) else { return Vec::new() };
    let (mut values, mut found) = (Values::new(language, &code), Vec::new());
    walk(tree.root_node(), |node| {
        let handed_on = match Access::of(node, &code) {
            Some(call) => call.arguments.unwrap_or_default(),
            None if matches!(node.kind(), "return_statement" | "return") => parts(node),
            None => Vec::new(),
        };
        for value in handed_on.into_iter().map(|part| values.of(part)) {
            let outside_braces =
                value.text.split('{').map(|part| part.rsplit('}').next().unwrap_or_default());
            let letters: String = outside_braces
                .collect::<String>()
                .replace("%s", "")
                .chars()
                .filter(|c| c.is_alphabetic())
                .collect();
            if value.built && letters.len() >= MIN_LETTERS {
                found.push(Splice { line: first_line(node), letters });
            }
        }
        true
    });
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_known_however_it_is_built_and_a_bound_parameter_is_no_splice() {
        let letters = |call: &str| {
            let found = splices(Language::Python, &format!("def f(db, name):\n    {call}\n"));
            found.into_iter().map(|splice| splice.letters).collect::<Vec<_>>()
        };
        for call in [
            r#"db.execute("SELECT a WHERE b = " + name)"#,
            r#"run(db, f"SELECT a WHERE b = {name}")"#,
            r#"return "SELECT a WHERE b = {who}".format(who=name)"#,
        ] {
            assert_eq!(letters(call), ["SELECTaWHEREb"], "{call}");
        }
        assert!(letters(r#"db.execute("SELECT a WHERE b = ?", (name,))"#).is_empty());
    }
}
