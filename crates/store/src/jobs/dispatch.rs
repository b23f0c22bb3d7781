//! Which waiting job goes next: a person's before the night's, then the project with least under
//! way, then the job's own priority.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use nightmend_core::{JobId, Lane, ProjectId, TraceParent};

use crate::db::{Arg, Db};
use crate::jobs::BATCH_URGENCY;
use crate::{Result, Store};

/// Holds for a row of `jobs AS waiting` that may be leased now, if it is queued. Without the offset,
/// PostgreSQL may read every waiting job's key into a hash table to ask about one.
pub(crate) const DUE: &str = "waiting.run_at <= {now}
    AND (waiting.serial_key IS NULL OR NOT EXISTS (
        SELECT 1 FROM jobs AS twin
        WHERE twin.serial_key = waiting.serial_key AND twin.state || '' = 'running'
            AND twin.serial_key IS NOT NULL AND twin.state IN ('queued', 'running') LIMIT 1 OFFSET 0))";
/// The same path on another machine is another folder.
pub(crate) const NOT_LOCAL: &str = "(waiting.repository_id IS NULL OR NOT EXISTS (
    SELECT 1 FROM repositories WHERE repositories.id = waiting.repository_id AND repositories.kind = 'folder'))";

pub(crate) fn in_lane(lane: Lane) -> String {
    format!("waiting.urgency {} {BATCH_URGENCY}", if lane == Lane::Batch { ">=" } else { "<" })
}

/// A job whose id should go to the broker.
#[derive(Debug)]
pub struct Offer {
    pub job: JobId,
    pub trace: TraceParent,
}

#[derive(Debug, Default)]
pub struct Offers {
    /// Earlier offers that have neither lapsed nor been taken.
    pub outstanding: u32,
    /// In the order in which they should run.
    pub new: Vec<Offer>,
}

impl Store {
    /// Tops one queue's outstanding offers up to `window`, evening out what the projects have under way.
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
        let mut outstanding: HashMap<ProjectId, u32> = HashMap::new();
        for row in db.rows(sql, args![kind, lane.as_str(), life]).await? {
            outstanding.insert(row.id("project")?, row.count("count")?);
        }
        let mut offers = Offers { outstanding: outstanding.values().sum(), new: Vec::new() };

        let wanted = format!(
            "{} AND {NOT_LOCAL} AND (waiting.offered_at IS NULL OR waiting.offered_at <= {{now}} - $1)",
            in_lane(lane)
        );
        let heads = db.heads(&[kind], &wanted, args![life]).await?;
        let held = |project: &ProjectId| outstanding.get(project).copied().unwrap_or(0);
        let loads: Vec<u32> = heads.iter().map(|head| head.running + held(&head.project)).collect();
        let (shares, mut chosen) =
            (level(&loads, window.saturating_sub(offers.outstanding)), Vec::new());
        for ((Head { project, .. }, load), share) in heads.iter().zip(loads).zip(shares) {
            // A project with nothing under way gets in even when others have filled the window.
            let newcomer = load == 0 && offers.outstanding + (chosen.len() as u32) < 2 * window;
            let most = share.max(newcomer.into());
            if most == 0 {
                continue;
            }
            let sql = format!(
                "UPDATE jobs SET offered_at = {{now}} WHERE id IN (
                     SELECT id FROM jobs AS waiting WHERE project_id = $3 AND kind = $2 AND state = 'queued'
                         AND {DUE} AND {wanted} ORDER BY urgency, id LIMIT $4 {{skip_locked}})
                 RETURNING id, urgency, traceparent"
            );
            let mut jobs: Vec<(i64, JobId, TraceParent)> = Vec::new();
            for row in db.rows(&sql, args![life, kind, project, most]).await? {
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

/// The job that is next among one project's of one kind.
pub(crate) struct Head {
    pub project: ProjectId,
    pub kind: String,
    /// How many jobs the project has running.
    pub running: u32,
    urgency: i64,
    job: JobId,
}

impl Db {
    /// Of the due jobs that are `wanted`, in the order in which they should be served. Each kind is
    /// looked up apart, so that a night's worth of one is never read in search of another.
    pub(crate) async fn heads(
        &mut self,
        kinds: &[&str],
        wanted: &str,
        mut args: Vec<Arg>,
    ) -> Result<Vec<Head>> {
        let mut select = |kind: &&str| {
            args.push((*kind).into());
            // As one value, since a join back to the jobs might be planned as a scan of them all.
            format!(
                "SELECT id, CAST(${kind} AS TEXT) AS kind, (
                     SELECT urgency || ' ' || waiting.id FROM jobs AS waiting
                     WHERE project_id = projects.id AND kind = ${kind} AND state = 'queued' AND {DUE} AND {wanted}
                     ORDER BY urgency, waiting.id LIMIT 1) AS head
                 FROM projects",
                kind = args.len()
            )
        };
        let (each, mut heads) = (Vec::from_iter(kinds.iter().map(&mut select)), Vec::new());
        if each.is_empty() {
            return Ok(heads);
        }
        let sql = format!(
            "SELECT id, kind, head, COALESCE(running, 0) AS running FROM ({}) AS heads
             LEFT JOIN (SELECT project_id, COUNT(*) AS running FROM jobs WHERE state = 'running' GROUP BY project_id)
                 AS loads ON loads.project_id = heads.id",
            each.join(" UNION ALL ")
        );
        for row in self.rows(&sql, args).await? {
            let head: Option<String> = row.get("head")?;
            let Some((urgency, job)) = head.as_deref().and_then(|head| head.split_once(' ')) else {
                continue;
            };
            heads.push(Head {
                project: row.id("id")?,
                kind: row.get("kind")?,
                running: row.count("running")?,
                urgency: urgency.parse().unwrap_or_default(),
                job: job.into(),
            });
        }
        let lots = RandomState::new();
        heads.sort_by_cached_key(|head| {
            (
                head.urgency >= BATCH_URGENCY,
                head.running,
                lots.hash_one(&head.project),
                head.urgency,
                head.job.clone(),
            )
        });
        Ok(heads)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn room_goes_to_the_projects_with_least_under_way() {
        assert_eq!(super::level(&[5, 0, 2], 4), [0, 3, 1]);
        assert!(super::level(&[], 4).is_empty());
    }
}
