//! Which repositories go next, and when a campaign must stop itself.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Campaign, Member, MemberState, RemedyKind};
use crate::pull_request::CiResult;
use crate::text::count;
use crate::time::{self, Millis};

/// So that a pause takes hold soon, and the night's own work is not crowded out.
const MAX_PREPARING: usize = 100;
const MAX_MODEL_RUNS_AT_ONCE: u32 = 8;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Wave {
    /// The canary is 1.
    pub number: u32,

    /// When its last pull request opened.
    pub out_at: Option<Millis>,
    /// Whether the forge was asked about it after its soak.
    pub is_looked_at: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Wait(String),
    /// Ask the forge about the newest wave's open pull requests.
    Look,
    /// By their places among the members.
    Release(Vec<usize>),
}

impl Campaign {
    /// The places of the members to prepare now, each with whether it may call the model.
    pub fn next_to_prepare(&self, members: &[Member]) -> Vec<(usize, bool)> {
        let preparing = || members.iter().filter(|one| one.state == MemberState::Preparing);
        // One at first. A campaign that keeps needing the model gains little by waiting for replays.
        let runs = (1 + self.model_runs / 3).min(MAX_MODEL_RUNS_AT_ONCE) as usize;
        let mut runs_free =
            runs.saturating_sub(preparing().filter(|one| one.notes.has_model).count());
        let needs_model = |one: &Member| match one.state {
            MemberState::Waiting => one.notes.recipes_tried >= self.recipes,
            _ => {
                self.plan.remedy.kind == RemedyKind::Agent
                    && self.recipes == 0
                    && one.findings.is_empty()
            }
        };
        let due = members
            .iter()
            .enumerate()
            .filter(|(_, one)| matches!(one.state, MemberState::Queued | MemberState::Waiting));
        let chosen = due.filter_map(|(place, one)| {
            if needs_model(one) {
                runs_free = runs_free.checked_sub(1)?;
            }
            Some((place, needs_model(one)))
        });
        chosen.take(MAX_PREPARING.saturating_sub(preparing().count())).collect()
    }

    /// Its remedy has changed, so nothing that it has learnt or sent counts for the new one.
    pub fn forget_remedy(&mut self) {
        (self.recipes, self.earlier_waves) = (0, self.wave.as_ref().map_or(0, |wave| wave.number));
    }

    /// Checks that cannot be read may have failed, so they count as if they had.
    pub fn reason_to_halt(&self, members: &[Member]) -> Option<String> {
        let failed = self.too_many(members, Member::is_in_trouble);
        failed.or_else(|| {
            self.too_many(members, Member::may_be_in_trouble)?;
            let unread = members.iter().filter(|one| one.has_ci(CiResult::Unknown) && !one.notes.is_forgiven);
            Some(format!(
                "the CI of {} cannot be read; let the credential read checks and statuses, or look at them yourself before you resume",
                count(unread.count(), "pull request")
            ))
        })
    }

    /// The newest wave is judged by itself too, or the good ones before it would hide its failures.
    fn too_many(&self, members: &[Member], is_bad: impl Fn(&Member) -> bool) -> Option<String> {
        let (newest, most) = (self.wave.as_ref()?.number, self.plan.rollout.halt_percent as usize);
        [(newest, format!("in wave {newest}")), (1, "so far".to_owned())].into_iter().find_map(|(from, scope)| {
            let sent = || members.iter().filter(|one| one.wave >= Some(from) && !one.notes.is_forgiven);
            let (bad, all) = (sent().filter(|one| is_bad(one)).count(), sent().count());
            (bad * 100 > most * all).then(|| {
                format!("{bad} of {} {scope} failed CI or met a refusal, which is more than {most}%", count(all, "pull request"))
            })
        })
    }

    /// `ready` are the places of the approved members that could go, and `is_looking` says that a
    /// look at the forge is under way.
    pub fn next_step(
        &mut self,
        members: &[Member],
        ready: &[usize],
        is_looking: bool,
        now: Millis,
    ) -> Step {
        let rollout = &self.plan.rollout;
        let could_tip =
            self.too_many(members, |one| one.may_be_in_trouble() || one.has_ci(CiResult::Pending));
        let publishing = members.iter().filter(|one| one.state == MemberState::Publishing).count();
        if let Some(wave) = &mut self.wave {
            if publishing > 0 {
                (wave.out_at, wave.is_looked_at) = (None, false);
                return Step::Wait(format!(
                    "wave {} has {} to open, within the project's `max_per_hour`",
                    wave.number,
                    count(publishing, "pull request")
                ));
            }
            let soaked_at =
                *wave.out_at.get_or_insert(now) + Millis::from(rollout.soak_minutes) * 60_000;
            if ready.is_empty() {
                return Step::Wait(String::new());
            } else if now < soaked_at {
                return Step::Wait(format!(
                    "wave {} is watched until {}",
                    wave.number,
                    time::minute(soaked_at)
                ));
            } else if !std::mem::replace(&mut wave.is_looked_at, true) {
                return Step::Look;
            } else if is_looking || could_tip.is_some() {
                return Step::Wait(format!("the CI of wave {} has yet to report", wave.number));
            }
        }
        let number = self.wave.as_ref().map_or(0, |wave| wave.number);
        let largest = largest_wave(members, self.earlier_waves);
        let size =
            largest.saturating_mul(rollout.growth).min(rollout.largest_wave).max(rollout.canary);
        let chosen = Vec::from_iter(in_turn_by_shape(members, ready).take(size as usize));
        if chosen.is_empty() {
            return Step::Wait(String::new());
        }
        self.wave = Some(Wave { number: number + 1, out_at: None, is_looked_at: false });
        Step::Release(chosen)
    }
}

