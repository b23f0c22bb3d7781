//! Reading its files.

use std::collections::BTreeSet;

use nightmend_core::files::Files;
use nightmend_core::package::Ecosystem;
use nightmend_packages::{Format, ManifestFormat, PartialFormat, Reader, Version};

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

    fn formats(&self) -> &'static [&'static dyn Format] {
        &[&Uv, &Poetry, &Requirements, &PIPENV, &PDM, &PYLOCK]
    }

    fn version(&self, text: &str) -> Option<Version> {
        super::version(text)
    }

    fn manifests(&self) -> &'static [&'static str] {
        &["pyproject.toml", "setup.py", "setup.cfg", "Pipfile"]
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &["py", "pyi", "in"]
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

    fn runs_bare_sources(&self) -> bool {
        true
    }

    fn manifest_formats(&self) -> &'static [ManifestFormat] {
        &[PYPROJECT, SETUP_PY, SETUP_CFG, PIPFILE, REQUIREMENTS_IN]
    }

    fn partial_formats(&self) -> &'static [PartialFormat] {
        &[conda::ENVIRONMENT]
    }

    fn served_folder<'p>(&self, lockfile: &'p str) -> &'p str {
        crate::python::requirements::family::home(lockfile)
    }
}
