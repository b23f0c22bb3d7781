//! Tests that span the readers.

mod formats;
mod pom;
mod properties;
mod samples;

use nightmend_core::files::MemoryFiles;

/// Everything found in the first file: `name version :line` with its marks, `name?`, and problems.
fn read(files: &[(&str, &str)]) -> Vec<String> {
    let found = crate::lockfiles(&MemoryFiles::new(files.iter().copied()));
    let lockfile = &found[files[0].0].lockfile;
    let mark = |known: Option<bool>, yes, no| known.map_or("", |is| if is { yes } else { no });
    let entries = lockfile.entries.iter().map(|e| {
        let (direct, dev) = (mark(e.direct, " direct", " indirect"), mark(e.dev, " dev", " ships"));
        format!("{} {} :{}{direct}{dev}", e.name, e.version, e.line)
    });
    let unpinned = lockfile.unpinned.iter().map(|name| format!("{name}?"));
    entries.chain(unpinned).chain(lockfile.problems.iter().map(|p| p.message.clone())).collect()
}
