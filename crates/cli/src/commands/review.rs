//! `nightmend list`, `show` and `export`

use std::path::Path;

use anyhow::{Result, anyhow};
use axum::http::StatusCode;
use nightmend_core::manifest::{self, MANIFEST, PATCH, REQUEST, VALIDATION};
use nightmend_core::{
    Candidate, CandidateState, CandidateSummary, Fault, Gate, PackageFiles, short_name,
};
use nightmend_server::routes::candidates::{CandidateDetail, Package};
use serde_json::json;

use crate::Exit;
use crate::client::{Client, Refused, escaped};
use crate::invocation::Invocation;
use crate::output::table::{Cell, table};
use crate::output::{self, candidate};

pub async fn find(client: &Client, id: &str) -> Result<CandidateDetail> {
    client.get(&format!("candidates/{}", escaped(id))).await.map_err(|error| {
        match error.downcast_ref() {
            Some(Refused(StatusCode::NOT_FOUND, ..)) => {
                anyhow!("{error}; `nightmend list --all` shows the candidates")
            }
            _ => error,
        }
    })
}

async fn package(client: &Client, candidate: &Candidate) -> Result<PackageFiles> {
    let Package { files } =
        client.get(&format!("candidates/{}/package", escaped(candidate.id.as_str()))).await?;
    // The names become paths, so a server does not get to choose them.
    let known = files
        .into_iter()
        .filter(|(name, _)| [MANIFEST, PATCH, REQUEST, VALIDATION].contains(&name.as_str()));
    let files = known.map(|(name, text)| (name, text.into_bytes())).collect();
    manifest::check(candidate, &files)?;
    Ok(files)
}

pub async fn list(invocation: &Invocation, all: bool) -> Result<Exit> {
    let filter = (!all).then_some(("state", CandidateState::AwaitingApproval.as_str()));
    let candidates: Vec<CandidateSummary> =
        invocation.client().await?.list("candidates", filter, usize::MAX).await?;
    let row = |candidate: &CandidateSummary| {
        vec![
            Cell::plain(&candidate.id),
            Cell::styled(candidate.verdict, output::verdict_style(candidate.verdict)),
            Cell::plain(candidate::state(candidate.state)),
            Cell::plain(short_name(&candidate.target)),
            Cell::plain(&candidate.title),
        ]
    };
    output::result(invocation, &json!({"candidates": candidates}), || {
        if candidates.is_empty() {
            let how = if invocation.server.is_some() { "repo triage URL" } else { "run TARGET" };
            let what = if all { "exists" } else { "awaits approval" };
            return format!("No candidate {what}. `{} {how}` makes them.\n", invocation.program());
        }
        table(&["ID", "VERDICT", "STATE", "REPOSITORY", "CHANGE"], candidates.iter().map(row))
    })
}

pub async fn show(invocation: &Invocation, id: &str, logs: bool, full: bool) -> Result<Exit> {
    let client = invocation.client().await?;
    let mut detail = find(&client, id).await?;
    if logs {
        let package = package(&client, &detail.candidate).await?;
        let mut validation: serde_json::Value =
            serde_json::from_slice(package.get(VALIDATION).map_or(&[], Vec::as_slice))?;
        detail.candidate.checked.gates =
            serde_json::from_value::<Vec<Gate>>(validation["gates"].take())?;
    }
    let CandidateDetail { candidate, target, approvals, .. } = &detail;
    output::result(invocation, &detail, || {
        output::sections([
            candidate::heading(candidate) + &candidate::provenance(candidate, target, approvals),
            candidate::moves(candidate),
            candidate::gates(candidate),
            candidate::left_out(&candidate.left_out),
            candidate::diff(&candidate.checked.diff, full),
            candidate::logs(candidate),
            candidate::next_steps(candidate, &invocation.program()),
        ])
    })
}

pub async fn export(invocation: &Invocation, id: &str, folder: &Path) -> Result<Exit> {
    let client = invocation.client().await?;
    let candidate = find(&client, id).await?.candidate;
    write_package(&client, &candidate, folder).await?;
    output::outcome(
        invocation,
        &candidate,
        &format!("Wrote the approval package of {} to {}.", candidate.id, folder.display()),
    )
}

pub async fn write_package(client: &Client, candidate: &Candidate, folder: &Path) -> Result<()> {
    let fault = |error| Fault::io(format!("write to {}", folder.display()), &error);
    let package = package(client, candidate).await?;
    std::fs::create_dir_all(folder).map_err(fault)?;
    Ok(package
        .iter()
        .try_for_each(|(name, content)| std::fs::write(folder.join(name), content))
        .map_err(fault)?)
}
