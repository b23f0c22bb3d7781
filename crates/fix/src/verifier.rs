//! Runs the gates on revisions of one base.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::candidate::{Checked, Exercised, Move};
use nightmend_core::digest::sha256;
use nightmend_core::finding::Finding;
use nightmend_core::gate::{Gate, GateName, Outcome, judge};
use nightmend_core::ids::Fingerprint;
use nightmend_core::package::Ecosystem;
use nightmend_ecosystems::projects_for_paths;
use nightmend_ecosystems::version::Version;

use nightmend_scan::mask;

use crate::gates::{self, Tester};
use crate::{FixError, Result, Revision, Suite, Tools};

/// What a patch says that it fixes.
#[derive(Debug, Clone, Default)]
pub struct Claims {
    /// Fingerprints, or their beginnings. With neither these nor tests, some finding must go.
    pub findings: Vec<Fingerprint>,
    pub tests: Vec<String>,
}

pub(crate) struct Verifier<'a> {
    tools: Tools<'a>,
    base: &'a Revision,
    pub testers: Vec<Tester<'a>>,
    /// Run the tests even when a cheaper gate has already failed.
    thorough: bool,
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
    let candidate = tools.revision(&tools.mirror.apply(&base.tree.id, patch)?).await?;
    let changed = tools.mirror.diff(&base.tree.id, &candidate.tree.id)?.files;
    let projects = projects_for_paths(
        &*base.tree,
        &changed.iter().map(|file| file.path.as_str()).collect::<Vec<_>>(),
    );
    let suites = projects
        .into_iter()
        .map(|project| Suite::new(&*base.tree, project))
        .collect::<Result<Vec<_>>>()?;
    let verifier =
        Verifier { thorough: true, ..Verifier::new(tools, base, &suites, &claims.tests) };
    let claimed = if claimed.is_empty() { candidate.cleared(base) } else { claimed };
    verifier.check(&candidate, &claimed, &claims.tests).await
}

fn find<'a>(base: &'a Revision, wanted: &Fingerprint) -> Result<&'a Finding> {
    let mut matching = base
        .scan
        .findings
        .iter()
        .filter(|finding| finding.fingerprint.as_str().starts_with(wanted.as_str()));
    match (matching.next(), matching.next()) {
        (Some(only), None) => Ok(only),
        _ => Err(FixError::Invalid(format!(
            "`{wanted}` is not the fingerprint of one finding; `nightmend scan --format json` lists them"
        ))),
    }
}

impl<'a> Verifier<'a> {
    pub fn new(
        tools: Tools<'a>,
        base: &'a Revision,
        suites: &'a [Suite],
        named_tests: &'a [String],
    ) -> Self {
        let testers =
            suites.iter().map(|suite| Tester::new(tools, base, suite, named_tests)).collect();
        Self { tools, base, testers, thorough: false }
    }

