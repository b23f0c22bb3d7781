//! What a project has decided about scanning and publishing. It is stored, so it holds on every worker.

use std::collections::BTreeMap;

use nightmend_core::hold::{Hold, KEEP, RELEASE};
use nightmend_core::text::first_few;
use nightmend_core::time::{DAY, Millis};
use nightmend_core::{Checked, Question, Severity, Verdict};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::repo_config::TestConfig;
use crate::settings::{Additions, Settings};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// A secret quarantines too, and a critical finding waits for a person before any fix.
    pub strict: bool,
    /// Whether the suppressions in a repository's `nightmend.toml` count.
    pub suppressions: bool,
    /// Open pull requests for approved candidates. Until then nightmend only reports.
    pub publish: bool,
    pub branch_prefix: String,
    pub author_name: String,
    pub author_email: String,
    pub sign_off: bool,
    /// With the workers' `publish.signing_key`.
    pub sign_commits: bool,
    pub labels: Vec<String>,
    pub draft: bool,
    /// Ask the owners that CODEOWNERS names for a review.
    pub request_reviews: bool,
    pub max_open_per_repository: u32,
    /// New pull requests, across the project.
    pub max_per_hour: u32,
    /// Approve verified upgrades in a person's place.
    pub auto_approve: bool,
    /// Even those that leave a major version.
    pub auto_approve_major: bool,
    /// What those approvals are recorded under.
    pub auto_approve_name: String,
    /// A person accepts or rejects each of the agent's edits as it works.
    pub review_edits: bool,
    /// One of the workers' `model.choices`, in place of their `model.name`.
    pub model: String,
    /// One of the workers' `git.named`, in place of their own credential for its host.
    pub credential: String,
    /// Where work that belongs to no repository is fixed: a URL, or `owner/name`.
    pub default_repository: String,
    /// That repository's branch to scan and mend, if not its default one.
    pub default_branch: String,
    /// What models may cost the project in one night.
    pub night_usd: f64,
    /// The same for models with no known price.
    pub night_tokens: u64,
    /// Each triage pulls the repository's Dependabot and code-scanning alerts from GitHub.
    pub pull_alerts: bool,
    /// The repository that serves each host. A `*` stands for anything, and the longest pattern wins.
    pub hosts: BTreeMap<String, String>,
    /// The team for each pattern of repositories, where CODEOWNERS names nobody.
    pub owners: BTreeMap<String, String>,
    /// For each pattern of repositories, a `[test]` table that overrides their own.
    pub tests: BTreeMap<String, TestConfig>,
    /// By severity, the days from finding a flaw to when its fix is due.
    #[schema(value_type = BTreeMap<String, u16>)]
    pub due_days: BTreeMap<Severity, u16>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            strict: false,
            suppressions: true,
            publish: false,
            branch_prefix: "nightmend/".into(),
            author_name: "nightmend".into(),
            author_email: "nightmend@localhost".into(),
            sign_off: false,
            sign_commits: false,
            labels: Vec::new(),
            draft: false,
            request_reviews: false,
            max_open_per_repository: 5,
            max_per_hour: 20,
            auto_approve: false,
            auto_approve_major: false,
            auto_approve_name: "verified upgrades".into(),
            review_edits: false,
            model: String::new(),
            credential: String::new(),
            default_repository: String::new(),
            default_branch: String::new(),
            night_usd: 50.0,
            night_tokens: 20_000_000,
            pull_alerts: false,
            hosts: BTreeMap::new(),
            owners: BTreeMap::new(),
            tests: BTreeMap::new(),
            due_days: [
                (Severity::Critical, 7),
                (Severity::High, 30),
                (Severity::Medium, 90),
                (Severity::Low, 180),
            ]
            .into(),
        }
    }
}

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("{0}")]
pub struct BadPolicy(String);

impl Policy {
    /// This policy with some of its keys changed. A table takes new entries, and loses those set to null.
    pub fn with(
        &self,
        changes: &serde_json::Map<String, serde_json::Value>,
    ) -> Result<Self, BadPolicy> {
        let mut all = serde_json::json!(self);
        let mut policy = self.clone();
        for (key, value) in changes {
            let name = nightmend_core::text::one_line(key, 60);
            let Some(slot) = all.get_mut(key) else {
                let known = all.as_object().into_iter().flat_map(|all| all.keys());
                let nearest = known
                    .min_by_key(|known| strsim::levenshtein(known, &name))
                    .map_or("", String::as_str);
                return Err(BadPolicy(format!(
                    "`{name}` is not part of a policy; did you mean `{nearest}`?"
                )));
            };
            match (slot, value) {
                (serde_json::Value::Object(table), serde_json::Value::Object(entries)) => {
                    table.extend(entries.clone());
                    table.retain(|_, value| !value.is_null());
                }
                (slot, _) => *slot = value.clone(),
            }
            policy = Self::deserialize(&all)
                .map_err(|error| BadPolicy(format!("`{name}` has a bad value: {error}")))?;
        }
        policy.check().map(|()| policy)
    }

