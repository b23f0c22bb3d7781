//! Reading its files.

use nightmend_core::files::Files;
use nightmend_core::package::Ecosystem;
use nightmend_packages::{Format, ManifestFormat, OuterLock, Reader, Version};

use super::lock::{NUGET, PACKAGES_CONFIG};
use super::{NuGet, declared, is_solution};

impl Reader for NuGet {
    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::NuGet
    }

    fn formats(&self) -> &'static [&'static dyn Format] {
        &[&NUGET, &PACKAGES_CONFIG]
    }

    fn version(&self, text: &str) -> Option<Version> {
        super::version(text)
    }

    fn manifests(&self) -> &'static [&'static str] {
        &["Directory.Build.props", "Directory.Packages.props"]
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &["cs", "fs", "vb", "cshtml", "razor", "csproj", "fsproj", "vbproj", "sln"]
    }

    /// Not a project file: its tests are in another project, beside it.
    fn marks_project(&self, path: &str) -> bool {
        is_solution(path)
    }

    fn gathers_modules(&self, _: &dyn Files, _: &str) -> bool {
        true
    }

    fn manifest_formats(&self) -> &'static [ManifestFormat] {
        &[declared::PROJECT, declared::CENTRAL_VERSIONS]
    }

    fn has_member(&self, _: &OuterLock<'_>, _: &str, _: Option<&str>) -> bool {
        false
    }
}
