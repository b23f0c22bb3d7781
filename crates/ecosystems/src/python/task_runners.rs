//! What tox and nox would run.

use nightmend_packages::pattern;
use nightmend_testenv::plan::Repo;
use nightmend_testenv::plan::runners::{call, first_file};

pub(super) fn expand(repo: &Repo<'_>, folder: &str, line: &str) -> Option<(String, String)> {
    let (files, script): (&[&str], fn(&str) -> String) = match call(line)?.0 {
        "tox" => (&["tox.ini", "setup.cfg"], tox),
        "nox" => (&["noxfile.py"], nox),
        _ => return None,
    };
    let (text, path) = first_file(repo, folder, files).filter(|_| !names_a_check(line))?;
    Some((path, script(&text)))
}

/// The Pythons in tox's list of environments.
pub(super) fn pythons(repo: &Repo<'_>) -> Vec<String> {
    let factors =
        ini_lines(&repo.text(&repo.project.path("tox.ini")), "[tox]", "envlist").join(",");
    let minors = pattern!(r"(?:py|[{,])3\.?(\d+)").captures_iter(&factors);
    minors.map(|found| format!("3.{}", &found[1])).collect()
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

/// The lines of one key of an INI file.
fn ini_lines<'t>(text: &'t str, section: &str, key: &str) -> Vec<&'t str> {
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
