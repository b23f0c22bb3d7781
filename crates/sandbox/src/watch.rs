//! Sees which files of a checkout are opened, from outside the sandbox and so in any kind of it.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use nightmend_core::{Listing, paths};
use nix::errno::Errno;
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};

use crate::workspace::{Origin, Workspace};

/// The kernel's queue holds some thousands of events.
const TICK: Duration = Duration::from_millis(20);

pub struct Watch {
    inotify: Inotify,
    folders: HashMap<WatchDescriptor, String>,
    all: BTreeSet<String>,
    /// `None` once an event has been lost.
    opened: Mutex<Option<BTreeSet<String>>>,
}

impl Watch {
    /// Watches these files below `top`. `None` if the kernel will not, as past its limits.
    pub fn start(workspace: &Workspace, top: &str, files: &Listing) -> Option<Self> {
        let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok()?;
        // A file that is moved may be read where nothing watches.
        let events = AddWatchFlags::IN_OPEN | AddWatchFlags::IN_MOVED_FROM;
        let (top, mut folders) = (workspace.find(top)?, HashMap::new());
        for folder in BTreeSet::from_iter(files.keys().map(|path| paths::parent(path))) {
            folders.insert(inotify.add_watch(&top.join(folder), events).ok()?, folder.to_owned());
        }
        let (all, opened) = (files.keys().cloned().collect(), Mutex::new(Some(BTreeSet::new())));
        Some(Self { inotify, folders, all, opened })
    }

    /// Must be polled while a command runs.
    pub async fn follow(&self) -> Infallible {
        loop {
            tokio::time::sleep(TICK).await;
            self.catch_up();
        }
    }

    /// `None` if that is not known.
    pub fn opened(&self) -> Option<BTreeSet<String>> {
        self.catch_up();
        self.opened.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn catch_up(&self) {
        let mut known = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        while let Some(opened) = &mut *known {
            let is_lost = |flags: AddWatchFlags| flags.contains(AddWatchFlags::IN_Q_OVERFLOW);
            let events = match self.inotify.read_events() {
                Err(Errno::EAGAIN) => return,
                Ok(events) if !events.iter().any(|event| is_lost(event.mask)) => events,
                _ => return *known = None,
            };
            let named = events.iter().filter_map(|event| {
                Some(paths::join(self.folders.get(&event.wd)?, event.name.as_ref()?.to_str()?))
            });
            opened.extend(named.filter(|path| self.all.contains(path)));
        }
    }
}

#[cfg(test)]
mod tests {
    use nightmend_core::EntryKind;

    use super::*;
    use crate::workspace::Area;

    fn watched(check: impl FnOnce(&Watch, &std::path::Path)) {
        let parent = tempfile::tempdir().unwrap();
        let workspace = Area::create(parent.path()).unwrap().workspace().unwrap();
        let names = ["README", "moved", "src/a.py", "src/deep/data.csv"];
        names.iter().for_each(|name| workspace.write(&format!("repo/{name}"), "text").unwrap());
        let listing = names.map(|name| (name.to_owned(), EntryKind::File)).into();
        check(&Watch::start(&workspace, "repo", &listing).unwrap(), &workspace.root());
    }

    #[test]
    fn only_what_is_opened_or_moved_counts() {
        watched(|watch, root| {
            std::fs::read(root.join("repo/src/deep/data.csv")).unwrap();
            std::fs::rename(root.join("repo/moved"), root.join("elsewhere")).unwrap();
            std::fs::write(root.join("repo/src/a.pyc"), "built").unwrap();
            assert_eq!(Vec::from_iter(watch.opened().unwrap()), ["moved", "src/deep/data.csv"]);
        });
    }

    #[test]
    fn after_a_lost_event_nothing_is_known() {
        watched(|watch, root| {
            let most = std::fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
            // The kernel merges an event with the one before it.
            for name in
                ["README", "moved"].iter().cycle().take(most.trim().parse::<usize>().unwrap() + 1)
            {
                std::fs::File::open(root.join("repo").join(name)).unwrap();
            }
            assert_eq!(watch.opened(), None);
        });
    }
}
