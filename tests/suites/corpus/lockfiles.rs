//! Every lockfile against upstream's list of its packages, as it is and as people re-save it.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use nightmend_core::MemoryFiles;
use nightmend_core::text::Text;
use nightmend_ecosystems::READERS;
use nightmend_packages::{Entry, Found};

use super::corpus;

/// Packages that only upstream (`-`) or only we (`+`) report, and problems (`!`).
const DELIBERATE: &[&str] = &[
    // Upstream also lists a project's own packages.
    "cargo/two-packages-with-local - local-rust-pkg 0.1.0",
    "package-lock/files.v2 - etag 1.8.0",
    "gomod/replace-local - ./fork/net ",
    "yarn/exclude-root.v2 - @ws/ansi-regex 0.0.0-use.local",
    // Upstream passes over lines that it cannot read.
    "gradle/with-bad-pkg ! has 4 malformed lines",
];

/// The path of each file below `lockfiles`, with its bytes.
fn files() -> Vec<(String, Vec<u8>)> {
    let inside =
        |folder: PathBuf| folder.read_dir().into_iter().flatten().map(|e| e.unwrap().path());
    let top = corpus("lockfiles");
    let all = inside(top.clone()).flat_map(inside).flat_map(inside);
    let all: Vec<_> = all
        .map(|file| {
            (file.strip_prefix(&top).unwrap().display().to_string(), fs::read(file).unwrap())
        })
        .collect();
    assert!(!all.is_empty());
    all
}

fn read(path: &str, bytes: Vec<u8>) -> Found {
    let mut found = READERS.lockfiles(&MemoryFiles::new([(path, bytes)]));
    found.remove(path).unwrap_or_else(|| panic!("{path} is not recognised"))
}

#[test]
fn lockfiles_give_the_packages_that_upstream_expects() {
    let table = fs::read_to_string(corpus("lockfiles/expected.tsv")).unwrap();
    let rows: Vec<Vec<&str>> =
        table.lines().skip(1).map(|line| line.split('\t').collect()).collect();
    let mut differences = BTreeSet::new();
    for (path, bytes) in files() {
        let Found { reader, lockfile, .. } = read(&path, bytes);
        let case = nightmend_core::paths::parent(&path);
        // Upstream writes Go's versions without their `v`.
        let label =
            |name: &str, version: &str| format!("{name} {}", version.trim_start_matches('v'));
        let ours: BTreeSet<_> =
            lockfile.entries.iter().map(|e| label(&e.name, &e.version)).collect();
        let theirs = rows.iter().filter(|row| row[0].strip_prefix("lockfiles/") == Some(&path));
        let theirs: BTreeSet<_> = theirs
            .map(|row| (reader.ecosystem().normalise(row[1]), row[2]))
            // Upstream reports ranges and git sources with a guessed version; we call them unchecked.
            .filter(|(name, version)| {
                !lockfile.unpinned.contains(name) || ours.contains(&label(name, version))
            })
            .map(|(name, version)| label(&name, version))
            .collect();
        differences.extend(theirs.difference(&ours).map(|package| format!("{case} - {package}")));
        differences.extend(ours.difference(&theirs).map(|package| format!("{case} + {package}")));
        let causes = lockfile.problems.iter().filter_map(|p| p.message.split(" (").next());
        differences.extend(causes.map(|cause| format!("{case} ! {cause}")));
    }
    let deliberate: BTreeSet<_> = DELIBERATE.iter().map(ToString::to_string).collect();
    let unexpected = Vec::from_iter(differences.symmetric_difference(&deliberate));
    assert!(unexpected.is_empty(), "{unexpected:#?}");
}

#[test]
fn lockfiles_read_the_same_however_they_are_saved() {
    // Blank lines move the entries, so `spread` says how many lines each has become.
    let summary = |found: Found, spread: u32| {
        let lockfile = found.lockfile;
        let entries =
            lockfile.entries.into_iter().map(|e| Entry { line: e.line.div_ceil(spread), ..e });
        (Vec::from_iter(entries), lockfile.unpinned, lockfile.edges, lockfile.problems.len())
    };
    let mut changed = Vec::new();
    for (path, bytes) in files() {
        let text = Text::decode(&bytes).unwrap().unix();
        let clean = summary(read(&path, bytes), 1);
        let windows = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
        let wide = |order: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(order).collect();
        let ways: [(&str, String, Vec<u8>, u32); 9] = [
            ("BOM and CRLF", path.clone(), windows.clone().into(), 1),
            ("UTF-16LE", path.clone(), wide(u16::to_le_bytes), 1),
            ("UTF-16BE", path.clone(), wide(u16::to_be_bytes), 1),
            ("upper-case name", path.to_uppercase(), text.clone().into(), 1),
            ("lower-case name", path.to_lowercase(), text.clone().into(), 1),
            ("trailing spaces", path.clone(), text.replace('\n', "  \n").into(), 1),
            ("no last line feed", path.clone(), text.trim_end().into(), 1),
            ("blank lines after", path.clone(), text.replace('\n', "\n\n").into(), 2),
            (
                "blank lines before",
                path.clone(),
                format!("\n{}", text.replace('\n', "\n \n")).into(),
                2,
            ),
        ];
        for (way, name, bytes, spread) in ways {
            // For pip too, a blank line ends a line that a backslash continues.
            if spread > 1 && text.contains("\\\n") {
                continue;
            }
            if summary(read(&name, bytes), spread) != clean {
                changed.push(format!("{path}: {way}"));
            }
        }
    }
    assert!(changed.is_empty(), "{changed:#?}");
}
