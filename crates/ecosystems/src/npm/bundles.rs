//! Committed JavaScript that a bundler made from the project's code and its packages.

use std::collections::BTreeSet;

use nightmend_core::{Files, Move, paths};
use nightmend_packages::{Project, paths_below, pattern};
use nightmend_testenv::{EnvError, Result, TestEnv};
use serde_json::Value;

use crate::support::{Generated, one_by_one};

const OUTPUT_FOLDERS: [&str; 3] = ["dist", "build", "bundle"];
/// In order of preference.
const SCRIPTS: [&str; 6] = ["build", "bundle", "package", "pack", "dist", "compile"];
/// Added to each bundle before a build, so that one which the build does not write is known.
const UNBUILT: &[u8] = b"\n// nightmend: not built\n";

pub(super) struct Bundle {
    pub path: String,
    /// That of the `package.json` whose scripts make it.
    folder: String,
    scripts: Vec<String>,
    /// The packages that it names as its parts. Minifying leaves none.
    parts: BTreeSet<String>,
}

impl Bundle {
    /// Its output folder, where the build also writes chunks, maps and licences; or else itself.
    pub fn place(&self) -> String {
        let top = paths::below(&self.folder, &self.path).and_then(|own| own.split('/').next());
        let top = top.filter(|top| OUTPUT_FOLDERS.contains(top));
        top.map_or_else(|| self.path.clone(), |top| paths::join(&self.folder, top))
    }

    pub fn may_hold(&self, moved: &Move) -> bool {
        !moved.from.is_empty()
            && if self.parts.is_empty() { !moved.dev } else { self.parts.contains(&moved.package) }
    }
}

pub(super) fn find(files: &dyn Files, project: &Project) -> Vec<Bundle> {
    let nested = Vec::from_iter(project.nested_folders(files));
    let own = Vec::from_iter(paths_below(files, &project.folder).filter(|path| {
        !path.contains("node_modules/")
            && nested.iter().all(|other| paths::below(other, path).is_none())
    }));
    let actions = own.iter().filter(|path| pattern!(r"(^|/)action\.ya?ml$").is_match(path));
    let entries = BTreeSet::from_iter(actions.flat_map(|path| action_entries(files, path)));
    let mut bundles = Vec::new();
    for manifest in own.iter().filter(|path| paths::file_name(path) == "package.json") {
        let folder = paths::parent(manifest);
        let manifest: Value =
            serde_json::from_str(&files.text_or_empty(manifest)).unwrap_or_default();
        let (scripts, has_bundler) = scripts(&manifest["scripts"]);
        let commands =
            Vec::from_iter(scripts.iter().filter_map(|name| manifest["scripts"][name].as_str()));
        for path in paths_below(files, folder).filter(|path| pattern!(r"\.[cm]?js$").is_match(path))
        {
            let inside = paths::below(folder, path).unwrap_or(path);
            let is_output = OUTPUT_FOLDERS.iter().any(|top| paths::below(top, inside).is_some());
            let is_named = commands.iter().any(|command| command.contains(inside));
            let is_entry = entries.contains(path);
            let is_by_name = pattern!(r"[./-]bundle(\.min)?\.[cm]?js$").is_match(path) && is_named;
            if path.contains("node_modules/") || !(is_output || is_named || is_entry) {
                continue;
            }
            let text = files.text_or_empty(path);
            let parts = parts(&text);
            // `build` as often holds the scripts that do the building.
            let is_shipped =
                inside.starts_with("dist/") || text.lines().any(|line| line.len() > 2000);
            let is_opaque = is_by_name || (is_shipped && (has_bundler || is_entry));
            if !parts.is_empty() || is_opaque {
                let (path, folder) = (path.to_owned(), folder.to_owned());
                bundles.retain(|outer: &Bundle| {
                    outer.path != path || outer.folder.len() > folder.len()
                });
                bundles.push(Bundle { path, folder, scripts: scripts.clone(), parts });
            }
        }
    }
    bundles
}

fn action_entries(files: &dyn Files, path: &str) -> Vec<String> {
    let action: Value = serde_saphyr::from_str(&files.text_or_empty(path)).unwrap_or_default();
    let entry = |key: &&str| paths::resolve(paths::parent(path), action["runs"][key].as_str()?);
    ["pre", "main", "post"].iter().filter_map(entry).collect()
}

