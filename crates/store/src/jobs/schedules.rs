//! Schedules, and enqueueing each of their slots exactly once.

use std::time::Duration;

use nightmend_core::time::Millis;
use nightmend_core::{NewJob, ProjectId, Schedule};

use crate::{Result, Store, StoreError};

/// After the schedule's window. By then the morning report goes, whatever is left to do.
const MAX_NIGHT: Duration = Duration::from_secs(6 * 3600);

impl Store {
    /// Adds a schedule, or replaces the project's one of the same name.
    pub async fn set_schedule(&self, schedule: &Schedule) -> Result<()> {
        // With the same times it keeps its last slot, so that a night that is due is neither lost nor repeated.
        // Other times start from now, or one of today's would count as missed.
        let sql =
            "INSERT INTO schedules (project_id, name, cron, time_zone, window_minutes, last_slot)
                   VALUES ($1, $2, $3, $4, $5, $6)
                   ON CONFLICT (project_id, name) DO UPDATE SET cron = excluded.cron,
                       time_zone = excluded.time_zone, window_minutes = excluded.window_minutes,
                       last_slot = CASE WHEN schedules.cron = excluded.cron AND schedules.time_zone = excluded.time_zone
                           THEN schedules.last_slot ELSE excluded.last_slot END";
        let Schedule { project, name, cron, time_zone, window_minutes, last_slot } = schedule;
        let mut db = self.transaction().await?;
        db.execute(sql, args![project, name, cron, time_zone, *window_minutes, *last_slot]).await?;
        db.audit(project, "schedule.set", format!("{name}: {cron} {time_zone}")).await?;
        db.commit().await
    }

    pub async fn remove_schedule(&self, project: &ProjectId, name: &str) -> Result<()> {
        let sql = "DELETE FROM schedules WHERE project_id = $1 AND name = $2";
        let mut db = self.transaction().await?;
        if db.rows_changed(sql, args![project, name]).await? == 0 {
            return Err(StoreError::not_found("schedule", name));
        }
        db.audit(project, "schedule.remove", name).await?;
        db.commit().await
    }

    /// One project's, or everyone's.
    pub async fn schedules(&self, project: Option<&ProjectId>) -> Result<Vec<Schedule>> {
        let sql = "SELECT * FROM schedules WHERE project_id = COALESCE($1, project_id) ORDER BY project_id, name";
        self.read_rows(sql, args![project], |row| {
            Ok(Schedule {
                project: row.id("project_id")?,
                name: row.get("name")?,
                cron: row.get("cron")?,
                time_zone: row.get("time_zone")?,
                window_minutes: row.count("window_minutes")?,
                last_slot: row.get("last_slot")?,
            })
        })
        .await
    }

    /// Claims a slot and enqueues its jobs together. Returns false if another scheduler was first.
    pub async fn enqueue_slot(
        &self,
        schedule: &Schedule,
        slot: Millis,
        jobs: &[NewJob],
    ) -> Result<bool> {
        let mut db = self.transaction().await?;
        let sql = "UPDATE schedules SET last_slot = $3 WHERE project_id = $1 AND name = $2 AND last_slot < $3";
        if db.rows_changed(sql, args![&schedule.project, &schedule.name, slot]).await? == 0 {
            return Ok(false);
        }
        let latest = Duration::from_secs(u64::from(schedule.window_minutes) * 60) + MAX_NIGHT;
        let sql = "INSERT INTO nights (project_id, slot, started_at, due_at) VALUES ($1, $2, {now}, {now} + $3) ON CONFLICT DO NOTHING";
        db.execute(sql, args![&schedule.project, slot, latest]).await?;
        for job in jobs {
            db.enqueue(job).await?;
        }
        db.commit().await.map(|()| true)
    }
}