    fn check(&self) -> Result<(), BadPolicy> {
        let part = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let prefix = self.branch_prefix.strip_suffix(['/', '-']).unwrap_or_default();
        let plain = |text: &String| {
            (1..=100).contains(&text.trim().len())
                && !text.contains(|c: char| c.is_control() || "<>".contains(c))
        };
        let texts = [&self.author_name, &self.author_email, &self.auto_approve_name];
        let problem = if prefix.len() > 60 || !prefix.split('/').all(part) {
            "`branch_prefix` is up to 60 letters, digits, dashes and slashes, and ends in a slash or a dash"
        } else if !texts.into_iter().chain(&self.labels).all(plain) || self.labels.len() > 20 {
            "names, the address and up to 20 labels are each 1 to 100 characters on one line, without < or >"
        } else if self.credential.len() > 32
            || !(self.credential.is_empty() || part(&self.credential))
        {
            "`credential` is the name of one of the workers' `git.named`, of up to 32 letters, digits and dashes; it is never the token itself"
        } else if self.default_branch.len() > 200
            || self.default_branch.contains("..")
            || !(self.default_branch.is_empty() || self.default_branch.split(['/', '.']).all(part))
        {
            "`default_branch` is up to 200 letters, digits, dots, dashes and slashes"
        } else if [&self.model, &self.default_repository]
            .iter()
            .any(|name| name.len() > 1_000 || name.contains(char::is_whitespace))
        {
            "`model` and `default_repository` are each up to 1,000 characters, with no space"
        } else if !(0.0..=1e9).contains(&self.night_usd) {
            "`night_usd` is a number of dollars, from 0 up"
        } else if [&self.hosts, &self.owners].iter().any(|table| {
            table.len() > 5_000
                || table.iter().any(|(key, value)| {
                    [key, value].iter().any(|text| !(1..=1_000).contains(&text.len()))
                })
        }) {
            "`hosts` and `owners` each take up to 5,000 entries, of 1 to 1,000 characters a side"
        } else if serde_json::json!(self.tests).to_string().len() > 1_000_000 {
            "`tests` takes up to 1 MB in all"
        } else {
            return Ok(());
        };
        Err(BadPolicy(problem.to_owned()))
    }

    /// The location of the repository that serves a host.
    pub fn server_of(&self, host: &str) -> Option<&str> {
        best_fit(&self.hosts, host).map(String::as_str)
    }

    pub fn owner_of(&self, location: &str) -> Option<&str> {
        best_fit(&self.owners, location).map(String::as_str)
    }

    pub fn due(&self, severity: Severity, opened_at: Millis) -> Option<Millis> {
        self.due_days.get(&severity).map(|days| opened_at + Millis::from(*days) * DAY)
    }

    /// The name under which it approves an upgrade that plain code made, if it does.
    pub fn approver_of(&self, upgrade: &Checked) -> Option<String> {
        let approves = self.auto_approve
            && upgrade.verdict == Verdict::Verified
            && !upgrade.moves.iter().any(|moved| moved.forced || moved.ships_untried())
            && (self.auto_approve_major || !upgrade.moves.iter().any(|moved| moved.major));
        approves.then(|| format!("policy: {}", self.auto_approve_name))
    }

    /// The one branch of a slot. The hash keeps apart slots that differ only in odd characters.
    pub fn branch_for(&self, slot: &str) -> String {
        let words: Vec<&str> = slot
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let name: String = words.join("-").to_lowercase().chars().take(50).collect();
        format!("{}{name}-{}", self.branch_prefix, &nightmend_core::digest::key([slot])[..6])
    }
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
            key: nightmend_core::digest::key(&keys),
            summary: format!("{repository} is {state}: {reasons}"),
            choices: vec![RELEASE.to_owned(), KEEP.to_owned()],
            detail: serde_json::json!({"holds": holds}),
            holds: keys,
        })
    }
}

/// What the project's policy and the operator have said of one repository.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Central {
    pub test: TestConfig,
    pub additions: Additions,
}

impl Central {
    pub fn of(settings: &Settings, policy: &Policy, location: &str) -> Self {
        Self {
            test: best_fit(&policy.tests, location).cloned().unwrap_or_default(),
            additions: best_fit(&settings.toolchains.repositories, location)
                .cloned()
                .unwrap_or_default(),
        }
    }
}

fn best_fit<'a, T>(table: &'a BTreeMap<String, T>, name: &str) -> Option<&'a T> {
    let fitting = table
        .iter()
        .filter(|(pattern, _)| nightmend_core::wildcard::matches_in_any_case(pattern, name));
    fitting.max_by_key(|(pattern, _)| pattern.replace('*', "").len()).map(|(_, value)| value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with(changes: serde_json::Value) -> Result<Policy, String> {
        Policy::default().with(changes.as_object().unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_prefix_cannot_reach_other_branches() {
        for prefix in ["", "/", "main", "../", "a b/", "-x/", "a//", "refs/heads/../"] {
            assert!(with(json!({"branch_prefix": prefix})).is_err(), "{prefix}");
        }
        let branch =
            with(json!({"branch_prefix": "bots/deps-"})).unwrap().branch_for("../Web App/uv.lock");
        assert!(branch.starts_with("bots/deps-web-app-uv-lock-"), "{branch}");
    }

    #[test]
    fn slips_are_named() {
        assert!(with(json!({"publsh": true})).unwrap_err().contains("did you mean `publish`"));
        assert!(with(json!({"draft": "yes"})).unwrap_err().contains("`draft`"));
        assert!(with(json!({"author_name": "a\nCo-authored-by: b"})).is_err());
    }
}
