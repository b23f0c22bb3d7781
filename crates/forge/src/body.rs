//! The title, body and commit message of a pull request. Code writes them from stored results.

use nightmend_core::text::count;
use nightmend_core::{
    Approval, Candidate, Exercised, Finding, FindingKind, Gate, GateName, Outcome, Remediation,
    RemediationType, Verdict,
};

use crate::markup::{code, plain};

/// In bytes, for each of the four long lists. Together they stay under GitHub's 65,536 characters.
const LIST_LIMIT: usize = 12_000;
const MANNERS: &str = "Push to this branch and nightmend will not overwrite it. \
    Close this unmerged and it will not offer these fixes again, unless they change.";

pub struct PullText {
    pub title: String,
    pub body: String,
    /// The commit's, without trailers.
    pub message: String,
}

/// What a pull request is written from.
pub struct Facts<'a> {
    pub candidate: &'a Candidate,
    pub approval: &'a Approval,
    /// Most urgent first.
    pub remediations: &'a [Remediation],
    /// Those that the candidate claims to fix.
    pub findings: &'a [Finding],
}

/// Lets an installation that has lost its records know its own patch again.
pub fn marker(patch_sha256: &str) -> String {
    format!("<!-- nightmend patch {patch_sha256} -->")
}

impl Facts<'_> {
    /// To name a secret's kind or place would point every reader at the history that still holds it.
    fn is_discreet(&self) -> bool {
        self.findings.iter().any(|finding| finding.kind == FindingKind::Secret)
            || self
                .remediations
                .iter()
                .any(|remediation| remediation.remediation_type == RemediationType::SecretRotation)
    }

    fn title(&self) -> String {
        if self.is_discreet() {
            "Tidy configuration".to_owned()
        } else {
            plain(&self.candidate.title, 120)
        }
    }

    pub fn fix(&self) -> PullText {
        let checked = &self.candidate.checked;
        let (title, cleared) = (self.title(), count(checked.findings.len(), "finding"));
        let effect = if let Some(name) =
            self.candidate.campaign.as_ref().filter(|_| !self.is_discreet())
        {
            let clears = (!checked.findings.is_empty()).then(|| format!(", and clears {cleared}"));
            format!("is part of the campaign {}{}", code(name, 64), clears.unwrap_or_default())
        } else if checked.findings.is_empty() {
            "addresses a reported defect".to_owned()
        } else {
            format!("clears {cleared}")
        };
        let standing = match checked.verdict {
            Verdict::Verified => "**Verified:** the tests that passed before it pass with it, in a sandbox.".to_owned(),
            _ => "**Not verified:** it was approved though no test vouches for it. See what was not checked, below.".to_owned(),
        };
        let sections = [
            format!("This change {effect}. {standing}\n"),
            section("Before you merge", self.notes()),
            section("What was wrong", self.flaws()),
            section("What changed", self.changes()),
            section("What was checked", self.gates(|outcome| *outcome == Outcome::Passed)),
            section("What was not checked", self.unchecked()),
            section("Left out", self.left_out()),
            format!(
                "{}\n\n{MANNERS}\n\n{}\n",
                self.signature("Approved"),
                marker(&checked.patch_sha256)
            ),
        ];
        let message = format!(
            "{title}\n\nClears {cleared}; {} by nightmend.\nApproved by {}.\n",
            checked.verdict,
            plain(&self.approval.actor, 100)
        );
        PullText {
            title,
            body: sections
                .into_iter()
                .filter(|text| !text.is_empty())
                .collect::<Vec<_>>()
                .join("\n"),
            message,
        }
    }

    /// `merged` links to the pull request that is undone.
    pub fn revert(&self, merged: &str) -> PullText {
        let (title, returning) = (
            format!("Revert \"{}\"", self.title()),
            count(self.candidate.checked.findings.len(), "finding"),
        );
        let body = format!(
            "This undoes {merged}, so the {returning} that it cleared will return. No gate was run on it.\n\n{}\n",
            self.signature("Rollback approved")
        );
        let message =
            format!("{title}\n\nRollback approved by {}.\n", plain(&self.approval.actor, 100));
        PullText { title, body, message }
    }

    fn signature(&self, what: &str) -> String {
        let Approval { actor, note, patch_sha256, .. } = self.approval;
        let note = if note.is_empty() || self.is_discreet() {
            String::new()
        } else {
            format!(" Note: {}", code(note, 500))
        };
        format!(
            "{what} by {} for candidate `{}`, patch {}.{note}",
            code(actor, 100),
            self.candidate.id,
            code(patch_sha256.get(..12).unwrap_or_default(), 12)
        )
    }

    fn notes(&self) -> Vec<String> {
        let Candidate { id, notes, repair, .. } = self.candidate;
        let written_by = repair.iter().map(|repair| {
            format!(
                "A language model, {}, wrote it. Read it as you would a stranger's.",
                code(&repair.model, 100)
            )
        });
        match self.is_discreet() && !notes.is_empty() {
            true => written_by
                .chain([format!(
                    "It needs steps outside the repository; `nightmend show {id}` lists them."
                )])
                .collect(),
            false => written_by.chain(notes.iter().take(10).map(|note| code(note, 300))).collect(),
        }
    }

    fn flaws(&self) -> Vec<String> {
        let public = |finding: &&Finding| finding.kind != FindingKind::Secret;
        let describe = |remediation: &Remediation| {
            let findings: Vec<&Finding> = self
                .findings
                .iter()
                .filter(public)
                .filter(|finding| remediation.findings.contains(&finding.fingerprint))
                .collect();
            let subject = findings.first()?.package_name().unwrap_or(&findings[0].path);
            let parts: Vec<String> = remediation
                .breakdown
                .iter()
                .map(|part| format!("{} for {}", part.points, code(&part.evidence, 60)))
                .collect();
            let mut line = format!(
                "{}, score {} ({})",
                code(subject, 100),
                remediation.score,
                parts.join(" + ")
            );
            for finding in findings.iter().take(8) {
                let name = finding
                    .aliases
                    .iter()
                    .find(|alias| alias.starts_with("CVE-"))
                    .unwrap_or(&finding.rule);
                line += &format!(
                    "\n  - {}, {}: {}",
                    code(name, 60),
                    finding.severity,
                    code(&finding.title, 160)
                );
            }
            if findings.len() > 8 {
                line += &format!("\n  - and {} more", findings.len() - 8);
            }
            Some(line)
        };
        self.remediations.iter().filter_map(describe).collect()
    }

    fn changes(&self) -> Vec<String> {
        let checked = &self.candidate.checked;
        let mut moves: Vec<_> = checked.moves.iter().collect();
        moves.sort_by_key(|moved| (!moved.clears, !moved.major));
        let moves = moves.into_iter().map(|moved| {
            let (from, to) = (code(&moved.from.join(", "), 100), code(&moved.to.join(", "), 100));
            let change = match (from.is_empty(), to.is_empty()) {
                (true, _) => format!("added at {to}"),
                (_, true) => format!("{from} removed"),
                _ => format!("{from} → {to}"),
            };
            let remarks = Vec::from_iter(
                moved.major.then_some("**a new major version**").into_iter().chain(moved.remarks()),
            );
            let remark = if remarks.is_empty() {
                String::new()
            } else {
                format!(" ({})", remarks.join("; "))
            };
            format!("{} {change}{remark}", code(&moved.package, 100))
        });
        let files = checked.files.iter().filter(|_| !self.is_discreet());
        moves
            .chain(files.map(|file| {
                format!("{}: +{} −{}", code(&file.path, 200), file.added_lines, file.deleted_lines)
            }))
            .collect()
    }

    fn gates(&self, wanted: fn(&Outcome) -> bool) -> Vec<String> {
        let gates = self.candidate.checked.gates.iter().filter(|gate| wanted(&gate.outcome));
        gates.map(|gate| self.gate(gate)).collect()
    }

    fn gate(&self, gate: &Gate) -> String {
        let counts = gate.run.as_ref().filter(|_| gate.name != GateName::Lint).map(|run| {
            format!(
                " ({} passed, {} failed, {} skipped)",
                run.passed_count, run.failed_count, run.skipped_count
            )
        });
        let detail = if self.is_discreet() {
            String::new()
        } else {
            format!(": {}", code(&gate.detail, 400))
        };
        format!(
            "{} {}{}{detail}",
            gate.name.as_str().replace('_', " "),
            gate.outcome,
            counts.unwrap_or_default()
        )
    }

    fn unchecked(&self) -> Vec<String> {
        let checked = &self.candidate.checked;
        let mut lines = self.gates(|outcome| *outcome != Outcome::Passed);
        lines.extend(match checked.exercised {
            Exercised::Yes => None,
            Exercised::Partly => Some("The tests ran only part of what changed.".to_owned()),
            Exercised::No if checked.moves.is_empty() => {
                Some("**No test ran the changed lines.**".to_owned())
            }
            Exercised::No => Some("**No test loaded the packages that it fixes.**".to_owned()),
            Exercised::Unknown => Some("Whether the tests call the code that changed.".to_owned()),
        });
        lines.push(format!(
            "Toolchains other than {}, and anything that needs a network or a service that the gates do not name.",
            code(&checked.toolchain, 200)
        ));
        lines
    }

    fn left_out(&self) -> Vec<String> {
        let lines = self.candidate.left_out.iter().filter(|_| !self.is_discreet());
        lines
            .map(|left| {
                format!(
                    "{}: {}",
                    code(&format!("{} {}", left.package, left.version), 120),
                    code(&left.reason, 300)
                )
            })
            .collect()
    }
}

