//! Schedules.

use axum::Json;
use axum::http::StatusCode;
use nightmend_core::Schedule;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::List;
use crate::error::{ApiError, Result};
use crate::guard::{InProject, Named};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Timing {
    pub cron: String,
    /// UTC unless given.
    pub time_zone: Option<String>,
    /// 60 unless given.
    pub window_minutes: Option<u32>,
}

/// The schedules
#[utoipa::path(get, path = "/schedules", security(("token" = ["viewer"])),
    responses((status = OK, description = "All of them", body = List<Schedule>)))]
pub(super) async fn list_schedules(
    InProject(caller, project): InProject,
) -> Result<Json<List<Schedule>>> {
    Ok(Json(List { items: caller.store.schedules(Some(&project)).await? }))
}

/// Add or replace a schedule
#[utoipa::path(put, path = "/schedules/{schedule}", security(("token" = ["admin"])), request_body = Timing,
    responses((status = NO_CONTENT, description = "Done")))]
pub(super) async fn set_schedule(
    Named(caller, project, name): Named<String>,
    Json(timing): Json<Timing>,
) -> Result<StatusCode> {
    let schedule = Schedule {
        project,
        name,
        cron: timing.cron,
        time_zone: timing.time_zone.unwrap_or("UTC".to_owned()),
        window_minutes: timing.window_minutes.unwrap_or(60),
        last_slot: nightmend_core::time::now(),
    };
    schedule.check().map_err(ApiError::invalid)?;
    caller.store.set_schedule(&schedule).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Remove a schedule
#[utoipa::path(delete, path = "/schedules/{schedule}", security(("token" = ["admin"])),
    responses((status = NO_CONTENT, description = "Done")))]
pub(super) async fn remove_schedule(
    Named(caller, project, name): Named<String>,
) -> Result<StatusCode> {
    caller.store.remove_schedule(&project, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}
