//! Installing a tree from what the base's install has, and finding or keeping that.

use std::collections::BTreeSet;
use std::sync::Arc;

use nightmend_core::digest::{key, short_key};
use nightmend_core::metrics::process::{Phase, count_lookup};
use nightmend_core::time;
use nightmend_core::{Fault, Files, RepositoryId, paths};
use nightmend_ecosystems::READERS;
use nightmend_git::Tree;
use nightmend_sandbox::{Layers, Origin, Watch, timed};
use nightmend_testenv::TestEnv;

use crate::baseline::Baseline;
use crate::inputs::{Inputs, is_recent};
use crate::install::{Install, Manner, Note, Place, Reuse};
use crate::project::BaseProject;
use crate::{Result, blocked};

/// With fewer, installing afresh is as quick as bringing a copy up to date.
const MIN_PACKAGES: usize = 20;
/// They go into one query.
const MAX_LISTED: usize = 500;

/// Some of those that have an install here.
pub fn repositories_in(layers: &Layers) -> Vec<RepositoryId> {
    let entries = layers.folder.read_dir().into_iter().flatten().flatten();
    let names = entries
        .filter(|one| one.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|one| one.file_name());
    let owners = names.filter_map(|name| Some(name.to_str()?.rsplit_once('-')?.0.into()));
    owners.take(MAX_LISTED).collect()
}

fn method(baseline: &Baseline) -> String {
    key([&baseline.toolchain, &baseline.recipe, &baseline.dated.is_some().to_string()])
}

impl<'a> BaseProject<'a> {
    /// One repository's alone, so that no other's build can reach it.
    fn layer_name(&self) -> String {
        let (project, repository) = (&self.project, self.tools.repository);
        let name = short_key([project.ecosystem().as_str(), &project.folder, project.name()]);
        format!("{repository}-{name}")
    }

    /// The install that an earlier job left, whatever revision it was of.
    pub(crate) async fn kept_install(&self) -> Result<Option<Install>> {
        let (layers, name) = (self.tools.layers.clone(), self.layer_name());
        let layer = tokio::task::spawn_blocking(move || layers.open(&name));
        let Some(layer) = timed(Phase::Copy, layer).await.map_err(Fault::new)? else {
            return Ok(None);
        };
        let surroundings = self.surroundings().await?;
        let note = serde_json::from_str::<Note>(&layer.note).ok();
        let note =
            note.filter(|note| note.surroundings == *surroundings && is_recent(note.begun_at));
        Ok(note.map(|note| Install { place: Place::Kept(layer), note }))
    }

    /// The files that an install has read so far. A build reads the source, but writes to the
    /// checkout, which is never kept; so of the project's own source only the scripts that a manifest names count.
    pub(crate) fn install_inputs(&self, env: &TestEnv<'_>) -> Option<Inputs> {
        let (tree, package_files) = (&*self.base.tree, self.package_files());
        let manifests = package_files.iter().filter(|path| !self.project.lockfiles.contains(path));
        let manifests = String::from_iter(manifests.map(|path| tree.text_or_empty(path)));
        // A package that lies in the repository may be copied in with the others.
        let own = &self.project.folder;
        let inner = Vec::from_iter(
            package_files
                .iter()
                .filter(|path| !self.project.lockfiles.contains(path))
                .map(|path| paths::parent(path).to_owned())
                .filter(|folder| folder != own),
        );
        let counts = |path: &String| {
            READERS.of_source(path).is_none()
                || manifests.contains(paths::file_name(path))
                || paths::below(own, path).is_none()
                || inner.iter().any(|folder| paths::below(folder, path).is_some())
        };
        let opened = env.watch.as_ref()?.opened()?.into_iter().filter(counts);
        Some(Inputs::of(tree, opened.chain(package_files)))
    }

    /// Takes over an environment of the base, in which nothing may run any more.
    pub(crate) async fn own_install(
        &self,
        env: &TestEnv<'_>,
        baseline: &Baseline,
        inputs: Option<Inputs>,
        downloads_from: Option<&Install>,
    ) -> Result<Install> {
        let mut folders = env.manager().installed_folders(env, &baseline.recipe);
        folders.retain(|_| inputs.is_some() && env.installed().len() >= MIN_PACKAGES);
        let note = Note {
            surroundings: self.surroundings().await?.clone(),
            method: method(baseline),
            inputs,
            folders,
            begun_at: downloads_from.map_or_else(time::now, |kept| kept.note.begun_at),
            was_healthy: baseline.is_healthy,
        };
        let (workspace, layers) = (Arc::clone(&env.workspace), self.tools.layers.clone());
        Ok(Install { place: Place::Own(workspace, layers, self.layer_name()), note })
    }

