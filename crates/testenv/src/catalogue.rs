//! The releases that a registry lists.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::{StreamExt, TryStreamExt};
use nightmend_core::Ecosystem;
use nightmend_core::time::Millis;
use nightmend_packages::Release;

use crate::error::Result;
use crate::toolbox::Toolbox;

const REQUESTS_AT_ONCE: usize = 8;

/// One job's view of a registry: each package is asked for once.
pub struct Catalogue<'a> {
    toolbox: &'a Toolbox,
    ecosystem: Ecosystem,
    known: Mutex<HashMap<String, Arc<Vec<Release>>>>,
}

impl<'a> Catalogue<'a> {
    /// When each of these packages was published at that version, where the registry says.
    pub async fn dates(&self, packages: &[(String, String)]) -> Result<Vec<Option<Millis>>> {
        let lookups =
            Vec::from_iter(packages.iter().map(|(name, version)| self.date(name, version)));
        futures_util::stream::iter(lookups).buffered(REQUESTS_AT_ONCE).try_collect().await
    }

    pub fn new(toolbox: &'a Toolbox, ecosystem: Ecosystem) -> Self {
        Self { toolbox, ecosystem, known: Mutex::default() }
    }

    pub(crate) async fn date(&self, name: &str, version: &str) -> Result<Option<Millis>> {
        let tooling = self.toolbox.tooling(self.ecosystem);
        let (wanted, releases) = (tooling.version(version), self.releases(name).await?);
        match releases.iter().find(|one| Some(&one.version) == wanted.as_ref()) {
            Some(one) => {
                tooling.date(self.toolbox.registry(self.ecosystem).await?, name, one).await
            }
            None => Ok(None),
        }
    }

    /// Ascending.
    pub async fn releases(&self, name: &str) -> Result<Arc<Vec<Release>>> {
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(releases) = known().get(name) {
            return Ok(Arc::clone(releases));
        }
        // The name comes from a repository and goes into a URL.
        let plain = |c: char| c.is_ascii_alphanumeric() || "@/._-~".contains(c);
        let mut releases = Vec::new();
        if name.starts_with(|c: char| c != '.' && c != '/')
            && name.chars().all(plain)
            && !name.contains("..")
        {
            let registry = self.toolbox.registry(self.ecosystem).await?;
            releases = self.toolbox.tooling(self.ecosystem).releases(registry, name).await?;
        }
        releases.sort_by(|a, b| a.version.cmp(&b.version));
        Ok(Arc::clone(known().entry(name.to_owned()).or_insert(Arc::new(releases))))
    }
}
