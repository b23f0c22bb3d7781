//! What people set: the operator's settings, a project's policy and a repository's `nightmend.toml`.

mod policy;
mod repo_config;
mod settings;
mod suppression;

pub use policy::*;
pub use repo_config::*;
pub use settings::*;
pub use suppression::*;
