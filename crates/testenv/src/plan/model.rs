//! How to test a project.

use std::collections::BTreeSet;

use nightmend_config::{Additions, RepoConfig};
use serde::Serialize;

use super::needs::Service;
use super::values::Variables;
use super::versions::RuntimeVersions;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Plan {
    /// The repository's own, under the central settings.
    pub config: RepoConfig,
    pub additions: Additions,
    pub versions: RuntimeVersions,
    /// To be tried in turn on the base.
    pub ways: Vec<Way>,
    /// Packages that its CI installs beside the locked ones.
    pub packages: Vec<String>,
    /// The project's own that its CI installs.
    pub extras: BTreeSet<String>,
    /// The variables by which its build backends take the version that they would ask git for.
    pub version_variables: Vec<&'static str>,
    /// Those that its CI or Dockerfile installs. nightmend only names them.
    pub system_packages: BTreeSet<String>,
    /// A shell command that imports or starts the project, which its tests may never load.
    pub entry: Option<String>,
    /// The files that all this was read from.
    pub sources: BTreeSet<String>,
    /// Those that would have been, if they were YAML.
    pub unread: BTreeSet<String>,
}

/// One way to run the tests.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Way {
    /// With none, the ecosystem's usual one.
    pub command: Option<String>,
    pub prepare: Vec<String>,
    pub env: Variables,
    pub services: Vec<Service>,
}

impl Plan {
    /// The services that any way has.
    pub fn services(&self) -> BTreeSet<&str> {
        self.ways
            .iter()
            .flat_map(|way| &way.services)
            .map(|service| service.name.as_str())
            .collect()
    }
}
