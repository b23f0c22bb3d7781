//! Python's manifests, and what shows of a `setup.py` without running it.

use nightmend_core::paths;
use nightmend_packages::toml_text::strings;
use nightmend_packages::{
    Dependency, Lines, Manifest, ManifestFormat, is_named, is_plain_version, pattern,
};

use super::specifier::allows as admits;
use crate::python::requirement::Requirement;
use crate::python::requirements::{discovery, syntax};
use crate::python::{normalise, pyproject};

/// Each is looked for in the whole script.
const MAX_VARIABLES: usize = 50;

pub(super) const PYPROJECT: ManifestFormat = ManifestFormat {
    folder: paths::parent,
    recognises: |path| paths::file_name(path) == "pyproject.toml",
    read: read_pyproject,
    admits: |range, version| range.trim().is_empty() || admits(range, version),
    is_catalog: false,
    command: "uv lock",
};

pub(super) const REQUIREMENTS_IN: ManifestFormat = ManifestFormat {
    recognises: discovery::is_input,
    folder: crate::python::requirements::family::home,
    read: |text| {
        let lines = syntax::parse(text);
        let listed =
            lines.iter().filter_map(|line| Some(dependency(line.requirement()?, line.number)));
        Some(Manifest { dependencies: listed.collect(), ..Manifest::default() })
    },
    command: "pip-compile",
    ..PYPROJECT
};

pub(super) const SETUP_PY: ManifestFormat = ManifestFormat {
    recognises: |path| paths::file_name(path) == "setup.py",
    read: |text| Some(read_script(text)),
    ..REQUIREMENTS_IN
};

pub(super) const SETUP_CFG: ManifestFormat = ManifestFormat {
    recognises: |path| paths::file_name(path) == "setup.cfg",
    read: |text| Some(read_settings(text)),
    ..REQUIREMENTS_IN
};

pub(super) const PIPFILE: ManifestFormat = ManifestFormat {
    recognises: |path| is_named(path, "Pipfile"),
    read: read_pipfile,
    command: "pipenv lock",
    ..PYPROJECT
};

fn dependency(requirement: &Requirement, line: u32) -> Dependency {
    let Requirement { name, specifier, marker, url, .. } = requirement;
    // Poetry writes a pin with no operator.
    let bare = Some(specifier.trim()).filter(|bare| is_plain_version(bare));
    Dependency {
        name: name.clone(),
        range: specifier.clone(),
        pin: requirement.pin().map(|(version, _)| version).or(bare).map(str::to_owned),
        line,
        dev: None,
        is_conditional: !marker.is_empty(),
        is_foreign: url.is_some(),
    }
}

fn read_pyproject(text: &str) -> Option<Manifest> {
    text.parse::<toml::Table>().ok()?;
    let (lines, mut manifest) = (Lines::of(text), Manifest::default());
    let (mut local, mut foreign, mut limits) = (Vec::new(), Vec::new(), Vec::new());
    for string in strings(text) {
        let (line, required) = (lines.at(string.span.start), || Requirement::parse(&string.value));
        match string.path()[..] {
            ["project", "name"] | ["tool", "poetry", "name"] => {
                manifest.name = Some(normalise(&string.value));
            }
            ["project", "dynamic"] => manifest.has_more |= string.value.ends_with("dependencies"),
            ["tool", "uv", "override-dependencies"] => {
                manifest.overrides.extend(required().map(|one| one.name));
                limits.push(string.span.clone());
            }
            ["tool", "uv", "constraint-dependencies"] => limits.push(string.span.clone()),
            ["tool", "uv", "sources", name, "path"] => local.push(normalise(name)),
            ["tool", "uv", "sources", name, "git" | "url"] => foreign.push(normalise(name)),
            ["tool", "poetry", .., "dependencies", _, "git" | "url"] => manifest.has_more = true,
            ["tool", "pdm", "dev-dependencies", _]
            | ["tool", "flit", "metadata", "requires"]
            | ["tool", "rye", "dev-dependencies"] => {
                manifest.dependencies.extend(required().map(|one| dependency(&one, line)));
            }
            _ => {}
        }
    }
    // A constraint or an override asks for nothing.
    let asked = pyproject::declared(text).into_iter();
    let asked = asked.filter(|one| {
        !limits.iter().any(|limit| (limit.start..=limit.end).contains(&one.span.start))
    });
    manifest
        .dependencies
        .extend(asked.map(|one| dependency(&one.requirement, lines.at(one.span.start))));
    manifest.dependencies.retain(|one| !local.contains(&one.name));
    manifest.dependencies.iter_mut().for_each(|one| one.is_foreign |= foreign.contains(&one.name));
    Some(manifest)
}

