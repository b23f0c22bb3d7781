//! Keeps a folder of mirrors under a size, by dropping those that were used longest ago.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Held shared by whoever uses a mirror. It lies beside the mirror, and so outlasts its removal.
fn lock_path(mirror: &Path) -> PathBuf {
    let mut name = mirror.as_os_str().to_owned();
    name.push(".use");
    name.into()
}

pub(crate) fn mark_in_use(mirror: &Path) -> io::Result<File> {
    std::fs::create_dir_all(mirror.parent().unwrap_or(mirror))?;
    let lock = File::create(lock_path(mirror))?;
    lock.lock_shared()?;
    lock.set_modified(SystemTime::now()).map(|()| lock)
}

/// Returns how many bytes are left. Mirrors in use stay, whatever they weigh.
pub fn trim_mirrors(folder: &Path, most_bytes: u64) -> u64 {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let last_use =
        |mirror: &Path| lock_path(mirror).metadata().and_then(|lock| lock.modified()).ok();
    let mut mirrors: Vec<_> = paths
        .filter(|path| path.is_dir())
        .map(|path| (last_use(&path), size(&path), path))
        .collect();
    mirrors.sort();
    let mut total: u64 = mirrors.iter().map(|(_, size, _)| size).sum();
    for (_, size, mirror) in mirrors {
        if total > most_bytes && evict(&mirror).is_ok() {
            total -= size;
        }
    }
    total
}

fn evict(mirror: &Path) -> io::Result<()> {
    let lock = File::options().create(true).append(true).open(lock_path(mirror))?;
    lock.try_lock()?;
    // Renamed first: a kill must not leave half of a mirror that still looks whole.
    let doomed = mirror.with_extension("evicted");
    if doomed != mirror {
        let _ = std::fs::remove_dir_all(&doomed);
        std::fs::rename(mirror, &doomed)?;
    }
    std::fs::remove_dir_all(doomed)
}

fn size(folder: &Path) -> u64 {
    use std::os::unix::fs::MetadataExt;
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let weigh = |entry: std::fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some(metadata.blocks() * 512 + if metadata.is_dir() { size(&entry.path()) } else { 0 })
    };
    entries.filter_map(weigh).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_idle_mirrors_go_first() {
        let folder = tempfile::tempdir().unwrap();
        let mut held =
            ["oldest-in-use", "old", "new"].map(|name| folder.path().join(name)).map(|mirror| {
                std::fs::create_dir(&mirror).unwrap();
                std::fs::write(mirror.join("pack"), vec![1; 100_000]).unwrap();
                Some(mark_in_use(&mirror).unwrap())
            });
        held[1..].fill_with(|| None);
        assert!(trim_mirrors(folder.path(), 250_000) <= 250_000);
        let left = ["oldest-in-use", "old", "new"].map(|name| folder.path().join(name).exists());
        assert_eq!(left, [true, false, true]);
    }
}
