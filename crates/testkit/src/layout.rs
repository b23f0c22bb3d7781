//! Holds the workspace's shape by reading its sources: which crate may use which, and no import circles.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::source;

/// A crate may also use what those use.
const MAY_USE: &[(&str, &str)] = &[
    ("core", ""),
    ("config", "core"),
    ("store", "config"),
    ("queue", "store"),
    ("cache", ""),
    ("git", "config cache"),
    ("forge", "config"),
    ("sandbox", "config cache"),
    ("syntax", "config"),
    ("formats", "core"),
    ("llm", "config"),
    ("packages", "core"),
    ("testenv", "sandbox packages"),
    ("ecosystems", "testenv"),
    ("scan", "packages syntax formats"),
    ("triage", "llm"),
    ("verify", "scan git ecosystems"),
    ("fix", "verify"),
    ("agent", "verify llm"),
    ("jobs", "queue forge triage fix agent"),
    ("server", "queue formats forge"),
    ("cli", "jobs server"),
    ("testkit", "llm"),
    ("bench", "cli testkit"),
];

fn reachable<T: Ord + Clone>(start: &T, next: impl Fn(&T) -> Vec<T>) -> BTreeSet<T> {
    let (mut seen, mut todo) = (BTreeSet::new(), next(start));
    while let Some(one) = todo.pop() {
        if seen.insert(one.clone()) {
            todo.extend(next(&one));
        }
    }
    seen
}

fn crates() -> impl Iterator<Item = String> {
    source("crates").read_dir().unwrap().map(|one| one.unwrap().file_name().into_string().unwrap())
}

#[test]
fn a_crate_uses_only_those_below_it() {
    let next = |name: &String| {
        let row = MAY_USE.iter().find(|row| row.0 == name);
        let row = row.unwrap_or_else(|| panic!("add `{name}` to MAY_USE"));
        row.1.split_whitespace().map(str::to_owned).collect()
    };
    for name in crates() {
        let manifest = fs::read_to_string(source(&format!("crates/{name}/Cargo.toml"))).unwrap();
        let allowed = reachable(&name, next);
        let lines = manifest.lines().take_while(|line| *line != "[dev-dependencies]");
        for used in
            lines.filter_map(|line| line.strip_prefix("nightmend-")?.split(['.', ' ']).next())
        {
            assert!(allowed.contains(used), "`{name}` may not use `{used}`");
        }
    }
}

type ItemPath = Vec<String>;

#[derive(Default)]
struct Module {
    /// What each imported name stands for.
    names: BTreeMap<String, ItemPath>,
    /// What its own code refers to. A re-export alone is not among them.
    paths: Vec<ItemPath>,
}

/// The code of each module below a folder, but for the tests.
fn read_sources(folder: &Path, parent: &[String], into: &mut Vec<(ItemPath, String)>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let mut module = parent.to_vec();
        match path.file_stem().unwrap().to_str().unwrap() {
            "tests" => continue,
            "lib" | "main" | "mod" => {}
            name => module.push(name.to_owned()),
        }
        if path.is_dir() {
            read_sources(&path, &module, into);
        } else if path.extension().is_some_and(|ending| ending == "rs") {
            into.push((module, fs::read_to_string(path).unwrap()));
        }
    }
}

/// Names, whole paths and the signs of a `use`, without comments or literals. An unoptimised
/// regular expression takes many times as long.
fn tokens(code: &str) -> Vec<&str> {
    let (bytes, mut at, mut all) = (code.as_bytes(), 0, Vec::new());
    let past = |from: usize, end: &str| {
        code[from..].find(end).map_or(code.len(), |found| from + found + end.len())
    };
    while at < bytes.len() {
        let start = at;
        at += 1;
        match bytes[start] {
            b' ' | b'\n' => {}
            b'/' if bytes.get(at) == Some(&b'/') => at = past(at, "\n"),
            b'\'' if bytes[at] == b'\\' => at = past(at + 2, "'"),
            b'\'' if bytes.get(at + 1) == Some(&b'\'') => at += 2,
            b'"' => {
                while bytes[at] != b'"' {
                    at += if bytes[at] == b'\\' { 2 } else { 1 };
                }
                at += 1;
            }
            b'{' | b'}' | b',' | b';' | b'<' => all.push(&code[start..at]),
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => {
                while let Some(b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b':') =
                    bytes.get(at)
                {
                    at += 1;
                }
                match (&code[start..at], bytes.get(at)) {
                    ("r" | "br", Some(b'"' | b'#'))
                        if code[at..].trim_start_matches('#').starts_with('"') =>
                    {
                        let open = past(at, "\"");
                        at = past(open, &format!("\"{}", &code[at..open - 1]));
                    }
                    (word, _) => all.push(word),
                }
            }
            _ => {}
        }
    }
    all
}

