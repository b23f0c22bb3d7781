//! The real Yarn and pnpm that `scripts/test` downloaded, served as an npm registry would.

use std::path::PathBuf;

use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

/// Each release is unpacked in a folder of its own, beside its tarball.
fn folder() -> PathBuf {
    PathBuf::from(crate::required("NIGHTMEND_TEST_RUNNERS")).join("managers")
}

/// The folder's name and the manifest of each release of a package.
fn releases(package: &str) -> Vec<(String, Value)> {
    let entries = folder().read_dir().into_iter().flatten().map(|entry| entry.unwrap());
    let manifests = entries.filter_map(|entry| {
        let manifest = std::fs::read(entry.path().join("package.json")).ok()?;
        Some((
            entry.file_name().into_string().unwrap(),
            serde_json::from_slice::<Value>(&manifest).unwrap(),
        ))
    });
    manifests.filter(|(_, manifest)| manifest["name"] == package).collect()
}

/// The shell command that runs the release of `package` whose version starts so.
pub fn command(package: &str, version: &str) -> String {
    let mut releases = releases(package).into_iter();
    let found =
        releases.find(|(_, manifest)| manifest["version"].as_str().unwrap().starts_with(version));
    let (name, manifest) =
        found.unwrap_or_else(|| panic!("scripts/test has not downloaded {package} {version}"));
    let script = manifest["bin"].get("yarn").unwrap_or(&manifest["bin"]["pnpm"]).as_str().unwrap();
    format!("node '{}'", folder().join(name).join(script).display())
}

pub(crate) fn page(request: &Parts) -> Option<Response> {
    let path = request.uri.path().strip_prefix("/npm/")?;
    if let Some(file) = path.strip_prefix("managers/").filter(|file| !file.contains('/')) {
        return Some(std::fs::read(folder().join(file)).ok()?.into_response());
    }
    let (package, host) = (path.replace("%2f", "/"), request.headers.get("host")?.to_str().ok()?);
    let versions = releases(&package).into_iter().map(|(name, mut manifest)| {
        manifest["dist"] = json!({"tarball": format!("http://{host}/npm/managers/{name}.tgz")});
        (manifest["version"].as_str().unwrap().to_owned(), manifest)
    });
    let versions: serde_json::Map<_, _> = versions.collect();
    (!versions.is_empty())
        .then(|| json!({"name": package, "versions": versions}).to_string().into_response())
}
