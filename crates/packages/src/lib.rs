//! Versions, lockfiles and manifests, and the trait by which an ecosystem reads them.
//!
//! Nothing here runs a program or knows an ecosystem by name.

pub mod age_limit;
mod blocklist;
pub mod format;
pub mod judge;
mod limits;
pub mod lockfile;
mod locks;
pub mod manifest;
mod minimum;
pub mod outline;
mod pattern;
pub mod project;
pub mod range;
pub mod ranked;
mod reader;
mod readers;
pub mod reading;
mod release;
pub mod toml_text;
mod unlocked;
pub mod unsupported;
mod version;
pub mod xml;

pub use blocklist::Blocklist;
pub use limits::ProjectLimits;
pub use minimum::Minimum;
pub use reader::{Found, Project, Reader};
pub use readers::Readers;
pub use release::{CutOff, Obstacle, Pin, Release, Upgrade};
pub use version::Version;
