//! The first page: last night at a glance, the funnel and the trend.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use nightmend_core::CandidateState::{self, *};
use nightmend_core::time::{self, DAY, Millis};
use nightmend_core::{ProjectId, Verdict};
use nightmend_store::{MAX_COUNTED, Tallies};
use serde_json::{Value, json};

use super::visit::{Result, Visit, Visitor};
use crate::error::ApiError;

const TREND_DAYS: u32 = 30;
const IN: &[CandidateState] = &[Merged, Applied];
const ON_THEIR_WAY: &[CandidateState] = &[Approved, Publishing, Published];

pub(super) async fn home(visitor: Visitor) -> Result {
    let projects = visitor.projects().await?;
    let first = projects.iter().find(|id| **id == ProjectId::default()).or(projects.first());
    let first = first.ok_or_else(|| {
        ApiError::new(
            StatusCode::NOT_FOUND,
            "none of your projects exists yet; ask an admin to create one",
        )
    })?;
    Ok(Redirect::to(&format!("/p/{first}")).into_response())
}

pub(super) async fn overview(visit: Visit) -> Result {
    let (store, project) = (visit.store(), &visit.project);
    let tallies = store.tallies(project).await?;
    let verified = |states| tallies.candidates(states, Some(Verdict::Verified));
    let approved = [IN, ON_THEIR_WAY].concat();
    let content = json!({
        "overview": store.overview(project, time::now() - DAY).await?,
        "most_counted": MAX_COUNTED,
        "has_results": !tallies.0.is_empty(),
        "hosts": visit.api().settings.git.hosts,
        "has_schedule": !store.schedules(Some(project)).await?.is_empty(),
        "policy": store.policy(project).await?,
        "open": tallies.open_by_severity(),
        "waiting_verified": verified(&[AwaitingApproval]),
        "waiting_unverifiable": tallies.candidates(&[AwaitingApproval], Some(Verdict::Unverifiable)),
        "funnel": {
            "findings": tallies.findings(),
            "remediations": tallies.work(None, None, None),
            "verified": verified(CandidateState::ALL),
            "approved": verified(&approved),
            "merged": verified(IN),
        },
        "approved_unverifiable": tallies.candidates(&approved, Some(Verdict::Unverifiable)),
        "trend": trend(&store.trend(project, TREND_DAYS).await?),
    });
    visit.show("overview.html", content).await
}

/// A stacked bar for each day, in hundredths of the tallest.
fn trend(days: &[(Millis, Tallies)]) -> Value {
    let days = Vec::from_iter(days.iter().map(|(day, tallies)| (day, tallies.open_by_severity())));
    let total = |counts: &[(_, i64)]| counts.iter().map(|(_, count)| count).sum::<i64>();
    let peak = days.iter().map(|(_, counts)| total(counts)).max().unwrap_or(0);
    let bars = days.iter().map(|(day, counts)| {
        let mut top = 100.0;
        let pieces = counts.iter().filter(|(_, count)| *count > 0).map(|(severity, count)| {
            let height = 100.0 * *count as f64 / peak as f64;
            top -= height;
            json!({"severity": severity, "top": format!("{top:.2}"), "height": format!("{height:.2}")})
        });
        json!({"day": day, "total": total(counts), "pieces": Value::from_iter(pieces)})
    });
    json!({"peak": peak, "bars": Value::from_iter(bars)})
}