    pub async fn check(
        &self,
        candidate: &Revision,
        claimed: &[&Finding],
        tests: &[String],
    ) -> Result<Checked> {
        let Self { tools, base, .. } = *self;
        let patch = tools.mirror.diff(&base.tree.id, &candidate.tree.id)?;
        let changed: Vec<&str> = patch.files.iter().map(|file| file.path.as_str()).collect();
        let moves = moves(base, candidate, &changed);
        let mut registries = BTreeSet::new();
        let mut toolchains = vec![tools.toolbox.sandbox.name().to_owned()];
        for ecosystem in self.testers.iter().map(Tester::ecosystem).collect::<BTreeSet<_>>() {
            toolchains.insert(0, tools.toolbox.describe(ecosystem).await);
            registries.extend(
                crate::blocked(tools.toolbox.registry(ecosystem).await)?
                    .into_iter()
                    .flat_map(|r| r.egress.hosts.clone()),
            );
        }
        let scope =
            gates::scope::Change { base, candidate, files: &patch.files, claimed, registries };
        let mut gates = vec![
            gates::scope::check(&scope, &tools.settings.limits),
            gates::findings::resolved(base, candidate, claimed, !tests.is_empty(), &changed),
            gates::findings::no_new_findings(base, candidate, &changed),
        ];
        let mut exercised = Exercised::Unknown;
        let quarantine = base.scan.quarantine().or(candidate.scan.quarantine());
        let later = [GateName::Targeted, GateName::Regression, GateName::Lint];
        match gates.iter().find(|gate| gate.outcome == Outcome::Failed).map(|gate| gate.name) {
            Some(failed) if !self.thorough || changed.is_empty() => gates
                .extend(later.map(|name| name.skipped(format!("not run, since {failed} failed")))),
            _ if quarantine.is_some() => {
                let reason = quarantine.unwrap_or_default();
                gates.extend(later.map(|name| {
                    name.unverifiable(format!("nothing was run, since it is quarantined: {reason}"))
                }));
            }
            _ => {
                let mut results = Vec::new();
                for tester in &self.testers {
                    results.push(tester.check(candidate, &patch.files).await?);
                }
                if !results.is_empty() && results.iter().all(|result| result.unexercised) {
                    exercised = Exercised::No;
                }
                gates.extend(gates::combine(tests, results));
            }
        }
        let gates: Vec<Gate> = gates.into_iter().map(|gate| masked(gate).trimmed()).collect();
        let (verdict, reason) = judge(&gates);
        Ok(Checked {
            base: base.tree.id.clone(),
            revision: candidate.tree.id.clone(),
            patch_sha256: sha256(&patch.text),
            diff: patch.text,
            moves,
            files: patch.files,
            findings: claimed.iter().map(|finding| finding.fingerprint.clone()).collect(),
            named_tests: tests.to_vec(),
            verdict,
            reason,
            exercised,
            gates,
            toolchain: toolchains.join("; "),
        })
    }
}

/// A failing test may print any line of the repository.
fn masked(gate: Gate) -> Gate {
    Gate { detail: mask(&gate.detail), log: mask(&gate.log), ..gate }
}

/// The packages whose versions differ in these files.
pub(crate) fn moves(base: &Revision, candidate: &Revision, paths: &[&str]) -> Vec<Move> {
    type Versions<'a> = BTreeMap<(Ecosystem, &'a str), BTreeSet<(&'a str, &'a str)>>;
    fn versions<'a>(revision: &'a Revision, paths: &[&str]) -> Versions<'a> {
        let mut versions = Versions::new();
        for locked in
            revision.scan.packages.iter().filter(|locked| paths.contains(&locked.path.as_str()))
        {
            let package = &locked.package;
            versions
                .entry((package.ecosystem, &package.name))
                .or_default()
                .insert((&locked.path, &package.version));
        }
        versions
    }
    let (before, after, none) =
        (versions(base, paths), versions(candidate, paths), BTreeSet::new());
    let cleared = candidate.cleared(base);
    let packages: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let moves = packages.into_iter().map(|key| {
        let (old, new) = (before.get(key).unwrap_or(&none), after.get(key).unwrap_or(&none));
        let only = |these: &BTreeSet<(&str, &str)>, those| {
            let mut only: Vec<String> =
                these.difference(those).map(|(_, version)| version.to_string()).collect();
            only.sort_by_key(|version| Version::parse(key.0, version));
            only.dedup();
            only
        };
        let (from, to) = (only(old, new), only(new, old));
        let newest = |versions: &[String]| Version::parse(key.0, versions.last()?);
        let leaps =
            newest(&from).zip(newest(&to)).is_some_and(|(from, to)| !from.is_compatible_with(&to));
        let mut own = base.scan.packages.iter().filter(|locked| {
            locked.package.name == key.1 && from.contains(&locked.package.version)
        });
        let major = leaps && own.any(|locked| locked.direct != Some(false));
        let clears = cleared.iter().any(|finding| finding.package_name() == Some(key.1));
        Move { package: key.1.to_owned(), from, to, clears, major }
    });
    moves.filter(|moved| moved.from != moved.to).collect()
}
