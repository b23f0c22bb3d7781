//! The certificate authorities that the operator's machine trusts.

use std::path::PathBuf;

const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const VARIABLES: [&str; 3] = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];

/// The system's certificates and `extra`, as PEM. Keys kept in the same files are left behind.
pub fn certificate_bundle(extra: &[PathBuf]) -> String {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let named = VARIABLES.iter().filter_map(std::env::var_os).map(PathBuf::from);
    let files = SYSTEM_BUNDLES.iter().map(PathBuf::from).chain(named).chain(extra.iter().cloned());
    let mut certificates = std::collections::BTreeSet::new();
    for text in files.filter_map(|file| std::fs::read_to_string(file).ok()) {
        let bodies = text.split(BEGIN).skip(1).filter_map(|rest| rest.split_once(END));
        certificates.extend(bodies.map(|(body, _)| format!("{BEGIN}{body}{END}\n")));
    }
    certificates.into_iter().collect()
}
