//! `nightmend policy` and `pulls`, and seeing publish jobs through on one machine.

use std::io::{IsTerminal, Write};

use anyhow::{Context, Result, bail};
use axum::http::Method;
use nightmend_core::{
    Approval, Candidate, CandidateState, Decision, Lane, NewJob, Payload, Publish, PullRequest,
    Repository, Verdict,
};
use nightmend_store::Store;
use serde_json::{Map, Value};

use crate::arguments::PolicyCommand;
use crate::invocation::{Invocation, actor_name};
use crate::output::table;
use crate::{Exit, embedded, output};

/// A moved base costs a round. One that keeps moving is left for the next command.
const ROUNDS: usize = 3;

pub async fn policy(invocation: &Invocation, command: PolicyCommand) -> Result<Exit> {
    let client = invocation.client().await?;
    let mut policy: Map<String, Value> = client.get("policy").await?;
    if let PolicyCommand::Set { changes } = command {
        let mut wanted = Map::new();
        for change in &changes {
            let (key, text) = change
                .split_once('=')
                .with_context(|| format!("`{change}` is not KEY=VALUE, such as publish=true"))?;
            let (key, entry) = key
                .trim()
                .split_once('.')
                .map_or((key.trim(), None), |(table, entry)| (table, Some(entry)));
            let key = key.to_lowercase().replace('-', "_");
            if let Some(entry) = entry {
                let table = wanted.entry(&key).or_insert(Map::new().into()).as_object_mut();
                table
                    .with_context(|| format!("`{key}` is given both whole and by its entries"))?
                    .insert(entry.to_lowercase(), table_value(&key, text.trim())?);
                continue;
            }
            let value = match policy.get(&key) {
                Some(Value::Array(_)) => {
                    text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()
                }
                Some(Value::String(_)) => text.into(),
                Some(Value::Object(_)) => serde_json::from_str(text).with_context(|| {
                    format!("`{key}` is a table; set an entry, as in {key}.NAME=VALUE")
                })?,
                _ => serde_json::from_str(&text.to_lowercase()).unwrap_or_else(|_| text.into()),
            };
            wanted.insert(key, value);
        }
        policy = client.send(Method::PATCH, "policy", &wanted).await?;
    }
    let rows = policy.iter().map(|(key, value)| [key.clone(), value.to_string()]);
    output::result(invocation, &policy, || table::plain(&[], rows))
}

/// Nothing removes the entry.
fn table_value(table: &str, text: &str) -> Result<Value> {
    Ok(match table {
        _ if text.is_empty() => Value::Null,
        "hosts" => nightmend_git::parse_target(text)?.location.into(),
        "owners" => text.into(),
        _ => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
    })
}

pub async fn pulls(invocation: &Invocation, all: bool) -> Result<Exit> {
    let filter = (!all).then_some(("state", "open"));
    let pulls: Vec<PullRequest> =
        invocation.client().await?.list("pull-requests", filter, usize::MAX).await?;
    output::listing(
        invocation,
        "pulls",
        &pulls,
        &["CANDIDATE", "STATE", "CI", "URL", "CHANGE"],
        |pull| {
            let remarks = [(pull.edited, ", edited"), (pull.conflicted, ", in conflict")];
            let remarks: String = remarks
                .iter()
                .filter(|(holds, _)| *holds && pull.is_live())
                .map(|(_, remark)| *remark)
                .collect();
            let note =
                if pull.note.is_empty() { String::new() } else { format!(" ({})", pull.note) };
            vec![
                pull.candidate.to_string(),
                format!("{}{remarks}", pull.state),
                pull.ci.to_string(),
                pull.url.clone().unwrap_or_default(),
                format!("{}{note}", pull.title),
            ]
        },
    )
}

/// Runs a repository's publish job here, and returns what it said. `asked` publishes whatever the policy.
pub async fn see_through(
    invocation: &Invocation,
    store: &Store,
    repository: &Repository,
    asked: bool,
) -> Result<Vec<String>> {
    let (engine, mut notes) = (invocation.engine()?, Vec::new());
    for _ in 0..ROUNDS {
        let job = NewJob::publish(repository, &Publish { asked }, Lane::Interactive);
        let ended = embedded::work_one(invocation, store, &engine, repository, job).await?;
        let jobs = || [&ended.first].into_iter().chain(&ended.others);
        if let Some(error) = jobs().find_map(|job| job.error.as_ref()) {
            bail!("{error}");
        }
        let said = jobs()
            .filter(|job| job.kind == Publish::KIND)
            .filter_map(|job| job.result.as_ref()?["notes"].as_array());
        notes.extend(said.flatten().filter_map(|note| Some(note.as_str()?.to_owned())));
        if !asked || jobs().all(|job| job.kind == Publish::KIND) {
            break;
        }
    }
    notes.dedup();
    Ok(notes)
}

/// Shows each waiting candidate on a terminal, and records an approval only for a typed yes.
pub async fn ask(invocation: &Invocation, store: &Store, candidates: &[Candidate]) -> Result<()> {
    if !(std::io::stdin().is_terminal() && std::io::stderr().is_terminal()) {
        return Ok(());
    }
    for candidate in
        candidates.iter().filter(|candidate| candidate.state == CandidateState::AwaitingApproval)
    {
        let proven = candidate.checked.verdict == Verdict::Verified;
        let shown = [
            output::candidate::heading(candidate),
            output::candidate::gates(candidate),
            output::candidate::diff(&candidate.checked.diff, false),
        ];
        let question = if proven {
            "Approve it and open a pull request?"
        } else {
            "It is NOT verified. Approve it all the same?"
        };
        write!(anstream::stderr(), "\n{}\n{question} [y/N] ", shown.join("\n"))?;
        let line =
            tokio::task::spawn_blocking(|| std::io::stdin().lines().next().transpose()).await??;
        if matches!(line.unwrap_or_default().trim().to_lowercase().as_str(), "y" | "yes") {
            let actor = actor_name(None);
            let approval = Approval {
                accept_unverifiable: !proven,
                ..Approval::of(candidate, Decision::Approve, &actor, "")
            };
            store.acting_as(&actor).decide(&invocation.project, &approval, None).await?;
        }
    }
    Ok(())
}
