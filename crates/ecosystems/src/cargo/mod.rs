//! Rust: `Cargo.lock`.

mod conventions;
mod declared;
mod development;
mod lock;
mod manifest;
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

pub(crate) struct Cargo;

fn version(text: &str) -> Option<Version> {
    Version::parse_semver(text)
}

fn admits(requirement: &str, version: &Version) -> bool {
    semver::VersionReq::parse(requirement)
        .ok()
        .zip(version.semver())
        .is_some_and(|(requirement, version)| requirement.matches(version))
}

async fn cargo(env: &TestEnv<'_>, arguments: &str) -> Result<Command> {
    Ok(env.command().await?.args(["cargo"]).args(words(arguments)))
}
