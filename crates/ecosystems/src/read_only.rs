//! Formats that are read and checked, and never upgraded or installed by way of their reader.

use async_trait::async_trait;
use nightmend_core::files::{Edits, Files};
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;

use crate::lockfile::Lockfile;
use crate::reading::{Input, Shared};
use crate::{EnvError, Manager, TestEnv, Upgrade};

pub(crate) struct ReadOnly {
    pub ecosystem: Ecosystem,
    pub recognises: fn(path: &str) -> bool,
    pub read: fn(&Input<'_>) -> Result<Lockfile, String>,
    /// What a person can do instead: "use `tool update`".
    pub by_hand: &'static str,
}

impl ReadOnly {
    fn blocked(&self, env: &TestEnv<'_>) -> EnvError {
        let name = paths::file_name(env.project.name());
        EnvError::Blocked(format!(
            "nightmend reads {name} but does not change it; {}",
            self.by_hand
        ))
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

    async fn is_risky(&self, env: &TestEnv<'_>, _: &Upgrade) -> Result<bool, EnvError> {
        Err(self.blocked(env))
    }

    async fn upgrade(
        &self,
        env: &TestEnv<'_>,
        _: &[Upgrade],
        _: &crate::CutOff,
    ) -> Result<Edits, EnvError> {
        Err(self.blocked(env))
    }

    /// One, so that whoever tries it learns the reason.
    fn recipes(&self, _: &TestEnv<'_>) -> Vec<&'static str> {
        vec!["install"]
    }

    async fn install(&self, env: &TestEnv<'_>, _: &str) -> Result<(), EnvError> {
        Err(self.blocked(env))
    }
}
