//! The model's repair loop and its tools. Start at [`run`].
//!
//! The model works in a copy of the repository that has no secrets. The gates judge the real one.

mod actions;
mod answer;
mod draft;
pub mod eval;
mod paths;
mod projection;
mod prompt;
mod record;
mod redacted;
mod review;
mod run;
mod state;
mod tools;
mod validator;

use nightmend_core::{
    Checked, Fault, Finding, Remediation, RepairReport, RepairRequest, Stop, Subject, ToolSet,
};
use nightmend_git::GitError;
use nightmend_verify::{Verifier, VerifyError};

pub use paths::Editable;
pub use run::repair;

pub struct Task<'a> {
    pub request: &'a RepairRequest,
    pub verifier: &'a Verifier<'a>,
    pub tool_set: ToolSet,
    /// A person decides on each edit.
    pub review: bool,
    pub remediation: Option<&'a Remediation>,
    /// The findings that must go.
    pub claimed: Vec<&'a Finding>,
    /// An upgrade that broke the tests, for the calling code to be adapted to.
    pub upgrade: Option<&'a Checked>,
}

impl Task<'_> {
    /// The tests that a person named.
    fn required_tests(&self) -> &[String] {
        match &self.request.subject {
            Subject::Defect { tests, .. } => tests,
            Subject::Remediation { .. } => &[],
        }
    }

    /// No scanner can be run again to show that it is fixed.
    fn needs_a_test(&self) -> bool {
        self.claimed.is_empty()
    }

    /// Where other scanners' findings lead.
    fn start(&self) -> &[nightmend_core::CodePlace] {
        self.remediation.map_or(&[], |remediation| &remediation.start)
    }

    fn is_diagnosis(&self) -> bool {
        matches!(self.request.subject, Subject::Defect { diagnose: true, .. })
    }
}

pub struct Repaired {
    /// What is offered, or else a draft whose gates failed, to show why.
    pub checked: Option<Checked>,
    pub report: RepairReport,
    /// The provider was down, so carrying on later may help.
    pub may_recover: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    #[error(transparent)]
    Verify(#[from] VerifyError),
    #[error("the job must wait")]
    Stop(Stop),
}

impl From<Fault> for AgentError {
    fn from(fault: Fault) -> Self {
        Self::Verify(fault.into())
    }
}

impl From<GitError> for AgentError {
    fn from(error: GitError) -> Self {
        Self::Verify(error.into())
    }
}

type Result<T, E = AgentError> = std::result::Result<T, E>;
