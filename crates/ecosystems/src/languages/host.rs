//! Finding the operator's programs, and showing a sandbox no more of them than they need.

use std::path::{Path, PathBuf};

use nightmend_sandbox::Mount;

use crate::inquiry::Place;
use crate::{EnvError, Toolchain};

impl Toolchain {
    /// A toolchain that lies in `root`.
    pub(super) fn at(
        description: String,
        place: Place,
        root: &Path,
        program: PathBuf,
    ) -> Result<Self, EnvError> {
        // Conda keeps a toolchain's libraries at the top of its environment.
        let root = root.ancestors().find(|top| top.join("conda-meta").is_dir()).unwrap_or(root);
        Ok(Self {
            description,
            mounts: Vec::from_iter(place.mount(root)?),
            path: Vec::from_iter(program.parent().map(|folder| folder.display().to_string())),
            place,
            program,
        })
    }

    /// Shows a file or folder at its real place, if this machine has it.
    pub(super) fn show(&mut self, path: &Path) -> Result<(), EnvError> {
        let Ok(real) = path.canonicalize() else { return Ok(()) };
        if !self.mounts.iter().any(|mount| real.starts_with(&mount.target)) {
            self.mounts.extend(self.place.mount(&real)?);
        }
        Ok(())
    }

    /// Where a program on the operator's path really is. An image has its own.
    pub(super) fn companion(&self, name: &str) -> Option<PathBuf> {
        let path = std::env::var_os("PATH").filter(|_| self.place.image().is_none())?;
        let mut programs = std::env::split_paths(&path).map(|folder| folder.join(name));
        programs.find(|program| program.is_absolute() && program.is_file())?.canonicalize().ok()
    }

    /// Shows one file under another name.
    pub(super) fn show_as(&mut self, source: PathBuf, target: String) {
        self.mounts.push(Mount { source, target: target.into() });
    }
}

pub(super) fn unrecognised(program: &str, language: &str, setting: &str) -> EnvError {
    EnvError::Blocked(format!("`{program}` is not {language}; set `toolchains.{setting}`"))
}

/// Only these can be reached through the sandbox's proxy.
pub(super) fn is_http(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("http://")
}

/// An address fit to stand between quotes in XML, YAML or Groovy, with no credentials.
pub(super) fn quotable(url: &str) -> Option<String> {
    let mut url = url::Url::parse(url).ok().filter(|url| is_http(url.as_str()))?;
    let _ = (url.set_username(""), url.set_password(None));
    url.set_query(None);
    Some(url.as_str().replace('\'', "%27").replace('&', "%26"))
}
