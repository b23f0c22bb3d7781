//! The suites that need services or the built binary. `scripts/test` picks them by module name.

#[macro_use]
mod expect;

mod agent;
mod api;
mod browser;
mod campaign;
mod contract;
mod corpus;
mod deploy;
mod fleet;
mod forge;
mod run;
mod triage;
