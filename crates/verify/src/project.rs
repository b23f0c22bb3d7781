//! One project of the base, and all that a job has learnt by running it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use nightmend_config::RepoConfig;
use nightmend_core::digest::key;

use nightmend_core::{TreeId, paths};
use nightmend_ecosystems::{Generated, READERS, Support};
use nightmend_git::Tree;
use nightmend_packages::{Project, is_named, paths_below};
use nightmend_testenv::plan::Plan;
use nightmend_testenv::{TestRun, Toolchain};
use serde_json::json;
use tokio::sync::OnceCell;

use crate::baseline::{Baseline, Unbuildable};

use crate::inputs::Reads;
use crate::install::Manner;

use crate::revision::{Revision, Tools};
use crate::{Result, VerifyError, blocked};

pub struct BaseProject<'a> {
    pub(crate) tools: Tools<'a>,
    pub(crate) base: Arc<Revision>,
    pub project: Project,
    /// As the base has it: a patch cannot change how it is tested.
    pub(crate) plan: Plan,
    toolchains: OnceCell<Result<Vec<Arc<Toolchain>>, String>>,
    surroundings: OnceCell<String>,
    /// Before `baseline`, so that it lets go of the kept install before that replaces it.
    pub(crate) earlier: OnceCell<Option<Baseline>>,
    pub(crate) baseline: OnceCell<Result<Baseline, Unbuildable>>,
    reruns: tokio::sync::Mutex<BTreeMap<Manner, Option<TestRun>>>,
    pub(crate) reads: Reads,
    failing: Mutex<Failing>,
    /// Cleared once a tree has failed on the base's packages and passed on its own.
    trusts_layers: AtomicBool,
    /// Cleared once the base's tests have not given the same result twice.
    is_steady: AtomicBool,
    /// What it vendors or bundles, made anew.
    pub(crate) generated: OnceCell<Result<Generated, String>>,
    /// The same of the last candidate.
    pub(crate) last_generated: Mutex<Option<(TreeId, Result<Generated, String>)>>,
}

/// What has failed so far in one job.
#[derive(Default)]
pub(crate) struct Failing {
    /// The trees that failed a run which was not confirmed.
    pub trees: BTreeSet<TreeId>,
    pub files: Vec<String>,
    /// Whether the base passes those files when they run alone, once that has been tried.
    pub pass_alone: Option<bool>,
}

impl<'a> BaseProject<'a> {
    pub(crate) fn new(tools: Tools<'a>, base: &Arc<Revision>, project: Project) -> Result<Self> {
        let config = RepoConfig::read(&*base.tree, &project.folder)
            .map_err(|error| VerifyError::Invalid(error.to_string()))?;
        Ok(Self {
            tools,
            base: Arc::clone(base),
            plan: nightmend_ecosystems::plan(&*base.tree, &project, config, tools.central),
            project,
            toolchains: OnceCell::new(),
            surroundings: OnceCell::new(),
            earlier: OnceCell::new(),
            baseline: OnceCell::new(),
            reruns: Default::default(),
            reads: Reads::default(),
            failing: Mutex::default(),
            trusts_layers: AtomicBool::new(true),
            is_steady: AtomicBool::new(true),
            generated: OnceCell::new(),
            last_generated: Mutex::default(),
        })
    }

