//! `nightmend campaign`

mod plan;

use anyhow::Result;
use axum::http::Method;
use nightmend_core::Decision;
use nightmend_core::campaign::{
    Action, CampaignState, Group, GroupDecided, MemberState, Plan, Preview, Progress, RemedyKind,
};
use nightmend_core::text::count;
use nightmend_server::routes::List;
use nightmend_server::routes::campaigns::{CampaignAction, CampaignReport, GroupDecision};

use super::remediations::print;
use crate::arguments::{CampaignCommand, Format, Groups, Named};
use crate::client::{Client, escaped};
use crate::invocation::Invocation;
use crate::{Exit, embedded, output};

fn path(name: &str, rest: &str) -> String {
    format!("campaigns/{}{rest}", escaped(name))
}

pub async fn campaign(invocation: &Invocation, command: CampaignCommand) -> Result<Exit> {
    match command {
        CampaignCommand::Create(flags) => {
            let only_preview = flags.preview;
            start(invocation, plan::from_flags(*flags)?, only_preview, Method::POST).await
        }
        CampaignCommand::Apply { file, preview } => {
            start(invocation, plan::from_file(&file)?, preview, Method::PUT).await
        }
        CampaignCommand::List => list(invocation).await,
        CampaignCommand::Show { name } => {
            let report = caught_up(invocation, &name).await?.get(&path(&name, "/report")).await?;
            print(invocation, report, CampaignReport::document)
        }
        CampaignCommand::Review { name, full } => review(invocation, &name, full).await,
        CampaignCommand::Approve { groups, unverified } => {
            decide(invocation, groups, Decision::Approve, unverified).await
        }
        CampaignCommand::Reject(groups) => {
            decide(invocation, groups, Decision::Reject, false).await
        }
        CampaignCommand::Pause(named) => act(invocation, named, Action::Pause).await,
        CampaignCommand::Resume(named) => act(invocation, named, Action::Resume).await,
        CampaignCommand::Retry(named) => act(invocation, named, Action::Retry).await,
        CampaignCommand::Refresh(named) => act(invocation, named, Action::Refresh).await,
        CampaignCommand::Close(named) => act(invocation, named, Action::Close).await,
        CampaignCommand::Cancel(named) => act(invocation, named, Action::Cancel).await,
        CampaignCommand::Revert(named) => act(invocation, named, Action::Revert).await,
    }
}

async fn start(
    invocation: &Invocation,
    plan: Plan,
    only_preview: bool,
    method: Method,
) -> Result<Exit> {
    let client = invocation.client().await?;
    let needs_model = invocation.is_alone() && plan.remedy.kind == RemedyKind::Agent;
    let model = if needs_model { invocation.engine()?.model().map(drop) } else { Ok(()) };
    if only_preview {
        let mut preview: Preview = client.post("campaign-previews", &plan).await?;
        preview.warnings.extend(model.err().map(|error| error.to_string()));
        return output::result(invocation, &preview, || output::campaign::preview(&preview));
    }
    model?;
    // An update may select nothing, as when all is fixed. Anything else that is wrong is said below.
    if let Ok(preview) = client.post::<Preview>("campaign-previews", &plan).await {
        preview.warnings.iter().for_each(|warning| output::progress(&plan.name, warning));
    }
    let route = if method == Method::PUT { path(&plan.name, "") } else { "campaigns".to_owned() };
    let _: Progress = client.send(method, &route, &plan).await?;
    conclude(invocation, &client, &plan.name).await
}

