//! Tests that span the ecosystems.

mod boundaries;
mod build_scripts;
mod contract;
mod formats;
mod limits;
mod manifests;
mod messages;
mod plans;
mod pom;
mod projects;
mod properties;
mod samples;
mod unlocked;
mod versions;

use nightmend_core::MemoryFiles;
use nightmend_sandbox::{Exit, Output};
use nightmend_testenv::{Messages, TestRun};

use crate::READERS;

/// Everything found in the first file: `name version :line` with its marks, `name?`, and problems.
fn read(files: &[(&str, &str)]) -> Vec<String> {
    let found = READERS.lockfiles(&MemoryFiles::new(files.iter().copied()));
    let lockfile = &found[files[0].0].lockfile;
    let mark = |known: Option<bool>, yes, no| known.map_or("", |is| if is { yes } else { no });
    let entries = lockfile.entries.iter().map(|e| {
        let (direct, dev) = (mark(e.direct, " direct", " indirect"), mark(e.dev, " dev", " ships"));
        format!("{} {} :{}{direct}{dev}", e.name, e.version, e.line)
    });
    let unpinned = lockfile.unpinned.iter().map(|name| format!("{name}?"));
    entries.chain(unpinned).chain(lockfile.problems.iter().map(|p| p.message.clone())).collect()
}

pub(crate) fn messages() -> Messages {
    Messages::new(crate::all().map(|one| one.patterns()))
}

pub(crate) fn output(code: i32, text: &str) -> Output {
    let (text, refused, unreachable) = (text.to_owned(), Default::default(), Default::default());
    Output { exit: Exit::Code(code), text, seconds: 0.0, refused, unreachable }
}

/// How often each test passed, failed and was skipped.
pub(crate) fn outcomes(run: &TestRun) -> Vec<(&str, [usize; 3])> {
    run.tests.iter().map(|(name, t)| (name.as_str(), [t.passed, t.failed, t.skipped])).collect()
}
