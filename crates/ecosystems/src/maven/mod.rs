//! The JVM: Maven's `pom.xml` and Gradle's lockfiles. Names are `group:artifact`.

pub(crate) mod gradle;
mod pom;
mod verification;

pub(crate) use gradle::GRADLE;
pub(crate) use pom::{MAVEN, Poms};
pub(crate) use verification::VERIFICATION;
