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
            fs::read(file)?.hash(&mut stamp);
        }
    }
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
