//! Writing a scan as the documents that other tools and people read.

mod cyclonedx;
mod document;
mod markdown;
mod openvex;
mod sarif;

use nightmend_core::{Finding, LockedPackage, PackageVersion, Problem, Remediation, ScanStatus};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub use cyclonedx::cyclonedx;
pub use document::{as_csv, as_html, as_markdown};
pub use markdown::markdown;
pub use openvex::openvex;
pub use sarif::sarif;

const TOOL: &str = "nightmend";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// One repository's scan.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub target: &'a str,
    pub status: ScanStatus,
    pub problems: &'a [Problem],
    pub packages: &'a [LockedPackage],
    pub findings: &'a [Finding],
    /// Ranked.
    pub remediations: &'a [Remediation],
}

impl<'a> Subject<'a> {
    fn vulnerabilities(self) -> impl Iterator<Item = (&'a Finding, &'a PackageVersion)> {
        self.findings.iter().filter_map(|finding| Some((finding, finding.package.as_ref()?)))
    }
}

/// For a URI's path, slashes kept.
fn encoded(path: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');
    utf8_percent_encode(path, RESERVED).to_string()
}

fn package_url(PackageVersion { ecosystem, name, version }: &PackageVersion) -> String {
    let (kind, prefix) = (ecosystem.names().purl_type, (ecosystem.names().purl_prefix)(name));
    format!(
        "pkg:{kind}/{}@{prefix}{}",
        encoded(&name.replace(':', "/")),
        encoded(version).replace('/', "%2F")
    )
}

fn remedy(finding: &Finding) -> String {
    match (&finding.fixed_in, finding.package_name()) {
        (_, Some(name)) if finding.malicious => {
            format!("Remove {name}, and rotate every secret that it could reach.")
        }
        (Some(fix), Some(name)) => format!("Upgrade {name} to {fix} or later."),
        (None, Some(name)) => format!("No fix is published; replace {name}, or limit its use."),
        _ => finding.advice.clone().unwrap_or_default(),
    }
}

fn now() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

fn new_urn() -> String {
    uuid::Uuid::new_v4().urn().to_string()
}
