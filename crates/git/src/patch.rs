//! Patches between trees.

use git2::{Diff, DiffFile, DiffOptions};
use nightmend_core::{FileChange, TreeId};

use crate::tree::find_tree;
use crate::{Mirror, Result};

#[derive(Debug, Clone)]
pub struct Patch {
    /// What `git apply` takes. Files that are not UTF-8 appear as binary patches.
    pub text: String,
    pub files: Vec<FileChange>,
}

impl Patch {
    /// Each file's part of the text. No line within one can start as they do.
    pub fn sections(&self) -> impl Iterator<Item = &str> {
        let ends = self.text.match_indices("\ndiff --git ").map(|(at, _)| at + 1);
        ends.chain([self.text.len()])
            .scan(0, |start, end| Some(&self.text[std::mem::replace(start, end)..end]))
    }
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

    /// Keeps someone's patch, which may hold secrets as the mirror's trees do. Returns its id.
    pub fn keep_patch(&self, patch: &[u8]) -> Result<String> {
        Ok(self.repository()?.blob(patch)?.to_string())
    }

    /// `None` if it was kept in another mirror.
    pub fn kept_patch(&self, id: &str) -> Result<Option<Vec<u8>>> {
        let repository = self.repository()?;
        let blob = id.parse().and_then(|id| repository.find_blob(id)).ok();
        Ok(blob.map(|blob| blob.content().to_vec()))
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
}

fn file_patch(diff: &Diff, index: usize) -> Result<(Vec<u8>, usize, usize)> {
    let Some(mut patch) = git2::Patch::from_diff(diff, index)? else {
        return Ok(Default::default());
    };
    let (_, added, deleted) = patch.line_stats()?;
    Ok((patch.to_buf()?.to_vec(), added, deleted))
}
