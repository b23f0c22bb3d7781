//! `nightmend list`, `show` and `export`

use std::path::Path;

use anyhow::{Result, anyhow};
use nightmend_core::candidate::{Candidate, CandidateState};
use nightmend_core::gate::Gate;
use nightmend_core::manifest::VALIDATION;
use nightmend_core::stage::Fault;
use nightmend_store::{Store, StoreError};
use serde_json::json;

use crate::Exit;
use crate::arguments::Format;
use crate::invocation::Invocation;
use crate::output::table::{Cell, table};
use crate::output::{self, candidate};

pub async fn find(invocation: &Invocation, store: &Store, id: &str) -> Result<Candidate> {
    store.candidate(&invocation.project, id.trim()).await.map_err(|error| match error {
        StoreError::NotFound { .. } => anyhow!("{error}; `nightmend list --all` shows them"),
        other => other.into(),
    })
}

pub async fn list(invocation: &Invocation, all: bool) -> Result<Exit> {
    let store = invocation.store().await?;
    let states = if all { CandidateState::ALL } else { &[CandidateState::AwaitingApproval] };
    let candidates = store.candidates(&invocation.project, states).await?;
    if invocation.format == Format::Json {
        output::json(&json!({"candidates": candidates}))?;
    } else if candidates.is_empty() {
        let program = output::program();
        output::print(&format!(
            "No candidate {}. `{program} run TARGET` makes them.\n",
            if all { "exists" } else { "awaits approval" }
        ))?;
    } else {
        let mut rows = Vec::new();
        for candidate in &candidates {
            let repository = store.repository(&invocation.project, &candidate.repository).await?;
            let verdict = candidate.checked.verdict;
            rows.push(vec![
                Cell::plain(&candidate.id),
                Cell::styled(verdict, output::verdict_style(verdict)),
                Cell::plain(candidate::state(candidate.state)),
                Cell::plain(repository.short_name()),
                Cell::plain(&candidate.title),
            ]);
        }
        output::print(&table(&["ID", "VERDICT", "STATE", "REPOSITORY", "CHANGE"], rows))?;
    }
    Ok(Exit::Done)
}

pub async fn show(invocation: &Invocation, id: &str, logs: bool, full: bool) -> Result<Exit> {
    let store = invocation.store().await?;
    let mut candidate = find(invocation, &store, id).await?;
    if logs {
        let mut validation: serde_json::Value =
            serde_json::from_slice(&store.package(&candidate).await?[VALIDATION])?;
        candidate.checked.gates = serde_json::from_value::<Vec<Gate>>(validation["gates"].take())?;
    }
    let repository = store.repository(&invocation.project, &candidate.repository).await?;
    let approvals = store.approvals(&candidate).await?;
    if invocation.format == Format::Json {
        let mut shown = json!(candidate);
        (shown["target"], shown["approvals"]) =
            (json!(repository.target.location), json!(approvals));
        output::json(&shown)?;
        return Ok(Exit::Done);
    }
    let sections = [
        candidate::heading(&candidate)
            + &candidate::provenance(&candidate, &repository, &approvals),
        candidate::moves(&candidate),
        candidate::gates(&candidate),
        candidate::left_out(&candidate.left_out),
        candidate::diff(&candidate, full),
        candidate::logs(&candidate),
        candidate::next_steps(&candidate),
    ];
    output::print(
        &sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n"),
    )?;
    Ok(Exit::Done)
}

pub async fn export(invocation: &Invocation, id: &str, folder: &Path) -> Result<Exit> {
    let store = invocation.store().await?;
    let candidate = find(invocation, &store, id).await?;
    write_package(&store, &candidate, folder).await?;
    output::outcome(
        invocation,
        &candidate,
        &format!("Wrote the approval package of {} to {}.", candidate.id, folder.display()),
    )
}

pub async fn write_package(store: &Store, candidate: &Candidate, folder: &Path) -> Result<()> {
    let fault = |error| Fault::io(format!("write to {}", folder.display()), &error);
    let package = store.package(candidate).await?;
    std::fs::create_dir_all(folder).map_err(fault)?;
    Ok(package
        .iter()
        .try_for_each(|(name, content)| std::fs::write(folder.join(name), content))
        .map_err(fault)?)
}