fn parse(sources: Vec<(ItemPath, String)>) -> BTreeMap<ItemPath, Module> {
    let split = |path: &str| {
        Vec::from_iter(
            path.split("::").filter(|part| !matches!(*part, "" | "self")).map(str::to_owned),
        )
    };
    let mut modules = BTreeMap::<_, Module>::new();
    for (name, text) in sources {
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let (module, all) = (modules.entry(name).or_default(), tokens(code));
        let (mut at, mut body, mut exports) = (0, Vec::new(), Vec::new());
        while at < all.len() {
            if all[at] != "use" || all[at + 1] == "<" {
                body.push(all[at]);
                at += if all[at] == "mod" { 2 } else { 1 };
                continue;
            }
            let is_export = matches!(all[..at], [.., "pub"] | [.., "pub", "crate" | "super"]);
            let mut prefixes = vec![String::new()];
            while all[at] != ";" {
                at += 1;
                let whole = format!("{}{}", prefixes.last().unwrap(), all[at]);
                match (all[at], all.get(at + 1)) {
                    ("}", _) => _ = prefixes.pop(),
                    ("{" | "," | ";", _) => {}
                    (_, Some(&"{")) => prefixes.push(whole),
                    (_, next) => {
                        let path = split(&whole);
                        let mut name = path.last().unwrap().clone();
                        if next == Some(&"as") {
                            at += 2;
                            name = all[at].to_owned();
                        }
                        module.names.insert(name.clone(), path.clone());
                        if is_export { exports.push(name) } else { module.paths.push(path) }
                    }
                }
            }
        }
        let is_used = |name: &&String| {
            body.iter().any(|word| {
                word.strip_prefix(*name)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
            })
        };
        module.paths.extend(exports.iter().filter(is_used).map(|name| module.names[name].clone()));
        module.paths.extend(
            body.iter()
                .filter(|word| word.len() > 3 && word.contains("::"))
                .map(|word| split(word)),
        );
    }
    modules
}

/// The module that defines what a path names, through any re-exports. `None` for another crate's.
fn resolve(
    modules: &BTreeMap<ItemPath, Module>,
    from: &[String],
    path: &[String],
) -> Option<ItemPath> {
    let mut at = from.to_vec();
    for (place, part) in path.iter().enumerate() {
        let child = [&at[..], std::slice::from_ref(part)].concat();
        match part.as_str() {
            "crate" => at.clear(),
            "super" => _ = at.pop(),
            _ if modules.contains_key(&child) => at = child,
            _ if place == 0 => return None,
            _ => {
                let Some(alias) = modules.get(&at)?.names.get(part) else { break };
                return resolve(modules, &at, &[alias, &path[place + 1..]].concat());
            }
        }
    }
    Some(at)
}

/// Each import that is part of a circle between siblings. The items of a crate's root count as a module.
fn circles(sources: Vec<(ItemPath, String)>) -> Vec<String> {
    let (modules, mut edges) = (parse(sources), BTreeMap::new());
    let named = |module: &ItemPath| {
        if module.is_empty() { vec!["crate".to_owned()] } else { module.clone() }
    };
    for (from, module) in &modules {
        for path in &module.paths {
            let Some(to) = resolve(&modules, from, path) else { continue };
            let (from, to) = (named(from), named(&to));
            if let Some(fork) = from.iter().zip(&to).position(|(one, other)| one != other) {
                let example = format!("{} uses {}", from.join("::"), path.join("::"));
                edges.insert((from[..=fork].join("::"), to[..=fork].join("::")), example);
            }
        }
    }
    let next = |from: &String| {
        let onward = edges.range((from.clone(), String::new())..).map(|(edge, _)| edge);
        Vec::from_iter(onward.take_while(|edge| edge.0 == *from).map(|edge| edge.1.clone()))
    };
    let circular = edges.iter().filter(|((from, to), _)| reachable(to, next).contains(from));
    circular.map(|(_, example)| example.clone()).collect()
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let found = Vec::from_iter(crates().flat_map(|name| {
        let mut sources = Vec::new();
        read_sources(&source(&format!("crates/{name}/src")), &[], &mut sources);
        circles(sources).into_iter().map(move |example| format!("{name}: {example}"))
    }));
    assert!(
        found.is_empty(),
        "move what these share to a module of its own:\n{}",
        found.join("\n")
    );
}

#[test]
fn a_circle_is_seen_through_a_re_export_and_through_the_root() {
    let count = |root: &str, b: &str| {
        let files = [
            (vec![], root),
            (vec!["a".to_owned()], "use crate::{b::{self, B}, Root};"),
            (vec!["b".to_owned()], b),
        ];
        circles(files.map(|(name, text)| (name, text.to_owned())).into()).len()
    };
    assert_eq!(count("pub use a::A;", "// crate::A"), 0);
    assert_eq!(count("pub use a::A;", "fn f(_: super::A) {}"), 2);
    assert_eq!(count("pub use a::A; struct Root(A);", ""), 2);
}
