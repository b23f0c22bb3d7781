//! Base and patch in, gates and verdict out.

pub mod copies;
mod gates;
pub mod moves;
mod patches;
pub mod rewrite;
mod verifier;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use nightmend_config::policy::Central;
use nightmend_config::repo_config::RepoConfig;
use nightmend_config::settings::Settings;
use nightmend_core::files::Files;
use nightmend_core::finding::{Finding, FindingKind, Scan};
use nightmend_core::ids::TreeId;
use nightmend_core::stage::{Fault, Journal};
use nightmend_ecosystems::plan::Plan;
use nightmend_ecosystems::{Found, Project, TestEnv, Toolbox};
use nightmend_git::{GitError, Mirror, Tree};
use nightmend_sandbox::Workspace;
use nightmend_scan::{Inspector, Redaction, Scanner, Unparsed};

pub use gates::findings::introduced;
pub use gates::scope::{is_own_source, is_sensitive, is_test_path, protection};
pub use patches::{apply_patch, reverse_patch};
pub use verifier::{Claims, StopAt, Suites, Verifier, verify_patch};

/// Part of the key of every stored result of the gates. Its number rises when their rules change.
pub const GATES_VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+2");

#[derive(Debug, thiserror::Error)]
pub enum VerifyError {
    /// The request cannot be met as it stands.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl From<GitError> for VerifyError {
    fn from(error: GitError) -> Self {
        match error {
            GitError::Fault(fault) => Self::Fault(fault),
            other => Self::Invalid(other.to_string()),
        }
    }
}

pub type Result<T, E = VerifyError> = std::result::Result<T, E>;

/// What fixing and checking need from outside.
#[derive(Clone, Copy)]
pub struct Tools<'a> {
    pub mirror: &'a Mirror,
    pub toolbox: &'a Toolbox,
    pub scanner: &'a Scanner,
    pub journal: &'a dyn Journal,
    pub settings: &'a Settings,
    pub central: &'a Central,
}

/// A tree, scanned.
pub struct Revision {
    pub tree: Arc<Tree>,
    pub scan: Scan,
    pub lockfiles: std::collections::BTreeMap<String, Found>,
}

impl Revision {
    pub fn is_lockfile(&self, path: &str) -> bool {
        self.lockfiles.contains_key(path)
    }

    /// The files that have a secret, even one that is set aside.
    pub fn paths_with_secrets(&self) -> BTreeSet<&str> {
        let secrets =
            self.scan.findings.iter().filter(|finding| finding.kind == FindingKind::Secret);
        secrets.map(|finding| finding.path.as_str()).collect()
    }

    /// Over the secrets that the scan found.
    pub fn redaction(&self) -> Redaction {
        Redaction::over_findings(&*self.tree, &self.scan.findings)
    }

    /// The findings of `earlier` that this revision really lacks.
    pub fn cleared<'a>(&self, earlier: &'a Self) -> Vec<&'a Finding> {
        let staying: HashSet<_> =
            self.scan.findings.iter().map(|finding| &finding.fingerprint).collect();
        earlier
            .scan
            .findings
            .iter()
            // Looked up first, since most findings stay and an objection to each would be slow.
            .filter(|finding| !staying.contains(&finding.fingerprint))
            .filter(|finding| gates::findings::objection(finding, earlier, self).is_none())
            .collect()
    }
}

/// A project, with its plan as the base revision has it.
pub struct Suite {
    pub project: Project,
    pub plan: Plan,
}

impl Suite {
    pub fn new(tools: Tools<'_>, base: &dyn Files, project: Project) -> Result<Self> {
        let config = RepoConfig::read(base, &project.folder)
            .map_err(|error| VerifyError::Invalid(error.to_string()))?;
        Ok(Self { plan: Plan::read(base, &project, config, tools.central), project })
    }
}

impl<'a> Tools<'a> {
    pub async fn revision(&self, id: &TreeId) -> Result<Revision> {
        let (mirror, id) = (self.mirror.clone(), id.clone());
        let tree = Arc::new(blocking(move || mirror.tree(&id)).await?);
        let scanned = self.scanner.scan(tree.clone(), &tree.problems).await?;
        Ok(Revision { tree, scan: scanned.scan, lockfiles: scanned.lockfiles })
    }

    /// Asks the parser pool. The inner error reads on from the name of a file that was too much for it.
    pub async fn parse<T: Send + 'static>(
        &self,
        ask: impl FnOnce(&Inspector) -> Result<T, Unparsed> + Send + 'static,
    ) -> Result<Result<T, String>> {
        let inspector = Arc::clone(&self.scanner.inspector);
        match tokio::task::spawn_blocking(move || ask(&inspector)).await.map_err(Fault::new)? {
            Ok(answer) => Ok(Ok(answer)),
            Err(Unparsed::File(cause)) => Ok(Err(cause)),
            Err(Unparsed::Fault(fault)) => Err(fault.into()),
        }
    }

    /// A throwaway copy of a tree in a new workspace.
    pub async fn workspace(&self, tree: &Arc<Tree>) -> Result<Arc<Workspace>> {
        let workspace = Arc::new(self.toolbox.sandbox.workspace()?);
        let (filled, source) = (Arc::clone(&workspace), Arc::clone(tree));
        blocking(move || filled.fill(TestEnv::CHECKOUT, |folder| source.write_to(folder))).await?;
        Ok(workspace)
    }

    /// The same for a project, with a copy of another environment's downloads.
    pub async fn env(
        &self,
        suite: &'a Suite,
        tree: &Arc<Tree>,
        cache: Option<&TestEnv<'_>>,
    ) -> Result<TestEnv<'a>> {
        let workspace = self.workspace(tree).await?;
        if let Some(other) = cache {
            workspace.copy_from(&other.workspace, TestEnv::CACHE).await?;
        }
        let mut env =
            TestEnv::new(self.toolbox, &suite.project, &suite.plan, tree.clone(), workspace);
        env.blocklist = Some(self.scanner);
        Ok(env)
    }
}

/// Keeps long git work off the task that renews the job's lease.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, GitError> + Send + 'static,
) -> Result<T> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(Fault::new)??)
}

/// Splits what is the repository's own doing from a fault of the infrastructure.
pub fn blocked<T>(outcome: Result<T, nightmend_ecosystems::EnvError>) -> Result<Result<T, String>> {
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(nightmend_ecosystems::EnvError::Blocked(cause)) => Ok(Err(cause)),
        Err(nightmend_ecosystems::EnvError::Fault(fault)) => Err(fault.into()),
    }
}
