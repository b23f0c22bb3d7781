//! Findings and evidence in, ranked remediations out.

pub mod analyst;
mod correlate;
mod describe;
pub mod graph;
mod lineage;
mod packages;
mod score;

use nightmend_config::settings::Weights;
use nightmend_core::finding::Finding;
use nightmend_core::graph::Intel;
use nightmend_core::package::PackageVersion;
use nightmend_core::remediation::{Remediation, rank};
use nightmend_core::target::Repository;
use nightmend_core::time::Millis;

pub use lineage::inherit;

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

/// Most urgent first. Findings that are set aside are not work.
pub fn remediations(basis: Basis, findings: &[Finding]) -> Vec<Remediation> {
    let groups = correlate::groups(findings);
    let mut remediations: Vec<_> =
        groups.iter().map(|group| describe::remediation(basis, group)).collect();
    rank(&mut remediations);
    remediations
}
