//! Picks out of a job's steps the few that a sandbox must repeat.

use std::collections::BTreeSet;

use nightmend_core::package::Ecosystem;
use nightmend_core::paths;

use super::commands::{
    installs_own_lockfile, listed_packages, prepares, python_extras, python_packages,
    system_packages, test_command,
};
use super::{Job, Reader, Service, Variables, folder_below, runners, script, variables};
use crate::pattern;
use crate::python::Layout;

const MAX_DEPTH: usize = 4;
const MAX_LINES: usize = 2_000;
const MAX_CALLS: usize = 40;
/// Of those that name requirements files, which must then be read.
const MAX_INSTALLS: usize = 10;
pub(super) const MAX_STEPS: usize = 100;
const MAX_LINE_LEN: usize = 2_000;
const MAX_OF_A_KIND: usize = 12;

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
    pub extras: BTreeSet<String>,
    pub system_packages: BTreeSet<String>,
    pub sources: BTreeSet<String>,
    /// What the scripts have set and not exported. The rest stays a name in commands, since it may be a secret.
    known: Variables,
    exported: BTreeSet<String>,
    /// The usual command, where the job runs it.
    usual: Option<String>,
    /// The packages of other requirements files, which count only if they are few.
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

impl Routine {
    pub fn of(reader: &Reader<'_>, job: &Job) -> Self {
        let mut routine = Self { exported: job.env.keys().cloned().collect(), ..Self::default() };
        for step in job.steps.iter().take(MAX_STEPS) {
            let (ran_tests, before) = (routine.runs_tests, routine.taken);
            routine.exported.extend(step.env.keys().cloned());
            routine.follow(reader, step.folder.clone(), &step.script, 0);
            // All steps share one environment here, in which the first test step's values hold.
            let mut own = step.env.clone();
            own.retain(|name, _| {
                routine.taken > before && !(ran_tests && routine.env.contains_key(name))
            });
            routine.env.extend(own);
        }
        if !routine.commands.is_empty() {
            routine.commands.splice(..0, routine.usual.take());
        }
        [&mut routine.commands, &mut routine.prepare]
            .into_iter()
            .for_each(|list| list.truncate(MAX_OF_A_KIND));
        if routine.listed.len() <= MAX_OF_A_KIND * 2 {
            routine.packages.append(&mut routine.listed);
        }
        routine.packages.truncate(MAX_OF_A_KIND * 3);
        routine
    }

    fn follow(&mut self, reader: &Reader<'_>, mut folder: String, text: &str, depth: usize) {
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
            } else if depth < MAX_DEPTH
                && self.calls_followed < MAX_CALLS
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
        let may_read = self.installs_read < MAX_INSTALLS
            && pattern!(r"\bpip3? (sync |install (.* )?(-r|--requirement))").is_match(command);
        self.installs_read += usize::from(may_read);
        self.installs_from_the_top |=
            may_read && folder.is_empty() && installs_own_lockfile(reader, command);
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
        if let Some(test) = test_command(reader, command) {
            if inside.is_some_and(|place| is_anothers(reader, place)) {
                return;
            }
            (self.runs_tests, self.taken) = (true, self.taken + 1);
            self.is_in_its_folder |= inside.is_some() || self.installs_from_the_top;
            self.prepare.append(&mut self.between);
            match test {
                Some(test) => {
                    self.commands.extend(placed(&test).filter(|line| !self.commands.contains(line)))
                }
                None => {
                    self.env.extend(variables::assignments(set));
                    self.usual = command.split(' ').next().map(|program| format!("{program} test"));
                }
            }
        } else if prepares(reader, command) {
            let line = placed(command).filter(|line| !self.prepare.contains(line));
            if self.runs_tests {
                self.between.extend(line);
            } else {
                self.prepare.extend(line);
                self.taken += 1;
            }
        } else if !self.runs_tests && reader.is(Ecosystem::PyPi) {
            self.packages.extend(python_packages(command));
            if may_read {
                self.listed.extend(listed_packages(reader, folder, command));
            }
            self.extras.extend(python_extras(command).into_iter().filter(|_| folder == own));
        }
    }
}

/// Whether tests that run in this subfolder are a nested project's, and would pass over the project's own.
fn is_anothers(reader: &Reader<'_>, place: &str) -> bool {
    reader.is(Ecosystem::PyPi) && !place.is_empty() && {
        let layout = reader.layout.get_or_init(|| Layout::of(reader.files, reader.project));
        !layout.test_files.is_empty() && layout.is_nested(&format!("{place}/"))
    }
}
