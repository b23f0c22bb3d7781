//! Running an environment's tests and entry point in one of its plan's ways.

use std::collections::BTreeSet;

use nightmend_core::metrics::process::Phase;
use nightmend_core::{Fault, paths};
use nightmend_packages::pattern;
use nightmend_sandbox::{Cap, Command};
use serde::{Deserialize, Serialize};

use crate::env::TestEnv;
use crate::error::Result;
use crate::plan::Way;
use crate::results::TestRun;
use crate::services;

/// What an entry point prints, if its ecosystem watches it, once it listens.
pub const LISTENING: &str = "nightmend: it listens";
/// The variable that lists, a line each, the only test files that a runner need run.
pub const ONLY_FILES: &str = "NIGHTMEND_ONLY_FILES";
const STILL_RUNNING: i32 = 124;
/// Tests hang once they have taken this many times as long as on the base, and a fifth of the cap on time more.
const PATIENCE: f64 = 10.0;

/// What became of a project's entry point.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Start {
    Fails(String),
    Ends,
    /// It was still running when its time was up.
    Stays,
    Listens,
}

/// How one run of the tests is made.
#[derive(Clone, Copy, Default)]
struct Invocation<'f> {
    way: usize,
    command: usize,
    is_serial: bool,
    most_seconds: Option<u64>,
    /// With none, all.
    files: &'f [String],
}

