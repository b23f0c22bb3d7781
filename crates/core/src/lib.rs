//! The words of nightmend as types, with their state machines. Nothing here does I/O, but
//! to read a configured token.

#[macro_use]
mod macros;

pub mod access;
pub mod address;
pub mod budget;
pub mod campaign;
pub mod candidate;
pub mod digest;
pub mod event;
pub mod exposure;
pub mod files;
pub mod finding;
pub mod gate;
pub mod graph;
pub mod hold;
pub mod ids;
pub mod import;
pub mod job;
pub mod manifest;
pub mod metrics;
pub mod notice;
pub mod package;
pub mod page;
pub mod patch;
pub mod paths;
pub mod policy;
pub mod progress;
pub mod pull_request;
pub mod question;
pub mod remediation;
pub mod repair;
pub mod repo_config;
pub mod report;
pub mod roadmap;
pub mod schedule;
pub mod score;
pub mod settings;
pub mod source;
pub mod stage;
pub mod suppression;
pub mod tally;
pub mod target;
pub mod text;
pub mod time;
pub mod trace;
pub mod weakness;

/// A stored or typed word that is none of an enum's values.
#[derive(Debug, thiserror::Error)]
#[error("`{found}` is not one of: {expected}")]
pub struct UnknownWord {
    pub found: String,
    pub expected: String,
}