async fn list(invocation: &Invocation) -> Result<Exit> {
    let all: Vec<Progress> = invocation.client().await?.list("campaigns", None, usize::MAX).await?;
    let headers =
        ["NAME", "STATE", "SELECTED", "TO REVIEW", "OPEN", "MERGED", "STILL AFFECTED", "DEADLINE"];
    output::listing(invocation, "campaigns", &all, &headers, |one| {
        let number = |states: &[MemberState]| {
            states.iter().filter_map(|state| one.states.get(state)).sum::<usize>()
        };
        let deadline = one.campaign.plan.deadline.clone().unwrap_or_default()
            + if one.is_overdue { " (passed)" } else { "" };
        vec![
            one.campaign.plan.name.clone(),
            one.campaign.state.to_string(),
            one.funnel.selected.to_string(),
            number(&[MemberState::InReview, MemberState::Unverifiable]).to_string(),
            number(&[MemberState::Open]).to_string(),
            one.funnel.merged.to_string(),
            one.remaining.to_string(),
            deadline,
        ]
    })
}

async fn review(invocation: &Invocation, name: &str, full: bool) -> Result<Exit> {
    let List::<Group> { items } =
        caught_up(invocation, name).await?.get(&path(name, "/groups")).await?;
    output::result(invocation, &serde_json::json!({"groups": items}), || match items.is_empty() {
        true => "Nothing waits for review.\n".to_owned(),
        false => output::campaign::groups(&items, name, &invocation.program(), full),
    })
}

async fn decide(
    invocation: &Invocation,
    Groups { campaign, groups }: Groups,
    decision: Decision,
    accept_unverifiable: bool,
) -> Result<Exit> {
    let client = invocation.client_for(campaign.actor.as_deref()).await?;
    let mut all = GroupDecided::default();
    for group in groups {
        let body = GroupDecision {
            group: group.clone(),
            decision,
            note: campaign.note.clone(),
            accept_unverifiable,
        };
        let GroupDecided { decided, later } =
            client.post(&path(&campaign.name, "/approvals"), &body).await?;
        let done = if decision == Decision::Approve { "approved" } else { "rejected" };
        let rest = if later == 0 {
            String::new()
        } else {
            format!("; {later} came later and must be reviewed")
        };
        output::progress(&group, &format!("{done} {}{rest}", count(decided.len(), "candidate")));
        all.decided.extend(decided);
        all.later += later;
    }
    if invocation.format == Format::Json {
        see_through(invocation, &campaign.name, false).await?;
        return output::json(&all).map(|()| Exit::Done);
    }
    conclude(invocation, &client, &campaign.name).await
}

async fn act(
    invocation: &Invocation,
    Named { name, actor, note }: Named,
    action: Action,
) -> Result<Exit> {
    let client = invocation.client_for(actor.as_deref()).await?;
    let _: Progress =
        client.post(&path(&name, "/actions"), &CampaignAction { action, note }).await?;
    if action == Action::Refresh {
        see_through(invocation, &name, true).await?;
    }
    conclude(invocation, &client, &name).await
}

/// Says where the campaign stands once this machine has done what it can.
async fn conclude(invocation: &Invocation, client: &Client, name: &str) -> Result<Exit> {
    see_through(invocation, name, false).await?;
    let progress: Progress = client.get(&path(name, "")).await?;
    output::result(invocation, &progress, || {
        output::campaign::standing(&progress, &invocation.program(), invocation.is_alone())
    })
}

/// With no fleet there may be no scheduler to keep the campaign up with other commands.
async fn caught_up(invocation: &Invocation, name: &str) -> Result<Client> {
    if invocation.is_alone() {
        invocation.store().await?.advance_campaign(&invocation.project, name).await?;
    }
    invocation.client().await
}

/// With no fleet, runs the campaign's jobs here until it must wait for a person or the clock.
async fn see_through(invocation: &Invocation, name: &str, even_if_paused: bool) -> Result<()> {
    if !invocation.is_alone() {
        return Ok(());
    }
    let (store, engine) = (invocation.store().await?, invocation.engine()?);
    loop {
        let campaign = store.advance_campaign(&invocation.project, name).await?;
        let mut busy = Vec::new();
        for id in store.busy_members(&campaign).await? {
            busy.push(store.repository(&invocation.project, &id).await?);
        }
        if busy.is_empty() || (campaign.state == CampaignState::Paused && !even_if_paused) {
            return Ok(());
        }
        embedded::finish(invocation, &store, &engine, &busy).await?;
    }
}
