//! What people set: the operator's settings, a project's policy and a repository's `nightmend.toml`.

pub mod policy;
pub mod repo_config;
pub mod settings;
pub mod suppression;
