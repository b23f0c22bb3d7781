//! Plain variables, as `.env` files, YAML and shell lines set them.

use std::collections::BTreeSet;

use nightmend_packages::pattern;
use nightmend_sandbox::ROOT;
use serde_json::Value;

use super::repo::Repo;
use super::values::{CHECKOUT, Variables, entries, items, scalar, substitute};

pub const PLACEHOLDER: &str = "a-placeholder-that-stands-for-the-real-value";
pub(super) const FOR_TESTS: [&str; 6] =
    [".env.test.example", ".env.ci", ".env.testing", ".test.env", "test.env", ".env.test"];
pub(super) const EXAMPLES: [&str; 11] = [
    ".env.dist",
    ".env.template",
    ".env-sample",
    ".env-example",
    ".env.sample",
    "env.sample",
    "env.example",
    "sample.env",
    "example.env",
    "dotenv-sample.env",
    ".env.example",
];
pub(super) const MAX_VARIABLES: usize = 300;
const MAX_LEN: usize = 2_000;

/// Later files win.
pub(super) fn in_files(
    repo: &Repo<'_>,
    names: &[&str],
    sources: &mut BTreeSet<String>,
) -> Variables {
    let found = repo.nearby(names);
    sources.extend(found.clone());
    found.iter().flat_map(|path| of_dotenv(&repo.text(path))).collect()
}

pub(super) fn of_dotenv(text: &str) -> Variables {
    let line = pattern!(
        r#"(?m)^[ \t]*(?:export )?(\w+)[ \t]*=[ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|(.*?))(?:[ \t]+#.*)?[ \t]*$"#
    );
    line.captures_iter(text)
        .map(|found| found.extract())
        .map(|(_, [name, value])| (name.to_owned(), value.to_owned()))
        .collect()
}

/// A table, or a list of `NAME=value`.
pub(super) fn of_yaml(value: &Value) -> Variables {
    let listed = items(value)
        .filter_map(|item| item.as_str()?.split_once('='))
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
    entries(value)
        .filter_map(|(name, value)| Some((name.clone(), scalar(value)?)))
        .chain(listed)
        .collect()
}

pub(super) fn assignments(line: &str) -> Variables {
    let words = shlex::split(line).unwrap_or_default();
    words
        .iter()
        .filter_map(|word| word.split_once('='))
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

/// `$NAME`, `${NAME}` and `${NAME:-default}`. An unknown one with no default stays or goes.
pub(super) fn expand(text: &str, known: &Variables, keep_unknown: bool) -> String {
    let value = |found: &regex::Captures| {
        let name = found.get(1).or(found.get(3)).map_or("", |name| name.as_str());
        let own = known
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.contains('$') && value.len() <= MAX_LEN);
        own.or(found.get(2).map(|default| default.as_str()))
            .unwrap_or(if keep_unknown { &found[0] } else { "" })
            .to_owned()
    };
    substitute(pattern!(r"\$\{(\w+)(?::?-([^{}]*)|:?\?[^{}]*)?\}|\$([A-Za-z_]\w*)"), text, value)
}

/// What a shell and CI systems say of where a step runs.
pub(super) fn of_place(folder: &str) -> Variables {
    let top = format!("{ROOT}/{CHECKOUT}");
    let here = format!("{top}/{folder}").trim_end_matches('/').to_owned();
    let tops = ["GITHUB_WORKSPACE", "CI_PROJECT_DIR", "TRAVIS_BUILD_DIR"]
        .map(|name| (name.to_owned(), top.clone()));
    tops.into_iter().chain([("PWD".to_owned(), here)]).collect()
}

/// A sample's value for these is a developer's or production's, and the tests would choose their own.
pub(super) fn chooses_a_mode(name: &str) -> bool {
    pattern!(r"^((NODE|APP|FLASK|DJANGO|RAILS)_ENV|DJANGO_SETTINGS_MODULE)$").is_match(name)
}

/// Expanded, and without those that would steer the sandbox or a package manager.
pub(super) fn settled(repo: &Repo<'_>, all: &Variables) -> Variables {
    let is_reserved = |name: &str| {
        pattern!(r"(?i)^(PATH|HOME|USER|CI|SHELL|TMPDIR|\w*_PROXY|(LD|NIGHTMEND|GITHUB)_\w*)$")
            .is_match(name)
            || repo.all().any(|one| one.reserves(&name.to_ascii_uppercase()))
    };
    let known = Variables::from_iter(of_place("").into_iter().chain(all.clone()));
    let settle = |(name, value): (&String, &String)| {
        let value = match expand(value, &known, false) {
            value if value.is_empty() && pattern!("SECRET|KEY$|TOKEN$").is_match(name) => {
                PLACEHOLDER.to_owned()
            }
            value => value,
        };
        ((1..=MAX_LEN).contains(&value.len()) && !is_reserved(name)).then(|| (name.clone(), value))
    };
    all.iter().filter_map(settle).take(MAX_VARIABLES).collect()
}

/// The sandbox's MongoDB has no users, and would refuse any.
pub(super) fn drop_mongodb_logins(all: &mut Variables) {
    for value in all.values_mut() {
        *value = pattern!(r"^mongodb://[^/@]*@").replace(value, "mongodb://").into_owned();
    }
}
