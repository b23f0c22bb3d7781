//! Picks out of a job's steps the few that a sandbox must repeat.

use std::collections::BTreeSet;

use nightmend_core::package::Ecosystem;
use nightmend_core::paths;

use super::{Job, Reader, Service, Variables, folder_below, runners, script, variables};
use crate::pattern;

const DEEPEST: usize = 4;
const MOST_LINES: usize = 2_000;
const MOST_CALLS: usize = 40;
pub(super) const MOST_STEPS: usize = 100;
const LONGEST_LINE: usize = 2_000;
const MOST_OF_A_KIND: usize = 12;

#[derive(Default)]
pub(super) struct Routine {
    pub runs_tests: bool,
    /// And not from the top of a repository that has it further down.
    pub is_in_its_folder: bool,
    /// Empty where the ecosystem's usual command does the same.
    pub commands: Vec<String>,
    pub prepare: Vec<String>,
    pub env: Variables,
    pub services: Vec<Service>,
    pub packages: Vec<String>,
    pub system_packages: BTreeSet<String>,
    pub sources: BTreeSet<String>,
    /// What the scripts have set and not exported. The rest stays a name in commands, since it may be a secret.
    known: Variables,
    exported: BTreeSet<String>,
    /// The usual command, where the job runs it.
    usual: Option<String>,
    calls_followed: usize,
    lines_read: usize,
}

impl Routine {
    pub fn of(reader: &Reader<'_>, job: &Job) -> Self {
        let mut routine = Self { exported: job.env.keys().cloned().collect(), ..Self::default() };
        for step in job.steps.iter().take(MOST_STEPS) {
            let before = (routine.runs_tests, routine.prepare.len());
            routine.exported.extend(step.env.keys().cloned());
            routine.follow(reader, step.folder.clone(), &step.script, 0);
            if before != (routine.runs_tests, routine.prepare.len()) {
                routine.env.extend(step.env.clone());
            }
        }
        if !routine.commands.is_empty() {
            routine.commands.splice(..0, routine.usual.take());
        }
        [&mut routine.commands, &mut routine.prepare]
            .into_iter()
            .for_each(|list| list.truncate(MOST_OF_A_KIND));
        routine.packages.truncate(MOST_OF_A_KIND * 3);
        routine
    }

    fn follow(&mut self, reader: &Reader<'_>, mut folder: String, text: &str, depth: usize) {
        for line in script::lines(text).into_iter().filter(|line| line.len() <= LONGEST_LINE) {
            self.lines_read += 1;
            if self.lines_read > MOST_LINES {
                return;
            }
            let line = variables::expand(&line, &self.known, true);
            if line.len() > LONGEST_LINE {
                continue;
            }
            let (set, command) = script::unwrapped(&line);
            if command.is_empty() && set.starts_with("export") {
                self.env.extend(variables::assignments(set));
                self.exported.extend(variables::assignments(set).into_keys());
            } else if command.is_empty() {
                self.known.extend(variables::assignments(set));
            } else if let Some(to) = command.strip_prefix("cd ") {
                if !to.contains('$') {
                    folder = folder_below(&folder, to.trim_matches(['"', '\'']));
                }
            } else if depth < DEEPEST
                && self.calls_followed < MOST_CALLS
                && let Some((path, inner)) = runners::expand(reader, &folder, &command)
            {
                self.calls_followed += 1;
                let ran_tests = self.runs_tests;
                self.follow(reader, folder.clone(), &inner, depth + 1);
                if self.runs_tests && !ran_tests {
                    self.sources.insert(path);
                    self.env.extend(variables::assignments(set));
                }
            } else {
                self.take(reader, &folder, set, &command);
            }
        }
    }

    fn take(&mut self, reader: &Reader<'_>, folder: &str, set: &str, command: &str) {
        self.system_packages.extend(system_packages(command));
        if pattern!(r"^(systemctl|service|brew services) .*\bstart\b|^(redis-server|mongod)\b")
            .is_match(command)
        {
            self.services.extend(Service::named_in(command));
        }
        let own = &reader.project.folder;
        let inside = if folder == own { Some("") } else { paths::below(own, folder) };
        // A step at the top may be meant for a container whose own top is the project's folder.
        let Some(place) = inside.or(Some("").filter(|_| folder.is_empty())) else { return };
        let given = Variables::from_iter(
            self.exported
                .iter()
                .filter(|name| command.contains(*name) || set.contains(*name))
                .map(|name| (name.clone(), String::new())),
        );
        let placed = |command: &str| {
            let line = format!("{set}{command}");
            if place.is_empty() {
                Some(line)
            } else {
                Some(format!("(cd {} && {line})", shlex::try_quote(place).ok()?))
            }
            .filter(|line| !variables::expand(line, &given, true).contains(['$', '`', '{']))
        };
        if let Some(test) = test_command(reader, command) {
            self.runs_tests = true;
            self.is_in_its_folder |= inside.is_some();
            match test {
                Some(test) => {
                    self.commands.extend(placed(&test).filter(|line| !self.commands.contains(line)))
                }
                None => {
                    self.env.extend(variables::assignments(set));
                    self.usual = command.split(' ').next().map(|program| format!("{program} test"));
                }
            }
        } else if !self.runs_tests && prepares(reader, command) {
            self.prepare.extend(placed(command).filter(|line| !self.prepare.contains(line)));
        } else if !self.runs_tests && reader.is(Ecosystem::PyPi) {
            self.packages.extend(python_packages(command));
        }
    }
}

/// `None` if it runs no tests; `Some(None)` if the ecosystem's usual command will do.
fn test_command(reader: &Reader<'_>, command: &str) -> Option<Option<String>> {
    match reader.project.ecosystem() {
        Ecosystem::PyPi => python_tests(command).map(Some),
        Ecosystem::Npm => {
            let found = pattern!(r"^(npm|yarn|pnpm) (?:run(?:-script)? )?((?:ci:)?(?:test|cover)[\w:-]*)").captures(command)?;
            let scripts = &reader.manifest()["scripts"];
            let is_aside = pattern!("e2e|browser|lint|type|coveralls|upload|watch|format").is_match(&found[2]);
            let is_usual = scripts["test"].is_string() && (&found[2] == "test" || found[2].contains("cov"));
            (scripts[&found[2]].is_string() && !is_aside).then(|| (!is_usual).then(|| format!("{} run {}", &found[1], &found[2])))
        }
        _ => pattern!(r"^(cargo|go|mvn|\S*mvnw|\S*gradlew?|dotnet|composer|bundle|rake)\b.*\b(test|nextest|verify|check|rspec)\b").is_match(command).then_some(None),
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

fn prepares(reader: &Reader<'_>, command: &str) -> bool {
    let for_any = pattern!(r"^(cp|mv|mkdir|touch|psql|createdb|createuser|mysql) ");
    let for_python = pattern!(
        r"^(python[\d.]* (-m )?)?(alembic|aerich|flask db|\S*manage\.py (migrate|collectstatic|compilemessages|createcachetable))\b"
    );
    let for_node = pattern!(
        r"^((npm|yarn|pnpm) (run )?((build|compile)$|(db:|migrat|prisma)\S*)|(prisma|knex|sequelize(-cli)?|typeorm) )"
    );
    for_any.is_match(command)
        || (reader.is(Ecosystem::PyPi)
            && for_python.is_match(command)
            && !command.contains("--check"))
        || (reader.is(Ecosystem::Npm) && for_node.is_match(command))
}

/// Those named outright, less the tools that only CI itself needs.
fn python_packages(command: &str) -> Vec<String> {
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
