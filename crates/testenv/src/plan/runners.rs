//! What `make`, `just` and the repository's own scripts would run.

use std::collections::HashMap;

use nightmend_core::paths;
use nightmend_packages::pattern;

use super::job::{Job, Step};
use super::repo::Repo;
use super::values::{folder_below, substitute};
use super::variables;

const MAX_TARGETS: usize = 4;

/// For a repository whose CI does not say.
pub(super) fn jobs(repo: &Repo<'_>) -> Vec<Job> {
    let calls = repo.own().task_runners().iter().copied();
    let step = |call: &str| Step {
        folder: repo.project.folder.clone(),
        script: call.to_owned(),
        ..Step::default()
    };
    calls.map(|call| Job { steps: vec![step(call)], ..Job::default() }).collect()
}

/// The file that a command line hands over to, and the shell script that this amounts to.
pub(super) fn expand(repo: &Repo<'_>, folder: &str, line: &str) -> Option<(String, String)> {
    if let Some(found) = repo.all().find_map(|one| one.expand(repo, folder, line)) {
        return Some(found);
    }
    let (program, mut targets) = call(line)?;
    let file = |names: &[&str]| first_file(repo, folder, names);
    match program {
        "make" => file(&["Makefile", "makefile", "GNUmakefile"]).map(|(text, path)| {
            (path, targets.take(MAX_TARGETS).map(|one| recipe(&text, one, "make")).collect())
        }),
        "just" => file(&["justfile", "Justfile"])
            .map(|(text, path)| (path, recipe(&text, targets.next().unwrap_or_default(), "just"))),
        _ => {
            let path = folder_below(folder, program);
            let text = Some(repo.text(&path))
                .filter(|_| program.contains('/') || program.ends_with(".sh"))?;
            let is_shell = program.ends_with(".sh") || pattern!(r"\A#!.*sh\b").is_match(&text);
            // A script that picks a task by its argument holds much that would not run.
            (is_shell && !pattern!(r"(?m)^(function )?[\w:-]+ ?(\(\) ?)?\{|^case ").is_match(&text))
                .then_some((path, text))
        }
    }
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
    let exported = exported.take(variables::MAX_VARIABLES).map(|found| {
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

/// A command line's program, and its words that are no options.
pub fn call(line: &str) -> Option<(&str, impl Iterator<Item = &str>)> {
    let is_interpreter = |word: &&str| matches!(*word, "bash" | "sh" | "python" | "python3" | "-m");
    let mut words = line.split_whitespace().skip_while(is_interpreter);
    Some((words.next()?, words.filter(|word| !word.starts_with('-') && !word.contains('='))))
}

/// The text and path of the first of these files that a folder has.
pub fn first_file(repo: &Repo<'_>, folder: &str, names: &[&str]) -> Option<(String, String)> {
    let path =
        names.iter().map(|name| paths::join(folder, name)).find(|path| repo.files.has(path))?;
    Some((repo.text(&path), path))
}
