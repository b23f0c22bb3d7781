//! What a ranking is given.

use nightmend_config::Weights;
use nightmend_core::graph::Intel;
use nightmend_core::time::Millis;
use nightmend_core::{PackageVersion, Repository};

/// Orders two versions of one package. Triage knows no ecosystem's rules itself.
pub type VersionOrder = fn(&PackageVersion, &str, &str) -> std::cmp::Ordering;

/// All that a ranking depends on, beside the findings.
#[derive(Clone, Copy)]
pub struct Basis<'a> {
    pub repository: &'a Repository,
    pub weights: &'a Weights,
    pub intel: &'a Intel,
    pub order: VersionOrder,
    pub now: Millis,
}
