//! The routes, with the bodies that they take and give.

pub mod affected;
pub mod campaigns;
pub mod candidates;
pub mod evidence;
pub(crate) mod fixes;
pub mod fleet;
pub mod jobs;
mod publishing;
pub mod remediations;
mod reports;
pub mod repositories;
pub mod requests;
pub mod schedules;
pub mod tokens;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Api;

/// A list that is short enough to come whole.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct List<T> {
    pub items: Vec<T>,
}

pub(crate) fn all() -> OpenApiRouter<Api> {
    let in_project = OpenApiRouter::new()
        .merge(repositories::routes())
        .merge(evidence::routes())
        .merge(affected::routes())
        .merge(remediations::routes())
        .merge(fixes::routes())
        .merge(reports::routes())
        .merge(schedules::routes())
        .merge(jobs::routes())
        .merge(candidates::routes())
        .merge(campaigns::routes())
        .merge(requests::routes())
        .merge(publishing::routes())
        .routes(routes!(fleet::audit_log));
    let versioned = fleet::routes().merge(tokens::routes()).nest("/projects/{project}", in_project);
    OpenApiRouter::new().nest("/api/v1", versioned).routes(routes!(crate::observe::metrics))
}