    pub(crate) fn support(&self) -> &'static dyn Support {
        nightmend_ecosystems::of(self.project.ecosystem())
    }

    /// Whether a source file is in its folder and language.
    pub(crate) fn holds(&self, path: &str) -> bool {
        paths::below(&self.project.folder, path).is_some()
            && READERS.of_source(path).map(|one| one.ecosystem()) == Some(self.project.ecosystem())
    }

    /// Its lockfiles, and the manifests in its folder.
    pub fn package_files(&self) -> Vec<String> {
        let names = self.support().known_files().manifests;
        let manifests = paths_below(&*self.base.tree, &self.project.folder)
            .filter(|path| names.iter().any(|name| is_named(path, name)));
        let all = manifests.map(str::to_owned).chain(self.project.lockfiles.clone());
        Vec::from_iter(BTreeSet::from_iter(all))
    }

    /// Names all that its runs depend on outside the repository.
    pub(crate) async fn surroundings(&self) -> Result<&String> {
        let describe = async || {
            let (Tools { toolbox, settings, .. }, ecosystem) =
                (self.tools, self.project.ecosystem());
            let toolchains = self.toolchains().await?.iter().flatten();
            let registry = blocked(toolbox.registry(ecosystem).await)?.ok();
            let indexes = registry.iter().flat_map(|registry| &registry.indexes);
            let private = settings.registries.private.iter().map(|(url, one)| (url, &one.projects));
            let all = json!([
                crate::GATES_VERSION,
                Vec::from_iter(toolchains.map(|one| &one.description)),
                toolbox.inventory(ecosystem).await?,
                toolbox.sandbox.name(),
                (&settings.sandbox, &settings.services, &self.plan.additions),
                (
                    indexes.collect::<Vec<_>>(),
                    private.collect::<Vec<_>>(),
                    &settings.registries.projects
                ),
            ]);
            Ok(key([all.to_string()]))
        };
        self.surroundings.get_or_try_init(describe).await
    }

    /// Where the journal keeps something that holds only while the project is tested as it is now.
    pub async fn memo_name(&self, what: &str) -> Result<String> {
        let Project { folder, lockfiles, .. } = &self.project;
        let own = json!([self.project.ecosystem(), folder, lockfiles, self.plan]).to_string();
        Ok(key([what, self.surroundings().await?, &own]))
    }

    /// This job's own if it has one, or else an earlier job's that may still hold.
    async fn known_baseline(&self) -> Result<Option<&Baseline>> {
        Ok(match self.baseline.get() {
            Some(own) => own.as_ref().ok(),
            None => self.earlier().await?,
        })
    }

    /// Whether the base's tests can verify a candidate at all.
    pub async fn can_verify(&self) -> Result<bool> {
        let baseline = match self.known_baseline().await? {
            Some(known) => Some(known),
            None => self.baseline(&[]).await?.as_ref().ok(),
        };
        Ok(baseline.is_some_and(|one| one.is_healthy) && self.is_steady.load(Ordering::Relaxed))
    }

    /// The one that the base was built with, or else would be first.
    pub async fn toolchain(&self) -> Result<Option<&Arc<Toolchain>>> {
        match self.known_baseline().await? {
            Some(baseline) => self.toolchain_of(baseline).await,
            None => Ok(self.toolchains().await?.iter().flatten().next()),
        }
    }

    pub(crate) async fn toolchain_of(
        &self,
        baseline: &Baseline,
    ) -> Result<Option<&Arc<Toolchain>>> {
        let mut all = self.toolchains().await?.iter().flatten();
        Ok(all.find(|one| one.description == baseline.toolchain))
    }

    pub(crate) async fn toolchains(&self) -> Result<&Result<Vec<Arc<Toolchain>>, String>> {
        let (toolbox, ecosystem) = (self.tools.toolbox, self.project.ecosystem());
        let choose = async || blocked(toolbox.choices(ecosystem, &self.plan).await);
        self.toolchains.get_or_try_init(choose).await
    }

    /// Installs and tests a tree, and gives the log; `None` if it does not build.
    pub(crate) async fn fresh_run(
        &self,
        baseline: &Baseline,
        tree: &Arc<Tree>,
        placeholders: &[String],
    ) -> Result<(Option<TestRun>, String)> {
        let (env, installed) =
            self.install(baseline, tree, placeholders, baseline.careful_reuse().into()).await?;
        let run = if installed.is_ok() { baseline.test(&env).await? } else { None };
        Ok((run, env.take_log()))
    }

    /// The base's tests run a second time, built just as a patch was that is about to be blamed.
    pub(crate) async fn rerun(
        &self,
        baseline: &Baseline,
        manner: Manner,
    ) -> Result<Option<TestRun>> {
        let mut known = self.reruns.lock().await;
        if let Some(run) = known.get(&manner) {
            return Ok(run.clone());
        }
        let run = match self.control(baseline, manner).await? {
            Some(env) => baseline.test(&env).await?,
            None => None,
        };
        Ok(known.entry(manner).or_insert(run).clone())
    }

    pub(crate) fn failing(&self) -> MutexGuard<'_, Failing> {
        self.failing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn note_unsteady(&self) {
        self.is_steady.store(false, Ordering::Relaxed);
    }

    pub(crate) fn trusts_layers(&self) -> bool {
        self.trusts_layers.load(Ordering::Relaxed)
    }

    pub(crate) fn distrust_layers(&self) {
        self.trusts_layers.store(false, Ordering::Relaxed);
    }
}
