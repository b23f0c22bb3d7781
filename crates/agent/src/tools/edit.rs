//! The tools that change the draft, show it, or run a command in a copy of it.

use nightmend_core::text::one_line;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Acts;
use super::arguments::{invalid, number};
use crate::actions::Action;
use crate::answer::Refusal;

pub(crate) const MAX_WHOLE_FILES: usize = 4;

/// Replace exact text in a file that you have read. The text must occur once, unless `replace_all` is set.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Edit {
    file_path: String,
    #[schemars(length(min = 1))]
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
}

impl Acts for Edit {
    fn action(self) -> Result<Action, Refusal> {
        let expected = (!self.replace_all).then_some(1);
        Ok(Action::Replace {
            path: self.file_path,
            old: self.old_string,
            new: self.new_string,
            expected,
            must_have_read: true,
        })
    }
}

/// Replace exact text in a file. It must occur as often as you say.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReplaceText {
    path: String,
    #[schemars(length(min = 1))]
    old_text: String,
    new_text: String,
    #[serde(default = "number::<1>")]
    #[schemars(range(min = 1, max = 10))]
    expected_occurrences: usize,
}

/// Long limits stay out of the schemas, since some servers unroll each into a grammar.
fn at_most(field: &str, text: &str, most: usize) -> Result<(), Refusal> {
    if text.chars().count() > most {
        Err(invalid(format!("`{field}` must be at most {most} characters")))
    } else {
        Ok(())
    }
}

impl Acts for ReplaceText {
    fn action(self) -> Result<Action, Refusal> {
        at_most("old_text", &self.old_text, 20_000)?;
        at_most("new_text", &self.new_text, 20_000)?;
        let expected = Some(self.expected_occurrences);
        Ok(Action::Replace {
            path: self.path,
            old: self.old_text,
            new: self.new_text,
            expected,
            must_have_read: false,
        })
    }
}

/// Create a file, with any folders that it needs, or replace all of one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Write {
    file_path: String,
    content: String,
}

impl Acts for Write {
    fn action(self) -> Result<Action, Refusal> {
        Ok(Action::Write { path: self.file_path, content: self.content })
    }
}

/// Apply a unified diff, as git writes it. It may add files, but not delete or rename them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ApplyPatch {
    #[schemars(length(min = 1))]
    patch: String,
}

impl Acts for ApplyPatch {
    fn action(self) -> Result<Action, Refusal> {
        at_most("patch", &self.patch, 50_000).map(|()| Action::Patch(self.patch))
    }
}

/// Run a shell command at the root of a throwaway copy, with the project's dependencies and no
/// network. Files that it changes are discarded.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Bash {
    #[schemars(length(min = 1))]
    command: String,
    /// In milliseconds.
    #[serde(default = "number::<120000>")]
    timeout: usize,
}

impl Acts for Bash {
    fn action(self) -> Result<Action, Refusal> {
        at_most("command", &self.command, 20_000)?;
        if self.command.contains('\0') {
            return Err(invalid("`command` cannot hold a NUL"));
        }
        Ok(Action::Shell {
            script: self.command,
            seconds: (self.timeout as u64 / 1_000).clamp(1, 600),
        })
    }
}

/// Show all that you have changed, as a diff.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ShowDiff {
    #[serde(default = "number::<3>")]
    #[schemars(range(max = 10))]
    context_lines: usize,
    #[serde(default = "number::<20000>")]
    #[schemars(range(min = 100, max = 50000))]
    max_chars: usize,
}

impl Acts for ShowDiff {
    fn action(self) -> Result<Action, Refusal> {
        Ok(Action::Diff {
            context_lines: self.context_lines as u32,
            max_characters: self.max_chars,
        })
    }
}

/// Undo every change that you have made.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rollback {
    #[serde(default, rename = "reason")]
    #[schemars(length(max = 500))]
    _reason: String,
}

impl Acts for Rollback {
    fn action(self) -> Result<Action, Refusal> {
        Ok(Action::Rollback)
    }
}

/// The complete new text of each file that must change.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WholeFiles {
    summary: String,
    files: Vec<WholeFile>,
    // Strict structured output wants every field, and a model without it may omit this one.
    #[schemars(required)]
    tests: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WholeFile {
    path: String,
    content: String,
}

impl Acts for WholeFiles {
    fn action(self) -> Result<Action, Refusal> {
        if !(1..=MAX_WHOLE_FILES).contains(&self.files.len()) {
            return Err(invalid(format!("`files` must have 1 to {MAX_WHOLE_FILES} items")));
        }
        let texts = self.files.into_iter().map(|file| (file.path, file.content)).collect();
        Ok(Action::Attempt {
            texts,
            tests: super::validate::names("tests", self.tests.unwrap_or_default())?,
            summary: one_line(&self.summary, 1_000),
        })
    }
}
