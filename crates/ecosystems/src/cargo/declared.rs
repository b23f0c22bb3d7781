//! `Cargo.toml`.

use nightmend_core::paths;
use nightmend_packages::toml_text::strings;
use nightmend_packages::{Dependency, Lines, Manifest, ManifestFormat, pattern};

pub(super) const CARGO_TOML: ManifestFormat = ManifestFormat {
    folder: paths::parent,
    recognises: |path| paths::file_name(path) == "Cargo.toml",
    read,
    admits: super::admits,
    is_catalog: false,
    command: "cargo generate-lockfile",
};

fn read(text: &str) -> Option<Manifest> {
    text.parse::<toml::Table>().ok()?;
    let (lines, strings, mut manifest) = (Lines::of(text), strings(text), Manifest::default());
    let (mut elsewhere, mut shared) = (Vec::new(), Vec::new());
    for string in &strings {
        let Some((key, table)) = string.keys.split_last() else { continue };
        match string.path()[..] {
            ["package", "name"] => manifest.name = Some(string.value.clone()),
            ["patch", _, name, _] => manifest.overrides.push(name.to_owned()),
            [.., kind, _, "path" | "git"] if kind.ends_with("dependencies") => {
                manifest.has_more |= key == "git";
                elsewhere.push(table);
            }
            ["workspace", ..] => shared.push(string.span.clone()),
            _ => {}
        }
    }
    for one in super::manifest::declared_in("", text) {
        let place = strings.iter().find(|string| string.span == one.span);
        if place.is_some_and(|place| elsewhere.iter().any(|table| place.keys.starts_with(table))) {
            continue;
        }
        let exact = pattern!(r"^\s*=\s*(\d+\.\d+\.\d+\S*)\s*$").captures(&one.requirement);
        manifest.dependencies.push(Dependency {
            pin: exact.map(|found| found[1].to_owned()),
            line: lines.at(one.span.start),
            // No member need take what the workspace offers.
            is_conditional: shared.contains(&one.span) || manifest.overrides.contains(&one.name),
            name: one.name,
            range: one.requirement,
            ..Dependency::default()
        });
    }
    Some(manifest)
}