fn section(heading: &str, items: Vec<String>) -> String {
    if items.is_empty() {
        return String::new();
    }
    let mut text = format!("### {heading}\n\n");
    for (shown, item) in items.iter().enumerate() {
        if text.len() + item.len() > LIST_LIMIT {
            return text + &format!("- and {} more\n", items.len() - shown);
        }
        text += &format!("- {item}\n");
    }
    text
}

/// The comment that says why nightmend closes a pull request.
pub fn closing_comment(reason: &str, said_by_a_person: Option<&Approval>) -> String {
    let words = said_by_a_person.map(|decision| {
        format!(" By {}. {}", code(&decision.actor, 100), code(&decision.note, 500))
    });
    format!("Closing this: {reason}.{}", words.unwrap_or_default()).trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use nightmend_core::Decision;
    use serde_json::{from_value, json};

    use super::*;

    fn written(kind: &str, text: &str, copies: usize) -> PullText {
        let many = |one: serde_json::Value| vec![one; copies];
        let candidate: Candidate = from_value(json!({
            "id": "c", "project": "p", "repository": "r", "state": "approved", "title": text, "slot": "s", "remediations": [],
            "left_out": many(json!({"remediation": "r", "package": text, "version": "1", "reason": text})),
            "base": "t", "revision": "u", "diff": "", "patch_sha256": "", "findings": ["f"], "named_tests": [], 
            "moves": [{"package": "held", "from": ["1"], "to": ["2"], "clears": true, "major": false, "exercised": "no", "forced": true}],
            "files": many(json!({"path": text, "added_lines": 1, "deleted_lines": 1})),
            "gates": [{"name": "resolved", "outcome": "passed", "detail": text}],
            "verdict": "verified", "reason": text, "exercised": "unknown", "toolchain": "", "manifest_sha256": "", "created_at": 0,
        })).unwrap();
        let finding = json!({
            "fingerprint": "f", "kind": kind, "rule": text, "aliases": [], "severity": "high", "title": text,
            "path": text, "line": 1, "cwes": [], "kev": false,
        });
        let approval = Approval::of(&candidate, Decision::Approve, "lead", text);
        Facts {
            candidate: &candidate,
            approval: &approval,
            remediations: &[],
            findings: &[from_value(finding).unwrap()],
        }
        .fix()
    }

    #[test]
    fn a_secret_is_not_named() {
        assert!(written("code", "aws-key in deploy.env", 1).body.contains("deploy.env"));
        let PullText { title, body, message } = written("secret", "aws-key in deploy.env", 1);
        assert!(![title, body, message].concat().contains("deploy.env"));
    }

    #[test]
    fn a_move_says_what_was_forced_and_what_no_test_loaded() {
        let body = written("dependency", "text", 1).body;
        let line = body.lines().find(|line| line.contains("`held`")).unwrap();
        assert!(
            line.contains("forced by an override") && line.contains("not loaded by any test"),
            "{line}"
        );
    }

    #[test]
    fn a_huge_change_fits_and_keeps_its_ending() {
        let PullText { title, body, .. } = written("code", &"#1é".repeat(2_000), 3_000);
        assert!(title.chars().count() <= 255 && body.len() < 65_536, "{}", body.len());
        assert!(body.contains(" more\n") && body.contains("Approved by `lead`"));
    }
}
