//! What a Python, JavaScript, TypeScript or Go file imports. Every scan reads every such file for
//! this, so it goes by the words, and builds no tree.

use std::collections::BTreeSet;

use memchr::memmem;
use nightmend_syntax::Language;

const MAX_STATEMENT_LEN: usize = 4_000;

/// As each is written; for Python, with the member as a last part.
pub(crate) fn named_in(path: &str, source: &str) -> BTreeSet<String> {
    match Language::of_file(path, b"") {
        Some(Language::Python) => python(source),
        Some(Language::JavaScript | Language::TypeScript | Language::Tsx) => script(source),
        Some(Language::Go) => go(source),
        _ => BTreeSet::new(),
    }
}

/// The package that a name would come from, unless it is relative.
pub(crate) fn package_of(path: &str, name: &str) -> Option<String> {
    let package = match Language::of_file(path, b"")? {
        _ if name.starts_with(['.', '/']) => return None,
        Language::Python => name.split('.').next()?.to_lowercase(),
        Language::Go => name.to_owned(),
        _ => name
            .split('/')
            .take(1 + usize::from(name.starts_with('@')))
            .collect::<Vec<_>>()
            .join("/"),
    };
    Some(package).filter(|package| (1..200).contains(&package.len()))
}

pub(crate) fn packages_in(path: &str, content: &[u8]) -> Vec<String> {
    let source = Language::of_file(path, b"")
        .filter(|_| crate::places::is_own(path))
        .map(|_| String::from_utf8_lossy(content))
        .unwrap_or_default();
    let packages: BTreeSet<_> =
        named_in(path, &source).iter().filter_map(|name| package_of(path, name)).collect();
    packages.into_iter().take(1_000).collect()
}

/// For each place of the word, a little of what stands before it on its line, and what follows it.
fn around<'a>(source: &'a str, word: &'static str) -> impl Iterator<Item = (&'a str, &'a str)> {
    memmem::find_iter(source.as_bytes(), word).map(move |at| {
        let (before, after) = (
            &source[source.ceil_char_boundary(at.saturating_sub(300))..at],
            &source[at + word.len()..],
        );
        (
            before.rsplit('\n').next().unwrap_or_default().trim(),
            &after[..after.floor_char_boundary(MAX_STATEMENT_LEN)],
        )
    })
}

/// The statement's rest: up to the end of its line, or of its brackets.
fn statement(after: &str) -> &str {
    let after = after.trim_start_matches([' ', '\t']);
    after
        .strip_prefix('(')
        .map_or(after.lines().next(), |list| list.split(')').next())
        .unwrap_or_default()
}

fn python(source: &str) -> BTreeSet<String> {
    let is_name = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || "._*".contains(c));
    let mut names = BTreeSet::new();
    for (before, after) in around(source, "import ") {
        let from = before.strip_prefix("from ").map(str::trim).filter(is_name);
        if from.is_some() || before.is_empty() {
            let lines = statement(after).lines().filter_map(|line| line.split(['#', ';']).next());
            let members = lines
                .flat_map(|line| line.split(','))
                .filter_map(|item| item.split_whitespace().next())
                .filter(is_name);
            names.extend(members.map(|member| {
                from.map_or(member.to_owned(), |from| {
                    format!("{from}{}{member}", if from.ends_with('.') { "" } else { "." })
                })
            }));
        }
    }
    names
}

fn quoted(text: &str) -> Option<String> {
    let (name, _) = text.trim_start().strip_prefix(['"', '\''])?.split_once(['"', '\'', '\n'])?;
    (!name.is_empty() && !name.contains(' ')).then(|| name.to_owned())
}

fn script(source: &str) -> BTreeSet<String> {
    let places = ["require(", "import(", "import ", "from "]
        .into_iter()
        .flat_map(|word| around(source, word));
    places
        .filter(|(before, _)| !before.starts_with("//") && !before.starts_with('*'))
        .filter_map(|(_, after)| quoted(after))
        .collect()
}

fn go(source: &str) -> BTreeSet<String> {
    let lines = around(source, "import ")
        .filter(|(before, _)| before.is_empty())
        .flat_map(|(_, after)| statement(after).lines());
    lines
        .filter(|line| !line.trim_start().starts_with("//"))
        .filter_map(|line| quoted(&line[line.find('"')?..]))
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn each_languages_imports_are_read() {
        let read = |path, source| Vec::from_iter(named_in(path, source)).join(" ");
        let python = "import os, a.b as c\nfrom . import d\n# import no\ndef f():\n    from e.f import (\n        g,  # x, y\n        h as i,\n    )\n";
        assert_eq!(read("a.py", python), ".d a.b e.f.g e.f.h os");
        let script = "import a from '@x/y/z';\nconst b = require(\"./b\");\n// require('no')\nimport {\n c } from 'c';\nimport 'd';";
        assert_eq!(read("a.ts", script), "./b @x/y/z c d");
        assert_eq!(packages_in("a.ts", script.as_bytes()), ["@x/y", "c", "d"]);
        assert_eq!(
            read("a.go", "import \"fmt\"\nimport (\n\tq \"x.example/q\"\n\t// \"no\"\n)\n"),
            "fmt x.example/q"
        );
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
        #[test]
        fn no_text_gives_an_empty_or_relative_package(source in "(import |from |require\\(|[ \n'\"(),.aé@/]){0,60}") {
            for path in ["a.py", "a.js", "a.go"] {
                prop_assert!(packages_in(path, source.as_bytes()).iter().all(|name| !name.is_empty() && !name.starts_with('.')));
            }
        }
    }
}
