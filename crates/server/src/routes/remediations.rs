//! The ranked list, and what people do with its items.

use axum::Json;
use axum::extract::Query;
use nightmend_core::{
    Act, Change, PlacedRemediation, ProjectId, RemediationStatus, RemediationType, RepositoryId,
    Severity, Theme,
};
use nightmend_store::{Page, RemediationFilter, RemediationOrder, Store};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::error::Result;
use crate::guard::{Caller, InProject, Named};
use crate::paging::PageQuery;

nightmend_core::word_enum! { Sort { Urgency = "urgency", Newest = "newest", Due = "due" } }

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct WorkQuery {
    /// Without it, all but the resolved and the dismissed.
    #[param(inline)]
    pub status: Option<RemediationStatus>,
    #[param(inline)]
    pub severity: Option<Severity>,
    #[param(inline)]
    pub r#type: Option<RemediationType>,
    #[param(value_type = Option<String>)]
    pub repository: Option<RepositoryId>,
    /// An owner or an assignee.
    pub owner: Option<String>,
    /// Beginnings of words in the title or category, or a CVE or CWE.
    pub search: Option<String>,
    #[param(inline)]
    pub sort: Option<Sort>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RemediationDetail {
    #[serde(flatten)]
    pub placed: PlacedRemediation,
    pub history: Vec<Change>,
    /// What the analyst said of it. Nothing in it was checked.
    pub analysis: Option<Theme>,
}

impl WorkQuery {
    pub fn filter(&self) -> RemediationFilter {
        let order = match self.sort {
            None | Some(Sort::Urgency) => RemediationOrder::Urgency,
            Some(Sort::Newest) => RemediationOrder::Opened,
            Some(Sort::Due) => RemediationOrder::Due,
        };
        let text = |given: &Option<String>| {
            given.as_deref().map(|text| nightmend_core::text::one_line(text, 200))
        };
        RemediationFilter {
            status: self.status,
            severity: self.severity,
            kind: self.r#type,
            repository: self.repository.clone(),
            person: text(&self.owner),
            search: text(&self.search),
            order,
            descending: self.sort == Some(Sort::Newest),
            with_closed: false,
        }
    }
}

impl RemediationDetail {
    pub(crate) async fn of(
        store: &Store,
        project: &ProjectId,
        placed: PlacedRemediation,
    ) -> Result<Self> {
        let (id, repository) =
            (&placed.remediation.id, store.repository(project, &placed.repository).await?);
        let themes = store
            .scan_summary(&repository)
            .await?
            .map(|summary| summary.analysis.themes)
            .unwrap_or_default();
        Ok(Self {
            history: store.history(id).await?,
            analysis: themes.into_iter().find(|theme| theme.remediations.contains(id)),
            placed,
        })
    }
}

/// The project's remediations, most urgent first
#[utoipa::path(get, path = "/remediations", security(("token" = ["viewer"])), params(WorkQuery, PageQuery),
    responses((status = OK, description = "A page", body = Page<PlacedRemediation>)))]
pub(super) async fn list_remediations(
    InProject(caller, project): InProject,
    Query(only): Query<WorkQuery>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<PlacedRemediation>>> {
    Ok(Json(
        caller
            .store
            .list_remediations(&project, &only.filter(), &page.into())
            .await?
            .map(|one| one.placed),
    ))
}

/// One remediation, by its id or the beginning of it, with its history
#[utoipa::path(get, path = "/remediations/{remediation}", security(("token" = ["viewer"])),
    responses((status = OK, description = "The remediation", body = RemediationDetail)))]
pub(super) async fn show_remediation(
    Named(Caller { store, .. }, project, id): Named<String>,
) -> Result<Json<RemediationDetail>> {
    Ok(Json(
        RemediationDetail::of(&store, &project, store.placed_remediation(&project, &id).await?)
            .await?,
    ))
}

/// Assign, close, dismiss or reopen a remediation, or accept its risk, in the token's name
#[utoipa::path(post, path = "/remediations/{remediation}/actions", security(("token" = ["approver"])), request_body = Act,
    responses((status = OK, description = "The remediation afterwards", body = RemediationDetail)))]
pub(super) async fn act_on_remediation(
    Named(Caller { store, .. }, project, id): Named<String>,
    Json(act): Json<Act>,
) -> Result<Json<RemediationDetail>> {
    Ok(Json(
        RemediationDetail::of(&store, &project, store.act_on(&project, &id, &act).await?).await?,
    ))
}