/// Only pull requests that are open or merged have proved anything, so a new remedy starts from a canary.
fn largest_wave(members: &[Member], earlier_waves: u32) -> u32 {
    let mut sizes = HashMap::new();
    for one in
        members.iter().filter(|one| matches!(one.state, MemberState::Open | MemberState::Merged))
    {
        one.wave
            .into_iter()
            .filter(|wave| *wave > earlier_waves)
            .for_each(|wave| *sizes.entry(wave).or_default() += 1);
    }
    sizes.into_values().max().unwrap_or(0)
}

/// The shapes that have gone out least come first, so that each meets a real CI early.
fn in_turn_by_shape(members: &[Member], ready: &[usize]) -> impl Iterator<Item = usize> + use<> {
    let mut sent = HashMap::new();
    let mut turn = |place: usize| {
        let shape = members[place].offer.as_ref().map(|offer| &offer.shape);
        *sent.entry(shape).and_modify(|so_far| *so_far += 1).or_insert(0)
    };
    (0..members.len())
        .filter(|place| members[*place].wave.is_some())
        .for_each(|place| _ = turn(place));
    let mut turns = Vec::from_iter(ready.iter().map(|place| (turn(*place), *place)));
    turns.sort();
    turns.into_iter().map(|(_, place)| place)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::campaign::Plan;

    const SOAK: Millis = 30 * 60_000;

    fn approved(number: usize) -> (Campaign, Vec<Member>) {
        let member =
            Member { state: MemberState::Approved, ..Member::new("r".into(), String::new(), 0) };
        (Campaign::new(&"p".into(), Plan::default(), "", 0), vec![member; number])
    }

    fn step(campaign: &mut Campaign, members: &mut [Member], now: Millis) -> Step {
        let ready =
            Vec::from_iter((0..members.len()).filter(|place| members[*place].wave.is_none()));
        let step = campaign.next_step(members, &ready, false, now);
        for place in if let Step::Release(places) = &step { &places[..] } else { &[] } {
            (members[*place].state, members[*place].wave) =
                (MemberState::Open, campaign.wave.as_ref().map(|wave| wave.number));
        }
        step
    }

    fn roll_out(campaign: &mut Campaign, members: &mut [Member]) -> Vec<usize> {
        let steps = (0..60).map(|turn| step(campaign, members, turn * SOAK));
        steps
            .filter_map(
                |step| if let Step::Release(places) = step { Some(places.len()) } else { None },
            )
            .collect()
    }

    #[test]
    fn waves_grow_from_a_canary_to_their_limit() {
        let (mut campaign, mut members) = approved(300);
        assert_eq!(roll_out(&mut campaign, &mut members), [1, 4, 16, 64, 100, 100, 15]);
    }

    #[test]
    fn a_fix_that_is_made_anew_starts_from_a_canary_again() {
        let (mut campaign, mut members) = approved(21);
        assert_eq!(roll_out(&mut campaign, &mut members), [1, 4, 16]);
        members.iter_mut().for_each(Member::start_again);
        assert_eq!(roll_out(&mut campaign, &mut members), [1, 4, 16]);
    }

    #[test]
    fn what_an_earlier_remedy_merged_proves_nothing_of_the_next() {
        let (mut campaign, mut members) = approved(21);
        roll_out(&mut campaign, &mut members);
        members.iter_mut().for_each(|one| one.state = MemberState::Merged);
        members.extend(approved(10).1);
        campaign.forget_remedy();
        assert_eq!(roll_out(&mut campaign, &mut members), [1, 4, 5]);
    }

    #[test]
    fn a_wave_soaks_and_is_looked_at_and_its_ci_reports_before_the_next() {
        let (mut campaign, mut members) = approved(3);
        assert_eq!(step(&mut campaign, &mut members, 0), Step::Release(vec![0]));
        for now in [5, SOAK + 4] {
            assert!(
                matches!(step(&mut campaign, &mut members, now), Step::Wait(why) if why.contains("watched"))
            );
        }
        assert_eq!(step(&mut campaign, &mut members, SOAK + 5), Step::Look);
        members[0].ci = CiResult::Pending;
        assert!(
            matches!(step(&mut campaign, &mut members, 9 * SOAK), Step::Wait(why) if why.contains("CI"))
        );
        members[0].ci = CiResult::Passed;
        assert_eq!(step(&mut campaign, &mut members, 9 * SOAK), Step::Release(vec![1, 2]));
    }

    #[test]
    fn checks_that_cannot_be_read_halt_it() {
        let (mut campaign, mut members) = approved(3);
        step(&mut campaign, &mut members, 0);
        members[0].ci = CiResult::Unknown;
        let reason = campaign.reason_to_halt(&members).unwrap();
        assert!(reason.starts_with("the CI of 1 pull request cannot be read"), "{reason}");
        members[0].notes.is_forgiven = true;
        assert_eq!(campaign.reason_to_halt(&members), None);
    }

    #[test]
    fn a_bad_wave_is_not_hidden_by_the_good_ones_before_it() {
        let (mut campaign, mut members) = approved(95);
        assert_eq!(roll_out(&mut campaign, &mut members).last(), Some(&10));
        members[93].ci = CiResult::Failed;
        members[94].state = MemberState::Refused;
        assert_eq!(campaign.reason_to_halt(&members), None);
        members[92].ci = CiResult::Failed;
        assert!(
            campaign
                .reason_to_halt(&members)
                .unwrap()
                .starts_with("3 of 10 pull requests in wave 5")
        );
    }
}
