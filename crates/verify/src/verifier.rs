//! Runs the gates on revisions of one base.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nightmend_core::candidate::{Checked, Exercised};
use nightmend_core::digest::sha256;
use nightmend_core::finding::Finding;
use nightmend_core::gate::{Gate, GateName, Outcome, judge};
use nightmend_core::ids::Fingerprint;
use nightmend_ecosystems::{TestEnv, Toolchain, all_projects, projects_for_paths};
use nightmend_git::Tree;
use nightmend_sandbox::{Command, Output};
use nightmend_scan::Redaction;

use crate::gates::{self, Proposal, Tester};
use crate::moves::moves;
use crate::patches::masked_patch;
use crate::{Result, Revision, Suite, Tools, VerifyError, apply_patch};

const CANNOT_BE_MASKED: &str = "it adds a secret, or changes the encoding of a file that has one, and no secret \
    may be stored; read it from the environment, or have a test put it together as it runs";

/// What a patch says that it fixes.
#[derive(Debug, Clone, Default)]
pub struct Claims {
    /// Fingerprints, or their beginnings. With nothing else claimed, some finding must go.
    pub findings: Vec<Fingerprint>,
    pub tests: Vec<String>,
    /// A defect that a person described, which only a test can prove fixed.
    pub described: bool,
    /// A campaign's own ast-grep rules. If no finding is claimed, their matches must go.
    pub rule: Option<String>,
}

/// Which failure of a cheaper gate keeps the tests from running.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StopAt {
    AnyFailure,
    ScopeFailure,
    Nothing,
}

/// Every project of a base whose configuration can be read.
pub struct Suites(Vec<Suite>);

impl Suites {
    pub fn of(tools: Tools<'_>, base: &Revision) -> Self {
        let projects = all_projects(&*base.tree).into_iter();
        Self(projects.filter_map(|project| Suite::new(tools, &*base.tree, project).ok()).collect())
    }

    /// The versions of the toolchain that each is first tried with.
    pub async fn runtimes(&self, tools: Tools<'_>) -> BTreeSet<String> {
        let mut runtimes = BTreeSet::new();
        for Suite { project, plan } in &self.0 {
            let choices =
                tools.toolbox.choices(project.ecosystem(), plan).await.unwrap_or_default();
            runtimes.extend(choices.first().map(|one| one.versions().to_owned()));
        }
        runtimes
    }
}

/// Each project's base is installed and tested once, when a revision first needs it.
pub struct Verifier<'a> {
    tools: Tools<'a>,
    base: &'a Revision,
    testers: Vec<Tester<'a>>,
    /// Otherwise its one project speaks for every change.
    chooses_by_path: bool,
    stop_at: StopAt,
}

