//! Why there is no sandbox.

use nightmend_core::Fault;

#[derive(Debug, thiserror::Error)]
pub enum Unavailable {
    #[error("there is no sandbox: bubblewrap is not installed; install the `bubblewrap` package")]
    NotInstalled,
    #[error("the sandbox does not start: {0}; `nightmend doctor` says how to fix it")]
    Broken(String),
    #[error("the Docker sandbox does not start: {0}")]
    Docker(String),
    #[error(transparent)]
    Fault(#[from] Fault),
}
