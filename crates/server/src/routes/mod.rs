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
        .routes(routes!(repositories::list_repositories, repositories::add_repositories))
        .routes(routes!(repositories::show_repository, repositories::remove_repository))
        .routes(routes!(repositories::list_findings))
        .routes(routes!(evidence::import_report))
        .routes(routes!(evidence::load_graph))
        .routes(routes!(evidence::triage_graph))
        .routes(routes!(evidence::show_collection))
        .routes(routes!(affected::list_affected))
        .routes(routes!(remediations::list_remediations))
        .routes(routes!(remediations::show_remediation))
        .routes(routes!(remediations::act_on_remediation))
        .routes(routes!(fixes::fix_remediation))
        .routes(routes!(fixes::triage_project))
        .routes(routes!(reports::morning_report))
        .routes(routes!(reports::repository_report))
        .routes(routes!(schedules::list_schedules))
        .routes(routes!(schedules::set_schedule, schedules::remove_schedule))
        .routes(routes!(jobs::list_jobs, jobs::enqueue_job))
        .routes(routes!(jobs::show_job))
        .routes(routes!(jobs::list_events))
        .routes(routes!(jobs::guide_job))
        .routes(routes!(jobs::cancel_job))
        .routes(routes!(jobs::retry_job))
        .routes(routes!(candidates::list_candidates))
        .routes(routes!(candidates::show_candidate))
        .routes(routes!(candidates::show_package))
        .routes(routes!(candidates::list_approvals, candidates::decide))
        .routes(routes!(campaigns::preview_campaign))
        .routes(routes!(campaigns::list_campaigns, campaigns::create_campaign))
        .routes(routes!(campaigns::show_campaign, campaigns::apply_campaign))
        .routes(routes!(campaigns::list_campaign_repositories))
        .routes(routes!(campaigns::list_groups))
        .routes(routes!(campaigns::decide_group))
        .routes(routes!(campaigns::act_on_campaign))
        .routes(routes!(campaigns::campaign_report))
        .routes(routes!(requests::list_requests))
        .routes(routes!(requests::answer_request))
        .routes(routes!(publishing::list_pull_requests))
        .routes(routes!(publishing::show_policy, publishing::change_policy))
        .routes(routes!(
            publishing::list_sources,
            publishing::follow_source,
            publishing::unfollow_source
        ))
        .routes(routes!(fleet::audit_log));
    let versioned = OpenApiRouter::new()
        .routes(routes!(fleet::list_projects, fleet::create_project))
        .routes(routes!(fleet::list_workers))
        .routes(routes!(tokens::list_tokens, tokens::create_token))
        .routes(routes!(tokens::revoke_token))
        .nest("/projects/{project}", in_project);
    OpenApiRouter::new().nest("/api/v1", versioned).routes(routes!(crate::observe::metrics))
}
