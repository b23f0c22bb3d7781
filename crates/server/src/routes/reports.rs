//! The morning report, and each repository's.

use axum::Json;
use axum::extract::Query;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use nightmend_core::{Document, MorningReport, RepositoryId, RepositoryReport, time};
use nightmend_formats::write;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::error::Result;
use crate::guard::{Caller, InProject, Named};

const MAX_ROWS: u32 = 1_000;

nightmend_core::word_enum! { ReportFormat { Json = "json", Markdown = "markdown", Html = "html", Csv = "csv" } }

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ReportQuery {
    #[param(inline)]
    format: Option<ReportFormat>,
    /// How far back the morning report looks: 24 unless given.
    hours: Option<u16>,
}

pub(super) fn written<T: Serialize>(
    report: T,
    document: fn(&T) -> Document,
    format: Option<ReportFormat>,
) -> Response {
    let (kind, write): (_, fn(&Document) -> String) = match format {
        None | Some(ReportFormat::Json) => return Json(report).into_response(),
        Some(ReportFormat::Markdown) => ("text/markdown; charset=utf-8", write::as_markdown),
        Some(ReportFormat::Html) => ("text/html; charset=utf-8", write::as_html),
        Some(ReportFormat::Csv) => ("text/csv; charset=utf-8", write::as_csv),
    };
    let headers = [
        (CONTENT_TYPE, kind),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'; sandbox"),
    ];
    (headers, write(&document(&report))).into_response()
}

/// What is new, overdue, waiting, merged and not scanned, and what it cost
#[utoipa::path(get, path = "/report", security(("token" = ["viewer"])), params(ReportQuery),
    responses((status = OK, description = "The report", content((MorningReport = "application/json"), (String = "text/markdown"), (String = "text/html"), (String = "text/csv")))))]
pub(super) async fn morning_report(
    InProject(caller, project): InProject,
    Query(query): Query<ReportQuery>,
) -> Result<Response> {
    let since = time::now() - i64::from(query.hours.unwrap_or(24)) * 3_600_000;
    Ok(written(
        caller.store.morning_report(&project, since, MAX_ROWS).await?,
        MorningReport::document,
        query.format,
    ))
}

/// A repository's roadmap and remediations, from its newest triage
#[utoipa::path(get, path = "/repositories/{repository}/report", security(("token" = ["viewer"])), params(ReportQuery),
    responses((status = OK, description = "The report", content((RepositoryReport = "application/json"), (String = "text/markdown"), (String = "text/html"), (String = "text/csv")))))]
pub(super) async fn repository_report(
    Named(Caller { store, .. }, project, id): Named<RepositoryId>,
    Query(query): Query<ReportQuery>,
) -> Result<Response> {
    Ok(written(
        store.repository_report(&store.repository(&project, &id).await?).await?,
        RepositoryReport::document,
        query.format,
    ))
}
