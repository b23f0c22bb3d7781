//! What a CI job's calls of Python and pip are for.

use nightmend_packages::{Project, pattern, project};
use nightmend_testenv::plan::Repo;
use nightmend_testenv::plan::values::folder_below;

use super::PyPi;

const MAX_FILES: usize = 5;

/// Without coverage, which only slows it.
pub(super) fn tests(command: &str) -> Option<String> {
    if !pattern!(r"^(python[\d.]*|coverage\d? run|py\.?test|django-admin|\S*manage\.py)\b")
        .is_match(command)
        || command.contains(" pip ")
    {
        return None;
    }
    let runner = pattern!(
        r"(?:^| )(?:(py\.?test)|(unittest|django test|django-admin test)|(\S*manage\.py test|(?:\S*/)?(?:run_?)?tests?\.py))( .*|$)"
    );
    let found = runner.captures(command)?;
    Some(match (found.get(1), found.get(2)) {
        (Some(_), _) => {
            format!("python -m pytest{} --continue-on-collection-errors --maxfail=0", &found[4])
        }
        (_, Some(module)) => {
            format!("python -m {}{}", module.as_str().replace("-admin", ""), &found[4])
        }
        _ => format!("python {}{}", &found[3], &found[4]),
    })
}

/// By its path from the top, in a repository that has no other Python project whose tests could be meant.
pub(super) fn installs_own_lockfile(repo: &Repo<'_>, command: &str) -> bool {
    let is_own =
        |word: &str| repo.project.lockfiles.iter().any(|own| own == word.trim_start_matches("./"));
    command.split(' ').any(is_own) && is_the_only_project(repo)
}

fn is_the_only_project(repo: &Repo<'_>) -> bool {
    let is_other = |other: &Project| other.folder != repo.project.folder;
    let is_packaged = repo.files.has("setup.py")
        || pattern!(r"(?m)^\[(project|build-system)\]").is_match(&repo.text("pyproject.toml"));
    !is_packaged && !project::locked(&PyPi, repo.files).iter().any(is_other)
}

/// The project's own extras that an install names.
pub(super) fn named_extras(command: &str) -> Vec<String> {
    let named =
        pattern!(r#"\bpip3? install (?:.* )?["']?\.\[([\w, -]{1,200})\]"#).captures(command);
    named
        .iter()
        .flat_map(|found| found[1].split(','))
        .map(|name| name.trim().to_owned())
        .filter(|name| !name.is_empty())
        .collect()
}

/// What an install takes from requirements files that are not the project's own.
pub(super) fn listed_packages(repo: &Repo<'_>, folder: &str, command: &str) -> Vec<String> {
    let named = pattern!(r" (?:-r ?|--requirement[ =])([\w./-]+)").captures_iter(command);
    let paths = named.take(MAX_FILES).map(|found| folder_below(folder, &found[1]));
    let texts = Vec::from_iter(
        paths.filter(|path| !repo.project.lockfiles.contains(path)).map(|path| repo.text(&path)),
    );
    let lines = texts
        .iter()
        .flat_map(|text| text.lines())
        .map(|line| line.split(['#', '\\']).next().unwrap_or_default());
    lines
        .flat_map(|line| named_packages(&format!("pip install {}", line.replace(' ', ""))))
        .collect()
}

/// Those named outright, less the tools that only CI itself needs.
pub(super) fn named_packages(command: &str) -> Vec<String> {
    let Some(found) = pattern!(r"^(?:python[\d.]* -m |uv )?pip3? install (.*)").captures(command)
    else {
        return Vec::new();
    };
    let is_tool = pattern!(
        r"(?i)^(pip|pipenv|pip-tools|poetry|pdm|uv|hatch|tox|nox|wheel|setuptools|build|twine|virtualenv|coveralls|codecov|flake8|black|isort|mypy|pylint|ruff|bandit|safety|pre-commit)\b"
    );
    let is_requirement = pattern!(r"^[A-Za-z][\w-]*(\[[\w,-]*\])?([<>=!~]=?[\d.*]+,?)*$");
    let words = shlex::split(&found[1]).unwrap_or_default();
    let takes_value = |word: &String| {
        pattern!(r"^(-[rceift]|--(requirement|constraint|editable|no-binary|only-binary|target))$")
            .is_match(word)
    };
    let named = words
        .iter()
        .enumerate()
        .filter(|(at, _)| *at == 0 || !takes_value(&words[at - 1]))
        .map(|(_, word)| word);
    named.filter(|word| is_requirement.is_match(word) && !is_tool.is_match(word)).cloned().collect()
}
