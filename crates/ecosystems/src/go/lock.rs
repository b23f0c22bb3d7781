//! The modules that a `go.mod` and its `go.sum` say are built.

use std::collections::{HashMap, HashSet};

use nightmend_core::Problem;
use nightmend_packages::{Entry, Lockfile};

use super::modfile::{ModFile, Module, Replacement, bare};

/// What advisories call Go's own library.
pub const STANDARD_LIBRARY: &str = "stdlib";

/// One line of a `go.sum`. The version ends in `/go.mod` where only that file was needed.
pub(super) fn sum_line(line: &str) -> Option<(Module<'_>, &str)> {
    let mut words = line.split_whitespace();
    let (path, version, hash) = (words.next()?, words.next()?, words.next()?);
    (words.next().is_none() && hash.ends_with('='))
        .then_some((Module { path, version: bare(version) }, hash))
}

pub(super) struct Replacements<'f, 'a>(HashMap<Module<'a>, &'f Replacement<'a>>);

impl<'f, 'a> Replacements<'f, 'a> {
    pub fn of(file: &'f ModFile<'a>) -> Self {
        Self(file.replacements.iter().map(|replacement| (replacement.old, replacement)).collect())
    }

    /// One for this very version comes before one for all, wherever each stands.
    pub fn find(&self, module: Module<'a>) -> Option<&'f Replacement<'a>> {
        self.0.get(&module).or_else(|| self.0.get(&Module { version: "", ..module })).copied()
    }
}

pub(super) fn lockfile(file: &ModFile<'_>, sums_path: &str, sums: &str) -> Lockfile {
    let mut lockfile = Lockfile { partial_graph: true, ..Lockfile::default() };
    let mut hashed = Vec::new();
    for (number, line) in (1..).zip(sums.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        match sum_line(line) {
            Some((module, _)) if module.version.ends_with("/go.mod") => {}
            Some(pair) => hashed.push(pair),
            None if !file.lists_every_module() && lockfile.problems.is_empty() => {
                let cause = format!(
                    "is cut off or malformed at line {number}; restore it, or run `go mod tidy`"
                );
                lockfile.problems.push(Problem::unread(sums_path, cause));
            }
            None => {}
        }
    }
    let hashes: HashMap<Module, &str> = hashed.iter().copied().collect();
    let excluded: HashSet<&Module> = file.excluded.iter().collect();
    let required =
        file.requirements.iter().map(|needed| (needed.module, !needed.indirect, needed.line));
    // go.sum may also hold versions that are no longer used; nothing in the two files says which.
    let summed = hashed
        .iter()
        .filter(|(module, _)| !file.lists_every_module() && !excluded.contains(module));
    let summed = summed.map(|(module, _)| (*module, false, file.go.map_or(1, |(_, line)| line)));
    let (replacements, mut seen) = (Replacements::of(file), HashSet::new());
    for (wanted, direct, line) in required.chain(summed) {
        let replacement = replacements.find(wanted);
        let (module, line) = replacement.map_or((wanted, line), |found| (found.new, found.line));
        if module.version.is_empty() || !seen.insert(module) {
            continue;
        }
        // Go passes over an excluded version for one that the file does not name.
        let is_pinned = module.version.contains('.')
            && module.version.starts_with(|c: char| c.is_ascii_digit());
        if !is_pinned || excluded.contains(&wanted) {
            lockfile.unpinned.push(module.path.to_owned());
        }
        if is_pinned {
            lockfile.entries.push(Entry {
                name: module.path.to_owned(),
                version: module.version.to_owned(),
                line,
                direct: Some(direct),
                checksums: hashes.get(&module).map(|hash| (*hash).to_owned()).into_iter().collect(),
                ..Entry::default()
            });
        }
    }
    let places = file
        .replacements
        .iter()
        .map(|Replacement { old, new, .. }| format!("{} for {}", new.path, old.path));
    lockfile.sources.extend(places);
    lockfile.entries.extend(file.toolchain.or(file.go).map(|(version, line)| Entry {
        name: STANDARD_LIBRARY.to_owned(),
        version: version.to_owned(),
        line,
        direct: Some(true),
        dev: Some(false),
        ..Entry::default()
    }));
    lockfile
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, sums: &str) -> Vec<String> {
        let entries = lockfile(&ModFile::parse(text).unwrap(), "go.sum", sums).entries;
        entries
            .iter()
            .map(|e| format!("{} {} {} {}", e.name, e.version, e.line, e.direct.unwrap()))
            .collect()
    }

    #[test]
    fn replacements_apply_and_folders_are_the_projects_own() {
        let text = "module m\ngo 1.21\ntoolchain go1.22.3-custom\nrequire(\n\"a.example/a\" v1.0.0 // indirect; why\n\
                    a.example/b v1.0.0//note\na.example/c v2.0.0+incompatible\n)\n\
                    replace a.example/b v1.0.0 => a.example/fork v1.5.0\nreplace a.example/b => ../b\n\
                    replace (\na.example/c => ./c\n)\nretract [v0.1.0, v0.2.0]\ntool a.example/a/cmd\n";
        let expected =
            ["a.example/a 1.0.0 5 false", "a.example/fork 1.5.0 9 true", "stdlib 1.22.3 3 true"];
        assert_eq!(read(text, "a.example/z v1.0.0 h1:z=\n"), expected);
    }

    #[test]
    fn an_old_module_has_its_other_modules_in_go_sum() {
        let sums = "a.example/a v1.0.0 h1:a=\na.example/b v1.1.0 h1:b=\na.example/c v1.0.0/go.mod h1:c=\n\
                    a.example/d v1.0.0 h1:d=\n";
        let text = "go 1.16\nrequire a.example/a v1.0.0\nexclude a.example/d v1.0.0\n";
        assert_eq!(
            read(text, sums),
            ["a.example/a 1.0.0 2 true", "a.example/b 1.1.0 1 false", "stdlib 1.16 1 true"]
        );
    }

    #[test]
    fn a_cut_off_file_is_refused() {
        for text in [
            "require (\na.example/a v1.0.0\n",
            "require a.example/a",
            "require a.example/a v1.",
            "requ",
            "go 1.",
            "replace a => b",
        ] {
            assert!(ModFile::parse(text).is_err_and(|cause| cause.contains("cut off")), "{text}");
        }
    }
}
