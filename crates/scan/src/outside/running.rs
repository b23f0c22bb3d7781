//! What a sandbox is given to run one outside scanner on a copy of the files.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use nightmend_core::{Fault, Files, paths};

use super::catalogue::{Origin, SCANNER_SETTINGS};

/// Where outside scanners run.
#[async_trait]
pub trait ScannerSandbox: Send + Sync {
    /// Where a scanner sees its working folder.
    fn root(&self) -> &'static str;

    /// The inner error says why it could not be started.
    async fn run(&self, run: ScannerRun<'_>) -> Result<Result<ScannerOutput, String>, Fault>;
}

type Copier = dyn Fn(&Path) -> Result<(), Fault> + Send + Sync;

pub struct ScannerRun<'a> {
    pub name: &'a str,
    pub origin: Origin,
    pub version: &'a str,
    /// It finds `data` at `$DATA`, and writes to `$REPORT`.
    pub script: &'a str,
    /// With the setting that names it.
    pub data: Option<(PathBuf, &'static str)>,
    /// To be shown at their own places.
    pub paths: &'a [PathBuf],
    /// The folder that `copy` fills with the repository's files.
    pub folder: &'static str,
    pub copy: Box<Copier>,
}

pub struct ScannerOutput {
    pub report: Option<Vec<u8>>,
    pub code: Option<i32>,
    pub last_words: String,
}

/// Regular files only: a link could lead a scanner to its own rules. What cannot be read is
/// already a problem of the scan.
pub(super) fn copy(files: &dyn Files, folder: &Path, keep_all: bool) -> Result<(), Fault> {
    let wanted = |path: &str| keep_all || !SCANNER_SETTINGS.contains(&paths::file_name(path));
    for (path, _) in files.listing().iter().filter(|(path, kind)| kind.is_file() && wanted(path)) {
        let Ok(mut content) = files.bytes(path) else { continue };
        // TruffleHog has no flag against its comment, by which a patch could hide a secret.
        for at in Vec::from_iter(memchr::memmem::find_iter(&content, "trufflehog:ignore")) {
            content[at] = b'_';
        }
        std::fs::create_dir_all(folder.join(paths::parent(path)))
            .and_then(|()| std::fs::write(folder.join(path), content))
            .map_err(|error| Fault::io("copy the files for a scanner", &error))?;
    }
    Ok(())
}
