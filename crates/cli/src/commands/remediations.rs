//! `nightmend remediations`, `remediation` and `report`

use anyhow::Result;
use nightmend_core::{Act, Document, MorningReport, PlacedRemediation, RepositoryReport};
use nightmend_formats::write;
use nightmend_server::routes::remediations::RemediationDetail;
use serde::Serialize;

use crate::Exit;
use crate::arguments::{Format, Output, RemediationCommand, WorkList};
use crate::client::escaped;
use crate::invocation::Invocation;
use crate::output::{self, remediation};

pub async fn list(invocation: &Invocation, only: WorkList) -> Result<Exit> {
    let client = invocation.client().await?;
    let repository = match &only.repo {
        Some(target) => Some(client.repository(target).await?.id.to_string()),
        None => None,
    };
    let filters = [
        ("status", only.status.map(|word| word.to_string())),
        ("severity", only.severity.map(|word| word.to_string())),
        ("type", only.kind.map(|word| word.to_string())),
        ("sort", only.sort.map(|word| word.to_string())),
        ("repository", repository),
        ("owner", only.owner),
        ("search", only.search),
    ];
    let filters = filters.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?)));
    let mut items: Vec<PlacedRemediation> =
        client.list("remediations", filters.clone(), only.limit.saturating_add(1)).await?;
    let more =
        if items.len() > only.limit { "  There are more; --limit shows them.\n" } else { "" };
    items.truncate(only.limit);
    output::result(invocation, &serde_json::json!({"remediations": items}), || match items[..] {
        [] if !more.is_empty() => more.to_owned(),
        [] if filters.count() > 0 => "No remediation fits.\n".to_owned(),
        [] => "No work is open. `scan` stores nothing; `run`, `graph triage` and the fleet do.\n"
            .to_owned(),
        _ => remediation::list(&items) + more,
    })
}

pub async fn act(invocation: &Invocation, command: RemediationCommand) -> Result<Exit> {
    let (id, actor, act) = match command {
        RemediationCommand::Show { id } => (id, None, None),
        RemediationCommand::Assign { id, to } => (id, None, Some(Act::Assign { to })),
        RemediationCommand::Close(one) => (one.id, one.actor, Some(Act::Close { note: one.note })),
        RemediationCommand::Dismiss(one) => {
            (one.id, one.actor, Some(Act::Dismiss { note: one.note }))
        }
        RemediationCommand::Reopen(one) => {
            (one.id, one.actor, Some(Act::Reopen { note: one.note }))
        }
        RemediationCommand::Accept { decision: one, until } => {
            (one.id, one.actor, Some(Act::AcceptRisk { note: one.note, until }))
        }
    };
    let (client, path) =
        (invocation.client_for(actor.as_deref()).await?, format!("remediations/{}", escaped(&id)));
    let detail: RemediationDetail = match &act {
        Some(act) => client.post(&format!("{path}/actions"), act).await?,
        None => client.get(&path).await?,
    };
    let Some(change) = act.and(detail.history.last()) else {
        return output::result(invocation, &detail, || remediation::detail(&detail));
    };
    let title = &detail.placed.remediation.title;
    output::say(invocation, &detail, &format!("{title}: {}.", change.note.trim_end_matches('.')))
}

pub async fn report(invocation: &Invocation, target: Option<String>, hours: u16) -> Result<Exit> {
    let client = invocation.client().await?;
    let Some(target) = target else {
        let report = client.get(&format!("report?hours={hours}")).await?;
        return print(invocation, report, MorningReport::document);
    };
    let path = format!("repositories/{}/report", client.repository(&target).await?.id);
    print(invocation, client.get(&path).await?, RepositoryReport::document)
}

pub fn print<T: Serialize>(
    invocation: &Invocation,
    report: T,
    document: fn(&T) -> Document,
) -> Result<Exit> {
    let write = match (invocation.format, invocation.document) {
        (Format::Json, _) => return output::json(&report).map(|()| Exit::Done),
        (_, Some(Output::Html)) => write::as_html,
        (_, Some(Output::Csv)) => write::as_csv,
        (_, Some(_)) => write::as_markdown,
        (_, None) => output::document,
    };
    output::print(&write(&document(&report))).map(|()| Exit::Done)
}
