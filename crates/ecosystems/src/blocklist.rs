//! Keeps versions that are known to be malware out of every install.

use std::collections::BTreeMap;

use async_trait::async_trait;
use nightmend_core::package::Ecosystem;
use nightmend_core::stage::Fault;

use crate::version::Version;
use crate::{EnvError, Manager, TestEnv};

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

    /// For each Python package that has such a record, a specifier that keeps a resolver off its versions.
    async fn python_constraints(&self) -> Result<&BTreeMap<String, String>, Fault>;
}

impl TestEnv<'_> {
    /// Why a version must never be installed, if it must not.
    pub(crate) async fn malice(
        &self,
        name: &str,
        version: &Version,
    ) -> Result<Option<String>, Fault> {
        let Some(blocklist) = self.blocklist else { return Ok(None) };
        let record = blocklist.record(self.project.ecosystem(), name, version).await?;
        Ok(record.map(|id| format!("{name} {version} is malicious ({id})")))
    }

    pub(crate) async fn refuse_malicious(
        &self,
        packages: impl IntoIterator<Item = (String, String)>,
    ) -> Result<(), EnvError> {
        for (name, version) in Vec::from_iter(packages) {
            if let Some(version) = Version::parse(self.project.ecosystem(), &version)
                && let Some(cause) = self.malice(&name, &version).await?
            {
                return Err(EnvError::Blocked(format!("{cause}, so nothing is run with it")));
            }
        }
        Ok(())
    }

    /// The same for the lockfile that a resolution has just left in the sandbox.
    pub(crate) async fn refuse_malicious_in(
        &self,
        reader: &dyn Manager,
        path: &str,
    ) -> Result<(), EnvError> {
        let lockfile = reader.read(&*self.files, path, &self.read(path)?);
        let entries =
            lockfile.map_err(|cause| EnvError::Blocked(format!("{path} {cause}")))?.entries;
        self.refuse_malicious(Vec::from_iter(
            entries.into_iter().map(|entry| (entry.name, entry.version)),
        ))
        .await
    }

    /// Empty but for Python, whose resolvers run a package's code to learn what it needs.
    pub(crate) async fn constraints(&self) -> Result<&BTreeMap<String, String>, Fault> {
        static NONE: BTreeMap<String, String> = BTreeMap::new();
        match self.blocklist.filter(|_| self.project.ecosystem() == Ecosystem::PyPi) {
            Some(blocklist) => blocklist.python_constraints().await,
            None => Ok(&NONE),
        }
    }

    /// A resolver's complaint shows such a constraint, but not where it came from.
    pub(crate) async fn explain_constraints(&self, complaint: String) -> Result<String, Fault> {
        let constraints = self.constraints().await?;
        let mut words = complaint.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        let is_shown = |name: &&str| {
            constraints.contains_key(*name)
                && ["<", ">", "=", "!"]
                    .iter()
                    .any(|sign| complaint.contains(&format!("{name}{sign}")))
        };
        Ok(match words.find(is_shown) {
            Some(name) => {
                format!("{name} has malicious versions, which are never installed: {complaint}")
            }
            None => complaint,
        })
    }
}
