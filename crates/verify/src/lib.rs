//! Base and patch in, gates and verdict out. Start at [`Verifier`].

mod baseline;
mod building;
mod claims;
mod cleared;
mod comparison;
pub mod copies;
mod gates;
mod inputs;
mod install;
mod installing;
mod lint;
mod memory;
mod moves;
mod patches;
mod project;
mod revision;
pub mod rewrite;
mod verifier;

use nightmend_core::Fault;
use nightmend_git::GitError;
use nightmend_testenv::EnvError;

pub use claims::Claims;
pub use cleared::cleared;
pub use gates::findings::introduced;
pub use gates::scope::{
    is_closed_to_models, is_own_source, is_sensitive, is_test_path, protection,
};
pub use inputs::{Inputs, is_recent};
pub use installing::repositories_in;
pub use patches::{apply_patch, reverse_patch};
pub use project::BaseProject;
pub use revision::{Revision, Tools};
pub use verifier::{Depth, StopAt, Verifier};

/// Part of the key of every stored result of the gates. Its number rises when their rules change.
pub const GATES_VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+2");

#[derive(Debug, thiserror::Error)]
pub enum VerifyError {
    /// The request cannot be met as it stands.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl From<GitError> for VerifyError {
    fn from(error: GitError) -> Self {
        match error {
            GitError::Fault(fault) => Self::Fault(fault),
            other => Self::Invalid(other.to_string()),
        }
    }
}

pub type Result<T, E = VerifyError> = std::result::Result<T, E>;

/// Splits what is the repository's own doing from a fault of the infrastructure.
pub fn blocked<T>(outcome: Result<T, EnvError>) -> Result<Result<T, String>> {
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(EnvError::Blocked(cause)) => Ok(Err(cause)),
        Err(EnvError::Fault(fault)) => Err(fault.into()),
    }
}
