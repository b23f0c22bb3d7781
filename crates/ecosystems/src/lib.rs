//! One folder for each package ecosystem, with all that is known of it, behind [`Support`].
//!
//! They are registered in `nightmend_core::with_ecosystems`.

mod cargo;
mod composer;
mod go;
mod maven;
mod npm;
mod nuget;
mod python;
mod rubygems;

mod registry;
mod support;
#[cfg(test)]
mod tests;

pub use python::python_program;
pub use registry::{READERS, all, of, plan, toolbox};
pub use support::{CopyKind, Generated, Snapshot, Support};
