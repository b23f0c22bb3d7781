//! What `make`, `just`, tox, nox and the repository's own scripts would run.

use std::collections::HashMap;

use nightmend_core::package::Ecosystem;
use nightmend_core::paths;

use super::{Job, Reader, Step, folder_below, substitute};
use crate::pattern;

const MAX_TARGETS: usize = 4;

/// For a repository whose CI does not say.
pub(super) fn jobs(reader: &Reader<'_>) -> Vec<Job> {
    let calls =
        ["tox", "nox", "make test", "just test"].into_iter().filter(|_| reader.is(Ecosystem::PyPi));
    let step = |call: &str| Step {
        folder: reader.project.folder.clone(),
        script: call.to_owned(),
        ..Step::default()
    };
    calls.map(|call| Job { steps: vec![step(call)], ..Job::default() }).collect()
}

/// The file that a command line hands over to, and the shell script that this amounts to.
pub(super) fn expand(reader: &Reader<'_>, folder: &str, line: &str) -> Option<(String, String)> {
    let mut words = line
        .split_whitespace()
        .skip_while(|word| matches!(*word, "bash" | "sh" | "python" | "python3" | "-m"));
    let program = words.next()?;
    let mut targets = words.filter(|word| !word.starts_with('-') && !word.contains('='));
    let file = |names: &[&str]| {
        let path = names
            .iter()
            .map(|name| paths::join(folder, name))
            .find(|path| reader.files.has(path))?;
        Some((reader.text(&path), path))
    };
    match program {
        "make" => file(&["Makefile", "makefile", "GNUmakefile"]).map(|(text, path)| {
            (path, targets.take(MAX_TARGETS).map(|one| recipe(&text, one, "make")).collect())
        }),
        "just" => file(&["justfile", "Justfile"])
            .map(|(text, path)| (path, recipe(&text, targets.next().unwrap_or_default(), "just"))),
        "tox" | "nox" if names_a_check(line) => None,
        "tox" => file(&["tox.ini", "setup.cfg"]).map(|(text, path)| (path, tox(&text))),
        "nox" => file(&["noxfile.py"]).map(|(text, path)| (path, nox(&text))),
        "npm" | "yarn" | "pnpm" => {
            let name = targets.find(|word| !word.starts_with("run"))?;
            let (text, path) = file(&["package.json"])?;
            let script = serde_json::from_str::<serde_json::Value>(&text).ok()?["scripts"][name]
                .as_str()?
                .to_owned();
            // Only one that calls others, such as `lint && test`.
            (pattern!(r"\b(npm|yarn|pnpm) (run )?test").is_match(&script)
                && !name.contains("test")
                && !name.contains("cov"))
            .then_some((path, script))
        }
        _ => {
            let path = folder_below(folder, program);
            let text = Some(reader.text(&path))
                .filter(|_| program.contains('/') || program.ends_with(".sh"))?;
            let is_shell = program.ends_with(".sh") || pattern!(r"\A#!.*sh\b").is_match(&text);
            // A script that picks a task by its argument holds much that would not run.
            (is_shell && !pattern!(r"(?m)^(function )?[\w:-]+ ?(\(\) ?)?\{|^case ").is_match(&text))
                .then_some((path, text))
        }
    }
}

/// Whether it asks tox or nox for nothing but a linter, a type check or the documentation.
fn names_a_check(line: &str) -> bool {
    let is_check =
        pattern!("lint|doc|mypy|typ|flake|style|format|black|pep8|pre.commit|ruff|check");
    let lists =
        pattern!(r" (?:-e|-s|--sessions?)[ =]?([^\s-]\S*(?: [^\s-]\S*)*)").captures_iter(line);
    let names = Vec::from_iter(lists.flat_map(|found| found.extract::<1>().1[0].split([',', ' '])));
    !names.is_empty() && names.iter().all(|name| is_check.is_match(name) && !name.contains("test"))
}

