//! Patterns for names, in which `*` stands for any text and `?` for one character.

use std::cell::RefCell;
use std::collections::HashMap;

use globset::{GlobBuilder, GlobSet};

const MAX_COMPILED: usize = 256;

thread_local! {
    /// One pattern is often held against each of a fleet's repositories.
    static COMPILED: RefCell<HashMap<String, GlobSet>> = RefCell::default();
}

pub fn matches(pattern: &str, name: &str) -> bool {
    if !pattern.contains(['*', '?']) {
        return pattern == name;
    }
    COMPILED.with_borrow_mut(|compiled| {
        if compiled.len() >= MAX_COMPILED {
            compiled.clear();
        }
        compiled.entry(pattern.to_owned()).or_insert_with(|| compile(pattern)).is_match(name)
    })
}

pub fn matches_in_any_case(pattern: &str, name: &str) -> bool {
    matches(&pattern.to_lowercase(), &name.to_lowercase())
}

/// A pattern that is too large to compile matches nothing.
fn compile(pattern: &str) -> GlobSet {
    let mut glob = globset::escape(pattern).replace("[*]", "*").replace("[?]", "?");
    while glob.contains("**") {
        glob = glob.replace("**", "*");
    }
    let glob = GlobBuilder::new(&glob).backslash_escape(false).build();
    glob.and_then(|glob| GlobSet::new([glob])).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_stars_and_question_marks_are_special() {
        for (pattern, name) in
            [("*", ""), ("*", "a/b"), ("@a/*", "@a/b"), ("a?c", "abc"), ("[*]{\\", "[a]{\\")]
        {
            assert!(matches(pattern, name), "{pattern}");
        }
        assert!(!matches("[ab]*", "a") && !matches("**/a", "a") && !matches("A*", "a"));
        assert!(matches_in_any_case("A*", "ab"));
    }
}
