//! Embeds the rule files, and stamps the scanner so that no result of another build is reused.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Everything that decides what a scan finds.
const SOURCES: [&str; 8] = [
    "rules",
    "src",
    "../config/src",
    "../core/src",
    "../ecosystems/src",
    "../formats/src",
    "../packages/src",
    "../syntax/src",
];

/// What only fixes, tests or tracks work, by its file's or folder's name. A change to it keeps stored scans.
const BESIDE_SCANS: &str = "tests tests.rs workflow campaign metrics job.rs event.rs candidate.rs pull_request.rs schedule.rs \
    budget.rs repair.rs access.rs runtime.rs testing.rs upgrade.rs conventions.rs environment.rs installed.rs registry.rs index.rs";

/// How the names begin of the libraries whose versions can change what is found.
const PARSERS: [&str; 4] = ["ast-grep", "boreal", "regex", "tree-sitter"];

fn files_below(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        files.extend(if path.is_dir() { files_below(&path)? } else { vec![path] });
    }
    files.sort();
    Ok(files)
}

fn main() -> io::Result<()> {
    let mut stamp = DefaultHasher::new();
    for folder in SOURCES {
        println!("cargo::rerun-if-changed={folder}");
        for file in files_below(folder.as_ref())? {
            let is_beside =
                |name: &std::ffi::OsStr| BESIDE_SCANS.split_whitespace().any(|one| name == one);
            // The scanner's own files all count, whatever their names.
            if !folder.starts_with("../") || !file.iter().any(is_beside) {
                fs::read(file)?.hash(&mut stamp);
            }
        }
    }
    println!("cargo::rerun-if-changed=../../Cargo.lock");
    let locked = fs::read_to_string("../../Cargo.lock")?;
    let is_parser =
        |entry: &&str| PARSERS.iter().any(|name| entry.contains(&format!("name = \"{name}")));
    locked.split("[[package]]").filter(is_parser).for_each(|entry| entry.hash(&mut stamp));
    let mut code = format!("const BUILD: &str = \"{:016x}\";\n", stamp.finish());
    for (name, folder) in [("CODE_RULES", "rules/code"), ("MALWARE_RULES", "rules/malware")] {
        let texts = files_below(folder.as_ref())?
            .iter()
            .map(fs::read_to_string)
            .collect::<io::Result<Vec<_>>>()?;
        code += &format!("const {name}: &[&str] = &{texts:?};\n");
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("built_in.rs"), code)
}
