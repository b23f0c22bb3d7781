//! A code rule: an ast-grep rule, with what its `metadata` tells nightmend.

use std::collections::BTreeMap;

use nightmend_core::Severity;
use nightmend_core::text::{one_line, root_cause};
use serde::Deserialize;

use crate::Language;
use crate::flow::Flow;

/// Words that a file must contain, in any letter case: one from each list.
pub type Needs = Vec<Vec<String>>;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct BadRule(pub String);

impl BadRule {
    pub(crate) fn because(error: &(dyn std::error::Error + 'static)) -> Self {
        Self(one_line(root_cause(error).lines().next().unwrap_or_default(), 300))
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct Rule {
    pub id: String,
    pub language: Language,
    #[serde(default)]
    pub message: String,
    /// What to do about it.
    #[serde(default)]
    pub note: String,
    #[serde(default)]
    severity: ast_grep_config::Severity,
    #[serde(default)]
    pub files: Vec<String>,
    #[serde(default)]
    pub ignores: Vec<String>,
    #[serde(default)]
    pub metadata: Metadata,
    /// The YAML document that it was read from.
    #[serde(skip)]
    pub yaml: String,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub cwe: Option<String>,
    severity: Option<Severity>,
    /// Each is a list of words with `|` between them.
    needs: Vec<String>,
    /// Regular expressions that a file with those words must match too, to be worth parsing.
    pub sift: Vec<String>,
    /// What must hold of each of these metavariables that a match binds.
    pub(crate) flow: BTreeMap<String, Flow>,
    /// A match is set aside unless one of these words, with `|` between them, is in its statement
    /// or its function's name.
    pub(crate) context: Option<String>,
    /// And it is set aside if one of these is there, or in its file's path.
    pub(crate) excuses: Option<String>,
    /// Or if one of these is in the condition of an `if` around it.
    pub(crate) switches: Option<String>,
    pub offending: Vec<String>,
    pub innocent: Vec<String>,
}

impl Rule {
    /// The rules of a file that are not switched off. Their patterns are not compiled yet.
    pub fn read_all(file: &str) -> Result<Vec<Self>, BadRule> {
        let is_blank = |yaml: &&str| {
            yaml.lines().all(|line| matches!(line.trim().chars().next(), None | Some('#')))
        };
        let documents = file
            .strip_prefix("---\n")
            .unwrap_or(file)
            .split("\n---")
            .filter(|yaml| !is_blank(yaml));
        let mut rules = documents.map(Self::read).collect::<Result<Vec<_>, _>>()?;
        rules.retain(|rule| rule.severity != ast_grep_config::Severity::Off);
        Ok(rules)
    }

    pub fn read(yaml: &str) -> Result<Self, BadRule> {
        let rule: Self =
            ast_grep_config::from_str(yaml).map_err(|error| BadRule::because(&error))?;
        Ok(Self { yaml: yaml.to_owned(), ..rule })
    }

    pub fn severity(&self) -> Severity {
        self.metadata.severity.unwrap_or(match self.severity {
            ast_grep_config::Severity::Error => Severity::High,
            ast_grep_config::Severity::Warning => Severity::Medium,
            ast_grep_config::Severity::Info => Severity::Low,
            _ => Severity::Info,
        })
    }

    /// Whether it matches nothing but a request's data, so that its severity allows for that already.
    pub fn asks_for_request(&self) -> bool {
        self.metadata.flow.values().any(|flow| {
            matches!(
                flow,
                Flow::Request | Flow::RequestFirst | Flow::BuiltFromRequest | Flow::Markup
            )
        })
    }

    /// Whether what it matches is harmless unless someone else chooses the value.
    pub fn needs_an_attacker(&self) -> bool {
        self.metadata
            .flow
            .values()
            .any(|flow| matches!(flow, Flow::Varying | Flow::Built | Flow::Sql))
    }

    /// Whether one of its `excuses` is in this text.
    pub fn is_excused_by(&self, text: &str) -> bool {
        self.metadata.excuses.as_ref().is_some_and(|words| has_one_of(text, words))
    }

    pub fn needs(&self) -> Needs {
        self.metadata.needs.iter().map(|list| alternatives(list)).collect()
    }
}

/// The words of a list that has `|` between them, in lower case.
pub fn alternatives(list: &str) -> Vec<String> {
    let words = list.split('|').map(str::trim).filter(|word| !word.is_empty());
    words.map(str::to_ascii_lowercase).collect()
}

/// `words` have `|` between them. Letter case does not count.
pub(crate) fn has_one_of(text: &str, words: &str) -> bool {
    let text = text.to_lowercase();
    alternatives(words).iter().any(|word| text.contains(&word.to_lowercase()))
}
