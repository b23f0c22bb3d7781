//! Picks out of a job's steps the few that a sandbox must repeat.

use std::collections::BTreeSet;

use nightmend_core::paths;
use nightmend_packages::pattern;

use super::job::{Job, MAX_STEPS};
use super::needs::Service;
use super::repo::{Install, Repo, TestCommand};
use super::values::{Variables, folder_below};
use super::{runners, script, variables};

const MAX_DEPTH: usize = 4;
const MAX_LINES: usize = 2_000;
const MAX_CALLS: usize = 40;
/// Of those that name files of packages, which must then be read.
const MAX_INSTALLS: usize = 10;
const MAX_LINE_LEN: usize = 2_000;
const MAX_OF_A_KIND: usize = 12;

#[derive(Default)]
pub(super) struct TestSteps {
    pub runs_tests: bool,
    /// And not from the top of a repository that has it further down.
    pub is_in_its_folder: bool,
    /// Empty where the ecosystem's usual command does the same.
    pub commands: Vec<String>,
    pub prepare: Vec<String>,
    pub env: Variables,
    pub services: Vec<Service>,
    pub packages: Vec<String>,
    pub extras: BTreeSet<String>,
    pub system_packages: BTreeSet<String>,
    pub sources: BTreeSet<String>,
    /// What the scripts have set and not exported. The rest stays a name in commands, since it may be a secret.
    known: Variables,
    exported: BTreeSet<String>,
    /// The usual command, where the job runs it.
    usual: Option<String>,
    /// The packages of other such files, which count only if they are few.
    listed: Vec<String>,
    /// Preparing steps that count only if more tests follow.
    between: Vec<String>,
    /// Test commands and preparing steps so far.
    taken: usize,
    /// Then a step at the top really runs there.
    installs_from_the_top: bool,
    installs_read: usize,
    calls_followed: usize,
    lines_read: usize,
}

impl TestSteps {
    pub fn of(repo: &Repo<'_>, job: &Job) -> Self {
        let mut steps = Self { exported: job.env.keys().cloned().collect(), ..Self::default() };
        for step in job.steps.iter().take(MAX_STEPS) {
            let (ran_tests, before) = (steps.runs_tests, steps.taken);
            steps.exported.extend(step.env.keys().cloned());
            steps.follow(repo, step.folder.clone(), &step.script, 0);
            // All steps share one environment here, in which the first test step's values hold.
            let mut own = step.env.clone();
            own.retain(|name, _| {
                steps.taken > before && !(ran_tests && steps.env.contains_key(name))
            });
            steps.env.extend(own);
        }
        if !steps.commands.is_empty() {
            steps.commands.splice(..0, steps.usual.take());
        }
        [&mut steps.commands, &mut steps.prepare]
            .into_iter()
            .for_each(|list| list.truncate(MAX_OF_A_KIND));
        if steps.listed.len() <= MAX_OF_A_KIND * 2 {
            steps.packages.append(&mut steps.listed);
        }
        steps.packages.truncate(MAX_OF_A_KIND * 3);
        steps
    }

    fn follow(&mut self, repo: &Repo<'_>, mut folder: String, text: &str, depth: usize) {
        for line in script::lines(text).into_iter().filter(|line| line.len() <= MAX_LINE_LEN) {
            self.lines_read += 1;
            if self.lines_read > MAX_LINES {
                return;
            }
            self.known.extend(variables::of_place(&folder));
            let line = variables::expand(&line.replace("$(pwd)", "$PWD"), &self.known, true);
            if line.len() > MAX_LINE_LEN {
                continue;
            }
            let (set, command) = script::unwrapped(repo, &line);
            if command.is_empty() && set.starts_with("export") {
                self.env.extend(variables::assignments(set));
                self.exported.extend(variables::assignments(set).into_keys());
            } else if command.is_empty() {
                self.known.extend(variables::assignments(set));
            } else if let Some(to) = command.strip_prefix("cd ") {
                if !to.contains('$') {
                    folder = folder_below(&folder, to.trim_matches(['"', '\'']));
                }
            } else if depth < MAX_DEPTH
                && self.calls_followed < MAX_CALLS
                && let Some((path, inner)) = runners::expand(repo, &folder, &command)
            {
                self.calls_followed += 1;
                let ran_tests = self.runs_tests;
                self.follow(repo, folder.clone(), &inner, depth + 1);
                if self.runs_tests && !ran_tests {
                    self.sources.insert(path);
                    self.env.extend(variables::assignments(set));
                }
            } else {
                self.take(repo, &folder, set, &command);
            }
        }
    }

    fn take(&mut self, repo: &Repo<'_>, folder: &str, set: &str, command: &str) {
        self.system_packages.extend(script::system_packages(command));
        if pattern!(r"^(systemctl|service|brew services) .*\bstart\b|^(redis-server|mongod)\b")
            .is_match(command)
        {
            self.services.extend(Service::named_in(command));
        }
        let own = &repo.project.folder;
        let inside = if folder == own { Some("") } else { paths::below(own, folder) };
        let may_read = self.installs_read < MAX_INSTALLS && repo.own().installs_from_files(command);
        self.installs_read += usize::from(may_read);
        self.installs_from_the_top |=
            may_read && folder.is_empty() && repo.own().installs_this_project(repo, command);
        let up = "../".repeat(own.split('/').count());
        let place = match inside {
            Some(place) => place,
            None if !folder.is_empty() => return,
            None if self.installs_from_the_top => &up,
            // It may be meant for a container whose own top is the project's folder.
            None => "",
        };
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
        if let Some(test) = repo.own().test_command(repo, command) {
            if inside
                .is_some_and(|place| !place.is_empty() && repo.own().is_nested_project(repo, place))
            {
                return;
            }
            (self.runs_tests, self.taken) = (true, self.taken + 1);
            self.is_in_its_folder |= inside.is_some() || self.installs_from_the_top;
            self.prepare.append(&mut self.between);
            match test {
                TestCommand::Own(test) => {
                    self.commands.extend(placed(&test).filter(|line| !self.commands.contains(line)))
                }
                TestCommand::Usual => {
                    self.env.extend(variables::assignments(set));
                    self.usual = command.split(' ').next().map(|program| format!("{program} test"));
                }
            }
        } else if pattern!(r"^(cp|mv|mkdir|touch|psql|createdb|createuser|mysql) ")
            .is_match(command)
            || repo.own().prepares(command)
        {
            let line = placed(command).filter(|line| !self.prepare.contains(line));
            if self.runs_tests {
                self.between.extend(line);
            } else {
                self.prepare.extend(line);
                self.taken += 1;
            }
        } else if !self.runs_tests {
            let Install { packages, listed, extras } =
                repo.own().installs(repo, folder, command, may_read);
            self.packages.extend(packages);
            self.listed.extend(listed);
            self.extras.extend(extras.into_iter().filter(|_| folder == own));
        }
    }
}
