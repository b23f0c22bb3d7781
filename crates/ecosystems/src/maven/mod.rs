//! The JVM: Maven's `pom.xml` and Gradle's lockfiles. Names are `group:artifact`.

pub(crate) mod gradle;
mod pom;

pub(crate) use gradle::GRADLE;
pub(crate) use pom::{MAVEN, Poms};
