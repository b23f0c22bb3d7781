//! `nightmend graph`

use anyhow::Result;
use nightmend_core::text::count;
use nightmend_core::{Job, MAX_REPORT_MB};
use nightmend_server::routes::evidence::{LoadedGraph, Rows};

use super::run::{stored_report, triage_graph};
use crate::arguments::{GraphCommand, Reporting};
use crate::client::escaped;
use crate::invocation::Invocation;
use crate::output::results;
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
        let job: Job = client.post("graph/triage", &()).await?;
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
    let (place, ended) = triage_graph(invocation, &store).await?;
    let reporting = Reporting { fail_on: None, packages: false, all: false };
    results::print(
        invocation,
        vec![stored_report(&store, &place.target.location, &place, &ended).await?],
        &reporting,
        false,
    )
}
