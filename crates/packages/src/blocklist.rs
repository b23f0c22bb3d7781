//! The versions that must never be installed.

use std::collections::BTreeMap;

use async_trait::async_trait;
use nightmend_core::{Ecosystem, Fault};

use crate::version::Version;

/// What the advisories say is malware.
#[async_trait]
pub trait Blocklist: Send + Sync {
    /// The id of the record that declares this version malicious, if one does.
    async fn record(
        &self,
        ecosystem: Ecosystem,
        name: &str,
        version: &Version,
    ) -> Result<Option<String>, Fault>;

    /// For each package that has such a record, the comparisons that keep a resolver off its versions.
    async fn constraints(&self, ecosystem: Ecosystem) -> Result<&BTreeMap<String, String>, Fault>;
}
