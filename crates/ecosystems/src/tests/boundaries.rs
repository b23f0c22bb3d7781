//! No source outside an ecosystem's folder names its manifests or tools.

use std::path::{Path, PathBuf};

use nightmend_packages::pattern;
use regex::Regex;

use super::contract::{WORDS, samples_of};

/// These are about something else that bears the same name.
const OTHER_SUBJECTS: [&str; 5] = [
    // One file for each scanner's report.
    "formats/src/read/tools/cargo_audit.rs",
    "formats/src/read/tools/npm_audit.rs",
    "formats/src/read/tools/pip_audit.rs",
    // The syntax of the lockfiles that no ecosystem reads.
    "packages/src/unsupported.rs",
    "testkit/",
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let code =
        paths.filter(|path| !path.to_string_lossy().trim_end_matches(".rs").ends_with("tests"));
    let all = code.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|end| end == "rs")).collect()
}

#[test]
fn only_its_own_folder_names_an_ecosystems_manifests_and_tools() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let all = crates.read_dir().unwrap().flat_map(|one| sources(&one.unwrap().path().join("src")));
    let all = Vec::from_iter(all.map(|path| {
        let text = std::fs::read_to_string(&path).unwrap();
        let code =
            pattern!(r"#\[cfg\(test\)\]\n.*mod tests \{").split(&text).next().unwrap().to_owned();
        (path.strip_prefix(crates).unwrap().display().to_string(), code)
    }));
    assert!(all.len() > 400, "{}", all.len());
    let mut leaks = Vec::new();
    for &(ecosystem, folder, tools, _) in WORDS {
        let support = crate::of(ecosystem);
        let lockfiles = samples_of(support).into_iter().map(|sample| sample[0].0);
        let words = tools
            .split(' ')
            .chain(support.known_files().manifests.iter().copied())
            .chain(lockfiles);
        let words =
            Vec::from_iter(words.map(|word| regex::escape(nightmend_core::paths::file_name(word))));
        let named = Regex::new(&format!(r"(?i-u)\b({})\b", words.join("|"))).unwrap();
        let registers =
            Regex::new(&format!(r#"^(mod {folder};| *{folder}: \w+ = "{ecosystem}",)$"#)).unwrap();
        let own = format!("ecosystems/src/{folder}/");
        for (path, code) in &all {
            if path.starts_with(&own) || OTHER_SUBJECTS.iter().any(|other| path.starts_with(other))
            {
                continue;
            }
            let lines =
                code.lines().filter(|line| named.is_match(line) && !registers.is_match(line));
            leaks.extend(lines.map(|line| format!("{path}: {}", line.trim())));
        }
    }
    assert!(leaks.is_empty(), "{}", leaks.join("\n"));
}
