//! Go: `go.mod`, with `go.sum` and `vendor` beside it.

mod followers;
mod lock;
mod modfile;
mod reader;
mod registry;
mod runtime;
mod scope;
mod testing;
mod upgrade;
mod vendor;

use nightmend_packages::Version;
use nightmend_sandbox::Command;
use nightmend_testenv::{Result, TestEnv, words};

pub(crate) struct Go;

const MODULE: &str = "go.mod";
const SUMS: &str = "go.sum";

fn version(text: &str) -> Option<Version> {
    Version::parse_semver(text)
}

async fn go(env: &TestEnv<'_>, arguments: &str) -> Result<Command> {
    Ok(env.command().await?.args(["go"]).args(words(arguments)))
}