/// As esbuild, Bun, webpack and Rolldown label each module.
fn parts(bundle: &str) -> BTreeSet<String> {
    let label = pattern!(
        r#"(?m)^[ \t;]*(?:// |//#region |// CONCATENATED MODULE: |/\*\*\*/ ")\S*node_modules/((?:@[\w.-]+/)?[\w.-]+)/"#
    );
    label.captures_iter(bundle).map(|found| found[1].to_owned()).collect()
}

/// The scripts to run in turn, and whether one of them is known to bundle.
fn scripts(table: &Value) -> (Vec<String>, bool) {
    let bundles = |name: &&str| {
        let bundler = pattern!(
            r"\b(esbuild|ncc|webpack|rollup|rolldown|rspack|tsup|tsdown|browserify|(parcel|vite|bun) build)\b"
        );
        let is_endless = pattern!(r"\b(watch|serve|dev-server)\b| -w\b");
        table[name]
            .as_str()
            .is_some_and(|line| bundler.is_match(line) && !is_endless.is_match(line))
    };
    let others = table.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
    let others =
        others.filter(|name| pattern!(r"^(build|bundle|package|pre(pare|pack))\b").is_match(name));
    let bundling = SCRIPTS.into_iter().chain(others).find(bundles);
    // A compiler often comes first.
    let build = table["build"].is_string().then_some("build");
    let mut names = Vec::from_iter(build.into_iter().chain(bundling).map(str::to_owned));
    names.dedup();
    (names, bundling.is_some())
}

/// The bundles that the project's scripts write, with what they write beside them.
pub(super) async fn build(env: &TestEnv<'_>) -> Result<Generated> {
    let mut bundles = find(&*env.files, env.project);
    bundles.retain(|bundle| !bundle.scripts.is_empty());
    if bundles.is_empty() {
        return Err(EnvError::Blocked("package.json has no script that builds it".to_owned()));
    }
    for Bundle { path, .. } in &bundles {
        env.write(path, [&env.files.bytes(path).unwrap_or_default(), UNBUILT].concat())?;
    }
    let mut installed = Ok(());
    for recipe in env.manager().recipes(env) {
        installed = env.install(recipe).await;
        if !matches!(installed, Err(EnvError::Blocked(_))) || env.breached() {
            break;
        }
    }
    installed?;
    let builds =
        BTreeSet::from_iter(bundles.iter().map(|bundle| (&bundle.folder, &bundle.scripts)));
    for (folder, scripts) in builds {
        for script in scripts {
            let mut command = env.project_command().await?;
            command.folder = paths::join(TestEnv::CHECKOUT, folder);
            env.require_success(
                env.run(command.args([super::choice::program(env), "run", script])).await?,
            )?;
        }
    }
    let places = BTreeSet::from_iter(bundles.iter().map(Bundle::place));
    let files =
        places.iter().flat_map(|place| env.collect(&paths::join(TestEnv::CHECKOUT, place), place));
    Ok(one_by_one(files.filter(|(_, content)| !content.ends_with(UNBUILT)).collect()))
}

#[cfg(test)]
mod tests {
    use nightmend_core::MemoryFiles;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_the_project_itself_bundles_counts() {
        let labelled = "// node_modules/.pnpm/a@1/node_modules/@s/a/index.js\nvar a;\n";
        let scripts =
            json!({"build": "tsc", "dev": "ncc build -w", "package": "ncc build lib/main.js"});
        let files = MemoryFiles::new([
            ("package-lock.json", "{}"),
            ("package.json", &*json!({"scripts": scripts}).to_string()),
            ("action.yml", "runs: {main: ./out/main.js}"),
            ("out/main.js", labelled),
            ("dist/post/index.js", "var b;"),
            ("build/tasks.js", "require('../node_modules/b/index.js');"),
            ("lib/main.js", "require('b');"),
            ("public/other.min.js", labelled),
        ]);
        let found = find(&files, &crate::READERS.project_of(&files, "package-lock.json"));
        assert_eq!(Vec::from_iter(found.iter().map(Bundle::place)), ["dist", "out/main.js"]);
        assert_eq!(found[0].scripts, ["build", "package"]);
        assert_eq!(found[1].parts, ["@s/a".to_owned()].into());
    }
}
