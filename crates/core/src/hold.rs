//! Quarantines and holds: content that waits for a person before any work is done on it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::policy::Policy;
use crate::question::Question;
use crate::text::first_few;

pub const RELEASE: &str = "release";
const KEEP: &str = "keep";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    /// Names the exact content, so that releasing it releases nothing else.
    pub key: String,
    pub reason: String,
    /// Nothing may run. Otherwise only the planning of fixes waits.
    pub quarantines: bool,
}

/// What people have decided that bears on a repository's scan.
#[derive(Debug, Clone, Default)]
pub struct ScanPolicy {
    pub strict: bool,
    pub ignore_suppressions: bool,
    /// The keys of the holds that have been answered, and whether each was released.
    pub answered: BTreeMap<String, bool>,
}

impl ScanPolicy {
    pub fn new(policy: &Policy, answered: BTreeMap<String, bool>) -> Self {
        Self { strict: policy.strict, ignore_suppressions: !policy.suppressions, answered }
    }

    pub fn releases(&self, hold: &Hold) -> bool {
        self.answered.get(&hold.key) == Some(&true)
    }

    /// What to ask about these holds. One that a person has kept is raised only `again`.
    pub fn question(&self, repository: &str, holds: &[Hold], again: bool) -> Option<Question> {
        holds.iter().find(|hold| again || !self.answered.contains_key(&hold.key))?;
        let state = if holds.iter().any(|hold| hold.quarantines) { "quarantined" } else { "held" };
        let keys: Vec<String> = holds.iter().map(|hold| hold.key.clone()).collect();
        let reasons = first_few(holds.iter().map(|hold| &hold.reason), 3);
        Some(Question {
            key: crate::digest::key(&keys),
            summary: format!("{repository} is {state}: {reasons}"),
            choices: vec![RELEASE.to_owned(), KEEP.to_owned()],
            detail: serde_json::json!({"holds": holds}),
            holds: keys,
        })
    }
}
