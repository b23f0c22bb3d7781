//! The main job, as a user meets it: the real binary, package managers and sandbox.

mod bad_input;
mod decisions;
mod example;
mod hostile;
mod runners;
mod scanning;
mod targets;
mod upgrades;
mod verdicts;
mod verify;
