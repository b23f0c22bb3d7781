//! What an ecosystem says of its toolchain and its registry.

use async_trait::async_trait;
use nightmend_core::time::Millis;
use nightmend_packages::Release;

use crate::error::{EnvError, Result};
use crate::messages::Patterns;
use crate::plan::Conventions;
use crate::registry::Registry;
use crate::toolchain::{Place, Toolchain};

#[async_trait]
pub trait Tooling: Conventions {
    /// Looks at the operator's machine or image, outside any repository.
    async fn toolchain(&self, _program: &str, _place: Place) -> Result<Toolchain> {
        Err(EnvError::Blocked(format!("nightmend does not test {} projects", self.ecosystem())))
    }

    /// Where no version is named, whether an older runtime is a safer guess than a newer one.
    fn prefers_older_runtime(&self) -> bool {
        false
    }

    /// The worker's variables that name a registry, for a package manager in an image.
    fn registry_variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// Where the package manager of `asked` is set to download from, as settings for that of `used`.
    async fn registry(&self, _asked: &Toolchain, _used: &Toolchain) -> Result<Registry> {
        Registry::none()
    }

    /// Admits the hosts that the registry serves its files from.
    async fn admit_downloads(&self, _registry: &mut Registry) -> Result<()> {
        Ok(())
    }

    /// Whether its package managers trust the sandbox's authorities and download well over HTTP/1.1,
    /// so that the proxy can answer them from the machine's downloads.
    fn shares_downloads(&self) -> bool {
        false
    }

    /// Every version of a package, in any order; none if the registry does not know it.
    async fn releases(&self, _registry: &Registry, _name: &str) -> Result<Vec<Release>> {
        Err(EnvError::Blocked(format!(
            "nightmend checks {} packages but does not upgrade them; upgrade by hand",
            self.ecosystem()
        )))
    }

    /// For a registry whose list of releases has no dates, this asks for one.
    async fn date(
        &self,
        _registry: &Registry,
        _name: &str,
        release: &Release,
    ) -> Result<Option<Millis>> {
        Ok(release.published)
    }

    fn patterns(&self) -> &'static Patterns {
        &Patterns::NONE
    }
}
