//! A campaign's preview, its groups, and where it stands.

use nightmend_core::campaign::{CampaignState, Group, GroupKind, MemberState, Preview, Progress};
use nightmend_core::text::{count, first_few, one_line};
use nightmend_core::{Spend, short_name};

use super::table::{labelled, plain};
use super::{BAD, BOLD, DOUBTFUL, GOOD, candidate, paint};

const MAX_REASONS: usize = 10;

pub fn preview(Preview { plan, repositories, owners, ceiling, warnings }: &Preview) -> String {
    let each = repositories
        .iter()
        .map(|one| [one.target.clone(), one.findings.to_string(), one.owners.join(", ")]);
    let owners = first_few(owners.iter().map(|(owner, number)| format!("{owner} ({number})")), 20);
    let cost = match *ceiling == Spend::default() {
        true => "nothing: no model is called".to_owned(),
        false => format!(
            "at most ${:.2}, or {} tokens of a model with no known price",
            ceiling.usd(),
            ceiling.unpriced_tokens
        ),
    };
    let facts = [("remedy", plan.remedy.kind.to_string()), ("owners", owners), ("cost", cost)];
    let facts = facts
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .chain(warnings.iter().map(|text| ("note", text.clone())));
    format!(
        "{}\n{}\n{}",
        plain(&["REPOSITORY", "FINDINGS", "OWNERS"], each),
        paint(
            format!(
                "Campaign {} would take {}. Nothing was started.",
                plan.name,
                count(repositories.len(), "repository")
            ),
            BOLD
        ),
        labelled(facts)
    )
}

pub fn groups(groups: &[Group], campaign: &str, program: &str, full: bool) -> String {
    let command = |verb: &str, rest: &str| {
        format!("{program} campaign {verb} {} {rest}", crate::invocation::quoted(campaign))
    };
    let shown = |group: &Group| {
        let Group { id, kind, title, members, .. } = group;
        let (style, flag) = match kind {
            GroupKind::Verified => (GOOD, ""),
            GroupKind::Unverifiable => (DOUBTFUL, " --unverified"),
            GroupKind::Failed => (BAD, ""),
        };
        let is_one_change = *kind != GroupKind::Failed && group.shapes == 1;
        let (name, size) = (paint(format!("Group {id}"), BOLD), count(members.len(), "repository"));
        let mut text =
            format!("{name} ({}, {size}): {}\n", paint(kind, style.bold()), one_line(title, 200));
        let names = Vec::from_iter(members.iter().map(|one| short_name(&one.target)));
        // Every one is named, since an approval covers them all.
        let mut facts = Vec::from_iter(names.chunks(6).map(|some| ("in", some.join(", "))));
        facts.extend(members.iter().filter(|one| !one.detail.is_empty()).take(MAX_REASONS).map(
            |one| {
                let id = one.candidate.as_ref().map(|id| format!(" ({id})")).unwrap_or_default();
                ("why", format!("{}{id}: {}", short_name(&one.target), one_line(&one.detail, 200)))
            },
        ));
        if is_one_change {
            facts.extend((group.unexercised > 0).then(|| {
                ("reach", format!("in {}, no test reached the change", group.unexercised))
            }));
            facts.extend(group.notes.iter().map(|note| ("note", note.clone())));
            text += &(labelled(facts) + &candidate::diff(&group.diff, full));
            return text + &labelled([("approve", command("approve", &format!("{id}{flag}")))]);
        }
        facts.push(match kind {
            GroupKind::Failed => ("retry", command("retry", "")),
            _ => (
                "next",
                format!(
                    "they make {} different changes; `show` and `approve` each by its id",
                    group.shapes
                ),
            ),
        });
        text + &labelled(facts)
    };
    Vec::from_iter(groups.iter().map(shown)).join("\n")
}

pub fn standing(progress: &Progress, program: &str, is_alone: bool) -> String {
    let (campaign, name) = (&progress.campaign, &progress.campaign.plan.name);
    let has =
        |states: &[MemberState]| states.iter().any(|state| progress.states.contains_key(state));
    let states = progress
        .states
        .iter()
        .map(|(state, number)| format!("{number} {}", state.as_str().replace('_', " ")));
    let command = |verb: &str| format!("{program} campaign {verb} {name}");
    let is_under_way = has(&[MemberState::Queued, MemberState::Preparing]);
    let facts = [
        Some(("now", Vec::from_iter(states).join(", "))),
        Some(("because", campaign.note.clone())).filter(|(_, note)| !note.is_empty()),
        Some(("next", campaign.waits_for.clone())).filter(|(_, why)| !why.is_empty()),
        (!campaign.state.has_ended()
            && (is_under_way
                || has(&[MemberState::InReview, MemberState::Unverifiable, MemberState::Failed])))
        .then(|| ("review", command("review"))),
        matches!(campaign.state, CampaignState::Paused | CampaignState::Halted)
            .then(|| ("go on", command("resume"))),
        (is_alone
            && campaign.state == CampaignState::Open
            && has(&[MemberState::Approved, MemberState::Publishing]))
        .then(|| ("later", format!("{}, or leave `serve` running", command("refresh")))),
        Some(("follow", command("show"))),
    ];
    let heading = format!(
        "Campaign {name} is {}, with {}.",
        campaign.state,
        count(progress.funnel.selected, "repository")
    );
    format!("{}\n{}", paint(heading, BOLD), labelled(facts.into_iter().flatten()))
}
