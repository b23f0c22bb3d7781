//! The rules by which records change. The store loads the records, calls one of these, and saves.

mod codefix;
mod decision;
#[cfg(test)]
mod fixtures;
mod lease;
mod publishing;
mod remediation;
mod scan;
mod status;

pub use codefix::FixResult;
pub use lease::{CRASHES_OF_A_SUSPECT, LeaseEnd};
pub use scan::{Reconciled, reconcile};
pub use status::WorkState;
