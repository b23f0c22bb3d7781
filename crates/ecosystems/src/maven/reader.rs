//! Reading its files.

use nightmend_core::{Ecosystem, Files, paths};
use nightmend_packages::{Format, KnownFiles, OuterLock, Reader, Version};

use super::gradle::GRADLE;
use super::pom::MAVEN;
use super::verification::VERIFICATION;
use super::{MANIFESTS, Maven, POM, declared};

impl Reader for Maven {
    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::Maven
    }

    fn known_files(&self) -> &'static KnownFiles {
        &KnownFiles {
            lockfiles: &[&MAVEN, &GRADLE, &VERIFICATION],
            manifests: &MANIFESTS,
            source_extensions: &["java", "kt", "groovy", "scala", "jsp"],
            manifest_formats: &[declared::BUILD_SCRIPT, declared::CATALOG],
            ..KnownFiles::NONE
        }
    }

    fn version(&self, text: &str) -> Option<Version> {
        super::version(text)
    }

    fn gathers_modules(&self, files: &dyn Files, path: &str) -> bool {
        match paths::file_name(path) {
            POM => files.text_or_empty(path).contains("<module>"),
            name => name.starts_with("settings."),
        }
    }

    fn locked_folder(&self, _: &dyn Files, _: &dyn Format, path: &str) -> Option<String> {
        if VERIFICATION.recognises(path) {
            return Some(paths::parent(paths::parent(path)).to_owned());
        }
        // A `pom.xml` says nothing of the Gradle build beside it.
        super::gradle::locked_folder(path).filter(|_| GRADLE.recognises(path)).map(str::to_owned)
    }

    fn has_member(&self, lock: &OuterLock<'_>, _: &str, _: Option<&str>) -> bool {
        VERIFICATION.recognises(lock.path)
    }
}
