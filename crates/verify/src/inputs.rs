//! What a result was made from, so that it can be reused for as long as none of that changes.

use std::collections::BTreeSet;
use std::io::Read;
use std::sync::{Arc, Mutex, PoisonError};

use nightmend_core::digest::key;
use nightmend_core::time::{self, DAY, Millis};
use nightmend_core::{FileError, Files, Listing, Stamp};
use nightmend_sandbox::Watch;
use serde::{Deserialize, Serialize};

/// The system's libraries, unpinned packages and the date can all change a result unseen.
const MAX_AGE: Millis = 7 * DAY;

pub fn is_recent(made_at: Millis) -> bool {
    (0..MAX_AGE).contains(&(time::now() - made_at))
}

/// Some files of a tree, as they were.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Inputs {
    pub paths: BTreeSet<String>,
    digest: String,
}

impl Inputs {
    pub fn of(tree: &dyn Files, paths: impl IntoIterator<Item = String>) -> Self {
        let paths = BTreeSet::from_iter(paths);
        Self { digest: stamps(tree, &paths), paths }
    }

    pub fn hold_in(&self, tree: &dyn Files) -> bool {
        stamps(tree, &self.paths) == self.digest
    }
}

fn stamps(tree: &dyn Files, paths: &BTreeSet<String>) -> String {
    key(paths.iter().map(|path| tree.stamp(path).unwrap_or_default()))
}

/// All that some runs can have learnt of a tree.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Footprint {
    pub opened: Inputs,
    /// A run may ask whether any file exists, and that cannot be seen.
    layout: String,
}

impl Footprint {
    pub fn of(tree: &dyn Files, opened: BTreeSet<String>) -> Self {
        Self { opened: Inputs::of(tree, opened), layout: layout(tree) }
    }

    pub fn holds_in(&self, tree: &dyn Files) -> bool {
        self.opened.hold_in(tree) && self.layout == layout(tree)
    }
}

/// Every name and mode, and where each link leads.
fn layout(tree: &dyn Files) -> String {
    key(tree.listing().iter().map(|(path, kind)| {
        let target = (!kind.is_file()).then(|| tree.stamp(path));
        format!("{path} {kind:?} {target:?}")
    }))
}

/// Gathers what the runs of one project have opened, and what was read in order to make them.
#[derive(Default)]
pub(crate) struct Reads {
    /// `None` for a workspace that could not be watched.
    watches: Mutex<Vec<Option<Arc<Watch>>>>,
    earlier: Arc<Mutex<BTreeSet<String>>>,
}

impl Reads {
    pub fn add(&self, watch: Option<Arc<Watch>>) {
        let mut watches = self.watches.lock().unwrap_or_else(PoisonError::into_inner);
        // A user may hold only so many, so those whose workspaces have gone are given back.
        watches.retain_mut(|one| match one.take_if(|one| Arc::strong_count(one) == 1) {
            Some(done) => done.opened().map(|opened| self.extend(opened)).is_none(),
            None => true,
        });
        watches.push(watch);
    }

    pub fn extend(&self, paths: impl IntoIterator<Item = String>) {
        self.earlier.lock().unwrap_or_else(PoisonError::into_inner).extend(paths);
    }

    /// The same files, with each read noted here.
    pub fn noting(&self, files: Arc<dyn Files>) -> Arc<dyn Files> {
        Arc::new(Noted { files, read: Arc::clone(&self.earlier) })
    }

    /// `None` if anything may have been read unseen.
    pub fn footprint(&self, tree: &dyn Files) -> Option<Footprint> {
        let watches = self.watches.lock().unwrap_or_else(PoisonError::into_inner);
        let mut all = self.earlier.lock().unwrap_or_else(PoisonError::into_inner).clone();
        for watch in watches.iter() {
            all.extend(watch.as_ref()?.opened()?);
        }
        // Tests that open nothing ran where no event is reported.
        let sees = |watch: &Arc<Watch>| watch.opened().is_some_and(|opened| !opened.is_empty());
        watches.iter().flatten().any(sees).then(|| Footprint::of(tree, all))
    }
}

struct Noted {
    files: Arc<dyn Files>,
    read: Arc<Mutex<BTreeSet<String>>>,
}

impl Noted {
    fn noting(&self, path: &str) -> &dyn Files {
        self.read.lock().unwrap_or_else(PoisonError::into_inner).insert(path.to_owned());
        &*self.files
    }
}

impl Files for Noted {
    fn listing(&self) -> &Listing {
        self.files.listing()
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>, FileError> {
        self.noting(path).bytes(path)
    }

    fn open(&self, path: &str) -> Result<Box<dyn Read + '_>, FileError> {
        self.noting(path).open(path)
    }

    fn stamp(&self, path: &str) -> Option<Stamp> {
        self.noting(path).stamp(path)
    }
}

#[cfg(test)]
mod tests {
    use nightmend_core::MemoryFiles;

    use super::*;

    #[test]
    fn only_a_change_to_an_unread_file_leaves_a_footprint_whole() {
        let tree = |files: &[(&str, &str)]| MemoryFiles::new(files.iter().copied());
        let (data, readme) = (("data.csv", "1"), ("README", "a"));
        let footprint = Footprint::of(&tree(&[data, readme]), ["data.csv".to_owned()].into());
        assert!(footprint.holds_in(&tree(&[data, ("README", "b")])));
        assert!(!footprint.holds_in(&tree(&[("data.csv", "2"), readme])));
        assert!(!footprint.holds_in(&tree(&[data, readme, ("test_new.py", "")])));
        assert!(!footprint.holds_in(&tree(&[data])));
    }

    #[test]
    fn a_workspace_that_was_not_watched_leaves_no_footprint() {
        let reads = Reads::default();
        reads.add(None);
        reads.add(None);
        assert!(reads.footprint(&MemoryFiles::default()).is_none());
    }

    #[test]
    fn a_result_from_the_future_or_last_month_is_not_recent() {
        let now = time::now();
        assert_eq!([now - DAY, now + DAY, now - 30 * DAY].map(is_recent), [true, false, false]);
    }
}
