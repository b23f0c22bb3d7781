//! Patches between trees.

use git2::{Diff, DiffFile, DiffOptions, Repository};
use nightmend_core::candidate::FileChange;
use nightmend_core::ids::TreeId;
use nightmend_core::text::{Text, one_line};

use crate::mirror::find_tree;
use crate::{GitError, Mirror, Result};

#[derive(Debug, Clone)]
pub struct Patch {
    /// What `git apply` takes. Files that are not UTF-8 appear as binary patches.
    pub text: String,
    pub files: Vec<FileChange>,
}

impl Mirror {
    pub fn diff(&self, base: &TreeId, revision: &TreeId) -> Result<Patch> {
        self.diff_with_context(base, revision, 3)
    }

    pub fn diff_with_context(&self, base: &TreeId, revision: &TreeId, lines: u32) -> Result<Patch> {
        let repository = self.repository()?;
        let (old, new) = (find_tree(&repository, base)?, find_tree(&repository, revision)?);
        let between = |force_binary| {
            let mut options = DiffOptions::new();
            options.show_binary(true).id_abbrev(40).force_binary(force_binary).context_lines(lines);
            repository.diff_tree_to_tree(Some(&old), Some(&new), Some(&mut options))
        };
        let diff = between(false)?;
        let mut patch = Patch { text: String::new(), files: Vec::new() };
        for (index, delta) in diff.deltas().enumerate() {
            let (bytes, added_lines, deleted_lines) = file_patch(&diff, index)?;
            match String::from_utf8(bytes) {
                Ok(text) => patch.text += &text,
                Err(_) => {
                    patch.text += &String::from_utf8_lossy(&file_patch(&between(true)?, index)?.0)
                }
            }
            let blob = |file: DiffFile| file.exists().then(|| file.id().to_string());
            patch.files.push(FileChange {
                path: String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default())
                    .into(),
                before: blob(delta.old_file()),
                after: blob(delta.new_file()),
                added_lines,
                deleted_lines,
            });
        }
        Ok(patch)
    }

    /// The lines of a file that `revision` adds or changes, counted from 1.
    pub fn changed_lines(&self, change: &FileChange) -> Result<Vec<u32>> {
        let repository = self.repository()?;
        let content = |id: &Option<String>| match id {
            Some(id) => repository.find_blob(id.parse()?).map(|blob| blob.content().to_vec()),
            None => Ok(Vec::new()),
        };
        let (old, new, mut options) =
            (content(&change.before)?, content(&change.after)?, DiffOptions::new());
        let patch =
            git2::Patch::from_buffers(&old, None, &new, None, Some(options.context_lines(0)))?;
        let mut lines = Vec::new();
        for index in 0..patch.num_hunks() {
            let (hunk, _) = patch.hunk(index)?;
            // Where lines only went, the one before them stands for the change.
            lines.extend(hunk.new_start()..hunk.new_start() + hunk.new_lines().max(1));
        }
        Ok(lines)
    }

    /// The tree that `base` becomes under a patch, however the patch file was saved.
    pub fn apply(&self, base: &TreeId, patch: &[u8]) -> Result<TreeId> {
        let repository = self.repository()?;
        let base_tree = find_tree(&repository, base)?;
        let mut readings = vec![patch.to_vec()];
        if let Ok(text) = Text::decode(patch) {
            readings
                .extend([text.content.as_str(), &text.unix()].map(|t| with_git_headers(t).into()));
        }
        let mut cause = String::new();
        for reading in readings {
            match apply_to(&repository, &base_tree, &reading) {
                Ok(mut index) => return Ok(index.write_tree_to(&repository)?.to_string().into()),
                Err(error) if error.class() == git2::ErrorClass::Os => return Err(error.into()),
                Err(error) => cause = one_line(error.message(), 200),
            }
        }
        Err(GitError::BadPatch(cause))
    }
}

fn file_patch(diff: &Diff, index: usize) -> Result<(Vec<u8>, usize, usize)> {
    let Some(mut patch) = git2::Patch::from_diff(diff, index)? else {
        return Ok(Default::default());
    };
    let (_, added, deleted) = patch.line_stats()?;
    Ok((patch.to_buf()?.to_vec(), added, deleted))
}

fn apply_to(
    repository: &Repository,
    base: &git2::Tree,
    patch: &[u8],
) -> Result<git2::Index, git2::Error> {
    let diff = Diff::from_buffer(patch)?;
    if diff.deltas().len() == 0 {
        return Err(git2::Error::from_str("it changes no file"));
    }
    repository.apply_to_tree(base, &diff, None)
}

/// libgit2 reads only git's own format; `diff -u` output lacks the first header line.
fn with_git_headers(patch: &str) -> String {
    let lines: Vec<&str> = patch.split_inclusive('\n').collect();
    let has_headers = lines.iter().any(|line| line.starts_with("diff --git "));
    let name = |line: &str, marker: &str| -> Option<String> {
        Some(line.strip_prefix(marker)?.split('\t').next()?.trim_end().to_owned())
    };
    let mut out = String::new();
    let mut rest = lines.as_slice();
    while let [line, after @ ..] = rest {
        rest = after;
        if let [next, hunk, ..] = after
            && !has_headers
            && hunk.starts_with("@@ ")
            && let (Some(old), Some(new)) = (name(line, "--- "), name(next, "+++ "))
        {
            let path = match new.as_str() {
                "/dev/null" => old.strip_prefix("a/").unwrap_or(&old),
                _ => new.strip_prefix("b/").unwrap_or(&new),
            };
            out += &format!("diff --git a/{path} b/{path}\n");
            out += &match (old.as_str(), new.as_str()) {
                ("/dev/null", _) => format!("new file mode 100644\n--- {old}\n+++ b/{path}\n"),
                (_, "/dev/null") => format!("deleted file mode 100644\n--- a/{path}\n+++ {new}\n"),
                _ => format!("--- a/{path}\n+++ b/{path}\n"),
            };
            rest = &after[1..];
        } else if has_headers || !line.starts_with("diff ") {
            out += line;
        }
    }
    if !out.ends_with('\n') {
        out.push('\n');
    }
    out
}