    /// For a baseline that an earlier job tested: the kept install if it fits, or else a new one.
    async fn install_base(&self, baseline: &Baseline) -> Result<Option<Install>> {
        let kept = self.kept_install().await?;
        let fits = kept.as_ref().is_some_and(|Install { note, .. }| {
            let is_current = |inputs: &Inputs| inputs.hold_in(&*self.base.tree);
            note.method == method(baseline) && note.inputs.as_ref().is_some_and(is_current)
        });
        count_lookup("environment", fits);
        if fits {
            return Ok(kept);
        }
        self.tools.journal.say("verifying_fix", "installing the unchanged project").await?;
        let mut env = self.watched_env(&self.base.tree, kept.as_ref().map(Install::origin)).await?;
        if self.install_in(&mut env, baseline).await?.is_err() {
            return Ok(None);
        }
        self.own_install(&env, baseline, self.install_inputs(&env), kept.as_ref()).await.map(Some)
    }

    /// A throwaway copy of a tree, with nothing installed.
    pub async fn env(&self, tree: &Arc<Tree>) -> Result<TestEnv<'_>> {
        let (toolbox, runtime) = (self.tools.toolbox, self.support());
        let (files, workspace) = (tree.clone(), self.tools.workspace(tree).await?);
        let mut env = TestEnv::new(toolbox, runtime, &self.project, &self.plan, files, workspace);
        env.blocklist = Some(self.tools.scanner);
        Ok(env)
    }

    /// The same with a copy of some downloads, and a note of all that it reads.
    pub(crate) async fn watched_env(
        &self,
        tree: &Arc<Tree>,
        downloads: Option<&dyn Origin>,
    ) -> Result<TestEnv<'_>> {
        let mut env = self.env(tree).await?;
        env.watch = Watch::start(&env.workspace, TestEnv::CHECKOUT, tree.listing()).map(Arc::new);
        env.files = self.reads.noting(env.files);
        self.reads.add(env.watch.clone());
        if let Some(origin) = downloads {
            timed(Phase::Copy, env.workspace.copy_from(origin, &[TestEnv::CACHE.to_owned()]))
                .await?;
        }
        Ok(env)
    }

    /// Whether a tree differs from the base in nothing that went into its packages, but their lists.
    fn can_build_on(&self, install: &Install, tree: &Tree) -> bool {
        let (base, package_files) = (&self.base.tree, BTreeSet::from_iter(self.package_files()));
        let mut inputs = install.note.inputs.iter().flat_map(|inputs| &inputs.paths);
        !install.note.folders.is_empty()
            && self.trusts_layers()
            && inputs
                .all(|path| package_files.contains(path) || base.stamp(path) == tree.stamp(path))
    }

    /// Whether [`Reuse::Packages`] would spare this tree an install.
    pub(crate) fn is_layered(&self, baseline: &Baseline, tree: &Tree) -> bool {
        baseline
            .install
            .get()
            .and_then(Option::as_ref)
            .is_some_and(|one| self.can_build_on(one, tree))
    }

    /// Installs a tree as the base was installed. The inner error says why it does not build.
    pub(crate) async fn install(
        &self,
        baseline: &Baseline,
        tree: &Arc<Tree>,
        placeholders: &[String],
        manner: Manner,
    ) -> Result<(TestEnv<'_>, Result<(), String>)> {
        let from =
            baseline.install.get_or_try_init(|| Box::pin(self.install_base(baseline))).await?;
        let mut env = self.watched_env(tree, None).await?;
        (env.placeholders, env.as_of) = (placeholders.to_vec(), manner.as_of);
        if let Some(from) = from {
            let reuse = if self.can_build_on(from, tree) { manner.reuse } else { Reuse::Downloads };
            let folders = from.folders(reuse);
            let copy = env.workspace.copy_from(from.origin(), &folders);
            env.is_layered = timed(Phase::Copy, copy).await? && reuse == Reuse::Packages;
            // They read these when they were installed, and will not again.
            self.reads.extend(from.note.inputs.iter().flat_map(|inputs| inputs.paths.clone()));
        }
        let installed = self.install_in(&mut env, baseline).await?;
        Ok((env, installed))
    }

    /// The base, installed as a candidate was. `None` if it does not build.
    pub(crate) async fn control(
        &self,
        baseline: &Baseline,
        manner: Manner,
    ) -> Result<Option<TestEnv<'_>>> {
        let (env, installed) = self.install(baseline, &self.base.tree, &[], manner).await?;
        Ok(installed.ok().map(|()| env))
    }

    async fn install_in(
        &self,
        env: &mut TestEnv<'_>,
        baseline: &Baseline,
    ) -> Result<Result<(), String>> {
        self.toolchain_of(baseline).await?.inspect(|toolchain| env.adopt(toolchain));
        let install = async {
            if let Some(dated) = &baseline.dated {
                env.follow(dated).await?;
            }
            env.install(&baseline.recipe).await
        };
        blocked(Box::pin(install).await)
    }
}
