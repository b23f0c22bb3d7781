//! The base of a job, and the order in which the gates judge a patch to it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nightmend_core::digest::sha256;
use nightmend_core::{
    Checked, Exercised, Finding, Fingerprint, Gate, GateName, Move, Outcome, TreeId, judge,
};
use nightmend_ecosystems::READERS;
use nightmend_git::Tree;
use nightmend_sandbox::{Command, Output};
use nightmend_scan::Redaction;
use nightmend_testenv::TestEnv;

use crate::baseline::{NO_TESTS, Unbuildable};
use crate::claims::{Claims, Proposal};
use crate::gates::scope::Change;
use crate::gates::{self, exercise, regression};

use crate::moves::moves;
use crate::patches::{apply_patch, masked_gate, masked_patch};
use crate::project::BaseProject;
use crate::revision::{Revision, Tools};
use crate::{Result, VerifyError, blocked};

const CANNOT_BE_MASKED: &str = "it adds a secret, or changes the encoding of a file that has one, and no secret \
    may be stored; read it from the environment, or have a test put it together as it runs";

/// Which failure of a cheaper gate keeps the tests from running.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StopAt {
    AnyFailure,
    ScopeFailure,
    Nothing,
}

/// How far the gates go with a patch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Only those that run no tests, so nothing is verified.
    Files,
    /// A pass is as good as any, but a failure may be chance, and must not be shown as a verdict.
    Screen,
    Full,
}

/// A base, its scan and its test environments. A job makes one, and asks it about each patch.
pub struct Verifier<'a> {
    pub tools: Tools<'a>,
    pub base: Arc<Revision>,
    /// Those whose configuration can be read. None is installed until a patch needs it.
    projects: Vec<Arc<BaseProject<'a>>>,
}

impl<'a> Verifier<'a> {
    pub async fn new(tools: Tools<'a>, base: &TreeId) -> Result<Self> {
        let base = Arc::new(tools.revision(base).await?);
        let projects = READERS.projects(&*base.tree).into_iter();
        let projects = projects.filter_map(|one| BaseProject::new(tools, &base, one).ok());
        Ok(Self { tools, projects: projects.map(Arc::new).collect(), base })
    }

    /// Runs the gates on anyone's patch.
    pub async fn verify_patch(&self, patch: &[u8], claims: &Claims) -> Result<Checked> {
        let (tools, base) = (self.tools, &*self.base);
        let claimed = claims.findings.iter().map(|wanted| find(base, wanted));
        let mut claimed = claimed.collect::<Result<Vec<_>>>()?;
        let candidate = tools.revision(&apply_patch(tools.mirror, &base.tree.id, patch)?).await?;
        if claimed.is_empty() && !claims.described {
            claimed = crate::cleared(base, &candidate);
        }
        self.run_gates(None, &candidate, &claimed, claims, StopAt::ScopeFailure, Depth::Full).await
    }

    /// Runs the gates on a tree. `claimed` stands in for the findings of `claims`.
    pub async fn verify(
        &self,
        tree: &TreeId,
        claimed: &[&Finding],
        claims: &Claims,
        stop_at: StopAt,
    ) -> Result<Checked> {
        self.run_gates(
            None,
            &self.tools.revision(tree).await?,
            claimed,
            claims,
            stop_at,
            Depth::Full,
        )
        .await
    }

    /// Runs the gates on an upgrade, for which one project's tests speak whatever it changes.
    pub async fn verify_upgrade(
        &self,
        project: &BaseProject<'a>,
        candidate: &Revision,
        claimed: &[&Finding],
        depth: Depth,
    ) -> Result<Checked> {
        let claims = Claims::default();
        self.run_gates(Some(project), candidate, claimed, &claims, StopAt::AnyFailure, depth).await
    }

