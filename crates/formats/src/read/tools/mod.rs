//! One file for each format.

pub mod bandit;
pub mod cargo_audit;
pub mod code_scanning;
pub mod cyclonedx;
pub mod dependabot;
pub mod gitleaks;
pub mod grype;
pub mod npm_audit;
pub mod nuclei;
pub mod openvas;
pub mod osv_scanner;
pub mod pip_audit;
pub mod sarif;
mod sarif_packages;
pub mod semgrep;
pub mod trivy;
pub mod trufflehog;
pub mod zap;

use super::format::Format;

/// The first that recognises a report reads it.
pub const FORMATS: &[&Format] = &[
    &sarif::FORMAT,
    &bandit::FORMAT,
    &semgrep::FORMAT,
    &gitleaks::FORMAT,
    &trufflehog::FORMAT,
    &osv_scanner::FORMAT,
    &trivy::FORMAT,
    &grype::FORMAT,
    &nuclei::FORMAT,
    &openvas::FORMAT,
    &zap::FORMAT,
    &npm_audit::FORMAT,
    &pip_audit::FORMAT,
    &cargo_audit::FORMAT,
    &dependabot::FORMAT,
    &code_scanning::FORMAT,
    &cyclonedx::FORMAT,
];
