//! The main job, as a user meets it: the real binary, package managers and sandbox.

mod advisories;
mod bad_input;
mod build_files;
mod decisions;
pub mod environments;
mod example;
mod flaws;
mod harder;
mod hostile;
mod in_step;
mod incremental;
mod leaks;
mod limits;
mod managers;
mod outside;
mod quarantine;
mod reach;
mod registries;
mod runners;
mod scanning;
mod stated_limits;
mod targets;
mod unchecked;
mod upgrades;
mod verdicts;
pub mod verify;
mod writers;
