//! Which waiting job goes next: a person's before the night's, then the project with least under
//! way, then the job's own priority.

use std::time::Duration;

use nightmend_core::ids::{JobId, ProjectId};
use nightmend_core::job::Lane;
use nightmend_core::trace::TraceParent;

use crate::db::Db;
use crate::jobs::BATCH_URGENCY;
use crate::values::Arg;
use crate::{Result, Store};

/// Holds for a row of `jobs AS waiting` that may be leased now.
pub(crate) const DUE: &str = "waiting.state = 'queued' AND waiting.run_at <= {now}
    AND (waiting.serial_key IS NULL OR NOT EXISTS (
        SELECT 1 FROM jobs AS twin
        WHERE twin.serial_key = waiting.serial_key AND twin.state = 'running'
            AND twin.serial_key IS NOT NULL AND twin.state IN ('queued', 'running')))";
/// The same path on another machine is another folder.
pub(crate) const NOT_LOCAL: &str = "(waiting.repository_id IS NULL OR NOT EXISTS (
    SELECT 1 FROM repositories WHERE repositories.id = waiting.repository_id AND repositories.kind = 'folder'))";

/// A job whose id should go to the broker.
#[derive(Debug)]
pub struct Offer {
    pub job: JobId,
    pub trace: TraceParent,
}

#[derive(Debug, Default)]
pub struct Offers {
    /// Earlier offers that have neither lapsed nor been taken.
    pub standing: u32,
    /// In the order in which they should run.
    pub new: Vec<Offer>,
}

impl Store {
    /// Tops one queue's standing offers up to `window`, shared evenly among the projects.
    /// An offer that nobody takes within `life` lapses, and its job competes again.
    pub async fn offer(
        &self,
        kind: &str,
        lane: Lane,
        window: u32,
        life: Duration,
    ) -> Result<Offers> {
        let mut db = self.connection().await?;
        let sql = "SELECT project_id, COUNT(*) AS count FROM jobs
                   WHERE offered_at > {now} - $3 AND kind = $1 AND lane = $2 GROUP BY project_id";
        let mut standing: Vec<(ProjectId, u32)> = Vec::new();
        for row in db.rows(sql, args![kind, lane.as_str(), life]).await? {
            standing.push((row.id("project_id")?, row.count("count")?));
        }
        let mut offers =
            Offers { standing: standing.iter().map(|(_, count)| count).sum(), new: Vec::new() };
        let mut room = window.saturating_sub(offers.standing);
        let side = if lane == Lane::Batch { ">=" } else { "<" };
        let wanted = format!(
            "waiting.kind = $1 AND waiting.urgency {side} {BATCH_URGENCY} AND {NOT_LOCAL}
             AND (waiting.offered_at IS NULL OR waiting.offered_at <= {{now}} - $2)"
        );
        let projects = db.projects_in_turn(&wanted, args![kind, life]).await?;
        let share = window.div_ceil(projects.len().max(1) as u32);
        let mut chosen = Vec::new();
        for project in &projects {
            let held = standing.iter().find(|(id, _)| id == project).map_or(0, |(_, count)| *count);
            // A project with nothing on offer gets in even when others have filled the window.
            let newcomer =
                u32::from(held == 0 && offers.standing + (chosen.len() as u32) < 2 * window);
            let most = share.saturating_sub(held).min(room).max(newcomer);
            if most == 0 {
                continue;
            }
            let sql = format!(
                "UPDATE jobs SET offered_at = {{now}} WHERE id IN (
                     SELECT id FROM jobs AS waiting WHERE project_id = $3 AND {DUE} AND {wanted}
                     ORDER BY urgency, id LIMIT $4 {{skip_locked}})
                 RETURNING id, urgency, traceparent"
            );
            let mut jobs: Vec<(i64, JobId, TraceParent)> = Vec::new();
            for row in db.rows(&sql, args![kind, life, project, most]).await? {
                jobs.push((row.get("urgency")?, row.id("id")?, row.id("traceparent")?));
            }
            jobs.sort();
            room = room.saturating_sub(jobs.len() as u32);
            chosen.extend(jobs.into_iter().map(|(_, job, trace)| Offer { job, trace }).enumerate());
        }
        // Each project's first, then each one's second, and so on.
        chosen.sort_by_key(|(place, _)| *place);
        offers.new = chosen.into_iter().map(|(_, offer)| offer).collect();
        Ok(offers)
    }
}

impl Db {
    /// The projects with a due job that is `wanted`, in the order in which they should be served.
    pub(crate) async fn projects_in_turn(
        &mut self,
        wanted: &str,
        args: Vec<Arg>,
    ) -> Result<Vec<ProjectId>> {
        let sql = format!(
            "SELECT id FROM (
                 SELECT id, (SELECT urgency FROM jobs AS waiting WHERE project_id = projects.id AND {DUE} AND {wanted}
                             ORDER BY urgency, waiting.id LIMIT 1) AS urgency
                 FROM projects) AS heads
             LEFT JOIN (SELECT project_id, COUNT(*) AS running FROM jobs WHERE state = 'running' GROUP BY project_id)
                 AS loads ON loads.project_id = heads.id
             WHERE urgency IS NOT NULL
             ORDER BY urgency >= {BATCH_URGENCY}, COALESCE(running, 0), random()"
        );
        self.rows(&sql, args).await?.iter().map(|row| row.id("id")).collect()
    }
}
