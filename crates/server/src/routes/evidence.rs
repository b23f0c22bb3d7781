//! Other scanners' reports and the evidence graph.

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::Query;
use axum::http::StatusCode;
use nightmend_config::MB;
use nightmend_core::graph::{Collection, GraphSource, Tenant};
use nightmend_core::text::one_line;
use nightmend_core::{
    ImportedReport, Job, JobId, Lane, MAX_REPORT_MB, NewJob, Problem, Repository, RepositoryId,
    TargetKind, Triage,
};
use nightmend_store::ImportResult;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use utoipa::{IntoParams, ToSchema};

use super::repositories::require_reachable;
use crate::error::{ApiError, Result};
use crate::guard::{Caller, InProject, Named};

/// Each is held in memory whole.
static UPLOADS_AT_ONCE: Semaphore = Semaphore::const_new(2);
/// So that a client that has gone quiet gives up its turn.
const MAX_UPLOAD: std::time::Duration = std::time::Duration::from_secs(300);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ImportQuery {
    /// Without it, the report is of the project's infrastructure.
    #[param(value_type = Option<String>)]
    repository: Option<RepositoryId>,
    /// A report takes the place of the last one with this name. By default it is the format's.
    source: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Import {
    #[serde(flatten)]
    pub report: ImportedReport,
    /// False if it is the very report that the source gave last.
    pub changed: bool,
    /// How many findings the report that it takes the place of had.
    pub replaced: usize,
    /// How many of those stay open, since this report does not show them to be gone.
    #[serde(default)]
    pub kept: usize,
    /// Why scans are incomplete until the source gives a better report.
    pub problem: Option<Problem>,
    /// The triage that takes it in.
    pub job: Option<JobId>,
}

impl Import {
    pub fn of(report: ImportedReport, intake: ImportResult) -> Self {
        let ImportResult { changed, replaced, kept, problem, job } = intake;
        Self { report, changed, replaced, kept, problem, job }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct GraphQuery {
    /// An export takes the place of the last one with this name.
    source: Option<String>,
    /// `USER/PROJECT`, for an export that has several tenants.
    tenant: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LoadedGraph {
    pub nodes: usize,
    pub edges: usize,
    /// The triage that takes it in. Null if nothing changed.
    pub job: Option<JobId>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct CollectionQuery {
    /// Both, unless given.
    #[param(inline)]
    source: Option<GraphSource>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Rows {
    pub items: Vec<serde_json::Value>,
}

/// A name that starts with `@` is one of nightmend's own sources.
pub fn source_name(given: Option<&str>, usual: &str) -> String {
    given
        .map(|name| one_line(name.trim_start_matches(['@', ' ']), 200))
        .filter(|name| !name.is_empty())
        .unwrap_or(usual.to_owned())
}

async fn read<T: Send + 'static>(
    body: Body,
    what: &str,
    reader: impl FnOnce(&Bytes) -> Result<T, String> + Send + 'static,
) -> Result<T> {
    let _turn = UPLOADS_AT_ONCE.acquire().await;
    let bytes =
        tokio::time::timeout(MAX_UPLOAD, axum::body::to_bytes(body, (MAX_REPORT_MB * MB) as usize))
            .await;
    let refusal = format!(
        "the {what} is cut off, too slow, or past the limit of {MAX_REPORT_MB} MB; send it in parts"
    );
    let bytes = bytes
        .ok()
        .and_then(Result::ok)
        .ok_or(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, refusal))?;
    let outcome = tokio::task::spawn_blocking(move || reader(&bytes))
        .await
        .unwrap_or_else(|_| Err("cannot be read".to_owned()));
    outcome.map_err(|cause| ApiError::invalid(format!("the {what} {cause}")))
}

/// Import another scanner's report, of up to 200 MB, whose format is detected
#[utoipa::path(post, path = "/imports", security(("token" = ["approver"])), params(ImportQuery),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = OK, description = "What was read", body = Import)))]
pub(super) async fn import_report(
    InProject(caller, project): InProject,
    Query(query): Query<ImportQuery>,
    body: Body,
) -> Result<Json<Import>> {
    let repository = match &query.repository {
        Some(id) => caller.store.repository(&project, id).await?,
        None => Repository::graph_of(&project),
    };
    if repository.target.kind == TargetKind::Url {
        require_reachable(&caller, &repository)?;
    }
    let report = read(body, "report", move |bytes| (caller.api.readers.report)(bytes)).await?;
    let source = source_name(query.source.as_deref(), &report.format);
    let intake = caller.store.import(&repository, &source, &report, true).await?;
    caller.api.links.jobs.notify();
    Ok(Json(Import::of(report, intake)))
}

/// Load a part of the evidence graph, as `apoc.export.json` writes it
#[utoipa::path(post, path = "/graph", security(("token" = ["approver"])), params(GraphQuery),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = OK, description = "What was kept", body = LoadedGraph)))]
pub(super) async fn load_graph(
    InProject(caller, project): InProject,
    Query(query): Query<GraphQuery>,
    body: Body,
) -> Result<Json<LoadedGraph>> {
    let tenant = query
        .tenant
        .as_deref()
        .filter(|tenant| !tenant.is_empty())
        .map(|tenant| tenant.split_once('/').unwrap_or((tenant, "")));
    let tenant = tenant
        .map(|(user, project)| Tenant { user_id: user.to_owned(), project_id: project.to_owned() });
    let graph =
        read(body, "graph", move |bytes| (caller.api.readers.graph)(bytes, tenant.as_ref()))
            .await?;
    let job = caller
        .store
        .load_graph(&project, &source_name(query.source.as_deref(), "graph"), &graph)
        .await?;
    caller.api.links.jobs.notify();
    Ok(Json(LoadedGraph { nodes: graph.nodes.len(), edges: graph.edges.len(), job }))
}

/// Collect the evidence graph now, and with each schedule's slot from here on
#[utoipa::path(post, path = "/graph/triage", security(("token" = ["approver"])),
    responses((status = ACCEPTED, description = "The job", body = Job)))]
pub(super) async fn triage_graph(
    InProject(Caller { api, store, .. }, project): InProject,
) -> Result<(StatusCode, Json<Job>)> {
    let id = store
        .enqueue(&NewJob::triage(
            &store.add_graph(&project).await?,
            &Triage::default(),
            Lane::Interactive,
        ))
        .await?;
    api.links.jobs.notify();
    Ok((StatusCode::ACCEPTED, Json(store.job(&project, &id).await?)))
}

/// One of the nine collections, as the graph's newest triage read it
#[utoipa::path(get, path = "/graph/collections/{collection}", security(("token" = ["viewer"])), params(CollectionQuery),
    responses((status = OK, description = "Its rows", body = Rows)))]
pub(super) async fn show_collection(
    Named(caller, project, name): Named<String>,
    Query(query): Query<CollectionQuery>,
) -> Result<Json<Rows>> {
    let name: Collection =
        name.parse().map_err(|error| ApiError::new(StatusCode::NOT_FOUND, error))?;
    Ok(Json(Rows { items: caller.store.collection(&project, name, query.source).await? }))
}
