//! The words of nightmend as types, with their transitions as pure functions. Nothing here does I/O.

#[macro_use]
pub mod words;

pub mod access;
pub mod address;
pub mod budget;
pub mod campaign;
pub mod candidate;
pub mod diff;
pub mod digest;
pub mod event;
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
pub mod package;
pub mod patch;
pub mod paths;
pub mod pull_request;
pub mod question;
pub mod remediation;
pub mod repair;
pub mod report;
pub mod roadmap;
pub mod schedule;
pub mod score;
pub mod source;
pub mod stage;
pub mod target;
pub mod text;
pub mod time;
pub mod trace;
pub mod weakness;
pub mod wildcard;
pub mod workflow;
