//! Remediations in, patches out: the upgrade search, codemods, scripts and replay.

pub mod codemod;
pub mod package;
pub mod replay;
pub mod script;
pub mod upgrade;

use nightmend_core::text::first_few;
use nightmend_core::{Checked, LeftOut, RemediationId};

/// What a fixer made of some remediations.
#[derive(Default)]
pub struct Outcome {
    /// The best that was found. If nothing passed, a failed try that shows why.
    pub checked: Option<Checked>,
    pub title: String,
    pub notes: Vec<String>,
    /// The remediations that it answers, wholly or in part.
    pub remediations: Vec<RemediationId>,
    pub left_out: Vec<LeftOut>,
    /// This machine lacks something, or a fix is too young. The next run should look again.
    pub is_provisional: bool,
}

impl Outcome {
    /// Its remediations, as left out of a better candidate.
    pub fn as_left_out(&self) -> Vec<LeftOut> {
        let Some(checked) = &self.checked else { return Vec::new() };
        let left_out = self.remediations.iter().map(|id| LeftOut {
            remediation: id.clone(),
            package: first_few(checked.files.iter().map(|file| &file.path), 3),
            version: String::new(),
            reason: checked.reason.clone(),
            broke: false,
        });
        left_out.collect()
    }
}
