//! Findings and evidence in, ranked remediations out.

pub mod analyst;
mod basis;
mod correlate;
mod describe;
pub mod graph;
mod lineage;
mod packages;
mod score;
#[cfg(test)]
mod tests;

use nightmend_core::{Finding, Remediation, rank};

pub use basis::{Basis, VersionOrder};
pub use lineage::inherit;

/// Most urgent first. Findings that are set aside are not work.
pub fn remediations(basis: Basis, findings: &[Finding]) -> Vec<Remediation> {
    let groups = correlate::groups(findings);
    let mut remediations: Vec<_> =
        groups.iter().map(|group| describe::remediation(basis, group)).collect();
    rank(&mut remediations);
    remediations
}
