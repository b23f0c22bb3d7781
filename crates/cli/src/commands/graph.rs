//! `nightmend graph`

use anyhow::{Result, bail};
use axum::http::Method;
use nightmend_core::import::MAX_REPORT_MB;
use nightmend_core::job::{Job, JobState, Lane, NewJob, Triage};
use nightmend_core::target::Repository;
use nightmend_core::text::count;
use nightmend_server::routes::evidence::{LoadedGraph, Rows};
use nightmend_store::Store;

use super::run::stored_report;
use crate::arguments::{GraphCommand, Reporting};
use crate::client::escaped;
use crate::embedded::{self, Ended};
use crate::invocation::Invocation;
use crate::output::report;
use crate::{Exit, input, output};

pub async fn graph(invocation: &Invocation, command: GraphCommand) -> Result<Exit> {
    let client = invocation.client().await?;
    match command {
        GraphCommand::Show { collection, from } => {
            let from = from.map(|source| format!("?source={source}")).unwrap_or_default();
            let Rows { items } =
                client.get(&format!("graph/collections/{collection}{from}")).await?;
            return output::json(&items).map(|()| Exit::Done);
        }
        GraphCommand::Load { file, source, tenant } => {
            let path = format!(
                "graph?source={}&tenant={}",
                escaped(&source.or(input::name(&file)).unwrap_or_default()),
                escaped(&tenant.unwrap_or_default())
            );
            let loaded: LoadedGraph =
                client.upload(&path, input::read(&file, "graph", MAX_REPORT_MB).await?).await?;
            output::progress(
                "graph",
                &format!(
                    "{} and {} kept",
                    count(loaded.nodes, "node"),
                    count(loaded.edges, "edge")
                ),
            );
        }
        GraphCommand::Triage => {}
    }
    if !invocation.is_alone() {
        let job: Job = client.send(Method::POST, "graph/triage", &()).await?;
        return output::message(
            invocation,
            &format!(
                "Job {0} triages the graph. To watch it: {1} jobs --follow {0}",
                job.id,
                invocation.program()
            ),
        );
    }
    let store = invocation.store().await?;
    let (place, ended) = triage_here(invocation, &store).await?;
    let reporting = Reporting { fail_on: None, packages: false, all: false };
    report::print(
        invocation,
        vec![stored_report(&store, &place.target.location, &place, &ended).await?],
        &reporting,
        false,
    )
}

pub async fn triage_here(invocation: &Invocation, store: &Store) -> Result<(Repository, Ended)> {
    let place = store.add_graph(&invocation.project).await?;
    let job =
        NewJob { max_attempts: 1, ..NewJob::triage(&place, &Triage::default(), Lane::Interactive) };
    let ended =
        embedded::work(invocation, store, &invocation.engine()?, &[(&place, job)]).await?.remove(0);
    if ended.first.state == JobState::Failed {
        bail!("the graph could not be triaged: {}", ended.first.error.unwrap_or_default());
    }
    Ok((place, ended))
}
