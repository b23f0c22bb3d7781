//! Which waiting job goes next: a person's before the night's, then the project with least under
//! way, then the job's own priority.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::time::Duration;

use nightmend_core::ids::{JobId, ProjectId};
use nightmend_core::job::Lane;
use nightmend_core::trace::TraceParent;

use crate::db::Db;
use crate::jobs::BATCH_URGENCY;
use crate::values::Arg;
use crate::{Result, Store};

/// Holds for a row of `jobs AS waiting` that may be leased now, if it is queued.
pub(crate) const DUE: &str = "waiting.run_at <= {now}
    AND (waiting.serial_key IS NULL OR NOT EXISTS (
        SELECT 1 FROM jobs AS twin
        WHERE twin.serial_key = waiting.serial_key AND twin.state || '' = 'running'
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
    /// Tops one queue's standing offers up to `window`, evening out what the projects have under way.
    /// An offer that nobody takes within `life` lapses, and its job competes again.
    pub async fn offer(
        &self,
        kind: &str,
        lane: Lane,
        window: u32,
        life: Duration,
    ) -> Result<Offers> {
        let mut db = self.connection().await?;
        // Written so that the small index of offers is the only one that fits.
        let sql = "SELECT project_id || '' AS project, COUNT(*) AS count FROM jobs
                   WHERE offered_at IS NOT NULL AND offered_at + $3 > {now} AND kind = $1 AND lane = $2 GROUP BY 1";
        let mut standing: HashMap<ProjectId, u32> = HashMap::new();
        for row in db.rows(sql, args![kind, lane.as_str(), life]).await? {
            standing.insert(row.id("project")?, row.count("count")?);
        }
        let mut offers = Offers { standing: standing.values().sum(), new: Vec::new() };
        let side = if lane == Lane::Batch { ">=" } else { "<" };
        let wanted = format!(
            "waiting.kind = $1 AND waiting.urgency {side} {BATCH_URGENCY} AND {NOT_LOCAL}
             AND (waiting.offered_at IS NULL OR waiting.offered_at <= {{now}} - $2)"
        );
        let projects = db.projects_in_turn(&wanted, args![kind, life]).await?;
        let held = |project: &ProjectId| standing.get(project).copied().unwrap_or(0);
        let loads: Vec<u32> =
            projects.iter().map(|(project, running)| running + held(project)).collect();
        let (shares, mut chosen) =
            (level(&loads, window.saturating_sub(offers.standing)), Vec::new());
        for (((project, _), load), share) in projects.iter().zip(loads).zip(shares) {
            // A project with nothing under way gets in even when others have filled the window.
            let newcomer = load == 0 && offers.standing + (chosen.len() as u32) < 2 * window;
            let most = share.max(newcomer.into());
            if most == 0 {
                continue;
            }
            let sql = format!(
                "UPDATE jobs SET offered_at = {{now}} WHERE id IN (
                     SELECT id FROM jobs AS waiting WHERE project_id = $3 AND state = 'queued' AND {DUE} AND {wanted}
                     ORDER BY urgency, id LIMIT $4 {{skip_locked}})
                 RETURNING id, urgency, traceparent"
            );
            let mut jobs: Vec<(i64, JobId, TraceParent)> = Vec::new();
            for row in db.rows(&sql, args![kind, life, project, most]).await? {
                jobs.push((row.get("urgency")?, row.id("id")?, row.id("traceparent")?));
            }
            jobs.sort();
            chosen
                .extend((load..).zip(jobs.into_iter().map(|(_, job, trace)| Offer { job, trace })));
        }
        chosen.sort_by_key(|(load, _)| *load);
        offers.new = chosen.into_iter().map(|(_, offer)| offer).collect();
        Ok(offers)
    }
}

/// Hands out `room` one at a time, each to whoever then has least.
fn level(loads: &[u32], room: u32) -> Vec<u32> {
    let mut lightest: BinaryHeap<_> = loads.iter().copied().zip(0..).map(Reverse).collect();
    let mut shares = vec![0; loads.len()];
    for _ in 0..room {
        let Some(Reverse((load, place))) = lightest.pop() else { break };
        shares[place] += 1;
        lightest.push(Reverse((load + 1, place)));
    }
    shares
}

impl Db {
    /// The projects with a due job that is `wanted`, in the order in which they should be served,
    /// each with how many jobs it has running.
    pub(crate) async fn projects_in_turn(
        &mut self,
        wanted: &str,
        args: Vec<Arg>,
    ) -> Result<Vec<(ProjectId, u32)>> {
        let sql = format!(
            "SELECT id, COALESCE(running, 0) AS running FROM (
                 SELECT id, (SELECT urgency FROM jobs AS waiting WHERE project_id = projects.id AND state = 'queued'
                                 AND {DUE} AND {wanted}
                             ORDER BY urgency, waiting.id LIMIT 1) AS urgency
                 FROM projects) AS heads
             LEFT JOIN (SELECT project_id, COUNT(*) AS running FROM jobs WHERE state = 'running' GROUP BY project_id)
                 AS loads ON loads.project_id = heads.id
             WHERE urgency IS NOT NULL
             ORDER BY urgency >= {BATCH_URGENCY}, COALESCE(running, 0), random()"
        );
        self.rows(&sql, args)
            .await?
            .iter()
            .map(|row| Ok((row.id("id")?, row.count("running")?)))
            .collect()
    }
}
