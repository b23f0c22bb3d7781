//! The repository as the model may know it: sensitive files gone, and a stand-in for each secret.
//! Masking output would not do, since a shell or a test can print a secret backwards.

use std::collections::BTreeSet;

use nightmend_core::text::Text;
use nightmend_core::{Edits, FileChange, Files, TreeId};
use nightmend_git::{GitError, Mirror, Tree};
use nightmend_scan::Redaction;
use nightmend_verify::{Revision, is_sensitive};

#[derive(Clone)]
pub(crate) struct Secrets {
    pub redaction: Redaction,
    /// Files that are secret as a whole.
    pub withheld: BTreeSet<String>,
}

impl Secrets {
    pub fn of(base: &Revision) -> Self {
        let (tree, flagged) = (&*base.tree, base.paths_with_secrets());
        let sensitive: BTreeSet<String> =
            tree.listing().keys().filter(|path| is_sensitive(path)).cloned().collect();
        let whole = flagged
            .iter()
            .filter(|path| Redaction::over(tree, [path]).is_empty())
            .map(|path| path.to_string());
        let redaction = base.redaction();
        // Nothing can be masked in a file that cannot be decoded, and UTF-16 hides from the scan.
        let may_hold_one = |bytes: Vec<u8>| {
            bytes.contains(&0) || !redaction.within(&String::from_utf8_lossy(&bytes)).is_empty()
        };
        let undecoded = (base.scan.problems.iter().map(|problem| problem.path.clone()))
            .filter(|path| tree.text(path).is_err() && tree.bytes(path).is_ok_and(may_hold_one));
        Self { withheld: whole.chain(sensitive).chain(undecoded).collect(), redaction }
    }

    /// It blocks, and reads every file if there is any secret, since one may have copies.
    pub fn cover(&self, mirror: &Mirror, tree: &Tree) -> Result<TreeId, GitError> {
        let mut edits = Edits::new();
        for path in tree.listing().keys().filter(|_| !self.redaction.is_empty()) {
            if let Ok(text) = tree.text(path)
                && let here = self.redaction.within(&text.content)
                && !here.is_empty()
            {
                edits.insert(path.clone(), text.encode(&here.hide(&text.content)));
            }
        }
        if edits.is_empty() && self.withheld.is_empty() {
            return Ok(tree.id.clone());
        }
        let withheld: Vec<&str> = self.withheld.iter().map(String::as_str).collect();
        mirror.remove(&mirror.edit(&tree.id, &edits)?, &withheld)
    }

    /// The real tree with the changes that were made to its redacted copy. A file gets back only its own secrets.
    pub fn uncover(
        &self,
        mirror: &Mirror,
        real: &Tree,
        redacted: &Tree,
        changes: &[FileChange],
    ) -> Result<TreeId, GitError> {
        let restore = |change: &FileChange| {
            let text = Text::decode(&redacted.bytes(&change.path).ok()?).ok()?;
            let own = self.redaction.within(&real.text_or_empty(&change.path));
            Some((change.path.clone(), text.encode(&own.reveal(&text.content))))
        };
        mirror.edit(&real.id, &changes.iter().filter_map(restore).collect())
    }
}
