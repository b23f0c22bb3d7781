//! The project's entry point, which its tests may never load.

use nightmend_core::paths;
use nightmend_packages::pattern;
use nightmend_testenv::plan::Repo;
use nightmend_testenv::plan::values::entries;

use super::manifests;

/// A supervisor such as nodemon outlives a crash, so the file that it is given is run directly.
pub(super) fn find(repo: &Repo<'_>) -> Option<String> {
    let manifest = manifests::of_repo(repo);
    let own = |file: &str| {
        let is_script = pattern!(r"^[\w./-]+\.[cm]?js$").is_match(file)
            && !file.starts_with('-')
            && !file.contains("config");
        let path = paths::resolve(&repo.project.folder, file)?;
        (is_script && repo.files.has(&path)).then(|| format!("node {file}"))
    };
    let in_script = |name: &&str| {
        let script = manifest["scripts"][name].as_str()?;
        let named = script.split_whitespace().find_map(|word| {
            own(word).or_else(|| own(&format!("{word}.js")).filter(|_| word.contains('/')))
        });
        // What Node is given needs no extension.
        named.or_else(|| {
            let file = pattern!(r"(?:^| )node(?:mon)? ([\w.][\w./-]*)(?: |$)")
                .captures(script)?
                .extract::<1>()
                .1[0];
            let is_bare = !paths::file_name(file).contains('.');
            let is_there = is_bare && repo.files.has(&paths::resolve(&repo.project.folder, file)?);
            own(&format!("{file}.js")).or(is_there.then(|| format!("node {file}")))
        })
    };
    let program =
        manifest["bin"].as_str().or(entries(&manifest["bin"]).find_map(|(_, file)| file.as_str()));
    let program = program.and_then(own).map(|command| format!("{command} --help"));
    ["start", "dev"]
        .iter()
        .find_map(in_script)
        .or(program)
        .or(manifest["main"].as_str().and_then(own))
}
