//! Forges behind two traits in our own words, and the text of pull requests. A kind of forge is one
//! file that implements both, and one line of `registry.rs`.

mod address;
mod api;
pub mod body;
mod codeowners;
mod forge;
mod gitea;
mod github;
mod markup;
mod model;
mod registry;

pub use codeowners::{CodeOwners, Reviewers};
pub use forge::Forge;
pub use model::{ForgeError, Hint, NewPull, Pull, PullStatus, RemoteRepository, Result};
pub use registry::{Connection, Forges, alert_kinds, code_owners, is_signed, webhook_hint};
