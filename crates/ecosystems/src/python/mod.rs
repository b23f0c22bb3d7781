//! Python: requirements files, and the lockfiles of uv, Poetry, Pipenv, PDM and PEP 751.

mod age_limits;
mod commands;
mod conda;
mod constraints;
mod conventions;
mod declared;
mod entry;
mod environment;
mod exports;
mod imports;
mod index;
mod layout;
mod moves;
mod pdm;
mod pins;
mod pip;
mod pipenv;
mod poetry;
mod pylock;
mod pyproject;
mod reader;
mod requirement;
mod requirements;
mod resolve;
mod runtime;
mod scope;
mod specifier;
mod task_runners;
mod testing;
mod tools;
mod uv;

use nightmend_core::Ecosystem;
use nightmend_packages::Version;

pub use tools::python_program;

pub(crate) struct PyPi;

fn normalise(name: &str) -> String {
    Ecosystem::PyPi.normalise(name)
}

fn version(text: &str) -> Option<Version> {
    Version::parse_pep440(text)
}
