//! A scanned tree, and the tools that read one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nightmend_config::{Central, Settings};
use nightmend_core::metrics::process::Phase;
use nightmend_core::{Fault, FindingKind, Journal, RepositoryId, Scan, TreeId};
use nightmend_git::{GitError, Mirror, Tree};
use nightmend_packages::Found;
use nightmend_sandbox::{Layers, Workspace, timed};
use nightmend_scan::{Inspector, Redaction, Scanner, Unparsed};
use nightmend_testenv::{TestEnv, Toolbox};

use crate::Result;

/// A tree, scanned.
pub struct Revision {
    pub tree: Arc<Tree>,
    pub scan: Scan,
    pub lockfiles: BTreeMap<String, Found>,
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
}

/// What fixing and checking need from outside.
#[derive(Clone, Copy)]
pub struct Tools<'a> {
    pub mirror: &'a Mirror,
    pub toolbox: &'a Toolbox,
    pub scanner: &'a Scanner,
    pub journal: &'a dyn Journal,
    pub settings: &'a Settings,
    pub central: &'a Central,
    pub repository: &'a RepositoryId,
    pub layers: &'a Layers,
    /// Unless a person has asked for another try, what earlier jobs found holds while its inputs do.
    pub reuses_results: bool,
}

impl Tools<'_> {
    pub async fn revision(&self, id: &TreeId) -> Result<Revision> {
        let (mirror, id) = (self.mirror.clone(), id.clone());
        let tree = Arc::new(blocking(move || mirror.tree(&id)).await?);
        let scanned = timed(Phase::Scan, self.scanner.scan(tree.clone(), &tree.problems)).await?;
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
        let fill = move || filled.fill(TestEnv::CHECKOUT, |folder| source.write_to(folder));
        timed(Phase::Copy, blocking(fill)).await?;
        Ok(workspace)
    }
}

/// Keeps long git work off the task that renews the job's lease.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, GitError> + Send + 'static,
) -> Result<T> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(Fault::new)??)
}
