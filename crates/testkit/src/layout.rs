//! Holds the workspace's shape by reading its sources: which crate may use which, and no import circles.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

use crate::source;

/// A crate may also use what those use.
const MAY_USE: &[(&str, &str)] = &[
    ("core", ""),
    ("config", "core"),
    ("store", "config"),
    ("queue", "store"),
    ("git", "config"),
    ("forge", "config"),
    ("sandbox", "config"),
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
    let dependency = Regex::new(r"(?m)^nightmend-(\w+)").unwrap();
    for name in crates() {
        let manifest = fs::read_to_string(source(&format!("crates/{name}/Cargo.toml"))).unwrap();
        let allowed = reachable(&name, next);
        for used in dependency.captures_iter(manifest.split("[dev-dependencies]").next().unwrap()) {
            assert!(allowed.contains(&used[1]), "`{name}` may not use `{}`", &used[1]);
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

/// `a::{b, c as d}` gives `a::b` and `a::c as d`.
fn flatten(tree: &str) -> Vec<String> {
    let (mut prefixes, mut all) = (vec![String::new()], Vec::new());
    for piece in format!("{tree},").split_inclusive(['{', ',', '}']) {
        let (text, sign) = piece.split_at(piece.len() - 1);
        let path = format!("{}{}", prefixes.last().unwrap(), text.trim());
        match sign {
            "{" => prefixes.push(path),
            _ if text.trim().is_empty() => {}
            _ => all.push(path),
        }
        prefixes.truncate(prefixes.len() - usize::from(sign == "}"));
    }
    all
}

fn parse(sources: Vec<(ItemPath, String)>) -> BTreeMap<ItemPath, Module> {
    let [noise, tests, import, qualified] = [
        r###"(?s)//[^\n]*|\br##".*?"##|\br#".*?"#|\br"[^"]*"|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|\bmod \w+;"###,
        r"#\[cfg\(test\)\]\s*(?:pub\S* )?mod \w+ \{",
        r"\b(pub(?:\([\w ]+\))? )?use ([^;<]+);",
        r"(?-u)\w+(?:::\w+)+",
    ]
    .map(|pattern| Regex::new(&pattern.replace(r"\b", r"(?-u:\b)")).unwrap());
    let split = |path: &str| {
        Vec::from_iter(path.split("::").filter(|part| *part != "self").map(str::to_owned))
    };
    let mut modules = BTreeMap::<_, Module>::new();
    for (name, text) in sources {
        let (module, code) = (modules.entry(name).or_default(), noise.replace_all(&text, " "));
        let code = tests.split(&code).next().unwrap();
        let body = import.replace_all(code, "");
        let mentions = |name: &str| {
            body.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
        };
        for found in import.captures_iter(code) {
            for one in flatten(&found[2]) {
                let path = split(one.split(" as ").next().unwrap());
                let Some(name) = one
                    .split_once(" as ")
                    .map(|(_, alias)| alias.to_owned())
                    .or(path.last().cloned())
                else {
                    continue;
                };
                if found.get(1).is_none() || (body.contains(&name) && mentions(&name)) {
                    module.paths.push(path.clone());
                }
                module.names.insert(name, path);
            }
        }
        module.paths.extend(qualified.find_iter(&body).map(|found| split(found.as_str())));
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