/// Runs the gates on anyone's patch.
pub async fn verify_patch(
    tools: Tools<'_>,
    base: &Revision,
    patch: &[u8],
    claims: &Claims,
) -> Result<Checked> {
    let claimed =
        claims.findings.iter().map(|wanted| find(base, wanted)).collect::<Result<Vec<_>>>()?;
    let candidate = tools.revision(&apply_patch(tools.mirror, &base.tree.id, patch)?).await?;
    let suites = Suites::of(tools, base);
    let claimed =
        if claimed.is_empty() && !claims.described { candidate.cleared(base) } else { claimed };
    Verifier::new(tools, base, &suites, StopAt::ScopeFailure)
        .check(&candidate, &claimed, claims)
        .await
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

impl<'a> Verifier<'a> {
    pub fn new(tools: Tools<'a>, base: &'a Revision, suites: &'a Suites, stop_at: StopAt) -> Self {
        let testers = suites.0.iter().map(|suite| Tester::new(tools, base, suite)).collect();
        Self { tools, base, testers, chooses_by_path: true, stop_at }
    }

    pub fn of_one(tools: Tools<'a>, base: &'a Revision, suite: &'a Suite) -> Self {
        let testers = vec![Tester::new(tools, base, suite)];
        Self { tools, base, testers, chooses_by_path: false, stop_at: StopAt::AnyFailure }
    }

    /// Whether the base's tests can verify a candidate at all.
    pub async fn can_verify(&self) -> Result<bool> {
        match self.testers.first() {
            Some(tester) => tester.can_verify().await,
            None => Ok(false),
        }
    }

    /// What its first project vendors or bundles.
    pub fn copies(&self) -> Option<&crate::copies::Copies<'a>> {
        self.testers.first().map(|tester| &tester.copies)
    }

    /// That of its first project.
    pub async fn toolchain(&self) -> Result<Option<Arc<Toolchain>>> {
        match self.testers.first() {
            Some(tester) => tester.toolchain().await,
            None => Ok(None),
        }
    }

    fn testers_for(&self, paths: &[&str]) -> Result<Vec<&Tester<'a>>> {
        if !self.chooses_by_path {
            return Ok(self.testers.iter().collect());
        }
        let mut chosen = Vec::new();
        for project in projects_for_paths(&*self.base.tree, paths) {
            match self.testers.iter().find(|tester| tester.project().is_same(&project)) {
                Some(tester) => chosen.push(tester),
                // Says what is wrong with its configuration.
                None => _ = Suite::new(self.tools, &*self.base.tree, project)?,
            }
        }
        Ok(chosen)
    }

    /// The project that holds these paths, or else the repository's first.
    fn nearest(&self, paths: &[&str]) -> Result<Option<&Tester<'a>>> {
        Ok(self.testers_for(paths)?.first().copied().or(self.testers.first()))
    }

    /// The findings whose lines no test of the base runs.
    pub async fn unreached<'f>(&self, findings: &[&'f Finding]) -> Result<Vec<&'f Finding>> {
        let (mut unreached, mut by_project) = (Vec::new(), BTreeMap::new());
        for &finding in findings {
            match self.testers_for(&[&finding.path])?.first() {
                Some(&tester) => {
                    let name = (tester.project().ecosystem(), tester.project().name());
                    by_project.entry(name).or_insert((tester, Vec::new())).1.push(finding);
                }
                None => unreached.push(finding),
            }
        }
        for (tester, findings) in by_project.into_values() {
            unreached.extend(tester.unreached(findings).await?);
        }
        Ok(unreached)
    }

    /// What the tests and the linter say of the base itself.
    pub async fn base_log(&self, near: &[&str]) -> Result<String> {
        match self.nearest(near)? {
            Some(tester) => Ok(self.base.redaction().mask(&tester.base_log().await?)),
            None => Ok("The repository has no project that can be tested.".to_owned()),
        }
    }

    /// Runs a command in a throwaway copy of a tree, with the dependencies if they install.
    pub async fn shell(
        &self,
        tree: &Arc<Tree>,
        near: &[&str],
        argv: Vec<String>,
    ) -> Result<Output> {
        if let Some(tester) = self.nearest(near)?
            && let Some(output) = tester.shell(tree, argv.clone()).await?
        {
            return Ok(output);
        }
        let command = Command { folder: TestEnv::CHECKOUT.to_owned(), argv, ..Command::default() };
        Ok(self.tools.toolbox.sandbox.run(&*self.tools.workspace(tree).await?, &command).await?)
    }

    /// `claimed` stands in for the findings of `claims`.
    pub async fn check(
        &self,
        candidate: &Revision,
        claimed: &[&Finding],
        claims: &Claims,
    ) -> Result<Checked> {
        let (tools, base, tests) = (self.tools, self.base, &claims.tests);
        let patch = tools.mirror.diff(&base.tree.id, &candidate.tree.id)?;
        let changed: Vec<&str> = patch.files.iter().map(|file| file.path.as_str()).collect();
        let testers = self.testers_for(&changed)?;
        let ecosystems =
            BTreeSet::from_iter(testers.iter().map(|tester| tester.project().ecosystem()));
        let mut registries = BTreeSet::new();
        for &ecosystem in &ecosystems {
            let registry = crate::blocked(tools.toolbox.registry(ecosystem).await)?;
            registries
                .extend(registry.into_iter().flat_map(|registry| registry.egress.hosts.clone()));
        }
        let change =
            gates::scope::Change { base, candidate, files: &patch.files, claimed, registries };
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
            && gates.iter().all(|gate| gate.outcome != Outcome::Failed)
            && !apply_patch(tools.mirror, &base.tree.id, diff.as_bytes())
                .is_ok_and(|tree| tree == candidate.tree.id)
        {
            gates[0] = GateName::Scope.failed(CANNOT_BE_MASKED);
        }
        let (mut exercised, mut moves) = (Exercised::Unknown, moves(base, candidate, &changed));
        let quarantine = gates::malicious::quarantine(base, candidate);
        if quarantine.is_none() && gates.iter().all(|gate| gate.outcome != Outcome::Failed) {
            for tester in &testers {
                if let Some(cause) = tester.copies.objection(candidate).await? {
                    gates[1] = GateName::Resolved.failed(cause);
                }
            }
        }
        let later = [GateName::Targeted, GateName::Regression, GateName::Lint];
        let stops = |failed: &GateName| match self.stop_at {
            StopAt::AnyFailure => true,
            StopAt::ScopeFailure => *failed == GateName::Scope,
            StopAt::Nothing => changed.is_empty() || malicious.is_some(),
        };
        let failed =
            gates.iter().find(|gate| gate.outcome == Outcome::Failed).map(|gate| gate.name);
        if let Some(failed) = failed.filter(stops) {
            gates.extend(later.map(|name| name.skipped(format!("not run, since {failed} failed"))));
        } else if let Some(reason) = quarantine {
            gates.extend(later.map(|name| name.unverifiable(&reason)));
        } else {
            let placeholders = gates::variables::introduced(&change);
            let proposal = Proposal {
                candidate,
                changes: &patch.files,
                tests,
                placeholders,
                may_pass: failed.is_none(),
            };
            let mut results = Vec::new();
            for tester in &testers {
                results.push(tester.check(&proposal).await?);
            }
            exercised = results
                .iter()
                .filter_map(|result| result.exercised)
                .reduce(gates::exercise::together)
                .unwrap_or(exercised);
            let code = gates::exercise::code(base, candidate, &patch.files);
            let has_stray =
                code.iter().any(|file| !testers.iter().any(|one| one.holds(&file.path)));
            for moved in &mut moves {
                let answers =
                    results.iter().filter_map(|result| result.loaded.get(&moved.package).copied());
                moved.exercised = answers.reduce(gates::exercise::together).unwrap_or_default();
            }
            let [targeted, mut regression, lint] = gates::combine(claims, results);
            // A test that the patch makes pass has reached it, whatever could be measured.
            let is_proved = targeted.outcome == Outcome::Passed;
            exercised = match exercised {
                Exercised::No if is_proved => Exercised::Partly,
                Exercised::Yes if has_stray => Exercised::Partly,
                measured => measured,
            };
            if failed.is_none() && !is_proved {
                gates::exercise::weigh(&mut regression, exercised, &moves, !code.is_empty());
            }
            gates.extend([targeted, regression, lint]);
        }
        let gates: Vec<Gate> =
            gates.into_iter().map(|gate| masked(gate, &redaction).trimmed()).collect();
        let (verdict, reason) = judge(&gates);
        let mut toolchains = Vec::new();
        for tester in &testers {
            let used = tester.toolchain().await?.map(|one| one.description.clone());
            let used =
                used.unwrap_or_else(|| format!("no {} toolchain", tester.project().ecosystem()));
            toolchains.extend(Some(used).filter(|used| !toolchains.contains(used)));
        }
        toolchains.push(tools.toolbox.sandbox.name().to_owned());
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
            toolchain: toolchains.join("; "),
            files: patch.files,
        })
    }
}

/// A failing test may print any line of the repository.
fn masked(gate: Gate, redaction: &Redaction) -> Gate {
    Gate { detail: redaction.mask(&gate.detail), log: redaction.mask(&gate.log), ..gate }
}
