//! Language models of several providers behind one call, which is paid for before it is made.

mod conversation;
mod exchange;
mod failure;
#[cfg(any(test, feature = "fake"))]
pub mod fake;
mod history;
mod model;
mod price;
mod route;
mod script;
mod sigv4;
#[cfg(test)]
mod tests;
mod wire;

pub use conversation::{
    Block, Ending, Message, Reply, Request, Role, Schema, ToolCall, ToolResult, Usage,
};
pub use model::Model;
use nightmend_core::{Fault, Unaffordable};

#[derive(Debug, Clone, thiserror::Error, PartialEq, Eq)]
pub enum LlmError {
    /// Trying again cannot help. Names the cause and the next step.
    #[error("{0}")]
    Misconfigured(String),
    /// Every try failed, the fallback's too.
    #[error("{0}")]
    Outage(String),
    #[error("the conversation does not fit in the model's context window")]
    TooLong,
    #[error("{0}")]
    OverBudget(String),
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl From<Unaffordable> for LlmError {
    fn from(refusal: Unaffordable) -> Self {
        match refusal {
            Unaffordable::OverBudget(why) => Self::OverBudget(why),
            Unaffordable::Fault(fault) => Self::Fault(fault),
        }
    }
}
