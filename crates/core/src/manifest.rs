//! The manifest that seals an approval package.

use serde::{Deserialize, Serialize};

use crate::candidate::{Candidate, PackageFiles};
use crate::digest::sha256;

pub const SCHEMA_VERSION: &str = "1.0";
pub const MANIFEST: &str = "manifest.json";
pub const PATCH: &str = "patch.diff";
pub const REQUEST: &str = "approval-request.json";
pub const VALIDATION: &str = "validation-summary.json";

#[derive(Serialize, Deserialize)]
struct Manifest {
    schema_version: String,
    request_id: String,
    files: Vec<Sealed>,
}

#[derive(Serialize, Deserialize)]
struct Sealed {
    path: String,
    bytes: usize,
    sha256: String,
}

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error(
    "{0} in its approval package does not match its hash; make it anew with `nightmend run --retry`"
)]
pub struct BrokenSeal(pub String);

/// Adds the manifest to `files` and returns its hash.
pub fn seal(files: &mut PackageFiles, request_id: &str) -> String {
    let sealed = files.iter().map(|(path, content)| Sealed {
        path: path.clone(),
        bytes: content.len(),
        sha256: sha256(content),
    });
    let manifest = Manifest {
        schema_version: SCHEMA_VERSION.to_owned(),
        request_id: request_id.to_owned(),
        files: sealed.collect(),
    };
    let manifest = serde_json::to_vec_pretty(&manifest).unwrap_or_default();
    let hash = sha256(&manifest);
    files.insert(MANIFEST.to_owned(), manifest);
    hash
}

/// Checks that the package is whole, and that it is this candidate's.
pub fn check(candidate: &Candidate, files: &PackageFiles) -> Result<(), BrokenSeal> {
    let intact = |name: &str, hash: &str| {
        files.get(name).filter(|content| sha256(content) == hash).ok_or(BrokenSeal(name.to_owned()))
    };
    let manifest: Manifest = serde_json::from_slice(intact(MANIFEST, &candidate.manifest_sha256)?)
        .map_err(|_| BrokenSeal(MANIFEST.to_owned()))?;
    for file in &manifest.files {
        intact(&file.path, &file.sha256)?;
    }
    intact(PATCH, &candidate.checked.patch_sha256)?;
    intact(PATCH, &sha256(&candidate.checked.diff)).map(drop)
}
