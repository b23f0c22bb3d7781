//! Quarantines and holds: content that waits for a person before any work is done on it.

use serde::{Deserialize, Serialize};

pub const RELEASE: &str = "release";
pub const KEEP: &str = "keep";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    /// Names the exact content, so that releasing it releases nothing else.
    pub key: String,
    pub reason: String,
    /// Nothing may run. Otherwise only the planning of fixes waits.
    pub quarantines: bool,
}
