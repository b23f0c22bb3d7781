//! The calls that change the draft or the state. They run one at a time, in order.

use std::time::Instant;

use nightmend_core::text::{count, first_few, one_line};
use nightmend_core::{Account, Files, Gate, GateName, Outcome, Supervisor, Verdict};

use crate::answer::{ActionError, Answer, Refusal, ToolOutput, refuse};
use crate::draft::{Draft, Texts};
use crate::record::About;
use crate::state::{Check, Snapshot, State};
use crate::validator::{Validator, runs_code};
use crate::{Result, Task, review};

pub(crate) enum Action {
    /// `expected` is how often `old` must occur; with none, at least once.
    Replace {
        path: String,
        old: String,
        new: String,
        expected: Option<usize>,
        must_have_read: bool,
    },
    Write {
        path: String,
        content: String,
    },
    Patch(String),
    Shell {
        script: String,
        seconds: u64,
    },
    /// With no check, all three. With tests, they take the place of those named before.
    Validate(Option<Check>, Option<Vec<String>>),
    Diff {
        context_lines: u32,
        max_characters: usize,
    },
    Rollback,
    Submit {
        account: Account,
        changed_files: Vec<String>,
    },
    Reopen(String),
    /// Write, validate and, if that passes, submit.
    Attempt {
        texts: Texts,
        tests: Vec<String>,
        summary: String,
    },
}

/// The draft, and all that the model's actions change or need.
pub(crate) struct Session<'a> {
    pub task: &'a Task<'a>,
    pub supervisor: &'a dyn Supervisor,
    pub draft: Draft<'a>,
    pub validator: Validator<'a>,
    pub state: State,
    /// Since when the time has not been added to the state's.
    pub clock: Instant,
    /// The tool at work, until watchers have heard that it is done.
    pub open_call: Option<String>,
}

type Performed = Result<ToolOutput, ActionError>;

