//! Keeps a folder of entries under a size, by dropping those that were used longest ago.
//! Several processes may share one.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// An entry that never changes may note its size in this file, and is then not added up again.
pub const SIZE_FILE: &str = "size-in-bytes";

/// Held shared by whoever uses an entry. It lies beside the entry, and so outlasts its removal.
fn lock_path(entry: &Path) -> PathBuf {
    let mut name = entry.as_os_str().to_owned();
    name.push(".use");
    name.into()
}

/// The entry is neither evicted nor replaced while the file is open.
pub fn mark_in_use(entry: &Path) -> io::Result<File> {
    fs::create_dir_all(entry.parent().unwrap_or(entry))?;
    let lock = File::create(lock_path(entry))?;
    lock.lock_shared()?;
    lock.set_modified(SystemTime::now()).map(|()| lock)
}

fn lock_if_idle(entry: &Path) -> io::Result<File> {
    let lock = File::options().create(true).append(true).open(lock_path(entry))?;
    lock.try_lock()?;
    Ok(lock)
}

/// Moves `new` into an entry's place, and what was there to `old`. It fails if the entry is in use.
pub fn replace(entry: &Path, new: &Path, old: &Path) -> io::Result<()> {
    let lock = lock_if_idle(entry)?;
    if entry.exists() {
        fs::rename(entry, old)?;
    }
    fs::rename(new, entry)?;
    lock.set_modified(SystemTime::now())
}

/// The entries with their sizes, the longest unused first.
fn entries(folder: &Path) -> Vec<(Option<SystemTime>, u64, PathBuf)> {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let describe = |entry: PathBuf| {
        let last_use = lock_path(&entry).metadata().and_then(|lock| lock.modified()).ok();
        let noted = fs::read_to_string(entry.join(SIZE_FILE)).ok().and_then(|n| n.parse().ok());
        (last_use, noted.unwrap_or_else(|| bytes_below(&entry)), entry)
    };
    let mut entries = Vec::from_iter(paths.filter(|path| path.is_dir()).map(describe));
    entries.sort();
    entries
}

/// Of all the entries together.
pub fn size(folder: &Path) -> u64 {
    entries(folder).iter().map(|(_, size, _)| size).sum()
}

/// Returns how many bytes are left. Entries in use stay, whatever they weigh.
pub fn trim(folder: &Path, most_bytes: u64) -> u64 {
    let entries = entries(folder);
    let mut total: u64 = entries.iter().map(|(_, size, _)| size).sum();
    for (_, size, entry) in entries {
        if total > most_bytes && evict(&entry).is_ok() {
            total -= size;
        }
    }
    total
}

/// The same for a folder of plain files, each of which has its time set when it is used.
pub fn trim_files(folder: &Path, most_bytes: u64) -> u64 {
    let mut files = Vec::new();
    let _ = walk(folder, |path, metadata| {
        files.extend(
            metadata
                .is_file()
                .then(|| (metadata.modified().ok(), bytes_of(metadata), path.to_owned())),
        );
        Ok(())
    });
    files.sort();
    let mut total: u64 = files.iter().map(|(_, size, _)| size).sum();
    for (_, size, file) in files {
        if total > most_bytes && fs::remove_file(file).is_ok() {
            total -= size;
        }
    }
    total
}

fn evict(entry: &Path) -> io::Result<()> {
    let _lock = lock_if_idle(entry)?;
    // Renamed first: a kill must not leave half of an entry that still looks whole.
    let doomed = entry.with_extension("evicted");
    if doomed != entry {
        remove(&doomed);
        fs::rename(entry, &doomed)?;
    }
    remove(&doomed);
    Ok(())
}

/// Visits each entry before its children, skipping those that vanish or cannot be listed.
/// It follows no link.
pub fn walk(
    top: &Path,
    mut visit: impl FnMut(&Path, &fs::Metadata) -> io::Result<()>,
) -> io::Result<()> {
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(metadata) = path.symlink_metadata() else { continue };
        visit(&path, &metadata)?;
        if metadata.is_dir() {
            pending
                .extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
    Ok(())
}

/// A file's share of the disk, which its hard links divide among them.
pub fn bytes_of(metadata: &fs::Metadata) -> u64 {
    metadata.blocks() * 512 / if metadata.is_file() { metadata.nlink().max(1) } else { 1 }
}

pub fn bytes_below(folder: &Path) -> u64 {
    let mut total = 0;
    let _ = walk(folder, |_, metadata| {
        total += bytes_of(metadata);
        Ok(())
    });
    total
}

/// Removes a file or a folder, as far as it can.
pub fn remove(path: &Path) {
    if fs::remove_file(path).is_err() && fs::remove_dir_all(path).is_err() {
        // Builds leave read-only folders behind.
        let open = || std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let _ =
            walk(
                path,
                |entry, metadata| {
                    if metadata.is_dir() { fs::set_permissions(entry, open()) } else { Ok(()) }
                },
            );
        let _ = fs::remove_dir_all(path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(folder: &Path, name: &str) -> PathBuf {
        let entry = folder.join(name);
        fs::create_dir(&entry).unwrap();
        fs::write(entry.join(name), vec![1; 100_000]).unwrap();
        entry
    }

    #[test]
    fn the_oldest_idle_entries_go_first() {
        let (folder, names) = (tempfile::tempdir().unwrap(), ["oldest-in-use", "old", "new"]);
        let mut held = names.map(|name| Some(mark_in_use(&entry(folder.path(), name)).unwrap()));
        held[1..].fill_with(|| None);
        assert!(trim(folder.path(), 250_000) <= 250_000);
        assert_eq!(names.map(|name| folder.path().join(name).exists()), [true, false, true]);
    }

    #[test]
    fn an_entry_is_replaced_only_when_nobody_uses_it() {
        let folder = tempfile::tempdir().unwrap();
        let [kept, new] = ["kept", "new"].map(|name| entry(folder.path(), name));
        let (in_use, old) = (mark_in_use(&kept).unwrap(), folder.path().join("old"));
        assert!(replace(&kept, &new, &old).is_err() && kept.join("kept").exists());
        drop(in_use);
        replace(&kept, &new, &old).unwrap();
        assert!(kept.join("new").exists() && old.join("kept").exists());
    }
}
