use nightmend_core::Fault;

#[derive(Debug, Clone, thiserror::Error)]
pub enum EnvError {
    /// A fact about the repository, the patch or the toolchain. Trying again would not help.
    #[error("{0}")]
    Blocked(String),
    #[error(transparent)]
    Fault(#[from] Fault),
}

pub type Result<T, E = EnvError> = std::result::Result<T, E>;
