//! Other tools' reports in; SARIF, SBOM, VEX and Markdown out.

pub mod read;
pub mod write;
