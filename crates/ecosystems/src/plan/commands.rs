//! What one command line of a job is for.

use nightmend_core::package::Ecosystem;

use super::{Reader, folder_below};
use crate::{Project, all_projects, pattern};

const MAX_FILES: usize = 5;

/// `None` if it runs no tests; `Some(None)` if the ecosystem's usual command will do.
pub(super) fn test_command(reader: &Reader<'_>, command: &str) -> Option<Option<String>> {
    match reader.project.ecosystem() {
        Ecosystem::PyPi => python_tests(command).map(Some),
        Ecosystem::Npm => {
            let runner = pattern!(r"^(?:yarn (?:run )?|pnpm (?:exec )?)?((?:jest|vitest|mocha|ava|jasmine)(?: .*|$))");
            if let Some(found) = runner.captures(command) {
                return Some(Some(found[1].to_owned()));
            }
            let found = pattern!(r"^(npm|yarn|pnpm) (?:run(?:-script)? )?((?:ci:)?(?:test|cover)[\w:-]*)").captures(command)?;
            let scripts = &reader.manifest()["scripts"];
            let is_aside = pattern!("e2e|browser|lint|type|coveralls|upload|watch|format").is_match(&found[2]);
            let is_usual = scripts["test"].is_string() && (&found[2] == "test" || found[2].contains("cov"));
            (scripts[&found[2]].is_string() && !is_aside).then(|| (!is_usual).then(|| format!("{} run {}", &found[1], &found[2])))
        }
        Ecosystem::Cargo => pattern!(r"^cargo( \S+)* (test|nextest|llvm-cov|tarpaulin)( |$)").is_match(command).then_some(None),
        _ => pattern!(r"^(go|mvn|\S*mvnw|\S*gradlew?|dotnet|composer|bundle|rake)\b.*\b(test|verify|check|rspec)\b").is_match(command).then_some(None),
    }
}

/// Without coverage, which only slows it.
fn python_tests(command: &str) -> Option<String> {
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

pub(super) fn prepares(reader: &Reader<'_>, command: &str) -> bool {
    let for_any = pattern!(r"^(cp|mv|mkdir|touch|psql|createdb|createuser|mysql) ");
    let for_python = pattern!(
        r"^(python[\d.]* (-m )?)?(alembic|aerich|flask db|\S*manage\.py (migrate|collectstatic|compilemessages|createcachetable))\b"
    );
    let for_node = pattern!(
        r"^((npm|yarn|pnpm( -r)?) (run )?(--if-present )?((build|compile)(:[\w:-]+)?( --if-present)?$|(db:|migrat|prisma)\S*)|tsc\b|(prisma|knex|sequelize(-cli)?|typeorm) )"
    );
    let is_aside = pattern!(r":\S*(doc|image|storybook|watch)|--watch").is_match(command);
    for_any.is_match(command)
        || (reader.is(Ecosystem::PyPi)
            && for_python.is_match(command)
            && !command.contains("--check"))
        || (reader.is(Ecosystem::Npm) && for_node.is_match(command) && !is_aside)
}

/// By its path from the top, in a repository that has no other Python project whose tests could be meant.
pub(super) fn installs_own_lockfile(reader: &Reader<'_>, command: &str) -> bool {
    let is_own = |word: &str| {
        reader.project.lockfiles.iter().any(|own| own == word.trim_start_matches("./"))
    };
    command.split(' ').any(is_own) && is_the_only_project(reader)
}

fn is_the_only_project(reader: &Reader<'_>) -> bool {
    let is_other = |other: &Project| {
        reader.is(other.ecosystem())
            && other.folder != reader.project.folder
            && !other.lockfiles.is_empty()
    };
    let is_packaged = reader.files.has("setup.py")
        || pattern!(r"(?m)^\[(project|build-system)\]").is_match(&reader.text("pyproject.toml"));
    !is_packaged && !all_projects(reader.files).iter().any(is_other)
}

/// The project's own extras that an install names.
pub(super) fn python_extras(command: &str) -> Vec<String> {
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
pub(super) fn listed_packages(reader: &Reader<'_>, folder: &str, command: &str) -> Vec<String> {
    let named = pattern!(r" (?:-r ?|--requirement[ =])([\w./-]+)").captures_iter(command);
    let paths = named.take(MAX_FILES).map(|found| folder_below(folder, &found[1]));
    let texts = Vec::from_iter(
        paths
            .filter(|path| !reader.project.lockfiles.contains(path))
            .map(|path| reader.text(&path)),
    );
    let lines = texts
        .iter()
        .flat_map(|text| text.lines())
        .map(|line| line.split(['#', '\\']).next().unwrap_or_default());
    lines
        .flat_map(|line| python_packages(&format!("pip install {}", line.replace(' ', ""))))
        .collect()
}

/// Those named outright, less the tools that only CI itself needs.
pub(super) fn python_packages(command: &str) -> Vec<String> {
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

pub(super) fn system_packages(command: &str) -> Vec<String> {
    let listed = pattern!(r"\b(?:apt(?:-get)? (?:-\S+ )*install|apk add) (.*)").captures(command);
    let words = listed.iter().flat_map(|found| found[1].split_whitespace());
    words
        .filter(|word| pattern!(r"^[a-z][a-z0-9.+-]*$").is_match(word))
        .map(str::to_owned)
        .collect()
}
