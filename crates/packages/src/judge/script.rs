//! Build scripts say both what a project depends on and whether its tests run, so only the first may change.

use nightmend_core::text::one_line;
use regex::Regex;

use crate::pattern;
use crate::reading::{ends_with, is_named};
use crate::xml::xml_leaves;

pub struct BuildScript {
    /// The endings of its name, in lower case. One that starts with `/` is a whole name.
    pub endings: &'static [&'static str],
    /// All that a text says beside its dependencies; `None` if it cannot be parsed.
    pub settings: fn(text: &str, base: &str) -> Option<Vec<String>>,
    /// False for code that may itself need fixing.
    pub only_declares: bool,
}

impl BuildScript {
    pub fn recognises(&self, path: &str) -> bool {
        self.endings.iter().any(|end| match end.strip_prefix('/') {
            Some(name) => is_named(path, name),
            None => ends_with(path, end),
        })
    }

    pub fn objection(&self, before: &str, after: &str) -> Option<String> {
        let settings = |text: &str| match text.trim() {
            "" => Some(Vec::new()),
            _ => (self.settings)(text, before),
        };
        let [Some(old), Some(new)] = [before, after].map(settings) else {
            return Some("cannot be parsed".to_owned());
        };
        // In order, since the same setting means another thing in another profile or block.
        let first = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
        let changed = if new.len() < old.len() { old.get(first) } else { new.get(first) }?;
        Some(format!("changes `{}`, which is not a dependency", one_line(changed, 120)))
    }
}

/// The lines that are no comment and do more than declare a package, without their versions.
pub fn other_lines(text: &str, declaration: &Regex) -> Option<Vec<String>> {
    // A comment that holds the end of another, or a quotation, may not be one.
    let is_comment = |line: &str| {
        (line.starts_with("//") || line.starts_with("# "))
            && !["*/", "/*", "\"", "'''", "#{"].iter().any(|mark| line.contains(mark))
    };
    let version = pattern!(r#"(?P<before>["':=] *[<>=~^ ]*)\d+(\.\d+)+[\w.+-]*(?P<after>["']|$)"#);
    let lines = text.lines().map(str::trim);
    let others =
        lines.filter(|line| !line.is_empty() && !is_comment(line) && !declaration.is_match(line));
    Some(others.map(|line| version.replace_all(line, "${before}…${after}").into_owned()).collect())
}

/// The same for XML's elements and attributes.
pub fn other_elements(
    text: &str,
    is_declaration: impl Fn(&[&str], &str) -> bool,
) -> Option<Vec<String>> {
    let others = xml_leaves(text)?.into_iter().filter(|(keys, value)| {
        !is_declaration(&Vec::from_iter(keys.iter().map(String::as_str)), value)
    });
    Some(
        others
            .map(|(keys, value)| format!("{} {value}", keys.join(".")).trim_end().to_owned())
            .collect(),
    )
}
