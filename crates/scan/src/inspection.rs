//! What the scanners make of one file.

use std::collections::HashMap;

use nightmend_core::{Finding, Problem};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inspection {
    pub findings: Vec<Finding>,
    pub problems: Vec<Problem>,
    /// The packages that the file imports.
    pub imports: Vec<String>,
    /// Another try could go otherwise, so this one is not to be kept.
    pub may_differ: bool,
}

/// Tells apart the findings of one file that are otherwise alike, by their order.
#[derive(Default)]
pub(crate) struct Ordinals(HashMap<String, usize>);

impl Ordinals {
    pub fn mark(&mut self, identity: String) -> String {
        let seen = self.0.entry(identity.clone()).or_default();
        *seen += 1;
        format!("{identity} {seen}")
    }
}
