//! Keeps versions that are known to be malware out of every install.

use nightmend_core::Fault;
use nightmend_packages::{Format, Input, Shared, Version};

use crate::env::TestEnv;
use crate::error::{EnvError, Result};

impl TestEnv<'_> {
    /// Why a version must never be installed, if it must not.
    pub async fn why_malicious(
        &self,
        name: &str,
        version: &Version,
    ) -> Result<Option<String>, Fault> {
        let Some(blocklist) = self.blocklist else { return Ok(None) };
        let record = blocklist.record(self.project.ecosystem(), name, version).await?;
        Ok(record.map(|id| format!("{name} {version} is malicious ({id})")))
    }

    pub async fn refuse_malicious(
        &self,
        packages: impl IntoIterator<Item = (String, String)>,
    ) -> Result<()> {
        for (name, version) in Vec::from_iter(packages) {
            if let Some(version) = self.runtime.version(&version)
                && let Some(cause) = self.why_malicious(&name, &version).await?
            {
                return Err(EnvError::Blocked(format!("{cause}, so nothing is run with it")));
            }
        }
        Ok(())
    }

    /// The same for the lockfile that a resolution has just left in the sandbox.
    pub async fn refuse_malicious_in(&self, format: &dyn Format, path: &str) -> Result<()> {
        let (files, text) = (&*self.files, &self.read(path)?);
        let lockfile = format.read(&Input { files, path, text, shared: &Shared::default() });
        let entries =
            lockfile.map_err(|cause| EnvError::Blocked(format!("{path} {cause}")))?.entries;
        self.refuse_malicious(Vec::from_iter(
            entries.into_iter().map(|entry| (entry.name, entry.version)),
        ))
        .await
    }
}
