//! What a compiled requirements file was made from, and for which Python.

use nightmend_core::{Files, paths};
use nightmend_packages::pattern;

use super::discovery::is_compiled;
use super::family::{is_requirements_file, with_includes};
use super::syntax::{Item, parse};

const MANIFESTS: [&str; 3] = ["setup.py", "setup.cfg", "pyproject.toml"];

/// The files that its name, its header and its notes point to, and the set-up of the folders that it installs.
pub(crate) fn of(files: &dyn Files, path: &str) -> Vec<String> {
    let text = files.text_or_empty(path);
    let notes = text.lines().filter_map(|line| Some(line.split_once('#')?.1));
    let words = notes.flat_map(|note| note.split([' ', '(', ')', '=', ',', '\'', '"']));
    let is_input = pattern!(r"\.in$|(^|/)(setup\.(py|cfg)|pyproject\.toml|constraints[^/]*\.txt)$");
    let mut named = Vec::from_iter(words.filter(|word| is_input.is_match(word)).map(str::to_owned));
    for line in parse(&text) {
        if let Item::Location(place) = line.item {
            let folder =
                place.trim_start_matches("file:").split(['[', '#']).next().unwrap_or_default();
            named.extend(MANIFESTS.map(|name| paths::join(folder, name)));
        }
    }
    named.sort();
    named.dedup();
    // The compiler may have been run in any folder above.
    let locate = |name: &String| {
        let above = paths::ancestors(paths::parent(path));
        above.filter_map(|folder| paths::resolve(folder, name)).find(|found| files.has(found))
    };
    let beside = path.rsplit_once('.').map(|(stem, _)| format!("{stem}.in"));
    let found =
        beside.filter(|input| files.has(input)).into_iter().chain(named.iter().filter_map(locate));
    let (manifests, lists): (Vec<_>, Vec<_>) = found.partition(|input| is_manifest(input));
    let mut all = [with_includes(files, lists, true), manifests].concat();
    all.retain(|input| input != path);
    all
}

pub(crate) fn is_manifest(path: &str) -> bool {
    MANIFESTS.contains(&paths::file_name(path))
}

/// The requirements files that are compiled from any of these.
pub(crate) fn outputs(files: &dyn Files, inputs: &[&String]) -> Vec<String> {
    let all = nightmend_packages::own_paths(files)
        .filter(|path| is_requirements_file(path) || is_compiled(files, path));
    all.filter(|path| of(files, path).iter().any(|input| inputs.contains(&input)))
        .cloned()
        .collect()
}

/// The Python that a file is meant for: one that its command asked for, or that its header and its path both name.
pub(crate) fn compiled_for(path: &str, text: &str) -> Option<String> {
    let asked = pattern!(r"(?m)^#.* --python-version[ =](3\.\d+)").captures(text);
    let used = pattern!(r"(?mi)^#.* pip-compile with python (3\.\d+)").captures(text);
    let is_named = |python: &str| path.contains(python) || path.contains(&python.replace('.', ""));
    Some(asked.or(used.filter(|found| is_named(&found[1])))?[1].to_owned())
}

#[cfg(test)]
mod tests {
    use nightmend_core::MemoryFiles;

    use super::*;

    #[test]
    fn inputs_are_found_from_wherever_the_compiler_ran() {
        let compiled = "# by pip-compile with Python 3.9\n#    pip-compile -o reqs/py39.txt reqs/app.in\n\
                        -e ./lib\na==1\n    # via shop (setup.py)\n";
        let files = MemoryFiles::new([
            ("reqs/py39.txt", compiled),
            ("reqs/app.in", "-c caps.cfg"),
            ("reqs/caps.cfg", ""),
            ("reqs/other.in", ""),
            ("lib/setup.cfg", ""),
            ("setup.py", ""),
        ]);
        assert_eq!(
            of(&files, "reqs/py39.txt"),
            ["reqs/app.in", "reqs/caps.cfg", "lib/setup.cfg", "setup.py"]
        );
        assert_eq!(compiled_for("reqs/py39.txt", compiled).as_deref(), Some("3.9"));
        assert_eq!(compiled_for("requirements.txt", compiled), None);
    }
}
