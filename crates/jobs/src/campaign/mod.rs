//! The codefix job that prepares one repository of a campaign.

mod agent;
mod plain;

use nightmend_core::campaign::{
    Assignment, Campaign, Method, Preparation, Prepared, Recipe, RemedyKind, duplicates,
};
use nightmend_core::{
    Candidate, CandidateState, Finding, Maker, Remediation, RepairReport, TreeId,
};
use nightmend_fix::Outcome;
use nightmend_queue::JobContext;
use nightmend_store::Finished;
use nightmend_verify::{Claims, StopAt, Verifier};

use crate::Result;
use crate::repair::findings;
use crate::run::{CodefixJob, sealed};

/// One repository's part, on its head.
struct Work<'a> {
    run: &'a CodefixJob<'a>,
    verifier: &'a Verifier<'a>,
    campaign: &'a Campaign,
    claimed: Vec<&'a Finding>,
    /// Each with only the findings that are claimed.
    remediations: Vec<Remediation>,
}

/// What a remedy made.
struct Made {
    /// The error is what came of it instead.
    change: Result<(Maker, Outcome), Prepared>,
    method: Method,
    repair: Option<RepairReport>,
    recipe: Option<Recipe>,
}

impl From<Prepared> for Made {
    fn from(prepared: Prepared) -> Self {
        Self { change: Err(prepared), method: Method::Plain, repair: None, recipe: None }
    }
}

impl From<(Maker, Outcome)> for Made {
    fn from(change: (Maker, Outcome)) -> Self {
        Self { change: Ok(change), method: Method::Plain, repair: None, recipe: None }
    }
}

impl CodefixJob<'_> {
    pub(crate) async fn prepare(&self, assignment: &Assignment) -> Result<Finished> {
        let JobContext { store, lease, job, .. } = self.context;
        let campaign = store.campaign(&job.project, &assignment.campaign).await?;
        let (base, slot) = (self.lasting_base().await?, campaign.slot());
        let verifier = self.verifier(&base).await?;
        let (own, others): (Vec<_>, Vec<_>) = store
            .candidates_in(&self.repository.id, CandidateState::SENT)
            .await?
            .into_iter()
            .partition(|out| out.slot == slot);
        let made = match self.work(&verifier, &campaign, assignment, &others).await? {
            Err(prepared) => prepared.into(),
            Ok(work) => work.make(assignment.with_model).await?,
        };
        let (Made { change, method, repair, recipe }, mut new) = (made, None);
        let ran_model = repair.as_ref().is_some_and(|report| report.steps > 0);
        let candidate = change.map(|(maker, outcome)| {
            let why = outcome.left_out.first().map(ToString::to_string).unwrap_or_default();
            self.candidate(&base, &slot, maker, outcome)
                .ok_or(Prepared::failed("no fix could be made", why))
        });
        let prepared = match candidate.flatten() {
            Err(prepared) => prepared,
            Ok(candidate) => {
                match others.iter().find(|other| duplicates(&other.checked, &candidate.checked)) {
                    Some(other) => Prepared::Covered { by: other.id.clone() },
                    None => {
                        let same = self.already_approved(&slot, &candidate.checked).await?;
                        let same = same.filter(|id| own.iter().any(|out| out.id == *id));
                        let id = same.clone().unwrap_or(candidate.id.clone());
                        if same.is_none() {
                            new =
                                Some(sealed(self.in_campaign(candidate, &campaign, repair).await?));
                        }
                        Prepared::Candidate { id, method }
                    }
                }
            }
        };
        Ok(store
            .complete_preparation(lease, &Preparation { prepared, ran_model, recipe }, new.as_ref())
            .await?)
    }

    async fn in_campaign(
        &self,
        candidate: Candidate,
        campaign: &Campaign,
        repair: Option<RepairReport>,
    ) -> Result<Candidate> {
        let answered = self
            .context
            .store
            .remediations_among(&candidate.project, &candidate.remediations)
            .await?;
        Ok(Candidate {
            campaign: Some(campaign.plan.name.clone()),
            repair: repair.map(Box::new),
            ..candidate.made_for(&answered)
        })
    }

    /// The inner error says why there is none. `others` have pull requests here.
    async fn work<'a>(
        &'a self,
        verifier: &'a Verifier<'a>,
        campaign: &'a Campaign,
        assignment: &Assignment,
        others: &[Candidate],
    ) -> Result<Result<Work<'a>, Prepared>> {
        let base = &*verifier.base;
        if let Some(hold) = base.scan.holds.first() {
            return Ok(Err(Prepared::failed("it waits for a person to release it", &hold.reason)));
        }
        let mut claimed = findings(base, &assignment.findings);
        if claimed.is_empty() && !assignment.findings.is_empty() {
            let stored = self
                .context
                .store
                .unclosed_findings(&self.repository, &assignment.findings)
                .await?;
            let is_proved = stored.iter().all(|one| base.scan.closes(one));
            return Ok(Err(match is_proved {
                true => Prepared::Unaffected { why: "its findings are gone".to_owned() },
                false => Prepared::failed(
                    "the scan cannot tell whether it is affected",
                    "a file is unreadable, or the package is no longer pinned",
                ),
            }));
        }
        let covering = |finding: &Finding| {
            others.iter().find(|other| other.checked.findings.contains(&finding.fingerprint))
        };
        let first_cover = claimed.first().and_then(|first| covering(first));
        claimed.retain(|finding| covering(finding).is_none());
        if let Some(other) = first_cover.filter(|_| claimed.is_empty()) {
            return Ok(Err(Prepared::Covered { by: other.id.clone() }));
        }
        let mut remediations = self.context.store.remediations(&self.repository).await?;
        remediations.retain_mut(|one| {
            one.findings.retain(|own| claimed.iter().any(|finding| finding.fingerprint == *own));
            one.reported.clear();
            !one.findings.is_empty()
        });
        Ok(Ok(Work { run: self, verifier, campaign, claimed, remediations }))
    }
}

impl Work<'_> {
    async fn make(&self, with_model: bool) -> Result<Made> {
        let remedy = &self.campaign.plan.remedy;
        match remedy.kind {
            RemedyKind::Agent => self.by_agent(with_model).await,
            RemedyKind::Script => self.by_script().await,
            _ if !remedy.rule.is_empty() => self.by_rule().await,
            _ => self.by_plain_code().await,
        }
    }

    fn claims(&self) -> Claims {
        let remedy = &self.campaign.plan.remedy;
        let rule = Some(remedy.rule.clone()).filter(|rule| !rule.is_empty());
        Claims {
            findings: Vec::new(),
            tests: remedy.tests.clone(),
            described: self.claimed.is_empty(),
            rule,
        }
    }

    /// Runs the gates on a tree that is to fix all that is claimed.
    async fn checked(&self, tree: &TreeId) -> Result<Outcome> {
        let checked =
            self.verifier.verify(tree, &self.claimed, &self.claims(), StopAt::AnyFailure).await?;
        Ok(Outcome { checked: Some(checked), ..self.outcome() })
    }

    fn outcome(&self) -> Outcome {
        let plan = &self.campaign.plan;
        let title = match self.claimed.first() {
            _ if !plan.title.is_empty() => plan.title.clone(),
            Some(first) => format!("Fix: {}", first.title),
            None => format!("Apply {}", plan.name),
        };
        Outcome {
            title,
            remediations: self.remediations.iter().map(|one| one.id.clone()).collect(),
            ..Outcome::default()
        }
    }
}
