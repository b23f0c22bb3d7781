//! Which paths the model may name, and which it may change.

use std::collections::BTreeSet;

use globset::{Glob, GlobSet};
use nightmend_core::text::one_line;
use nightmend_core::{EntryKind, Files, paths};
use nightmend_verify::{
    Revision, VerifyError, is_closed_to_models, is_sensitive, is_test_path, protection,
};

use crate::answer::Refusal;

/// The path as the tree spells it; empty for the root. It need not exist.
pub(crate) fn resolve(
    files: &dyn Files,
    withheld: &BTreeSet<String>,
    given: &str,
) -> Result<String, Refusal> {
    let shown = one_line(given, 200);
    let refuse = |why: &str| Err(Refusal::new("path_not_allowed", format!("`{shown}` {why}")));
    let parts: Vec<&str> = given.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let path = parts.join("/");
    if given.starts_with(['/', '~'])
        || given.contains(|c: char| c.is_control() || c == '\\')
        || given.len() > 1_000
    {
        return refuse("is not a plain path from the repository's root");
    } else if !path.is_empty() && !paths::is_plain(&path) {
        return refuse("leaves the repository, or enters .git");
    }
    let mut steps = std::iter::successors(Some(path.as_str()), |path| Some(paths::parent(path)))
        .take(parts.len());
    if steps.any(|step| {
        matches!(files.listing().get(step), Some(EntryKind::Link | EntryKind::Submodule))
    }) {
        return refuse("is or passes through a link or a submodule, which are never followed");
    } else if withheld.contains(&path) || is_sensitive(&path) || is_sensitive(&format!("{path}/-"))
    {
        return Err(Refusal::new(
            "sensitive_path",
            format!("`{shown}` may hold credentials, and is closed to you"),
        ));
    }
    Ok(path)
}

/// What the operator lets the agent edit.
pub struct Editable(GlobSet);

impl Editable {
    pub fn new(globs: &[String]) -> Result<Self, VerifyError> {
        let set = globs
            .iter()
            .map(|glob| Glob::new(glob))
            .collect::<Result<Vec<_>, _>>()
            .and_then(GlobSet::new);
        set.map(Self).map_err(|error| {
            VerifyError::Invalid(format!("`agent.editable` is not valid: {error}"))
        })
    }

    /// Whether the agent could change an existing source file there.
    pub fn admits(&self, path: &str) -> bool {
        protection(path).is_none()
            && !is_test_path(path)
            && !is_closed_to_models(path)
            && (self.0.is_empty() || self.0.is_match(path))
    }

    /// Says early what the `scope` gate would say late. `path` is resolved.
    pub(crate) fn check(
        &self,
        base: &Revision,
        draft: &dyn Files,
        path: &str,
    ) -> Result<(), Refusal> {
        let mut folders =
            std::iter::successors(Some(paths::parent(path)), |path| Some(paths::parent(path)))
                .take_while(|path| !path.is_empty());
        let objection = if path.is_empty()
            || draft.listing().keys().any(|other| paths::below(path, other).is_some())
        {
            "is a folder"
        } else if folders.any(|folder| draft.has(folder)) {
            "lies below a file"
        } else if let Some(objection) = protection(path) {
            objection
        } else if is_test_path(path) && base.tree.has(path) {
            "is an existing test; put new tests in a new file"
        } else if base.is_lockfile(path) || is_closed_to_models(path) {
            "says how the project is built"
        } else if !self.0.is_empty() && !self.0.is_match(path) {
            "is outside what the operator lets you edit"
        } else {
            return Ok(());
        };
        Err(Refusal::new("patch_out_of_scope", format!("`{}` {objection}", one_line(path, 200))))
    }
}

#[cfg(test)]
mod tests {
    use nightmend_core::MemoryFiles;

    use super::*;

    #[test]
    fn a_path_stays_inside_and_away_from_credentials() {
        let (files, withheld) =
            (MemoryFiles::new([("a/b.py", "")]), BTreeSet::from(["vault.kdbx".to_owned()]));
        let outcome = |path| {
            resolve(&files, &withheld, path).unwrap_or_else(|refusal| refusal.code.to_owned())
        };
        assert_eq!([".", "./a//b.py", "a/"].map(outcome), ["", "a/b.py", "a"]);
        for path in
            ["../x", "a/../../x", "a/../b", "/etc/passwd", "~/x", ".GIT/config", "a\\..\\x", "a\0b"]
        {
            assert_eq!(outcome(path), "path_not_allowed", "{path}");
        }
        for path in
            [".env", "a/.ENV.local", "certs/site.pem", ".ssh", ".aws/credentials", "./vault.kdbx"]
        {
            assert_eq!(outcome(path), "sensitive_path", "{path}");
        }
    }
}
