//! What shows of a `Gemfile` or a gemspec without running it.

use nightmend_core::paths;
use nightmend_packages::{
    Dependency, Manifest, ManifestFormat, Version, ends_with, is_named, is_plain_version, pattern,
};

pub(super) const GEMFILE: ManifestFormat = ManifestFormat {
    folder: paths::parent,
    recognises: |path| is_named(path, "Gemfile") || is_named(path, "gems.rb"),
    read: |text| Some(read(text)),
    admits,
    is_catalog: false,
    command: "bundle lock",
};

pub(super) const GEMSPEC: ManifestFormat =
    ManifestFormat { recognises: |path| ends_with(path, ".gemspec"), ..GEMFILE };

fn admits(range: &str, version: &Version) -> bool {
    range.split(',').map(str::trim).all(|clause| {
        let bound = clause.trim_start_matches(['~', '>', '<', '=', '!', ' ']);
        let Some(limit) = crate::rubygems::version(bound) else { return true };
        let fixed = bound.matches('.').count().clamp(1, 3);
        match clause[..clause.len() - bound.len()].trim() {
            "" | "=" => *version == limit,
            "!=" => *version != limit,
            ">" => *version > limit,
            "<" => *version < limit,
            "<=" => *version <= limit,
            "~>" if !limit.is_prerelease() => {
                *version >= limit && version.numbers()[..fixed] == limit.numbers()[..fixed]
            }
            _ => *version >= limit,
        }
    })
}

fn read(text: &str) -> Manifest {
    let call = pattern!(r"^\s*(gem|\w+\.add_(?:runtime_|development_)?dependency)[ (](.*)");
    let arguments =
        pattern!(r#"^\s*(?:["']|%q<)([\w.-]+)["'>](?:\.freeze)?((?:\s*,\s*\[?["'][^"'#]*["'])*)"#);
    let has_branches = pattern!(r"(?m)^\s*(if|unless|case|def)\b").is_match(text);
    let mut manifest = Manifest::default();
    for (line, code) in (1..).zip(text.lines()) {
        let Some(call) = call.captures(code.split(" #").next().unwrap_or(code)) else { continue };
        let Some(given) = arguments.captures(&call[2]) else {
            manifest.has_more = true;
            continue;
        };
        if pattern!(r"\bpath:|:path\b").is_match(code) {
            continue;
        }
        let range = given[2].replace(['"', '\'', '['], "").trim_matches([',', ' ']).to_owned();
        let is_for_development = call[1].contains("development");
        manifest.dependencies.push(Dependency {
            name: given[1].to_owned(),
            pin: Some(range.trim_start_matches(['=', ' ']).to_owned())
                .filter(|pin| is_plain_version(pin)),
            range,
            line,
            dev: is_for_development.then_some(true),
            is_conditional: is_for_development
                || pattern!(r"\s(if|unless)\s").is_match(code)
                || (has_branches && code.starts_with([' ', '\t'])),
            is_foreign: pattern!(r"\bgit(hub)?:|:git(hub)?\b").is_match(code),
        });
    }
    manifest
}
