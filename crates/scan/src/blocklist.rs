//! Tells installs which versions are malware.

use std::collections::BTreeMap;

use async_trait::async_trait;
use nightmend_core::{Ecosystem, Fault};
use nightmend_packages::{Blocklist, Version};

use crate::Scanner;

#[async_trait]
impl Blocklist for Scanner {
    async fn record(
        &self,
        ecosystem: Ecosystem,
        name: &str,
        version: &Version,
    ) -> Result<Option<String>, Fault> {
        let mut advisories = self.advisories(ecosystem, name).await?.into_iter();
        let found = advisories.find(|one| {
            one.malicious && one.exposure(self.inspector.readers.of(ecosystem)).affects(version)
        });
        Ok(found.map(|advisory| advisory.id))
    }

    async fn constraints(&self, ecosystem: Ecosystem) -> Result<&BTreeMap<String, String>, Fault> {
        let list = async || {
            let mut constraints = BTreeMap::new();
            let Some(index) = &self.load(ecosystem).await?.index else {
                return Ok(constraints);
            };
            // A resolver refuses a whole file for one name that it cannot read.
            let is_name = |name: &String| {
                name.split('-')
                    .all(|part| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric()))
            };
            for name in index.names().map_err(Fault::new)?.into_iter().filter(is_name) {
                let advisories = index.advisories(&name).map_err(Fault::new)?;
                let malicious = advisories.iter().filter(|one| one.malicious);
                let clauses = Vec::from_iter(malicious.flat_map(|one| {
                    one.exposure(self.inspector.readers.of(ecosystem)).exclusions()
                }));
                constraints.extend((!clauses.is_empty()).then(|| (name, clauses.join(","))));
            }
            Ok(constraints)
        };
        self.constraints[&ecosystem].get_or_try_init(list).await
    }
}
