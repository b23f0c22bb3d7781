//! A repository's own `nightmend.toml`. It can say how to test, and what is not work; it cannot loosen a gate.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::files::{FileError, Files};
use crate::paths;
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

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TestConfig {
    /// A shell command that replaces the detected one.
    pub command: Option<String>,
    /// Shell commands run after the dependencies install, while registries are reachable.
    pub setup: Vec<String>,
    /// A JUnit XML file that `command` writes.
    pub junit: Option<String>,
    pub env: BTreeMap<String, String>,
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
