//! The project's entry point, which its tests may never load.

use nightmend_core::package::Ecosystem;
use nightmend_core::paths;
use serde::Serialize;

use super::{Reader, entries};
use crate::pattern;

/// A shell command that imports or starts it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Entry(pub String);

impl Entry {
    pub(super) fn read(reader: &Reader<'_>, configured: Option<&str>) -> Option<Self> {
        let command = match (configured, reader.project.ecosystem()) {
            (Some(command), _) => Some(command.trim().to_owned()),
            (_, Ecosystem::PyPi) => python(reader),
            (_, Ecosystem::Npm) => node(reader),
            _ => None,
        };
        command.filter(|command| !command.is_empty()).map(Self)
    }
}

fn python(reader: &Reader<'_>) -> Option<String> {
    let has = |path: &str| reader.files.has(&reader.project.path(path));
    let is_own = |module: &String| {
        let path = module.replace('.', "/");
        module != "manage"
            && ["", "src/"].iter().any(|top| {
                has(&format!("{top}{path}.py")) || has(&format!("{top}{path}/__init__.py"))
            })
    };
    let servers = reader
        .nearby(&["Procfile", "Dockerfile", "docker-compose.yml", "compose.yaml"])
        .into_iter();
    let served = pattern!(
        r#"(?:(?:[gu]v?n?icorn|hypercorn|daphne|waitress-serve)\b.*?[\s"']([A-Za-z_][\w.]*):[A-Za-z_]|FLASK_APP[= ]"?([A-Za-z_]\w*)|(?m:^(?:CMD|ENTRYPOINT|web:|worker:)).*?\bpython3?["', ]+(?:-u["', ]+)?(?:\./)?([A-Za-z_]\w*)\.py)"#
    );
    let scripts =
        pattern!(r#"(?m)^\[(?:project|tool\.poetry)\.scripts\]\s*\n\S+ *= *["']([\w.]+):"#);
    let mut modules = Vec::new();
    for (path, form) in
        servers.map(|path| (path, served)).chain([(reader.project.path("pyproject.toml"), scripts)])
    {
        modules.extend(
            form.captures_iter(&reader.text(&path))
                .map(|found| found.extract::<1>().1[0].to_owned()),
        );
    }
    let import = modules
        .into_iter()
        .chain(["wsgi", "asgi"].map(str::to_owned))
        .find(is_own)
        .map(|module| format!("python -c 'import {module}'"));
    let is_django = reader.text(&reader.project.path("manage.py")).contains("django");
    let checks = Vec::from_iter(
        is_django.then(|| "python manage.py check".to_owned()).into_iter().chain(import),
    );
    Some(checks.join(" && "))
}

/// A supervisor such as nodemon outlives a crash, so the file that it is given is run directly.
fn node(reader: &Reader<'_>) -> Option<String> {
    let manifest = reader.manifest();
    let own = |file: &str| {
        let is_script = pattern!(r"^[\w./-]+\.[cm]?js$").is_match(file)
            && !file.starts_with('-')
            && !file.contains("config");
        let path = paths::resolve(&reader.project.folder, file)?;
        (is_script && reader.files.has(&path)).then(|| format!("node {file}"))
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
            let is_there =
                is_bare && reader.files.has(&paths::resolve(&reader.project.folder, file)?);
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
