//! A scan's remediations, each with who can fix it, who owns it, and when it is due.

use std::collections::HashMap;

use nightmend_agent::Editable;
use nightmend_config::{Policy, Settings};
use nightmend_core::graph::Intel;
use nightmend_core::time::{self, DAY, Millis};
use nightmend_core::workflow::WorkState;
use nightmend_core::{
    Finding, FindingKind, Fixer, ProjectId, Remediation, RemediationType, Repository, Scan,
};
use nightmend_ecosystems::READERS;
use nightmend_scan::has_codemod;
use nightmend_store::{Store, StoreError};
use nightmend_triage::Basis;

/// What a project adds to a ranking.
#[derive(Default)]
pub struct Ranker {
    pub policy: Policy,
    pub intel: Intel,
}

impl Ranker {
    pub async fn of(store: &Store, project: &ProjectId) -> Result<Self, StoreError> {
        Ok(Self { policy: store.policy(project).await?, intel: store.intel(project).await? })
    }

    /// For a scan that is not stored. Its dates are today's, so that the same scan gives the same result.
    pub fn rank(
        &self,
        settings: &Settings,
        repository: &Repository,
        scan: &Scan,
    ) -> Vec<Remediation> {
        self.rank_at(settings, repository, scan, time::now() / DAY * DAY)
    }

    pub(crate) fn rank_at(
        &self,
        settings: &Settings,
        repository: &Repository,
        scan: &Scan,
        now: Millis,
    ) -> Vec<Remediation> {
        let basis = Basis {
            repository,
            weights: &settings.weights,
            intel: &self.intel,
            order: |package, a, b| {
                READERS
                    .of(package.ecosystem)
                    .version(a)
                    .cmp(&READERS.of(package.ecosystem).version(b))
            },
            now,
        };
        let mut remediations = nightmend_triage::remediations(basis, &scan.findings);
        let findings: HashMap<_, _> =
            scan.findings.iter().map(|finding| (&finding.fingerprint, finding)).collect();
        let (editable, code_owners) = (
            Editable::new(&settings.agent.editable).ok(),
            nightmend_forge::code_owners(
                &settings.git,
                &repository.target.location,
                &scan.codeowners_files,
            )
            .filter(|_| !remediations.is_empty()),
        );
        let team = self.policy.owner_of(&repository.target.location);
        for one in &mut remediations {
            let first = findings[&one.findings[0]];
            let is_own_file = first.imported.as_ref().is_none_or(|origin| origin.in_repository);
            let file = one
                .start
                .first()
                .map(|place| &place.path)
                .filter(|_| !is_own_file)
                .or(is_own_file.then_some(&first.path));
            let named = code_owners
                .as_ref()
                .zip(file)
                .map(|(rules, file)| rules.of(file))
                .unwrap_or_default();
            let by_host = || {
                one.affected_assets
                    .iter()
                    .filter(|asset| asset.kind != "repository")
                    .find_map(|asset| self.policy.owner_of(&asset.name))
            };
            let owners = if named.is_empty() {
                Vec::from_iter(team.or_else(by_host))
            } else {
                Vec::from_iter(named)
            };
            one.fixer = fixer(
                one,
                first,
                scan,
                file.is_some_and(|file| {
                    editable.as_ref().is_none_or(|editable| editable.admits(file))
                }),
            );
            one.owners = owners.into_iter().map(str::to_owned).collect();
            one.due_at = self.policy.due(one.severity, now);
            if let Some(upgrade) = one.upgrade.as_ref().filter(|_| one.fixer == Fixer::Person) {
                one.progress.agent_notes = format!(
                    "nightmend reads {}, but cannot upgrade it; do that by hand",
                    upgrade.path
                );
                one.record(WorkState::Failed);
            }
        }
        remediations
    }
}

fn fixer(remediation: &Remediation, first: &Finding, scan: &Scan, is_editable: bool) -> Fixer {
    match &remediation.upgrade {
        Some(upgrade) if scan.upgradable.contains(&upgrade.path) => Fixer::Upgrade,
        Some(_) => Fixer::Person,
        None if has_codemod(first) => Fixer::Codemod,
        None if is_editable
            && remediation.remediation_type == RemediationType::CodeFix
            && matches!(first.kind, FindingKind::Code | FindingKind::External) =>
        {
            Fixer::Agent
        }
        None => Fixer::Person,
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use nightmend_core::{RemediationStatus, Severity, Target, TargetKind};
    use serde_json::{from_value, json};

    use super::*;

    const URL: &str = "https://git.example/acme/shop.git";

    pub fn flaw(path: &str) -> Finding {
        Finding::new(FindingKind::Code, "own-rule", path, "")
    }

    pub fn ranked(findings: Vec<Finding>) -> Vec<Remediation> {
        rank(&Ranker::default(), &Scan { findings, ..Scan::default() })
    }

    fn rank(ranker: &Ranker, scan: &Scan) -> Vec<Remediation> {
        let target = Target { kind: TargetKind::Url, location: URL.to_owned() };
        let repository = Repository::new(&ProjectId::default(), target);
        ranker.rank_at(&Settings::default(), &repository, scan, 0)
    }

    #[test]
    fn each_remediation_goes_to_whoever_can_fix_it() {
        assert_eq!(ranked(vec![flaw("app.py")])[0].fixer, Fixer::Agent);
        let malware = Finding::new(FindingKind::Malware, "dropper", "app.py", "");
        assert_eq!(ranked(vec![malware])[0].fixer, Fixer::Person);
        let lockfile = "package-lock.json";
        let finding = Finding {
            package: from_value(json!({"ecosystem": "npm", "name": "a", "version": "1.0.0"}))
                .unwrap(),
            fixed_in: Some("1.0.1".to_owned()),
            ..Finding::new(FindingKind::Dependency, "TEST-1", lockfile, "")
        };
        let mut scan = Scan { findings: vec![finding], ..Scan::default() };
        let stuck = rank(&Ranker::default(), &scan).remove(0);
        assert_eq!((stuck.fixer, stuck.progress.status), (Fixer::Person, RemediationStatus::NoFix));
        scan.upgradable.extend([lockfile.to_owned()]);
        assert_eq!(rank(&Ranker::default(), &scan)[0].fixer, Fixer::Upgrade);
    }

    #[test]
    fn codeowners_comes_before_the_policys_team_and_the_policy_sets_the_deadline() {
        let mut ranker = Ranker::default();
        ranker.policy.owners.insert(URL.to_owned(), "platform".to_owned());
        ranker.policy.due_days.insert(Severity::Medium, 3);
        let file = ("CODEOWNERS".to_owned(), "/api/ @backend\n".to_owned());
        for (path, owner) in [("api/a.py", "backend"), ("b.py", "platform")] {
            let scan = Scan {
                findings: vec![flaw(path)],
                codeowners_files: [file.clone()].into(),
                ..Scan::default()
            };
            let one = rank(&ranker, &scan).remove(0);
            assert_eq!(one.owners.concat().trim_start_matches('@'), owner);
            assert_eq!(one.due_at, Some(3 * DAY));
        }
    }
}
