//! What a campaign would do, and how far it has come.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Campaign, Member, MemberState, Method, Plan};
use crate::budget::Spend;
use crate::gate::Verdict;
use crate::report::{Document, Section};
use crate::text::count;
use crate::time::{self, DAY, Millis};

const MAX_DAYS: Millis = 90;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Prospect {
    pub target: String,
    pub owners: Vec<String>,
    pub findings: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Preview {
    pub plan: Plan,
    pub repositories: Vec<Prospect>,
    /// How many of them each has.
    pub owners: BTreeMap<String, usize>,
    /// The most that models can cost, if no replay fits anywhere.
    pub ceiling: Spend,
    /// What the list may lack, and what would hold the rollout up.
    pub warnings: Vec<String>,
}

/// How many repositories have come at least so far.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Funnel {
    pub selected: usize,
    pub prepared: usize,
    pub verified: usize,
    pub approved: usize,
    pub opened: usize,
    pub merged: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Burndown {
    /// In UTC.
    pub day: String,
    /// Still affected at its end.
    pub remaining: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = CampaignProgress)]
pub struct Progress {
    #[serde(flatten)]
    pub campaign: Campaign,
    #[schema(value_type = BTreeMap<String, usize>)]
    pub states: BTreeMap<MemberState, usize>,
    pub funnel: Funnel,
    pub remaining: usize,
    pub is_overdue: bool,
    /// The last 90 days at most.
    pub burndown: Vec<Burndown>,
    pub replays: usize,
    pub spent: Spend,
    pub spent_per_merge: Option<Spend>,
}

impl Progress {
    pub fn of(campaign: Campaign, members: &[Member], spent: Spend, now: Millis) -> Self {
        use MemberState::*;
        let number =
            |holds: &dyn Fn(&Member) -> bool| members.iter().filter(|one| holds(one)).count();
        let opened = |one: &Member| one.pull_url.is_some();
        let funnel = Funnel {
            selected: members.len(),
            prepared: number(&|one| one.verdict.is_some() || opened(one)),
            verified: number(&|one| one.verdict == Some(Verdict::Verified)),
            approved: number(&|one| {
                matches!(one.state, Approved | Publishing) || one.wave.is_some() || opened(one)
            }),
            opened: number(&opened),
            merged: number(&|one| one.merged.is_some() && one.state != Reverted),
        };

        let remaining_at = |end: Millis| {
            number(&|one| one.joined_at < end && one.done_at.is_none_or(|done| done >= end))
        };
        let days = (campaign.created_at / DAY).max(now / DAY - MAX_DAYS + 1)..=now / DAY;
        let (remaining, merged) = (remaining_at(Millis::MAX), funnel.merged as u64);
        let mut states = BTreeMap::new();
        members.iter().for_each(|one| *states.entry(one.state).or_default() += 1);
        Self {
            states,
            is_overdue: remaining > 0
                && !campaign.state.has_ended()
                && campaign.plan.due_at().is_some_and(|due| due < now),
            burndown: days
                .map(|day| Burndown {
                    day: time::day(day * DAY),
                    remaining: remaining_at((day + 1) * DAY),
                })
                .collect(),
            replays: number(&|one| one.method == Some(Method::Replay)),
            spent_per_merge: (merged > 0).then(|| Spend {
                micro_usd: spent.micro_usd / merged,
                unpriced_tokens: spent.unpriced_tokens / merged,
            }),
            campaign,
            funnel,
            remaining,
            spent,
        }
    }

    pub fn document(&self, members: &[Member]) -> Document {
        let text = |value: Option<String>| value.unwrap_or_default();
        let rows = members.iter().map(|one| {
            vec![
                one.target.clone(),
                one.state.as_str().replace('_', " "),
                one.owners.join(", "),
                text(one.wave.map(|wave| wave.to_string())),
                text(one.pull_url.clone()),
                text(one.pull_url.as_ref().map(|_| one.ci.to_string())),
                text(one.candidate.as_ref().map(ToString::to_string)),
                if one.detail.is_empty() { &one.cause } else { &one.detail }.clone(),
            ]
        });
        let headers =
            &["Repository", "State", "Owner", "Wave", "Pull request", "CI", "Candidate", "Why"];
        Document {
            title: format!("Campaign {}", self.campaign.plan.name),
            facts: self.facts(),
            sections: vec![Section {
                title: "Repositories",
                total: members.len(),
                headers,
                rows: rows.collect(),
            }],
        }
    }

    fn facts(&self) -> Vec<String> {
        let Campaign { plan, state, note, waits_for, model_runs, .. } = &self.campaign;
        let Funnel { selected, prepared, verified, approved, opened, merged } = self.funnel;
        let first = self.burndown.len().saturating_sub(7);
        let burndown =
            self.burndown[first..].iter().map(|day| format!("{} on {}", day.remaining, day.day));
        let each = self.spent_per_merge.map(|each| format!(", or {each} for each merged fix"));
        let facts = [
            Some(format!("It is {state}{}{note}.", if note.is_empty() { "" } else { ": " })),
            (!waits_for.is_empty()).then(|| format!("Next: {waits_for}.")),
            Some(format!(
                "{selected} selected, {prepared} prepared, {verified} verified, {approved} approved, {opened} opened, {merged} merged."
            )),
            Some(format!("Still affected: {}.", Vec::from_iter(burndown).join(", "))),
            plan.deadline.as_ref().map(|day| {
                format!("Its deadline {} {day}.", if self.is_overdue { "passed on" } else { "is" })
            }),
            (*model_runs > 0).then(|| {
                let (runs, replays) = (count(*model_runs as usize, "model run"), self.replays);
                format!(
                    "{runs} cost {}{}. Fixed by replay: {replays}.",
                    self.spent,
                    each.unwrap_or_default()
                )
            }),
        ];
        facts.into_iter().flatten().collect()
    }
}