    pub fn project_of(&self, lockfile: &str) -> Result<Arc<BaseProject<'a>>> {
        let wanted = READERS.project_of(&*self.base.tree, lockfile);
        let known = self
            .projects
            .iter()
            .find(|one| one.project.is_same(&wanted) && one.project.lockfiles == wanted.lockfiles);
        match known {
            Some(known) => Ok(Arc::clone(known)),
            None => BaseProject::new(self.tools, &self.base, wanted).map(Arc::new),
        }
    }

    fn projects_for(&self, paths: &[&str]) -> Result<Vec<&BaseProject<'a>>> {
        let mut chosen = Vec::new();
        for project in READERS.projects_for_paths(&*self.base.tree, paths) {
            match self.projects.iter().find(|known| known.project.is_same(&project)) {
                Some(known) => chosen.push(&**known),
                // Says what is wrong with its configuration.
                None => _ = BaseProject::new(self.tools, &self.base, project)?,
            }
        }
        Ok(chosen)
    }

    /// The project that holds these paths, or else the repository's first.
    fn nearest(&self, paths: &[&str]) -> Result<Option<&BaseProject<'a>>> {
        Ok(self.projects_for(paths)?.first().copied().or(self.projects.first().map(Arc::as_ref)))
    }

    /// The versions of the toolchain that each project is first tried with.
    pub async fn runtimes(&self) -> BTreeSet<String> {
        let mut runtimes = BTreeSet::new();
        for one in &self.projects {
            let choices = self.tools.toolbox.choices(one.project.ecosystem(), &one.plan).await;
            runtimes
                .extend(choices.unwrap_or_default().first().map(|one| one.versions().to_owned()));
        }
        runtimes
    }

    /// The findings whose lines no test of the base runs.
    pub async fn unreached<'f>(&self, findings: &[&'f Finding]) -> Result<Vec<&'f Finding>> {
        let (mut unreached, mut by_project) = (Vec::new(), BTreeMap::new());
        for &finding in findings {
            match self.projects_for(&[&finding.path])?.first() {
                Some(&one) => {
                    let name = (one.project.ecosystem(), one.project.name());
                    by_project.entry(name).or_insert((one, Vec::new())).1.push(finding);
                }
                None => unreached.push(finding),
            }
        }
        for (project, findings) in by_project.into_values() {
            unreached.extend(exercise::unreached(project, findings).await?);
        }
        Ok(unreached)
    }

    /// What the tests and the linter say of the base itself.
    pub async fn base_log(&self, near: &[&str]) -> Result<String> {
        let Some(project) = self.nearest(near)? else {
            return Ok("The repository has no project that can be tested.".to_owned());
        };
        let log = match project.baseline(&[]).await? {
            Ok(baseline) if baseline.results.tests.is_none() => NO_TESTS.to_owned(),
            Ok(baseline) => baseline.results.log.clone(),
            Err(Unbuildable { cause, log }) => format!("{log}\n{cause}"),
        };
        Ok(self.base.redaction().mask(&log))
    }

    /// Runs a command in a throwaway copy of a tree, with the dependencies if they install.
    pub async fn shell(
        &self,
        tree: &Arc<Tree>,
        near: &[&str],
        argv: Vec<String>,
    ) -> Result<Output> {
        if let Some(project) = self.nearest(near)?
            && let Ok(baseline) = project.baseline(&[]).await?
        {
            // What does not build is just what someone may want to look into.
            let (env, _) =
                project.install(baseline, tree, &[], baseline.careful_reuse().into()).await?;
            if let Ok(output) = blocked(env.shell(argv.clone()).await)? {
                return Ok(output);
            }
        }
        let command = Command { folder: TestEnv::CHECKOUT.to_owned(), argv, ..Command::default() };
        Ok(self.tools.toolbox.sandbox.run(&*self.tools.workspace(tree).await?, &command).await?)
    }

    async fn run_gates(
        &self,
        only: Option<&BaseProject<'a>>,
        candidate: &Revision,
        claimed: &[&Finding],
        claims: &Claims,
        stop_at: StopAt,
        depth: Depth,
    ) -> Result<Checked> {
        let (tools, base, tests) = (self.tools, &*self.base, &claims.tests);
        let patch = tools.mirror.diff(&base.tree.id, &candidate.tree.id)?;
        let changed: Vec<&str> = patch.files.iter().map(|file| file.path.as_str()).collect();
        let projects = only.map_or_else(|| self.projects_for(&changed), |one| Ok(vec![one]))?;
        let ecosystems = BTreeSet::from_iter(projects.iter().map(|one| one.project.ecosystem()));
        let mut registries = BTreeSet::new();
        for &ecosystem in &ecosystems {
            let registry = blocked(tools.toolbox.registry(ecosystem).await)?;
            registries
                .extend(registry.into_iter().flat_map(|registry| registry.egress.hosts.clone()));
        }
        let change = Change { base, candidate, files: &patch.files, claimed, registries };
        let evasions = gates::evasion::objections(tools, &change).await?;
        let resolved = match claims.rule.as_ref().filter(|_| claimed.is_empty()) {
            Some(rule) => crate::rewrite::resolved(tools, &change, rule).await?,
            None => {
                gates::findings::resolved(&change, evasions, !tests.is_empty() || claims.described)
            }
        };
        let redaction = base.redaction().and(candidate.redaction());
        let diff = masked_patch(tools.mirror, [&base.tree, &candidate.tree], &redaction)?;
        let malicious = gates::malicious::added(tools, base, candidate, &ecosystems).await?;
        let mut gates = vec![
            match &malicious {
                Some(reason) => GateName::Scope.failed(reason),
                None => gates::scope::check(&change, &tools.settings.limits),
            },
            resolved,
            gates::findings::no_new_findings(base, candidate, &changed),
        ];
        // What is approved is the masked patch, and only the base can put its secrets back.
        if Redaction::may_be_in(&diff)
            && first_failed(&gates).is_none()
            && !apply_patch(tools.mirror, &base.tree.id, diff.as_bytes())
                .is_ok_and(|tree| tree == candidate.tree.id)
        {
            gates[0] = GateName::Scope.failed(CANNOT_BE_MASKED);
        }
        let (mut exercised, mut moves) = (Exercised::Unknown, moves(base, candidate, &changed));
        let quarantine = gates::malicious::quarantine(base, candidate);
        if quarantine.is_none() && first_failed(&gates).is_none() {
            for project in &projects {
                if let Some(cause) = project.stale_copies(candidate).await? {
                    gates[1] = GateName::Resolved.failed(cause);
                }
            }
        }
        let later = [GateName::Targeted, GateName::Regression, GateName::Lint];
        let stops = |failed: &GateName| match stop_at {
            StopAt::AnyFailure => true,
            StopAt::ScopeFailure => *failed == GateName::Scope,
            StopAt::Nothing => changed.is_empty() || malicious.is_some(),
        };
        let failed = first_failed(&gates);
        if let Some(failed) = failed.filter(stops) {
            gates.extend(later.map(|name| name.skipped(format!("not run, since {failed} failed"))));
        } else if depth == Depth::Files {
            gates.extend(later.map(|name| name.skipped("not run yet")));
        } else if let Some(reason) = quarantine {
            gates.extend(later.map(|name| name.unverifiable(&reason)));
        } else {
            let proposal = Proposal {
                candidate,
                changes: &patch.files,
                tests,
                placeholders: gates::variables::introduced(&change),
                may_pass: failed.is_none(),
                is_screening: depth == Depth::Screen,
            };
            let (ran, reach) =
                Box::pin(self.run_code(&projects, &proposal, claims, &mut moves)).await?;
            gates.extend(ran);
            exercised = reach;
        }
        let gates: Vec<Gate> =
            gates.into_iter().map(|gate| masked_gate(gate, &redaction).trimmed()).collect();
        let (verdict, reason) = judge(&gates);
        Ok(Checked {
            base: base.tree.id.clone(),
            revision: candidate.tree.id.clone(),
            patch_sha256: sha256(&diff),
            diff,
            moves,
            findings: claimed.iter().map(|finding| finding.fingerprint.clone()).collect(),
            named_tests: tests.to_vec(),
            verdict,
            reason,
            exercised,
            gates,
            toolchain: self.toolchains(&projects).await?,
            files: patch.files,
        })
    }

    /// `targeted`, `regression` and `lint`, and how far the tests reach the change and each move.
    async fn run_code(
        &self,
        projects: &[&BaseProject<'a>],
        proposal: &Proposal<'_>,
        claims: &Claims,
        moves: &mut [Move],
    ) -> Result<([Gate; 3], Exercised)> {
        let mut results = Vec::new();
        for project in projects {
            results.push(gates::tries::check(project, proposal).await?);
        }
        let measured = results.iter().filter_map(|one| one.exercised).reduce(exercise::together);
        let code = exercise::code(&self.base, proposal.candidate, proposal.changes);
        let has_stray = code.iter().any(|file| !projects.iter().any(|one| one.holds(&file.path)));
        for moved in &mut *moves {
            let answers = results.iter().filter_map(|one| one.loaded.get(&moved.package).copied());
            moved.exercised = answers.reduce(exercise::together).unwrap_or_default();
        }
        let [targeted, mut regression, lint] = regression::combine(claims, results);
        // A test that the patch makes pass has reached it, whatever could be measured.
        let is_proved = targeted.outcome == Outcome::Passed;
        let exercised = match measured.unwrap_or(Exercised::Unknown) {
            Exercised::No if is_proved => Exercised::Partly,
            Exercised::Yes if has_stray => Exercised::Partly,
            measured => measured,
        };
        if proposal.may_pass && !is_proved {
            exercise::weigh(&mut regression, exercised, moves, !code.is_empty());
        }
        Ok(([targeted, regression, lint], exercised))
    }

    async fn toolchains(&self, projects: &[&BaseProject<'a>]) -> Result<String> {
        let mut toolchains = Vec::new();
        for one in projects {
            let used = one.toolchain().await?.map(|toolchain| toolchain.description.clone());
            let used = used.unwrap_or_else(|| format!("no {} toolchain", one.project.ecosystem()));
            toolchains.extend(Some(used).filter(|used| !toolchains.contains(used)));
        }
        toolchains.push(self.tools.toolbox.sandbox.name().to_owned());
        Ok(toolchains.join("; "))
    }
}

fn find<'a>(base: &'a Revision, wanted: &Fingerprint) -> Result<&'a Finding> {
    let mut matching = base
        .scan
        .findings
        .iter()
        .filter(|finding| finding.fingerprint.as_str().starts_with(wanted.as_str()));
    match (matching.next(), matching.next()) {
        (Some(only), None) => Ok(only),
        _ => Err(VerifyError::Invalid(format!(
            "`{wanted}` is not the fingerprint of one finding; `nightmend scan --format json` lists them"
        ))),
    }
}

fn first_failed(gates: &[Gate]) -> Option<GateName> {
    gates.iter().find(|gate| gate.outcome == Outcome::Failed).map(|gate| gate.name)
}
