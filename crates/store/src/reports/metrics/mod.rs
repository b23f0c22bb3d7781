//! Counting the whole fleet for Prometheus. What can be zero is shown as zero, and not left out.

mod project;

use std::collections::BTreeMap;

use nightmend_core::metrics::{FleetMetrics, fleet};
use nightmend_core::{KINDS, Lane, time};

use crate::db::Db;
use crate::{Result, Store};

impl Store {
    pub async fn fleet_metrics(&self) -> Result<FleetMetrics> {
        let (mut metrics, workers) = (FleetMetrics::default(), self.workers().await?);
        metrics.add(&fleet::WORKERS, [], workers.len() as f64);
        metrics.add(
            &fleet::WORKER_SLOTS,
            [],
            workers.iter().map(|one| f64::from(one.concurrency)).sum(),
        );
        let mut next = BTreeMap::new();
        for schedule in self.schedules(None).await? {
            if let Some(slot) = schedule.next() {
                next.entry(schedule.project)
                    .and_modify(|own| *own = slot.min(*own))
                    .or_insert(slot);
            }
        }
        for (project, slot) in next {
            metrics.add(&fleet::NEXT_NIGHT, [project.as_str()], seconds(slot));
        }
        self.connection().await?.count_queues(&mut metrics).await?;
        self.connection().await?.count_advisories(&mut metrics).await?;
        for row in self.rows("SELECT id FROM projects", args![]).await? {
            self.count_project(&row.id("id")?, &mut metrics).await?;
        }
        Ok(metrics)
    }
}

fn seconds(millis: time::Millis) -> f64 {
    millis as f64 / 1000.0
}

impl Db {
    async fn count_queues(&mut self, metrics: &mut FleetMetrics) -> Result<()> {
        metrics.add(&fleet::BACKLOG, [], 0.0);
        for (kind, lane) in
            KINDS.iter().flat_map(|kind| Lane::ALL.iter().map(move |lane| (kind, lane)))
        {
            metrics.add(&fleet::MAX_WAIT, [kind, lane.as_str()], 0.0);
            for state in ["running", "queued", "delayed"] {
                metrics.add(&fleet::JOBS, [kind, lane.as_str(), state], 0.0);
            }
        }
        for (state, condition) in [
            ("running", "state = 'running'"),
            ("queued", "state = 'queued' AND run_at <= {now}"),
            ("delayed", "state = 'queued' AND run_at > {now}"),
        ] {
            let sql = format!(
                "SELECT kind, lane, COUNT(*) AS jobs, {{now}} - MIN(run_at) AS wait FROM jobs
                 WHERE {condition} GROUP BY kind, lane"
            );
            for row in self.rows(&sql, args![]).await? {
                let (kind, lane, jobs): (&String, &String, f64) =
                    (&row.get("kind")?, &row.get("lane")?, row.count("jobs")?.into());
                metrics.add(&fleet::JOBS, [kind, lane, state], jobs);
                if state != "delayed" {
                    metrics.add(&fleet::BACKLOG, [], jobs);
                }
                if state == "queued" {
                    metrics.add(
                        &fleet::MAX_WAIT,
                        [kind, lane],
                        row.duration("wait")?.as_secs_f64(),
                    );
                }
            }
        }
        Ok(())
    }

    /// Their names are `advisories-FEED-FORMAT`. An older release's format may linger, so the newest counts.
    async fn count_advisories(&mut self, metrics: &mut FleetMetrics) -> Result<()> {
        let sql =
            "SELECT name, parts, {now} - updated_at AS age FROM shared_files ORDER BY updated_at";
        let mut feeds = BTreeMap::new();
        for row in self.rows(sql, args![]).await? {
            let name: String = row.get("name")?;
            if let Some((feed, _)) =
                name.strip_prefix("advisories-").and_then(|rest| rest.rsplit_once('-'))
            {
                feeds.insert(feed.to_owned(), (row.duration("age")?, row.count("parts")? > 0));
            }
        }
        for (feed, (age, is_stored)) in &feeds {
            metrics.add(&fleet::ADVISORY_AGE, [feed], age.as_secs_f64());
            metrics.add(&fleet::ADVISORY_STORED, [feed], u8::from(*is_stored).into());
        }
        Ok(())
    }
}
