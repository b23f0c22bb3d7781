//! How a campaign mends each repository.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::repair::RepairRequest;

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("{0}")]
pub struct BadPlan(pub String);

pub(super) fn require(holds: bool, problem: &str) -> Result<(), BadPlan> {
    holds.then_some(()).ok_or_else(|| BadPlan(problem.to_owned()))
}

word_enum! {
    #[derive(Default)]
    RemedyKind {
        /// An upgrade or a built-in codemod, whichever each finding has.
        #[default]
        Automatic = "automatic",
        Upgrade = "upgrade",
        Codemod = "codemod",
        Script = "script",
        Agent = "agent",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Remedy {
    /// `rule`, `script` and `instruction` each imply theirs.
    pub kind: RemedyKind,
    /// ast-grep rules with a `fix`, in place of the built-in codemods.
    pub rule: String,
    pub script: String,
    pub instruction: String,
    /// These must fail before the change, and pass after it.
    pub tests: Vec<String>,
}

impl Remedy {
    /// Whether it needs no finding to work from.
    pub(super) fn is_own(&self) -> bool {
        !self.rule.is_empty() || matches!(self.kind, RemedyKind::Script | RemedyKind::Agent)
    }

    pub(super) fn tidy(&mut self) -> Result<(), BadPlan> {
        let mut implied = Vec::new();
        for (text, kind, name, longest) in [
            (&mut self.rule, RemedyKind::Codemod, "rule", 64_000),
            (&mut self.script, RemedyKind::Script, "script", 64_000),
            (&mut self.instruction, RemedyKind::Agent, "instruction", RepairRequest::MAX_ISSUE_LEN),
        ] {
            *text = if text.trim().is_empty() { String::new() } else { text.replace("\r\n", "\n") };
            require(
                text.len() <= longest && !text.contains('\0'),
                &format!("the {name} is past the limit of {longest} bytes, or is not text"),
            )?;
            implied.extend(Some(kind).filter(|_| !text.is_empty()));
        }
        if self.kind == RemedyKind::Automatic {
            self.kind = implied.first().copied().unwrap_or_default();
        }
        require(
            implied.iter().all(|kind| *kind == self.kind),
            "a campaign has one remedy: an upgrade, a codemod or `rule`, a `script`, or an `instruction` to the agent",
        )?;
        require(
            self.kind != RemedyKind::Script || !self.script.is_empty(),
            "that remedy needs a `script`",
        )?;
        require(
            self.tests.len() <= 20
                && self.tests.iter().all(|test| (1..=400).contains(&test.trim().len())),
            "name at most 20 `tests`, each in 1 to 400 characters",
        )?;
        require(
            self.tests.is_empty() || self.is_own(),
            "`tests` go with a rule, a script or the agent",
        )
    }
}
