//! Other scanners' findings: reading them, giving them the repository's paths, and setting them beside a scan's own.

mod merging;
mod placing;
mod reading;

use nightmend_core::Finding;

use crate::inspection::Ordinals;
pub(crate) use merging::{add_threats, merge};
pub(crate) use placing::placed;
pub use reading::read_report;

/// With no line and no version, like any other.
fn fingerprint(findings: &mut [Finding]) {
    let mut ordinals = Ordinals::default();
    for finding in findings {
        let Finding { kind, rule, path, scanner, imported, .. } = &*finding;
        let subject = imported
            .as_ref()
            .and_then(|origin| origin.component.as_ref().or(origin.parameter.as_ref()));
        let identity = ordinals.mark(format!("imported {scanner:?} {subject:?} {rule} {path}"));
        finding.fingerprint = Finding::new(*kind, rule, path, &identity).fingerprint;
    }
}