impl TestEnv<'_> {
    /// Tries the plan's ways until one `is_fit`, and returns the best run. `None` means that there are no tests.
    pub async fn find_tests(&self, is_fit: impl Fn(&TestRun) -> bool) -> Result<Option<TestRun>> {
        let available = self.toolbox.services(self.toolchain().await?).await?;
        let (ways, mut best) = (&self.plan.ways, None::<TestRun>);
        for (number, way) in ways.iter().enumerate() {
            // Once one will do, only a further service or a wider command could let more tests pass.
            if let Some(fit) = best.as_ref().filter(|run| is_fit(run)) {
                let had = |name: &String| {
                    ways[..number].iter().flat_map(|way| &way.services).any(|one| one.name == *name)
                };
                let has_more = fit.leaves_some_out()
                    && way.services.iter().any(|one| available.has(&one.name) && !had(&one.name));
                let is_wider =
                    ways[fit.way].command.as_ref().is_some_and(|own| self.may_be_narrow(own))
                        && *way == Way { command: None, ..ways[fit.way].clone() };
                if !has_more && !is_wider {
                    continue;
                }
            }
            for command in 0..self.test_commands(way).len() {
                let usual = Invocation { way: number, command, ..Invocation::default() };
                let Some(mut run) = self.run_tests(usual).await? else { break };
                if run.exit.breached() == Some(Cap::Processes) {
                    let serial = self.run_tests(Invocation { is_serial: true, ..usual }).await?;
                    run = serial.filter(|run| run.exit.breached().is_none()).unwrap_or(run);
                }
                let (ran_some, is_breach) = (run.executed() > 0, run.exit.breached().is_some());
                if best.as_ref().is_none_or(|best| is_better(&run, best, ways, &is_fit)) {
                    best = Some(run);
                }
                if is_breach {
                    return Ok(best);
                } else if ran_some {
                    break;
                }
            }
        }
        Ok(best)
    }

    /// Runs the tests with no network. Given the base's run, it keeps to that way and command: a laxer one could hide a break.
    pub async fn test(&self, like: Option<&TestRun>) -> Result<Option<TestRun>> {
        match like {
            Some(like) => self.test_files(like, &[]).await,
            None => self.find_tests(|run| run.executed() > 0).await,
        }
    }

    /// The same for the tests of some files. A runner that cannot be told so runs them all.
    pub async fn test_files(&self, like: &TestRun, files: &[String]) -> Result<Option<TestRun>> {
        let most_seconds =
            (like.seconds * PATIENCE) as u64 + self.toolbox.settings.sandbox.command_seconds / 5;
        let TestRun { way, command, is_serial, .. } = *like;
        let invocation =
            Invocation { way, command, is_serial, most_seconds: Some(most_seconds), files };
        let run = self.run_tests(invocation).await?;
        let is_down = |run: &TestRun| services::did_not_start(&run.exit, &run.complaint);
        match run {
            // It started for the base, so this is no fault of the patch.
            Some(run) if is_down(&run) && !is_down(like) => Err(Fault::new(run.complaint).into()),
            run => Ok(run),
        }
    }

    /// The installed packages that the build and the tests have loaded; `None` if that is not known.
    pub fn loaded(&self) -> Option<BTreeSet<(String, String)>> {
        self.runtime.loaded(self).map(BTreeSet::from_iter)
    }

    /// Starts the entry point, if there is one, with what that run of the tests had.
    pub async fn start(&self, like: &TestRun, seconds: u32) -> Result<Option<Start>> {
        let (Some(entry), Some(way)) = (&self.plan.entry, self.plan.ways.get(like.way)) else {
            return Ok(None);
        };
        let command = self
            .command_in(way)
            .await?
            .args(["timeout", "-k", "2", &seconds.to_string()])
            .shell(entry);
        let output = self.run(self.runtime.watch_start(self, command, way)?).await?;
        Ok(Some(match output.exit.code() {
            Some(0) if output.text.contains(LISTENING) => Start::Listens,
            Some(0) => Start::Ends,
            Some(STILL_RUNNING) => Start::Stays,
            _ => Start::Fails(self.toolbox.messages().complaint(&output)),
        }))
    }

    /// The services that a way has here, and those that it must do without.
    pub async fn services(&self, way: usize) -> Result<(Vec<&str>, Vec<&str>)> {
        let available = self.toolbox.services(self.toolchain().await?).await?;
        let wanted = self.plan.ways.get(way).into_iter().flat_map(|way| &way.services);
        Ok(wanted.map(|one| one.name.as_str()).partition(|name| available.has(name)))
    }

    /// To be tried until one runs some tests.
    pub fn test_commands(&self, way: &Way) -> Vec<Vec<String>> {
        match &way.command {
            Some(own) if self.plan.config.test.command.is_some() => {
                vec![Command::default().shell(own).argv]
            }
            Some(_) => vec![Command::default().shell(&services::noting_failures(way)).argv],
            None => self.runtime.test_commands(self),
        }
    }

    /// Whether a command may pick only some of the tests.
    fn may_be_narrow(&self, command: &str) -> bool {
        !self.runtime.runs_all_tests(command) && !pattern!(r"^\w+ test\n").is_match(command)
    }

    async fn command_in(&self, way: &Way) -> Result<Command> {
        self.enter(Phase::Test);
        let available = self.toolbox.services(self.toolchain().await?).await?;
        Ok(available.surround(&self.workspace, way, self.command_with(&way.env).await?)?)
    }

    async fn run_tests(&self, invocation: Invocation<'_>) -> Result<Option<TestRun>> {
        let Invocation { way: number, command, is_serial, most_seconds, files } = invocation;
        let Some(way) = self.plan.ways.get(number) else { return Ok(None) };
        let Some(argv) = self.test_commands(way).into_iter().nth(command) else { return Ok(None) };
        let junit = self
            .plan
            .config
            .test
            .junit
            .as_ref()
            .and_then(|file| paths::resolve(&self.project.folder, file));
        if let Some(path) = &junit {
            // A report that was committed, or left by an earlier run, must not count.
            self.write(path, "")?;
        }
        let mut invocation = Command { most_seconds, ..self.command_in(way).await?.args(argv) };
        if is_serial {
            invocation = self.runtime.serially(invocation);
        }
        if !files.is_empty() {
            invocation = invocation.env(ONLY_FILES, files.join("\n"));
        }
        let mut run = self.runtime.run_tests(self, invocation).await?;
        if let Some(path) = &junit {
            run.replace_with_junit(&self.read(path).unwrap_or_default());
        }
        Ok(Some(TestRun {
            way: number,
            command,
            is_serial,
            failed_steps: services::failed_steps(&self.workspace, way),
            ..run
        }))
    }
}

fn is_better(
    new: &TestRun,
    old: &TestRun,
    ways: &[Way],
    is_fit: &impl Fn(&TestRun) -> bool,
) -> bool {
    // A few tests that pass while the rest are skipped must not stand in for the suite.
    let counts = |run: &TestRun, other: &TestRun| {
        is_fit(run)
            && (ways[run.way].command != ways[other.way].command
                || run.total().passed * 2 > other.total().passed)
    };
    // Of two that fail alike, the one that had more says more of why.
    let merit = |run: &TestRun, other| {
        let had = if is_fit(run) { 0 } else { ways[run.way].services.len() };
        (counts(run, other), run.total().passed, run.exit.breached().is_some(), had)
    };
    merit(new, old) > merit(old, new)
}
