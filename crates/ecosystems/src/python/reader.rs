//! Reading its files.

use std::collections::BTreeSet;

use nightmend_core::{Ecosystem, Files};
use nightmend_packages::{KnownFiles, Reader, Version};

use super::declared::{PIPFILE, PYPROJECT, REQUIREMENTS_IN, SETUP_CFG, SETUP_PY};
use super::pdm::PDM;
use super::pipenv::PIPENV;
use super::poetry::Poetry;
use super::pylock::PYLOCK;
use super::requirements::{self, Requirements};
use super::uv::Uv;
use super::{PyPi, conda, imports, pyproject};

impl Reader for PyPi {
    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::PyPi
    }

    fn known_files(&self) -> &'static KnownFiles {
        &KnownFiles {
            lockfiles: &[&Uv, &Poetry, &Requirements, &PIPENV, &PDM, &PYLOCK],
            manifests: &["pyproject.toml", "setup.py", "setup.cfg", "Pipfile"],
            source_extensions: &["py", "pyi", "in"],
            manifest_formats: &[PYPROJECT, SETUP_PY, SETUP_CFG, PIPFILE, REQUIREMENTS_IN],
            partial_formats: &[conda::ENVIRONMENT],
            runs_bare_sources: true,
        }
    }

    fn version(&self, text: &str) -> Option<Version> {
        super::version(text)
    }

    fn declares_dependencies(&self, manifest: &str) -> bool {
        manifest.contains("install_requires")
            || manifest.contains("[packages]")
            || !pyproject::declared(manifest).is_empty()
    }

    fn is_imported(&self, package: &str, modules: &BTreeSet<&str>) -> Option<bool> {
        Some(imports::is_imported(package, modules))
    }

    fn exported_from(&self, files: &dyn Files, path: &str) -> Option<String> {
        crate::python::requirements::exported::lock_of(files, path)
    }

    fn is_primary(&self, name: &str) -> bool {
        requirements::is_primary(name)
    }

    fn served_folder<'p>(&self, lockfile: &'p str) -> &'p str {
        crate::python::requirements::family::home(lockfile)
    }
}
