//! Reading its files.

use nightmend_core::{Ecosystem, Files};
use nightmend_packages::{KnownFiles, OuterLock, Reader, Version};

use super::lock::{NUGET, PACKAGES_CONFIG};
use super::{NuGet, declared, is_solution};

impl Reader for NuGet {
    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::NuGet
    }

    fn known_files(&self) -> &'static KnownFiles {
        &KnownFiles {
            lockfiles: &[&NUGET, &PACKAGES_CONFIG],
            manifests: &["Directory.Build.props", "Directory.Packages.props"],
            source_extensions: &[
                "cs", "fs", "vb", "cshtml", "razor", "csproj", "fsproj", "vbproj", "sln",
            ],
            manifest_formats: &[declared::PROJECT, declared::CENTRAL_VERSIONS],
            ..KnownFiles::NONE
        }
    }

    fn version(&self, text: &str) -> Option<Version> {
        super::version(text)
    }

    /// Not a project file: its tests are in another project, beside it.
    fn marks_project(&self, path: &str) -> bool {
        is_solution(path)
    }

    fn gathers_modules(&self, _: &dyn Files, _: &str) -> bool {
        true
    }

    fn has_member(&self, _: &OuterLock<'_>, _: &str, _: Option<&str>) -> bool {
        false
    }
}
