//! The model's working copy: a tree in the mirror, never a folder, so no path can lead out of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use nightmend_core::text::{count, one_line};
use nightmend_core::{Edits, Files, TreeId};
use nightmend_git::{GitError, Patch, Tree};
use nightmend_verify::{Revision, Tools};

use crate::Result;
use crate::answer::{ActionError, Refusal, refuse};
use crate::paths::{self, Editable};
use crate::redacted::Secrets;

const MAX_PATCH_BYTES: usize = 50_000;

/// New texts with plain line feeds, by path.
pub(crate) type Texts = BTreeMap<String, String>;

pub(crate) struct Draft<'a> {
    tools: Tools<'a>,
    base: &'a Revision,
    pub secrets: &'a Secrets,
    editable: Editable,
    /// What the work starts from: the base, or the base with an upgrade.
    start: Tree,
    redacted_start: TreeId,
    /// Redacted.
    pub tree: Arc<Tree>,
}

/// An edit that is in order, and not yet made.
pub(crate) struct Proposed {
    pub tree: Arc<Tree>,
    /// From the start.
    pub patch: Patch,
    pub paths: Vec<String>,
}

impl<'a> Draft<'a> {
    pub fn new(
        tools: Tools<'a>,
        base: &'a Revision,
        secrets: &'a Secrets,
        start: &TreeId,
        redacted_start: TreeId,
    ) -> Result<Self> {
        Ok(Self {
            tools,
            base,
            secrets,
            editable: Editable::new(&tools.settings.agent.editable)?,
            start: tools.mirror.tree(start)?,
            tree: Arc::new(tools.mirror.tree(&redacted_start)?),
            redacted_start,
        })
    }

    /// Returns to a patch that this draft once had.
    pub fn restore(&mut self, patch: &str) -> Result<()> {
        let mirror = self.tools.mirror;
        let id = if patch.is_empty() {
            self.redacted_start.clone()
        } else {
            mirror.apply(&self.redacted_start, patch.as_bytes())?
        };
        self.tree = Arc::new(mirror.tree(&id)?);
        Ok(())
    }

    pub fn diff(&self, context_lines: u32) -> Result<Patch> {
        Ok(self.tools.mirror.diff_with_context(
            &self.redacted_start,
            &self.tree.id,
            context_lines,
        )?)
    }

    /// The tree that the gates judge.
    pub fn real(&self) -> Result<TreeId> {
        Ok(self.secrets.uncover(
            self.tools.mirror,
            &self.start,
            &self.tree,
            &self.diff(0)?.files,
        )?)
    }

    /// The resolved path, if the model may write there.
    pub fn writable(&self, given: &str) -> Result<String, Refusal> {
        let path = paths::resolve(&*self.tree, &self.secrets.withheld, given)?;
        self.editable.check(self.base, &*self.tree, &path).map(|()| path)
    }

    pub fn propose(&self, texts: Texts) -> Result<Proposed, ActionError> {
        let edits = texts.iter().map(|(path, text)| self.encode(path, text));
        let edits = edits.collect::<Result<Edits, _>>()?;
        let (mirror, limits) = (self.tools.mirror, &self.tools.settings.agent);
        let id = match mirror.edit(&self.tree.id, &edits) {
            Err(GitError::Fault(fault)) if !edits.keys().all(|path| self.tree.has(path)) => {
                return refuse("path_not_allowed", format!("git does not take that path: {fault}"));
            }
            other => other?,
        };
        let paths: Vec<String> =
            mirror.diff(&self.tree.id, &id)?.files.into_iter().map(|file| file.path).collect();
        let patch = mirror.diff(&self.redacted_start, &id)?;
        let lines: usize =
            patch.files.iter().map(|file| file.added_lines + file.deleted_lines).sum();
        if paths.is_empty() {
            refuse("no_effect", "that changes nothing")
        } else if patch.files.len() > limits.patch_files
            || lines > limits.patch_lines
            || patch.text.len() > MAX_PATCH_BYTES
        {
            let (size, most) =
                (count(patch.files.len(), "file"), count(limits.patch_files, "file"));
            let message = format!(
                "the whole change would be {size}, {lines} lines and {} characters; the limits are {most}, {} lines and {MAX_PATCH_BYTES} characters",
                patch.text.len(),
                limits.patch_lines
            );
            refuse("patch_too_large", message)
        } else {
            Ok(Proposed { tree: Arc::new(mirror.tree(&id)?), patch, paths })
        }
    }

    /// In the file's own encoding and line endings.
    fn encode(&self, given: &str, text: &str) -> Result<(String, Vec<u8>), Refusal> {
        let (path, text) = (self.writable(given)?, text.replace("\r\n", "\n"));
        let redaction = &self.secrets.redaction;
        if text.contains('\0') {
            return Err(Refusal::new("patch_invalid", "a text file cannot hold a NUL"));
        } else if redaction.placeholders(&text)
            > redaction.placeholders(&redaction.hide(&self.start.text_or_empty(&path)))
        {
            return Err(Refusal::new(
                "sensitive_path",
                "that copies a secret; read it from the environment instead",
            ));
        } else if !self.tree.has(&path) {
            return Ok((path, text.into_bytes()));
        }
        let old = self
            .tree
            .text(&path)
            .map_err(|error| Refusal::new("path_not_allowed", format!("{path} {error}")))?;
        Ok((path, old.encode_unix(&text)))
    }

    /// The texts that a unified diff gives. The model sees plain line feeds, so it applies to those.
    pub fn texts_of_patch(&self, patch: &str) -> Result<Texts, ActionError> {
        let named = patch
            .lines()
            .filter_map(|line| line.strip_prefix("+++ "))
            .map(|name| name.split('\t').next().unwrap_or_default().trim());
        let mut plain = Edits::new();
        for name in named.filter(|name| *name != "/dev/null") {
            let path = self.writable(name.strip_prefix("b/").unwrap_or(name))?;
            plain.extend(self.tree.text(&path).ok().map(|text| (path, text.unix().into_bytes())));
        }
        let mirror = self.tools.mirror;
        let before = mirror.edit(&self.tree.id, &plain)?;
        let after = match mirror.apply(&before, patch.as_bytes()) {
            Ok(after) => mirror.tree(&after)?,
            Err(error) => {
                let message = format!(
                    "{}; check each hunk's lines and counts, or use replace_text",
                    one_line(&error.to_string(), 200)
                );
                return refuse("patch_apply_failed", message);
            }
        };
        let text = |path: String| match after.text(&path) {
            Ok(text) => Ok((path, text.unix())),
            Err(_) => refuse(
                "patch_invalid",
                "a patch may not delete or rename a file, or make a link or a binary one",
            ),
        };
        mirror.diff(&before, &after.id)?.files.into_iter().map(|file| text(file.path)).collect()
    }
}
