//! The six gates. `scope`, `resolved` and `no_new_findings` read the trees; the rest need a sandbox.

mod entry;
pub(crate) mod evasion;
pub(crate) mod exercise;
pub(crate) mod failing_first;
pub(crate) mod findings;
mod installed;
pub(crate) mod malicious;
mod new_tests;
pub(crate) mod regression;
pub(crate) mod scope;
mod targeted;
pub(crate) mod tries;
pub(crate) mod variables;