/// A target's prerequisites, as calls, and then its own lines.
fn recipe(text: &str, target: &str, tool: &str) -> String {
    let heads = |line: &&str| {
        line.split_once(':').is_some_and(|(head, rest)| {
            !rest.starts_with('=')
                && !line.starts_with(char::is_whitespace)
                && head.split(' ').next() == Some(target)
        })
    };
    let mut lines = text.lines().skip_while(|line| !heads(line));
    let needs = lines
        .next()
        .and_then(|head| head.split('#').next()?.rsplit(':').next())
        .unwrap_or_default();
    let needs = needs
        .split_whitespace()
        .filter(|name| !name.contains(['$', '/', '=']))
        .map(|name| format!("{tool} {name}\n"));
    let own = lines.take_while(|line| line.is_empty() || line.starts_with(char::is_whitespace));
    // Not `?=`, which yields to what CI sets.
    let exported = pattern!(r"(?m)^export (\w+) *:?= *([^$#\n]*)(?:#.*)?$").captures_iter(text);
    // just's values are expressions.
    let exported = exported
        .filter(|found| tool == "make" || pattern!(r#"^("[^"]*"|'[^']*') *$"#).is_match(&found[2]));
    let exported = exported.take(super::variables::MAX_VARIABLES).map(|found| {
        format!("export {}='{}'\n", &found[1], found[2].trim().trim_matches(['"', '\'']))
    });
    let script: String = exported
        .chain(needs)
        .chain(own.map(|line| format!("{}\n", line.trim_start().trim_start_matches(['@', '-']))))
        .collect();
    let settings = pattern!(r"(?m)^(?:export )?(\w+) *[:?]?= *([^$\n]*)$").captures_iter(text);
    let settings = HashMap::<_, _>::from_iter(
        settings
            .map(|found| found.extract())
            .map(|(_, [name, value])| (name, value))
            .chain([("MAKE", "make")]),
    );
    let value = |found: &regex::Captures| {
        found
            .get(1)
            .and_then(|name| settings.get(name.as_str()))
            .copied()
            .unwrap_or_default()
            .to_owned()
    };
    substitute(pattern!(r"\$[({](\w+)[)}]|\{\{.*?\}\}"), &script, value)
}

/// The lines of one key of an INI file.
pub(super) fn ini_lines<'t>(text: &'t str, section: &str, key: &str) -> Vec<&'t str> {
    let body = text
        .lines()
        .skip_while(|line| line.trim() != section)
        .skip(1)
        .take_while(|line| !line.starts_with('['));
    let mut lines =
        body.skip_while(|line| line.split_once('=').is_none_or(|(name, _)| name.trim_end() != key));
    let first = lines.next().and_then(|line| Some(line.split_once('=')?.1));
    let rest = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t', '#']));
    first
        .into_iter()
        .chain(rest)
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect()
}

/// The default environment, less what holds only for some factors.
fn tox(text: &str) -> String {
    let lines = |key| {
        ini_lines(text, "[testenv]", key)
            .into_iter()
            .filter(|line| !pattern!(r"^[\w,!{}.-]+: ").is_match(line))
    };
    let variables = lines("setenv").chain(lines("set_env")).filter_map(|line| line.split_once('='));
    let script: String = (variables
        .map(|(name, value)| format!("export {}='{}'\n", name.trim(), value.trim())))
    .chain(lines("deps").map(|line| format!("pip install {}\n", line.replace(' ', ""))))
    .chain(lines("extras").map(|line| format!("pip install '.[{line}]'\n")))
    .chain(lines("changedir").map(|line| format!("cd {line}\n")))
    .chain(lines("commands_pre").chain(lines("commands")).map(|line| format!("{line}\n")))
    .collect();
    let script = script
        .replace("{toxinidir}", ".")
        .replace("{envpython}", "python")
        .replace("{envbindir}/", "")
        .replace("{envtmpdir}", "/tmp");
    pattern!(r"\{posargs(?::([^{}]*))?\}|\{env:\w+(?::([^{}]*))?\}")
        .replace_all(&script, "$1$2")
        .into_owned()
}

/// The calls of its `test` or `tests` session whose arguments are plain strings.
fn nox(text: &str) -> String {
    let session = pattern!(r"(?ms)^def (?:unit_?)?tests?\(.*?(?:^(?:def |@)|\z)")
        .find(text)
        .map_or("", |found| found.as_str());
    let calls = pattern!(r#"session\.(run|install)\(((?:\s*(?:"[^"\n]*"|'[^'\n]*')\s*,?)+)"#)
        .captures_iter(session);
    calls
        .map(|call| {
            let words = Vec::from_iter(
                pattern!(r#""[^"]*"|'[^']*'"#)
                    .find_iter(&call[2])
                    .map(|word| &word.as_str()[1..word.len() - 1]),
            );
            let program = if &call[1] == "install" { "pip install " } else { "" };
            format!("{program}{}\n", shlex::try_join(words).unwrap_or_default())
        })
        .collect()
}
