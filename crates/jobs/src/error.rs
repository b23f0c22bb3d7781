//! Why a job stopped, and whether it is tried again.

use nightmend_core::{Fault, Lane, Stop};
use nightmend_forge::ForgeError;
use nightmend_git::GitError;
use nightmend_sandbox::Unavailable;
use nightmend_store::StoreError;
use nightmend_verify::VerifyError;

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Forge(#[from] ForgeError),
    #[error(transparent)]
    Verify(#[from] VerifyError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Sandbox(#[from] Unavailable),
    #[error(transparent)]
    Fault(#[from] Fault),
    #[error("{0}")]
    Invalid(String),
    #[error("the job must wait")]
    Stop(Stop),
}

impl JobError {
    /// Whether trying again would not help.
    pub(crate) fn is_hopeless(&self) -> bool {
        match self {
            Self::Git(error) => !matches!(error, GitError::Unreachable { .. } | GitError::Fault(_)),
            Self::Forge(error) => {
                !matches!(error, ForgeError::Unreachable(_) | ForgeError::RateLimited(_))
            }
            Self::Verify(VerifyError::Invalid(_)) | Self::Invalid(_) => true,
            Self::Store(error) => {
                matches!(error, StoreError::NotFound { .. } | StoreError::BrokenSeal(_))
            }
            _ => false,
        }
    }

    pub fn is_disk_full(&self) -> bool {
        match self {
            Self::Git(GitError::Fault(fault))
            | Self::Verify(VerifyError::Fault(fault))
            | Self::Sandbox(Unavailable::Fault(fault))
            | Self::Fault(fault) => fault.is_disk_full,
            other => matches!(other, Self::Store(StoreError::DiskFull)),
        }
    }

    pub(crate) fn into_stop(self, lane: Lane) -> Stop {
        // A person who is waiting would rather hear of a full disk at once.
        let fails = self.is_hopeless() || (lane == Lane::Interactive && self.is_disk_full());
        match self {
            Self::Stop(stop) => stop,
            Self::Forge(ForgeError::RateLimited(wait)) => Stop::Snooze(wait),
            error if fails => Stop::Fail(error.to_string()),
            error => Stop::Retry(error.to_string()),
        }
    }
}
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_retried_unless_a_person_waits_on_a_full_disk() {
        let fails = |error: JobError, lane| matches!(error.into_stop(lane), Stop::Fail(_));
        assert!(fails(JobError::Invalid("no".to_owned()), Lane::Batch));
        assert!(!fails(Fault::disk_full().into(), Lane::Batch));
        assert!(fails(
            VerifyError::from(GitError::from(Fault::disk_full())).into(),
            Lane::Interactive
        ));
        assert!(fails(Fault::from(StoreError::DiskFull).into(), Lane::Interactive));
        // A repository's own output may say the same words.
        assert!(!fails(Fault::new(Fault::disk_full()).into(), Lane::Interactive));
    }
}
