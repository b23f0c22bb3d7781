//! Versions, lockfiles and manifests, and the trait by which an ecosystem reads them.
//!
//! Nothing here runs a program or knows an ecosystem by name.

pub mod age_limit;
mod blocklist;
mod format;
pub mod judge;
mod limits;
mod lockfile;
mod locks;
mod manifest;
mod minimum;
mod outline;
mod pattern;
pub mod project;
pub mod range;
pub mod ranked;
mod reader;
mod readers;
mod reading;
mod release;
pub mod toml_text;
mod unlocked;
pub mod unsupported;
mod version;
pub mod xml;

pub use blocklist::Blocklist;
pub use format::{Format, ReadOnly};
pub use limits::ProjectLimits;
pub use lockfile::{Entry, Lockfile, origin_of};
pub use manifest::{
    Dependency, Manifest, ManifestFormat, OuterLock, PartialFormat, Unlocked, is_at_least,
    is_plain_version,
};
pub use minimum::Minimum;
pub use outline::{Field, Notation, Outline, yaml_leaves};
pub use reader::{Found, KnownFiles, Project, Reader};
pub use readers::Readers;
pub use reading::{
    Input, Lines, Shared, development_by_groups, ends_with, is_development_group, is_named,
    is_variant, own_paths, paths_below, reachable,
};
pub use release::{CutOff, Obstacle, Pin, Release, Upgrade};
pub use version::Version;
