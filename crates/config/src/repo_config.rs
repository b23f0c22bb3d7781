//! A repository's own `nightmend.toml`. It can say how to test, and what is not work; it cannot loosen a gate.

use std::collections::BTreeMap;

use nightmend_core::{FileError, Files, paths};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::settings::toml_error;
use crate::suppression::Suppression;

pub const FILE_NAME: &str = "nightmend.toml";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RepoConfig {
    pub test: TestConfig,
    pub lint: LintConfig,
    pub suppress: Vec<Suppression>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TestConfig {
    /// A shell command that replaces the detected one.
    pub command: Option<String>,
    /// Shell commands run after the dependencies install, while registries are reachable.
    pub setup: Vec<String>,
    /// A JUnit XML file that `command` writes.
    pub junit: Option<String>,
    pub env: BTreeMap<String, String>,
    /// Names from the operator's catalogue, in place of the detected ones.
    pub services: Option<Vec<String>>,
    /// Shell commands run before each test run, with the services up, in place of the detected ones.
    pub prepare: Option<Vec<String>>,
    /// The runtime's version, such as 3.9.
    pub version: Option<String>,
    /// A shell command that imports or starts the project. An empty one turns that check off.
    pub start: Option<String>,
}

impl TestConfig {
    /// This one, and the other wherever this one is silent.
    pub fn over(mut self, other: Self) -> Self {
        self.env = other.env.into_iter().chain(self.env).collect();
        Self {
            command: self.command.or(other.command),
            setup: if self.setup.is_empty() { other.setup } else { self.setup },
            junit: self.junit.or(other.junit),
            env: self.env,
            services: self.services.or(other.services),
            prepare: self.prepare.or(other.prepare),
            version: self.version.or(other.version),
            start: self.start.or(other.start),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LintConfig {
    pub command: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{path} {cause}")]
pub struct RepoConfigError {
    pub path: String,
    pub cause: String,
}

impl RepoConfig {
    /// The configuration in a project's own folder, or the defaults.
    pub fn read(files: &dyn Files, folder: &str) -> Result<Self, RepoConfigError> {
        let path = paths::join(folder, FILE_NAME);
        let parsed = match files.text(&path) {
            Err(FileError::Missing) => Ok(Self::default()),
            Err(error) => Err(error.to_string()),
            Ok(text) => {
                let text = text.unix();
                toml::from_str(&text)
                    .map_err(|e| format!("is not valid: {}", toml_error(&e, &text)))
            }
        };
        let checked = parsed.and_then(|config: Self| {
            let flaw = config.suppress.iter().find_map(|suppression| suppression.check().err());
            flaw.map_or(Ok(config), |flaw| Err(format!("is not valid: {flaw}")))
        });
        checked.map_err(|cause| RepoConfigError { path, cause })
    }
}
