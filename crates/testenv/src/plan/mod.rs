//! How to test a project, worked out from what its repository already says.

mod ci;
mod compose;
mod github;
mod job;
mod model;
mod needs;
mod read;
mod repo;
pub mod runners;
mod script;
mod steps;
pub mod values;
mod variables;
mod versions;

pub use model::{Plan, Way};
pub use needs::Service;
pub use repo::{Conventions, Install, Repo, RuntimeNames, TestCommand};
pub use variables::PLACEHOLDER;
pub use versions::RuntimeVersions;
