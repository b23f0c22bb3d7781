//! The JVM: Maven's `pom.xml` and Gradle's lockfiles. Names are `group:artifact`.

mod declared;
mod gradle;
mod order;
mod pom;
mod reader;
mod repositories;
mod runtime;
mod scope;
mod toolchain;
mod verification;

use nightmend_packages::Version;

pub(crate) struct Maven;

fn version(text: &str) -> Option<Version> {
    Version::parse_ranked(text, order::parse)
}

const POM: &str = "pom.xml";

const MANIFESTS: [&str; 5] =
    [POM, "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
