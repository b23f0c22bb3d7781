//! Applies anyone's patch to a tree.

mod hunks;
#[cfg(test)]
mod tests;

use git2::{Diff, ErrorClass, FileMode, Index, IndexEntry, Repository};
use nightmend_core::diff::{self, FileDiff};
use nightmend_core::text::{self, Text, one_line};
use nightmend_core::{EntryKind, TreeId, paths};

use crate::mirror::{index_entry, index_of};
use crate::{GitError, Mirror, Result};

/// Ends the heading of a hunk that is in UTF-8 though its file is not, so that secrets could be masked in it.
pub const DECODED_MARK: &str = "REDACTED_ENCODING_";

impl Mirror {
    /// The tree that `base` becomes under a patch, however the patch file was saved.
    pub fn apply(&self, base: &TreeId, patch: &[u8]) -> Result<TreeId> {
        let repository = self.repository()?;
        // Like a file, a patch may hold any bytes, so one that is not text is still applied.
        let text = text::as_utf8(patch);
        let mut patch = text.as_deref().unwrap_or(patch).to_vec();
        patch.extend((!patch.ends_with(b"\n")).then_some(b'\n'));
        let diff::Diff { files, defect } = diff::parse(&patch);
        match (defect, text) {
            (Some(defect), _) => Err(bad(defect.to_string())),
            (_, Err(error)) if files.is_empty() => Err(bad(format!("it {error}"))),
            _ => Patching::new(&repository, base)?.finish(&files),
        }
    }
}

fn bad(cause: impl AsRef<str>) -> GitError {
    GitError::BadPatch(one_line(cause.as_ref(), 200))
}

/// What libgit2 refuses here is the patch's doing, unless the system failed.
fn refused(error: git2::Error) -> GitError {
    if error.class() == ErrorClass::Os { error.into() } else { bad(error.message()) }
}

struct Patching<'a> {
    repository: &'a Repository,
    base: Index,
    /// With the files so far. A series of commits may change one several times.
    now: Index,
}

fn entry(index: &Index, path: &str) -> Option<IndexEntry> {
    // git2 panics at a path that is not plain.
    (paths::is_plain(path) && !path.contains('\0')).then(|| index.get_path(path.as_ref(), 0))?
}

impl<'a> Patching<'a> {
    fn new(repository: &'a Repository, base: &TreeId) -> Result<Self> {
        Ok(Self { repository, base: index_of(repository, base)?, now: index_of(repository, base)? })
    }

    fn finish(mut self, files: &[FileDiff<'_>]) -> Result<TreeId> {
        if files.is_empty() {
            return Err(bad("it changes no file"));
        }
        for file in files {
            match file.is_binary {
                true => self.apply_binary(&file.header.concat()).map_err(refused)?,
                false => self.apply_text(file)?,
            }
        }
        Ok(self.now.write_tree_to(self.repository).map_err(refused)?.to_string().into())
    }

    fn apply_binary(&mut self, section: &[u8]) -> Result<(), git2::Error> {
        let tree = self.repository.find_tree(self.now.write_tree_to(self.repository)?)?;
        self.now = self.repository.apply_to_tree(&tree, &Diff::from_buffer(section)?, None)?;
        Ok(())
    }

    /// The path that a file's two names stand for, with or without a first folder such as `a/`.
    fn path_of(&self, file: &FileDiff<'_>) -> String {
        let mut names = Vec::from_iter(file.new.iter().chain(&file.old).map(String::as_str));
        // Of `app.py` and `app.py.new`, the first is meant.
        if let [new, old] = names[..]
            && paths::file_name(new).starts_with(paths::file_name(old))
            && paths::file_name(new) != paths::file_name(old)
        {
            names.reverse();
        }
        let (prefixes, mut readings): (Vec<_>, Vec<_>) =
            names.iter().map(|name| name.split_once('/').unwrap_or(("", name))).unzip();
        let has_prefix =
            file.has_prefix || prefixes.iter().any(|one| ["a", "b", "."].contains(one));
        let at = if has_prefix { readings.len() } else { 0 };
        readings.splice(at..at, names);
        let existing = readings.iter().find(|path| entry(&self.now, path).is_some());
        let path = existing.filter(|_| file.old.is_some()).or(readings.first());
        path.copied().unwrap_or_default().to_owned()
    }

    fn apply_text(&mut self, file: &FileDiff<'_>) -> Result<()> {
        let (source, target) = match (&file.from, &file.to) {
            (Some(from), Some(to)) => (from.clone(), to.clone()),
            _ => (self.path_of(file), self.path_of(file)),
        };
        if !paths::is_plain(&target) || target.contains('\0') {
            return Err(bad(format!("`{target}` is not a path in the repository")));
        }
        // A copy is of the file as it was, whatever else the patch does to it.
        let original = entry(&self.base, &source).filter(|_| file.is_copy);
        let old = original.or_else(|| entry(&self.now, &source));
        let only_adds = matches!(&file.hunks[..], [only] if only.before().is_empty());
        if old.is_none() && file.old.is_some() && !only_adds {
            return Err(bad(format!("{source} does not exist")));
        } else if (file.old.is_none() || source != target) && entry(&self.now, &target).is_some() {
            return Err(bad(format!("{target} already exists")));
        }
        let content = match &old {
            Some(old) if old.mode == u32::from(FileMode::Commit) => {
                return Err(bad(format!("{source} is a submodule")));
            }
            Some(old) => self.repository.find_blob(old.id)?.content().to_vec(),
            None => Vec::new(),
        };
        let misfit = |number| bad(format!("hunk {number} of {source} does not apply"));
        let is_decoded = file.hunks.iter().any(|hunk| hunk.heading.ends_with(DECODED_MARK));
        let content = match Text::decode(&content).ok().filter(|_| is_decoded) {
            Some(text) => {
                let patched = hunks::apply(text.content.as_bytes(), &file.hunks).map_err(misfit)?;
                let patched = String::from_utf8_lossy(&patched);
                if file.new.is_none() { patched.as_bytes().to_vec() } else { text.encode(&patched) }
            }
            None => hunks::apply(&content, &file.hunks).map_err(misfit)?,
        };
        if old.is_some() && !file.is_copy {
            self.now.remove(source.as_ref(), 0)?;
        }
        match file.new {
            Some(_) => {
                let new = index_entry(&target, EntryKind::File, self.repository.blob(&content)?);
                let mode = file.mode.or(old.map(|old| old.mode)).unwrap_or(new.mode);
                self.now.add(&IndexEntry { mode, ..new }).map_err(refused)
            }
            None if content.is_empty() => Ok(()),
            None => Err(bad(format!("{source} has more in it than the patch deletes"))),
        }
    }
}
