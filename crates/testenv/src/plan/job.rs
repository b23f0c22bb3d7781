//! What a CI system runs, in one form for all of them.

use super::needs::Service;
use super::values::Variables;

pub const MAX_JOBS: usize = 100;

/// One job of a CI system, or what a task runner does in its place.
#[derive(Default)]
pub struct Job {
    pub source: String,
    pub name: String,
    pub env: Variables,
    pub services: Vec<Service>,
    pub steps: Vec<Step>,
    /// Of the project's own runtime.
    pub versions: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Step {
    /// From the top of the repository.
    pub folder: String,
    pub script: String,
    pub env: Variables,
}

pub(super) const MAX_STEPS: usize = 100;
