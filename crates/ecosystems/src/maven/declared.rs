//! What shows of Gradle's build scripts without running them, and its version catalogs.

use nightmend_core::paths;
use nightmend_packages::toml_text::strings;
use nightmend_packages::{
    Dependency, Lines, Manifest, ManifestFormat, ends_with, is_at_least, is_named,
    is_plain_version, pattern,
};

pub(super) const BUILD_SCRIPT: ManifestFormat = ManifestFormat {
    folder: paths::parent,
    recognises: |path| is_named(path, "build.gradle") || is_named(path, "build.gradle.kts"),
    read: |text| Some(read_script(text)),
    admits: |range, version| is_at_least(super::version, range, version),
    is_catalog: false,
    command: "gradle dependencies --write-locks",
};

pub(super) const CATALOG: ManifestFormat = ManifestFormat {
    recognises: |path| ends_with(path, ".versions.toml"),
    read: read_catalog,
    is_catalog: true,
    folder: |path| paths::parent(paths::parent(path)),
    ..BUILD_SCRIPT
};

fn dependency(name: String, version: &str, line: u32) -> Dependency {
    let pin = is_plain_version(version).then(|| version.to_owned());
    Dependency { name, range: version.to_owned(), pin, line, ..Dependency::default() }
}

fn read_script(text: &str) -> Manifest {
    let coordinates = pattern!(
        r#"["']([\w.-]+)(?::|["']\s*,\s*name\s*[:=]\s*["'])([\w.-]+)(?:(?::|["']\s*,\s*version\s*[:=]\s*["'])([^"':@]*))?"#
    );
    let is_local =
        |code| pattern!(r"\b(project|files|fileTree|gradleApi)\s*\(|\bprojects\.").is_match(code);
    let (mut manifest, mut depth) = (Manifest::default(), 0);
    for (line, code) in (1..).zip(text.lines().map(str::trim)) {
        let opening = pattern!(r"\bdependencies\s*\{").find(code).filter(|_| depth == 0);
        if code.starts_with(['/', '*']) || (depth == 0 && opening.is_none()) {
            continue;
        }
        let code = &code[opening.map_or(0, |found| found.end())..];
        let opened = depth + code.matches('{').count() + usize::from(opening.is_some());
        let is_nested = depth > 1;
        depth = opened.saturating_sub(code.matches('}').count());
        if is_local(code) || code.starts_with("exclude") {
            continue;
        }
        manifest.has_more |=
            code.contains(char::is_alphabetic) && !is_nested && !coordinates.is_match(code);
        manifest.dependencies.extend(coordinates.captures_iter(code).map(|found| {
            let version = found.get(3).map_or("", |version| version.as_str());
            Dependency {
                dev: Some(code.trim_start().starts_with("test")),
                // Plugins are locked apart, and what is nested may be a mere constraint.
                is_conditional: is_nested || code.contains("classpath"),
                ..dependency(format!("{}:{}", &found[1], &found[2]), version, line)
            }
        }));
    }
    manifest
}

fn read_catalog(text: &str) -> Option<Manifest> {
    text.parse::<toml::Table>().ok()?;
    let (lines, strings) = (Lines::of(text), strings(text));
    let value = |path: &[&str]| Some(strings.iter().find(|one| one.keys == path)?.value.as_str());
    let libraries = strings.iter().filter_map(|string| {
        let (alias, name) = match string.path()[..] {
            ["libraries", alias] | ["libraries", alias, "module"] => (alias, string.value.clone()),
            ["libraries", alias, "name"] => {
                (alias, format!("{}:{}", value(&["libraries", alias, "group"])?, string.value))
            }
            _ => return None,
        };
        let shared = || value(&["versions", value(&["libraries", alias, "version", "ref"])?]);
        let stated = value(&["libraries", alias, "version"]).or_else(shared).unwrap_or_default();
        let inline = name.rsplit_once(':').filter(|(module, _)| module.contains(':'));
        let (name, version) = inline.unwrap_or((&name, stated));
        let library = dependency(name.to_owned(), version, lines.at(string.span.start));
        Some(Dependency { is_conditional: true, ..library })
    });
    Some(Manifest { dependencies: libraries.collect(), ..Manifest::default() })
}