fn read_pipfile(text: &str) -> Option<Manifest> {
    text.parse::<toml::Table>().ok()?;
    let (lines, strings) = (Lines::of(text), strings(text));
    let listed = strings.iter().filter_map(|string| {
        let (table, name, range, is_foreign) = match string.path()[..] {
            ["source" | "requires" | "scripts" | "pipenv", ..] => return None,
            [table, name] | [table, name, "version"] => (table, name, string.value.as_str(), false),
            [table, name, "git" | "file"] => (table, name, "", true),
            _ => return None,
        };
        let beside = strings.iter().filter(|other| other.keys.starts_with(&string.keys[..2]));
        let is_marker = |key: &String| !["version", "extras", "index"].contains(&key.as_str());
        let requirement = Requirement::parse(&format!("{name}{}", range.trim_matches('*')))
            .filter(|_| !range.ends_with('*'))
            .or_else(|| Requirement::parse(name))?;
        Some(Dependency {
            dev: Some(table == "dev-packages"),
            is_conditional: beside.filter_map(|other| other.keys.get(2)).any(is_marker),
            is_foreign,
            ..dependency(&requirement, lines.at(string.span.start))
        })
    });
    Some(Manifest { dependencies: listed.collect(), ..Manifest::default() })
}

fn read_settings(text: &str) -> Manifest {
    let (mut manifest, mut section, mut key) = (Manifest::default(), "", "");
    for (number, line) in (1..).zip(text.lines()) {
        let mut value = line.split(" #").next().unwrap_or(line).trim();
        if value.is_empty() || value.starts_with(['#', ';']) {
            continue;
        } else if line.starts_with('[') {
            (section, key) = (value.trim_matches(['[', ']']), "");
            continue;
        } else if !line.starts_with([' ', '\t']) {
            (key, value) = value.split_once(['=', ':']).unwrap_or((value, ""));
            (key, value) = (key.trim(), value.trim());
        }
        match (section, key) {
            ("metadata", "name") => manifest.name = Some(normalise(value)),
            ("options", "install_requires" | "install-requires")
            | ("options.extras_require", _)
                if !value.is_empty() =>
            {
                match Requirement::parse(value) {
                    Some(one) => manifest.dependencies.push(dependency(&one, number)),
                    None => manifest.has_more = true,
                }
            }
            _ => {}
        }
    }
    manifest
}

fn read_script(text: &str) -> Manifest {
    let token = pattern!(r#"#.*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\w+|\S"#);
    let tokens = token.find_iter(text).filter(|token| !token.as_str().starts_with('#'));
    let (tokens, lines) = (Vec::from_iter(tokens), Lines::of(text));
    let word = |at: usize| tokens.get(at).map_or("", |token| token.as_str());
    let quoted = |at| word(at).strip_prefix(['"', '\''])?.strip_suffix(['"', '\'']);
    let mut manifest = Manifest::default();
    // The keywords of `setup`, and then each variable that their values are made from.
    let (mut names, mut next) = (vec!["install_requires", "extras_require"], 0);
    while let Some(name) = names.get(next).copied().filter(|_| next < MAX_VARIABLES) {
        next += 1;
        let mut is_bound = false;
        for at in (0..tokens.len()).filter(|at| quoted(*at).unwrap_or(word(*at)) == name) {
            let (start, is_conditional) = match [word(at + 1), word(at + 2)] {
                ["=" | ":", _] => (at + 2, false),
                ["]", "="] => (at + 3, false),
                ["+", "="] | [".", "append" | "extend"] => (at + 3, true),
                _ => continue,
            };
            is_bound |= word(start) != name;
            let mut depth = 0;
            for at in start..tokens.len() {
                let is_next_line = || text[tokens[at - 1].end()..tokens[at].start()].contains('\n');
                match (word(at), quoted(at)) {
                    ("," | ")" | "]" | "}", _) if depth == 0 => break,
                    _ if depth == 0 && at > start && is_next_line() => break,
                    ("(" | "[" | "{", _) => depth += 1,
                    (")" | "]" | "}", _) => depth -= 1,
                    // A key, or what a function is given.
                    (_, Some(_)) if word(at + 1) == ":" || is_argument(&word, at) => {}
                    (_, Some(value)) => match Requirement::parse(value) {
                        Some(one) => manifest.dependencies.push(Dependency {
                            is_conditional: is_conditional || !one.marker.is_empty(),
                            ..dependency(&one, lines.at(tokens[at].start()))
                        }),
                        None => manifest.has_more = true,
                    },
                    ("None" | "dict", _) => {}
                    (other, _)
                        if is_name(other) && word(at + 1) != "=" && !names.contains(&other) =>
                    {
                        names.push(other);
                    }
                    _ => {}
                }
            }
        }
        let is_used = || (0..tokens.len()).any(|at| word(at) == name);
        manifest.has_more |= !is_bound && is_used();
    }
    let named = (0..tokens.len()).find(|at| [word(*at), word(at + 1)] == ["name", "="]);
    manifest.name = named.and_then(|at| quoted(at + 2)).map(normalise);
    manifest
}

fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

/// As in `read("base.txt")`, `extras["test"]` or `join(here, "base.txt")`.
fn is_argument<'a>(word: &impl Fn(usize) -> &'a str, at: usize) -> bool {
    let opening = (1..at).rev().take(MAX_VARIABLES).find(|at| ["(", "[", "{"].contains(&word(*at)));
    opening.is_some_and(|at| is_name(word(at - 1)) && !["append", "extend"].contains(&word(at - 1)))
}
