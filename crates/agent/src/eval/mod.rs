//! FastFix's protocol for measuring an agent: a frozen configuration, one leased attempt at each
//! task, results that are published whole and never edited, and an aggregate rebuilt from them.

mod aggregate;
mod protocol;
mod results;
mod suite;

use std::path::Path;

pub use aggregate::{Aggregate, TaskOutcome, TaskResult};
pub use protocol::Protocol;
pub use results::Results;
pub use suite::{EvalTask, Suite};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct EvalError(String);

type Result<T, E = EvalError> = std::result::Result<T, E>;

fn failed<'a>(doing: &'a str, path: &'a Path) -> impl Fn(std::io::Error) -> EvalError + 'a {
    move |error| {
        EvalError(nightmend_core::Fault::io(format!("{doing} {}", path.display()), &error).message)
    }
}

/// The names in a folder, in order, less the hidden ones.
fn names(folder: &Path) -> Result<Vec<String>> {
    let entries = folder.read_dir().map_err(failed("read", folder))?;
    let mut names: Vec<String> = entries
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| !name.starts_with('.'))
        .collect();
    names.sort();
    Ok(names)
}
