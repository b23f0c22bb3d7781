//! Folders of a workspace that outlast it. No sandbox ever sees one: each gets a copy of its own.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use nightmend_cache::{SIZE_FILE, bytes_of, walk};
use nightmend_core::metrics::process::CACHE_SIZE;
use nightmend_core::paths;

use crate::usage::free_bytes;
use crate::workspace::{Origin, Workspace};

const FILES: &str = "files";
const NOTE: &str = "note";
const SEAL: &str = "seal";

/// One machine's layers, by name. Its methods block.
#[derive(Clone)]
pub struct Layers {
    pub folder: PathBuf,
    pub most_bytes: u64,
}

/// It is neither replaced nor evicted while the value lives.
pub struct Layer {
    /// What its maker said of it.
    pub note: String,
    files: PathBuf,
    _in_use: File,
}

impl Origin for Layer {
    fn find(&self, folder: &str) -> Option<PathBuf> {
        Some(self.files.join(paths::file_name(folder))).filter(|full| full.is_dir())
    }
}

impl Layers {
    /// `None` if there is none of this name, or if it is not as it was left.
    pub fn open(&self, name: &str) -> Option<Layer> {
        let entry =
            Some(self.folder.join(name)).filter(|one| self.most_bytes > 0 && one.is_dir())?;
        let _in_use = nightmend_cache::mark_in_use(&entry).ok()?;
        let (note, files) = (fs::read_to_string(entry.join(NOTE)).ok()?, entry.join(FILES));
        let is_whole = fs::read_to_string(entry.join(SEAL)).ok()? == seal(&files, &note).0;
        is_whole.then_some(Layer { note, files, _in_use })
    }

    /// Moves folders out of a workspace, in place of the layer of that name unless that is in use.
    pub fn keep(
        &self,
        name: &str,
        from: &Workspace,
        folders: &[String],
        note: &str,
    ) -> io::Result<()> {
        if self.most_bytes == 0 {
            return Ok(());
        }
        // It is put together in the workspace, so a kill leaves nothing but that.
        let (new, files) = (from.path.join("layer"), from.path.join("layer").join(FILES));
        fs::create_dir_all(&files)?;
        for (folder, source) in folders.iter().filter_map(|one| Some((one, from.find(one)?))) {
            fs::rename(source, files.join(paths::file_name(folder)))?;
        }
        let (seal, bytes) = seal(&files, note);
        for (name, content) in [(NOTE, note), (SEAL, &seal), (SIZE_FILE, &bytes.to_string())] {
            fs::write(new.join(name), content)?;
        }
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        nightmend_cache::replace(&self.folder.join(name), &new, &from.path.join("replaced"))?;
        self.trim();
        Ok(())
    }

    pub fn size(&self) -> u64 {
        nightmend_cache::size(&self.folder)
    }

    /// Returns the bytes that are left. Jobs need room too, so half of what would be free stays so.
    pub fn trim(&self) -> u64 {
        let room = free_bytes(&self.folder).saturating_add(self.size()) / 2;
        let left = nightmend_cache::trim(&self.folder, self.most_bytes.min(room));
        CACHE_SIZE.set(["environments"], left as f64);
        left
    }
}

/// A digest of the note and of each file's name, mode, size and time; and the bytes in all.
fn seal(files: &Path, note: &str) -> (String, u64) {
    let (mut sum, mut bytes) = (0u64, 0);
    let _ = walk(files, |path, metadata| {
        let mut hasher = DefaultHasher::new();
        (path.strip_prefix(files).ok(), metadata.mode()).hash(&mut hasher);
        if !metadata.is_dir() {
            (metadata.len(), metadata.mtime(), metadata.mtime_nsec()).hash(&mut hasher);
        }
        // A sum, since folders list in any order.
        (sum, bytes) = (sum.wrapping_add(hasher.finish()), bytes + bytes_of(metadata));
        Ok(())
    });
    (nightmend_core::digest::key([&sum.to_string(), note]), bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::Area;

    struct Machine(Layers, std::sync::Arc<Area>, tempfile::TempDir);

    const FOLDER: &str = "repo/app/modules";

    impl Machine {
        fn with_a_layer() -> Self {
            let home = tempfile::tempdir().unwrap();
            let layers = Layers { folder: home.path().join("layers"), most_bytes: 1 << 20 };
            let machine = Self(layers, Area::create(&home.path().join("areas")).unwrap(), home);
            machine.keep("one", "kept").unwrap();
            machine
        }

        fn keep(&self, name: &str, content: &str) -> io::Result<()> {
            let workspace = self.1.workspace().unwrap();
            workspace.write(&format!("{FOLDER}/file"), content).unwrap();
            self.0.keep(name, &workspace, &[FOLDER.to_owned()], "a note")
        }

        async fn copy(&self) -> Option<Workspace> {
            let (layer, workspace) = (self.0.open("one")?, self.1.workspace().unwrap());
            assert!(workspace.copy_from(&layer, &[FOLDER.to_owned()]).await.unwrap());
            Some(workspace)
        }
    }

    #[tokio::test]
    async fn writing_to_a_copy_changes_no_other() {
        let machine = Machine::with_a_layer();
        let first = machine.copy().await.unwrap();
        fs::write(first.root().join(FOLDER).join("file"), "mine").unwrap();
        let second = machine.copy().await.unwrap();
        assert_eq!(second.read_text(&format!("{FOLDER}/file")).unwrap(), "kept");
    }

    #[tokio::test]
    async fn a_damaged_layer_is_not_opened_and_can_be_replaced() {
        let damages: [fn(&Path) -> io::Result<()>; 4] = [
            |entry| fs::write(entry.join("files/modules/file"), ""),
            |entry| fs::remove_file(entry.join("files/modules/file")),
            |entry| fs::write(entry.join("files/modules/more"), ""),
            |entry| fs::write(entry.join(NOTE), "another"),
        ];
        for damage in damages {
            let machine = Machine::with_a_layer();
            damage(&machine.2.path().join("layers/one")).unwrap();
            assert!(machine.copy().await.is_none());
            machine.keep("one", "again").unwrap();
            assert!(machine.copy().await.is_some());
        }
    }

    #[test]
    fn the_limit_evicts_the_oldest_that_is_idle() {
        let machine = Machine::with_a_layer();
        let (_in_use, large) = (machine.0.open("one").unwrap(), "x".repeat(600_000));
        assert!(machine.keep("one", "other").is_err());
        ["two", "three"].iter().for_each(|name| machine.keep(name, &large).unwrap());
        let left = ["one", "two", "three"].map(|name| machine.0.open(name).is_some());
        assert_eq!(left, [true, false, true]);
    }
}
