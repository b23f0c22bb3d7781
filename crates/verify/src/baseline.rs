//! What installing and testing a project of the base gave.

use std::collections::BTreeSet;

use nightmend_testenv::{Build, DatedInstall, Start, TestEnv, TestRun};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use crate::comparison::is_healthy;
use crate::install::{Install, Reuse};
use crate::lint::LintRun;
use crate::{Result, blocked};

pub(crate) const NO_TESTS: &str =
    "the project has no tests; if it has, name their command in nightmend.toml";

/// An entry point that still runs after this long has started.
pub(crate) const START_SECONDS: u32 = 10;

/// A project's base, installed and tested.
#[derive(Serialize, Deserialize)]
pub(crate) struct Baseline {
    /// `None` if an earlier job tested it, and it does not install now.
    #[serde(skip)]
    pub install: OnceCell<Option<Install>>,
    /// Its description.
    pub toolchain: String,
    pub recipe: String,
    /// It took so long, as by compiling, that even a blame rests on the kept packages.
    pub is_slow_to_install: bool,
    pub dated: Option<DatedInstall>,
    /// The hosts that the proxy kept from it.
    pub refused: BTreeSet<String>,
    pub results: Results,
    /// What its tests had, or lacked, beyond the locked packages.
    pub remarks: Vec<String>,
    /// Its tests can vouch for a patch.
    pub is_healthy: bool,
    /// It is of an earlier revision, and only says which tests there are.
    #[serde(skip)]
    pub is_outdated: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Results {
    pub tests: Option<TestRun>,
    pub lint: Option<LintRun>,
    pub start: Option<Start>,
    /// Only where there are no tests.
    pub build: Option<Build>,
    pub log: String,
}

pub(crate) struct Unbuildable {
    pub cause: String,
    pub log: String,
}

impl Baseline {
    /// For a run whose failure may be blamed on a patch.
    pub fn careful_reuse(&self) -> Reuse {
        if self.is_slow_to_install { Reuse::Packages } else { Reuse::Downloads }
    }

    /// Runs an installed tree's tests as the base's were run.
    pub async fn test(&self, env: &TestEnv<'_>) -> Result<Option<TestRun>> {
        Ok(blocked(env.test(self.results.tests.as_ref()).await)?.unwrap_or_default())
    }
}

impl Results {
    /// No check failed, so a patch that fails none has lost nothing, whatever the base would give now.
    pub fn are_clean(&self) -> bool {
        self.tests.as_ref().is_some_and(TestRun::is_clean)
            && !matches!(self.start, Some(Start::Fails(_)))
    }

    /// A poor run may have been bad luck, and someone who asks again should get a fresh one.
    pub fn are_worth_keeping(&self) -> bool {
        self.tests.as_ref().is_some_and(|run| is_healthy(run, &[]))
    }
}
