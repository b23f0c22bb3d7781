//! Throwaway folders. What a sandbox leaves in one is hostile, so no link in it is ever followed.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use nightmend_cache::{remove, walk};
use nightmend_config::MB;
use nightmend_core::{Fault, paths};

/// Where a workspace appears inside the sandbox.
pub const ROOT: &str = "/sandbox";
const MAX_READ_BYTES: u64 = 100 * MB;

/// One process's workspaces. Its lock file tells other processes that it is alive.
pub(crate) struct Area {
    pub path: PathBuf,
    /// Names the parent folder, whatever path each process knows it by.
    pub family: String,
    /// The unused uid that sandboxes run as, when nightmend itself is root.
    pub owner: Option<u32>,
    removals: Mutex<Vec<JoinHandle<()>>>,
    _alive: File,
}

impl Area {
    /// Also removes the areas that dead processes left under `parent`.
    pub fn create(parent: &Path) -> Result<Arc<Self>, Fault> {
        let create = || -> io::Result<Self> {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
            let turn = File::create(parent.join("turn"))?;
            turn.lock()?;
            let mut family = fs::read_to_string(parent.join("family")).unwrap_or_default();
            if family.is_empty() {
                family = uuid::Uuid::new_v4().simple().to_string();
                fs::write(parent.join("family"), &family)?;
            }
            let areas = fs::read_dir(parent)?.flatten().map(|entry| entry.path());
            let orphans = areas.filter(|area| area.is_dir() && !is_alive(area));
            let removals =
                orphans.map(|orphan| std::thread::spawn(move || remove(&orphan))).collect();
            let id = uuid::Uuid::new_v4();
            let path = parent.join(id.simple().to_string());
            fs::create_dir(&path)?;
            let alive = File::create(path.join("alive"))?;
            alive.lock()?;
            // Far above accounts and subordinate ranges, unless a user namespace maps only 16 bits.
            let full_range = fs::read_to_string("/proc/self/uid_map")
                .is_ok_and(|map| map.contains("4294967295"));
            let (first, count) =
                if full_range { (0x7000_0000, 0x00FF_FFFF) } else { (60_600, 500) };
            let owner = nix::unistd::geteuid().is_root().then(|| first + id.as_fields().0 % count);
            Ok(Self { path, family, owner, removals: Mutex::new(removals), _alive: alive })
        };
        create()
            .map(Arc::new)
            .map_err(|error| Fault::io(format!("create {}", parent.display()), &error))
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn has_living_sibling(&self, name: &str) -> bool {
        is_alive(&self.path.with_file_name(name))
    }

    pub fn workspace(self: &Arc<Self>) -> Result<Workspace, Fault> {
        let path = self.path.join(uuid::Uuid::new_v4().simple().to_string());
        let workspace = Workspace { path, area: Arc::clone(self) };
        let fault = |error| Fault::io("create a workspace", &error);
        for folder in [workspace.root().join("home"), workspace.temporary()] {
            fs::create_dir_all(&folder).map_err(fault)?;
        }
        workspace.hand_over(&workspace.path).map_err(fault)?;
        Ok(workspace)
    }
}

fn is_alive(area: &Path) -> bool {
    // Shared, so that two who ask at once do not take each other for the owner.
    File::open(area.join("alive")).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

impl Drop for Area {
    fn drop(&mut self) {
        for removal in self.removals.get_mut().unwrap_or_else(PoisonError::into_inner).drain(..) {
            let _ = removal.join();
        }
        remove(&self.path);
    }
}

/// Paths given to its methods are relative to [`ROOT`]. Use them only between commands.
pub struct Workspace {
    pub(crate) path: PathBuf,
    area: Arc<Area>,
}

impl Workspace {
    pub(crate) fn root(&self) -> PathBuf {
        self.path.join("root")
    }

    pub(crate) fn temporary(&self) -> PathBuf {
        self.path.join("tmp")
    }

    /// A regular file's content, if there is one of a sane size.
    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        let full = self.existing(path).filter(|full| full.is_file())?;
        let mut content = Vec::new();
        File::open(full).ok()?.take(MAX_READ_BYTES + 1).read_to_end(&mut content).ok()?;
        (content.len() as u64 <= MAX_READ_BYTES).then_some(content)
    }

    pub fn read_text(&self, path: &str) -> Option<String> {
        self.read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The names in a folder, sorted.
    pub fn list(&self, path: &str) -> Vec<String> {
        let entries = self.existing(path).and_then(|full| full.read_dir().ok());
        let mut names: Vec<String> = entries
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|e| e.file_name().into_string().ok())
            .collect();
        names.sort();
        names
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> Result<(), Fault> {
        let write = || {
            let full = self.vacant(path)?;
            fs::write(&full, content)?;
            self.hand_over(&full)
        };
        write().map_err(|error| Fault::io("write to a workspace", &error))
    }

    /// Replaces whatever is at `path` with a folder that `fill` writes. It blocks.
    pub fn fill<E: From<Fault>>(
        &self,
        path: &str,
        fill: impl FnOnce(&Path) -> Result<(), E>,
    ) -> Result<(), E> {
        let fault = |error| Fault::io("write to a workspace", &error);
        let full = self.vacant(path).map_err(fault)?;
        fs::create_dir(&full).map_err(fault)?;
        fill(&full)?;
        Ok(self.hand_over(&full).map_err(fault)?)
    }

    pub fn rename(&self, from: &str, to: &str) -> Result<(), Fault> {
        let rename =
            || fs::rename(self.existing(from).ok_or(io::ErrorKind::NotFound)?, self.vacant(to)?);
        rename().map_err(|error| Fault::io("write to a workspace", &error))
    }

    pub fn remove(&self, path: &str) {
        self.existing(path).inspect(|full| remove(full));
    }

    /// Takes a private copy of those of these folders that `origin` has, and says whether that was all.
    /// No two may have the same name.
    pub async fn copy_from(&self, origin: &dyn Origin, folders: &[String]) -> Result<bool, Fault> {
        let fault = |error| Fault::io("copy a cache", &error);
        let found = Vec::from_iter(folders.iter().filter_map(|one| Some((one, origin.find(one)?))));
        if found.is_empty() {
            return Ok(false);
        }
        // In one command, so that a package and its download stay one file.
        let copies = self.path.join("copies");
        fs::create_dir_all(&copies).map_err(fault)?;
        let mut copy = tokio::process::Command::new("cp");
        copy.args(["-a", "--reflink=auto", "--"]).args(found.iter().map(|(_, source)| source));
        // A cache that cannot be copied whole is no loss; a partial one could mislead.
        if !copy.arg(&copies).kill_on_drop(true).output().await.map_err(fault)?.status.success() {
            remove(&copies);
            return Ok(false);
        }
        let is_foreign = |owner: &u32| found[0].1.metadata().is_ok_and(|own| own.uid() != *owner);
        if let Some(owner) = self.area.owner.filter(is_foreign) {
            let copies = copies.clone();
            let given = tokio::task::spawn_blocking(move || give(&copies, owner));
            given.await.map_err(Fault::new)?.map_err(fault)?;
        }
        for (folder, _) in &found {
            let place = self.vacant(folder).map_err(fault)?;
            fs::rename(copies.join(paths::file_name(folder)), place).map_err(fault)?;
        }
        Ok(found.len() == folders.len())
    }

    /// Moves a folder out, to be mounted read-only from then on. The first to arrive wins.
    pub fn keep(&self, path: &str, destination: &Path) -> Result<(), Fault> {
        let keep = || {
            let source = self.existing(path).ok_or(io::ErrorKind::NotFound)?;
            fs::create_dir_all(destination.parent().unwrap_or(destination))?;
            fs::rename(source, destination)
                .or_else(|error| if destination.is_dir() { Ok(()) } else { Err(error) })
        };
        keep().map_err(|error| Fault::io(format!("create {}", destination.display()), &error))
    }

    fn existing(&self, path: &str) -> Option<PathBuf> {
        let mut full = paths::is_plain(path).then(|| self.root())?;
        for part in path.split('/') {
            full.push(part);
            full.symlink_metadata().ok().filter(|metadata| !metadata.is_symlink())?;
        }
        Some(full)
    }

    /// Clears `path`, and makes real folders of everything on the way to it.
    fn vacant(&self, path: &str) -> io::Result<PathBuf> {
        let mut full =
            paths::is_plain(path).then(|| self.root()).ok_or(io::ErrorKind::InvalidInput)?;
        for part in paths::parent(path).split('/').filter(|part| !part.is_empty()) {
            full.push(part);
            if !full.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
                remove(&full);
                fs::create_dir(&full)?;
                self.hand_over(&full)?;
            }
        }
        full.push(paths::file_name(path));
        remove(&full);
        match full.symlink_metadata() {
            Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
            Err(_) => Ok(full),
        }
    }

    pub(crate) fn hand_over(&self, path: &Path) -> io::Result<()> {
        self.area.owner.map_or(Ok(()), |owner| give(path, owner))
    }
}

fn give(path: &Path, owner: u32) -> io::Result<()> {
    walk(path, |entry, _| std::os::unix::fs::lchown(entry, Some(owner), Some(owner)))
}

/// What a workspace can copy folders from.
pub trait Origin: Send + Sync {
    /// Where the folder is that belongs at this path of a workspace.
    fn find(&self, folder: &str) -> Option<PathBuf>;
}

impl Origin for Workspace {
    fn find(&self, folder: &str) -> Option<PathBuf> {
        self.existing(folder).filter(|full| full.is_dir())
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        let path = std::mem::take(&mut self.path);
        let mut removals = self.area.removals.lock().unwrap_or_else(PoisonError::into_inner);
        removals.retain(|removal| !removal.is_finished());
        removals.push(std::thread::spawn(move || remove(&path)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn planted_links_lead_nowhere() {
        let (parent, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::write(outside.path().join("secret"), "outside").unwrap();
        let workspace = Area::create(parent.path()).unwrap().workspace().unwrap();
        std::os::unix::fs::symlink(outside.path(), workspace.root().join("folder")).unwrap();
        std::os::unix::fs::symlink(outside.path().join("secret"), workspace.root().join("file"))
            .unwrap();
        assert_eq!((workspace.read("folder/secret"), workspace.read("file")), (None, None));
        workspace.write("folder/secret", "inside").unwrap();
        workspace.write("file", "inside").unwrap();
        assert_eq!(fs::read(outside.path().join("secret")).unwrap(), b"outside");
    }

    #[test]
    fn only_dead_processes_areas_are_reaped() {
        let parent = tempfile::tempdir().unwrap();
        let living = Area::create(parent.path()).unwrap();
        fs::create_dir_all(parent.path().join("dead/left-over")).unwrap();
        fs::write(parent.path().join("dead/alive"), "").unwrap();
        drop(Area::create(parent.path()).unwrap());
        assert!(living.path.exists());
        assert!(!parent.path().join("dead").exists());
    }
}