impl Session<'_> {
    pub fn count_time(&mut self) {
        self.state.seconds +=
            std::mem::replace(&mut self.clock, Instant::now()).elapsed().as_secs_f64();
    }

    /// `place` is where its result will stand in the record.
    pub async fn perform(&mut self, action: Action, place: usize) -> Result<Answer> {
        let is_patch = matches!(action, Action::Patch(_));
        let is_edit = is_patch || matches!(action, Action::Replace { .. } | Action::Write { .. });
        match self.dispatch(action, place).await {
            Ok(output) => Ok(Ok(output)),
            Err(ActionError::Job(error)) => Err(error),
            Err(ActionError::Refused(refusal)) => {
                if is_edit {
                    self.state.last_edit_error = Some(refusal.code.to_owned());
                }
                if is_patch && refusal.code != "edit_rejected" {
                    self.state.breaker.fail();
                }
                Ok(Err(refusal))
            }
        }
    }

    async fn dispatch(&mut self, action: Action, place: usize) -> Performed {
        match action {
            Action::Replace { path, old, new, expected, must_have_read } => {
                let (path, text) = self.text_to_edit(&path, must_have_read)?;
                self.edit([(path, replaced(&text, &old, &new, expected)?)].into(), place).await
            }
            Action::Write { path, content } => self.edit([(path, content)].into(), place).await,
            Action::Patch(patch) => self.edit(self.draft.texts_of_patch(&patch)?, place).await,
            Action::Shell { script, seconds } => {
                let (text, failure) = self
                    .validator
                    .shell(&self.draft, &self.state.changed_files, &script, seconds)
                    .await?;
                match failure {
                    None => Ok(ToolOutput::new(&text)),
                    Some(failure) => {
                        refuse("command_failed", format!("the command failed\n{text}\n[{failure}]"))
                    }
                }
            }
            Action::Validate(check, tests) => self.validate(check, tests).await,
            Action::Diff { context_lines, max_characters } => {
                self.state.breaker.reset();
                let diff = self.draft.diff(context_lines)?.text;
                let shown = if diff.is_empty() { "Nothing has changed." } else { &diff };
                Ok(ToolOutput { about: About::Diff, ..ToolOutput::cut(shown, max_characters) })
            }
            Action::Rollback => {
                let undone = self.state.changed_files.clone();
                self.draft.restore("")?;
                self.state.draft.tests.clear();
                self.revise(String::new(), Vec::new());
                Ok(ToolOutput {
                    about: About::Edit(undone),
                    ..ToolOutput::new("Every change is undone.")
                })
            }
            Action::Submit { account, changed_files } => {
                self.submit(account, Some(changed_files)).await
            }
            Action::Reopen(_) if !self.state.missing().is_empty() => refuse(
                "repair_not_ready_to_reopen",
                "the repair is not locked, so you can edit it as it is",
            ),
            Action::Reopen(reason) => {
                self.state.reopen(one_line(&reason, 500));
                Ok(ToolOutput::new(
                    "The repair is open again. Its changes are kept, and must be validated again.",
                ))
            }
            Action::Attempt { texts, tests, summary } => {
                for path in texts.keys().filter(|path| {
                    self.draft.tree.has(path) && !self.state.changed_files.contains(path)
                }) {
                    self.text_to_edit(path, true)?;
                }
                self.edit(texts, place).await?;
                self.validate(None, Some(tests)).await?;
                self.submit(Account { summary, ..Account::default() }, None).await
            }
        }
    }

    /// A test that was named in vain binds only the revision that it was named for.
    fn revise(&mut self, patch: String, changed_files: Vec<String>) {
        self.state.revise(patch, changed_files);
        let is_proof = self.task.needs_a_test() && !self.state.draft.tests.is_empty();
        self.state.needs_targeted = is_proof || !self.task.required_tests().is_empty();
    }

    fn text_to_edit(&self, given: &str, must_have_read: bool) -> Result<(String, String), Refusal> {
        let path = self.draft.writable(given)?;
        let text = self
            .draft
            .tree
            .text(&path)
            .map_err(|error| Refusal::new("path_not_found", format!("{path} {error}")))?;
        if must_have_read
            && !self.state.read.contains(&path)
            && !self.state.changed_files.contains(&path)
        {
            return Err(Refusal::new(
                "file_not_read",
                format!("you have not read {path}, so you cannot change it"),
            ));
        }
        Ok((path, text.unix()))
    }

    async fn edit(&mut self, texts: Texts, place: usize) -> Performed {
        let proposed = self.draft.propose(texts)?;
        self.count_time();
        let (before, asks) = (&*self.draft.tree, self.task.review);
        let decision =
            review::show(self.supervisor, before, &proposed, place, asks, &mut self.open_call)
                .await;
        // A person's time is not the model's.
        self.clock = Instant::now();
        decision?;
        self.draft.tree = proposed.tree;
        self.revise(
            proposed.patch.text,
            proposed.patch.files.into_iter().map(|file| file.path).collect(),
        );
        let text = format!(
            "Changed {}. This is revision {}.",
            first_few(&proposed.paths, 5),
            self.state.revision
        );
        Ok(ToolOutput { about: About::Edit(proposed.paths), ..ToolOutput::new(&text) })
    }

    /// One run of the gates answers for all three checks, so asking for each in turn costs no more.
    async fn validate(&mut self, only: Option<Check>, tests: Option<Vec<String>>) -> Performed {
        let about = About::Validation(only.unwrap_or(Check::Regression));
        if self.state.changed_files.is_empty() && self.task.upgrade.is_none() {
            let text = format!(
                "Nothing has changed yet. This is how the project stands:\n\n{}",
                self.validator.base_log().await?
            );
            return Ok(ToolOutput { about, ..ToolOutput::new(&text) });
        }
        let tests = tests.unwrap_or_else(|| self.state.draft.tests.clone());
        let checked = self.validator.check(&self.draft, &tests).await?;
        let speaks_for = |check: Check, gate: &Gate| match check {
            Check::Targeted => gate.name == GateName::Targeted || !runs_code(gate),
            Check::Regression => gate.name == GateName::Regression || !runs_code(gate),
            // It is not run on a revision that fails its tests.
            Check::Lint => {
                gate.name == GateName::Lint
                    || !runs_code(gate)
                    || (gate.name == GateName::Regression && gate.outcome == Outcome::Failed)
            }
        };
        let has_failed = |check| {
            checked
                .gates
                .iter()
                .any(|gate| gate.outcome == Outcome::Failed && speaks_for(check, gate))
        };
        let checks: Vec<Check> =
            Check::ALL.into_iter().filter(|check| only.is_none_or(|only| only == *check)).collect();
        checks.iter().for_each(|check| self.state.validate(*check, !has_failed(*check)));
        // A described defect has no other proof, so there a test that was named must come to pass.
        self.state.needs_targeted |= self.task.needs_a_test() && !checked.named_tests.is_empty();
        if !has_failed(Check::Targeted) {
            self.state.draft.tests.clone_from(&tests);
        }
        if checked.verdict == Verdict::Verified {
            self.state.last_verified =
                Some(Snapshot { patch: self.state.draft.patch.clone(), tests });
        }
        let wanted = |gate: &Gate| {
            checks.iter().any(|check| speaks_for(*check, gate))
                && (only.is_none() || runs_code(gate) || gate.outcome == Outcome::Failed)
        };
        let mut text = self.validator.describe(&self.draft, &checked, wanted).await?;
        if checks.iter().any(|check| has_failed(*check)) {
            return Err(Refusal { about, ..Refusal::new("validation_failed", text) }.into());
        } else if only.is_none() {
            text += &format!(
                "\nVerdict: {}. Did a test run the changed lines: {}.",
                checked.verdict, checked.exercised
            );
            if checked.is_unreached() {
                text += " To have it verified, reopen the repair and add a test that runs them.";
            }
        }
        Ok(ToolOutput { about, ..ToolOutput::new(&text) })
    }

    async fn submit(&mut self, account: Account, changed_files: Option<Vec<String>>) -> Performed {
        let missing = self.state.missing();
        if !missing.is_empty() {
            let names = missing.iter().map(|check| format!("{check:?}").to_lowercase());
            return refuse(
                "validation_incomplete",
                format!("this revision has not passed: {}", first_few(names, 3)),
            );
        }
        if let Some(mut given) = changed_files {
            given.sort();
            if given != self.state.changed_files {
                let message = format!(
                    "`changed_files` must be exactly: {}",
                    self.state.changed_files.join(", ")
                );
                return refuse("invalid_arguments", message);
            }
        }
        let checked = self.validator.check(&self.draft, &self.state.draft.tests).await?;
        if checked.verdict == Verdict::Failed {
            let text = self
                .validator
                .describe(&self.draft, &checked, |gate| gate.outcome == Outcome::Failed)
                .await?;
            self.state.validate(Check::Regression, false);
            return refuse("validation_failed", text);
        }
        self.state.submitted = Some(account);
        Ok(ToolOutput::new(&format!("Submitted for review, as {}.", checked.verdict)))
    }
}

fn replaced(text: &str, old: &str, new: &str, expected: Option<usize>) -> Result<String, Refusal> {
    let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    match (text.matches(&old).count(), expected) {
        _ if old == new => Err(Refusal::new("no_effect", "the old and the new text are the same")),
        (0, _) => Err(Refusal::new(
            "text_not_found",
            "the old text is not in the file; read it again, and mind the spaces",
        )),
        (found, Some(expected)) if found != expected => {
            let message = format!(
                "the old text occurs {}, not {expected}; give more of what is around it",
                count(found, "time")
            );
            Err(Refusal::new("occurrence_mismatch", message))
        }
        (found, _) if found.saturating_mul(new.len()) > 1 << 20 => {
            Err(Refusal::new("patch_too_large", "that would write more than 1 MB"))
        }
        _ => Ok(text.replace(&old, &new)),
    }
}
