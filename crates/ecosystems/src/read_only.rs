//! Formats that are read and checked, and never upgraded, installed or tested.

use async_trait::async_trait;
use nightmend_core::files::{Edits, Files};
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;
use nightmend_core::settings::{DockerSettings, Toolchains};
use nightmend_sandbox::Command;

use crate::inquiry::Place;
use crate::lockfile::Lockfile;
use crate::reading::{Input, Shared};
use crate::results::TestRun;
use crate::{Manager, Registry, Release, Runtime, Site, Toolchain, Trouble, Upgrade};

pub(crate) struct ReadOnly {
    pub ecosystem: Ecosystem,
    pub recognises: fn(path: &str) -> bool,
    pub read: fn(&Input<'_>) -> Result<Lockfile, String>,
    /// What a person can do instead: "use `tool update`".
    pub by_hand: &'static str,
}

impl ReadOnly {
    fn blocked(&self, site: &Site<'_>) -> Trouble {
        let name = paths::file_name(site.project.name());
        Trouble::Blocked(format!("nightmend reads {name} but does not change it; {}", self.by_hand))
    }
}

#[async_trait]
impl Manager for ReadOnly {
    fn ecosystem(&self) -> Ecosystem {
        self.ecosystem
    }

    fn recognises(&self, path: &str) -> bool {
        (self.recognises)(path)
    }

    fn read(&self, files: &dyn Files, path: &str, text: &str) -> Result<Lockfile, String> {
        self.read_among(files, path, text, &Shared::default())
    }

    fn read_among(
        &self,
        files: &dyn Files,
        path: &str,
        text: &str,
        shared: &Shared,
    ) -> Result<Lockfile, String> {
        (self.read)(&Input { files, path, text, shared })
    }

    fn can_upgrade(&self) -> bool {
        false
    }

    fn can_install(&self) -> bool {
        false
    }

    async fn is_risky(&self, site: &Site<'_>, _: &Upgrade) -> Result<bool, Trouble> {
        Err(self.blocked(site))
    }

    async fn upgrade(&self, site: &Site<'_>, _: &[Upgrade]) -> Result<Edits, Trouble> {
        Err(self.blocked(site))
    }

    /// One, so that whoever tries it learns the reason.
    fn recipes(&self, _: &Site<'_>) -> Vec<&'static str> {
        vec!["install"]
    }

    async fn install(&self, site: &Site<'_>, _: &str) -> Result<(), Trouble> {
        Err(self.blocked(site))
    }
}

/// Stands in for the runtime of an ecosystem whose formats are all read-only.
pub(crate) struct NoRuntime(pub Ecosystem);

impl NoRuntime {
    fn blocked<T>(&self) -> Result<T, Trouble> {
        Err(Trouble::Blocked(format!(
            "nightmend checks {} packages but does not upgrade or test them; upgrade by hand",
            self.0
        )))
    }
}

#[async_trait]
impl Runtime for NoRuntime {
    fn manifests(&self) -> &'static [&'static str] {
        &[]
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &[]
    }

    fn declares_dependencies(&self, _: &str) -> bool {
        false
    }

    fn image<'a>(&self, _: &'a DockerSettings) -> Option<&'a str> {
        None
    }

    async fn toolchain(&self, _: &Toolchains, _: Place) -> Result<Toolchain, Trouble> {
        self.blocked()
    }

    async fn registry(&self, _: &Toolchain, _: &Toolchain) -> Result<Registry, Trouble> {
        self.blocked()
    }

    async fn releases(&self, _: &Registry, _: &str) -> Result<Vec<Release>, Trouble> {
        self.blocked()
    }

    async fn command(&self, _: &Site<'_>) -> Result<Command, Trouble> {
        self.blocked()
    }

    fn installed(&self, _: &Site<'_>) -> Vec<(String, String)> {
        Vec::new()
    }

    fn test_commands(&self, _: &Site<'_>) -> Vec<Vec<String>> {
        Vec::new()
    }

    async fn run_tests(&self, _: &Site<'_>, _: Command) -> Result<TestRun, Trouble> {
        self.blocked()
    }

    async fn linter(&self, _: &Site<'_>) -> Result<Option<Vec<String>>, Trouble> {
        self.blocked()
    }
}
