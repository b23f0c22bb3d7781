//! `package.json`.

use nightmend_core::{Files, paths};
use nightmend_packages::{
    Dependency, Manifest, ManifestFormat, Notation, Outline, pattern, yaml_leaves,
};

use super::manifests::overridden_name;
use crate::npm::{admits, unalias};

pub(super) const PACKAGE_JSON: ManifestFormat = ManifestFormat {
    folder: paths::parent,
    recognises: |path| paths::file_name(path) == "package.json",
    read,
    admits: |range, version| !is_range(range) || admits(range, version),
    is_catalog: false,
    command: "npm install",
};

const LOCAL: [&str; 7] = ["workspace:", "file:", "link:", "portal:", "./", "../", "/"];

/// A tag, a catalog or an address is none.
fn is_range(spec: &str) -> bool {
    pattern!(r"^\s*[\^~<>=v\s]*\d[^/:#]*$").is_match(spec)
}

fn read(text: &str) -> Option<Manifest> {
    let outline = Outline::parse(text, Notation::Json).ok()?;
    let (root, mut dependencies) = (outline.root(), Vec::new());
    for table in ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"] {
        for field in root.under(table).filter(|field| !field.key().starts_with("//")) {
            let (name, range) = unalias(field.key(), field.value());
            if LOCAL.iter().any(|start| range.starts_with(start)) {
                continue;
            }
            let exact =
                pattern!(r"^\s*=?\s*v?(\d+\.\d+\.\d+(?:[-+][\w.+-]+)?)\s*$").captures(range);
            dependencies.push(Dependency {
                name: name.to_owned(),
                range: range.to_owned(),
                pin: exact.map(|found| found[1].to_owned()),
                line: field.line(),
                dev: Some(table == "devDependencies"),
                is_conditional: matches!(table, "optionalDependencies" | "peerDependencies"),
                is_foreign: range.contains(['/', ':']),
            });
        }
    }
    let of_pnpm = root.get("pnpm").into_iter().flat_map(|pnpm| pnpm.under("overrides"));
    let forced = root.under("resolutions").chain(root.under("overrides")).chain(of_pnpm);
    Some(Manifest {
        name: root.text("name").map(str::to_owned),
        overrides: forced.map(|field| overridden_name(field.key()).to_owned()).collect(),
        dependencies,
        has_more: false,
    })
}

/// pnpm keeps them beside the manifest.
pub(super) fn workspace_overrides(files: &dyn Files, folder: &str) -> Vec<String> {
    let leaves = yaml_leaves(&files.text_or_empty(&paths::join(folder, "pnpm-workspace.yaml")));
    let forced = leaves.into_iter().flatten().filter_map(|(keys, _)| match &keys[..] {
        [table, key] if table == "overrides" => Some(overridden_name(key).to_owned()),
        _ => None,
    });
    forced.collect()
}
