//! What a tool call comes to.

use nightmend_core::text::head_and_tail;

use crate::AgentError;
use crate::record::About;

pub(crate) const MAX_RESULT_LEN: usize = 20_000;

pub(crate) struct ToolOutput {
    pub text: String,
    pub about: About,
}

/// Why a call came to nothing, in FastFix's codes. It is for the model to put right.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub code: &'static str,
    pub message: String,
    pub about: About,
}

pub(crate) type Answer = Result<ToolOutput, Refusal>;

/// What ends an action early.
pub(crate) enum ActionError {
    /// An answer to the model, and no error of the job.
    Refused(Refusal),
    Job(AgentError),
}

impl From<Refusal> for ActionError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl<E: Into<AgentError>> From<E> for ActionError {
    fn from(error: E) -> Self {
        Self::Job(error.into())
    }
}

pub(crate) fn refuse<T>(code: &'static str, message: impl Into<String>) -> Result<T, ActionError> {
    Err(Refusal::new(code, message).into())
}

impl ToolOutput {
    pub fn new(text: &str) -> Self {
        Self::cut(text, MAX_RESULT_LEN)
    }

    pub fn cut(text: &str, most: usize) -> Self {
        let kept = &text[..text.floor_char_boundary(most)];
        let rest = if kept.len() < text.len() {
            format!("\n[{} more characters; ask for less]", text.len() - kept.len())
        } else {
            String::new()
        };
        Self { text: format!("{}{rest}", kept.replace('\0', " ")), about: About::Other }
    }
}

impl Refusal {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self {
            code,
            message: head_and_tail(&message.into().replace('\0', " "), MAX_RESULT_LEN / 2),
            about: About::Other,
        }
    }
}
