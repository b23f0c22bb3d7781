//! The organisations that projects follow, and what looking at one changes.

use std::collections::HashMap;

use nightmend_core::address::identity;
use nightmend_core::{
    Discover, Job, Lane, Lease, NewJob, ProjectId, Repository, Source, Target, TargetKind, Triage,
};
use serde::Serialize;

use crate::db::{Db, json};
use crate::{Finished, Result, Store, StoreError, repositories};

const GONE: &str = "deleted, moved away or hidden";

/// One repository in a forge's list.
pub struct ListedRepository {
    pub forge_id: u64,
    pub url: String,
    pub default_branch: String,
    pub topics: Vec<String>,
    /// Why it should not be triaged, such as `archived`.
    pub skipped: Option<&'static str>,
}

/// The result of a discovery: each entry is a URL, or says what became of one.
#[derive(Default, Serialize)]
struct Changes {
    followed: usize,
    skipped: usize,
    added: Vec<String>,
    renamed: Vec<String>,
    dropped: Vec<String>,
    new_default_branch: Vec<String>,
}

struct Known {
    repository: Repository,
    enrolled: bool,
    /// Discovery, not a person, took it off the schedules.
    dropped: bool,
    default_branch: String,
    topics: Vec<String>,
}

impl Store {
    /// Adds or replaces a source, and enqueues a look at it.
    pub async fn follow(&self, project: &ProjectId, source: &Source) -> Result<Job> {
        let mut db = self.transaction().await?;
        let source = &Source { url: db.as_followed(project, &source.url).await?, ..source.clone() };
        let sql = "INSERT INTO sources (project_id, url, document) VALUES ($1, $2, $3)
                   ON CONFLICT (project_id, url) DO UPDATE SET document = excluded.document";
        db.execute(sql, args![project, &source.url, json(source)]).await?;
        db.audit(project, "source.follow", json(source)).await?;
        let id = db
            .enqueue(&NewJob::discover(
                project,
                &Discover { source: source.url.clone() },
                Lane::Interactive,
            ))
            .await?;
        let job = db.lock_job(project, &id).await?;
        db.commit().await.map(|()| job)
    }

    /// Its repositories stay as they are.
    pub async fn unfollow(&self, project: &ProjectId, url: &str) -> Result<()> {
        let mut db = self.transaction().await?;
        let url = &db.as_followed(project, url).await?;
        let sql = "DELETE FROM sources WHERE project_id = $1 AND url = $2";
        if db.rows_changed(sql, args![project, url]).await? == 0 {
            return Err(StoreError::not_found("followed organisation", url));
        }
        db.audit(project, "source.unfollow", url).await?;
        db.commit().await
    }

    pub async fn sources(&self, project: &ProjectId) -> Result<Vec<Source>> {
        self.documents(
            "SELECT document FROM sources WHERE project_id = $1 ORDER BY url",
            args![project],
        )
        .await
    }

    /// Brings a source's repositories in line with the forge's whole list, and ends the job.
    pub async fn complete_discovery(
        &self,
        lease: &Lease,
        job: &Job,
        source: &str,
        listing: &[ListedRepository],
    ) -> Result<Finished> {
        let (mut db, mut changes) = (self.fenced(lease).await?, Changes::default());
        let mut known = HashMap::new();
        for row in db
            .rows(
                "SELECT * FROM repositories WHERE project_id = $1 AND source = $2",
                args![&job.project, source],
            )
            .await?
        {
            let one = Known {
                repository: repositories::read(&row)?,
                enrolled: row.count("enrolled")? == 1,
                dropped: row.get::<Option<String>>("dropped")?.is_some(),
                default_branch: row.get("default_branch")?,
                topics: row.json("topics")?,
            };
            known.insert(row.get::<String>("forge_id")?, one);
        }
        let (seen, new): (Vec<_>, Vec<_>) = listing
            .iter()
            .map(|seen| (seen, known.remove(&seen.forge_id.to_string())))
            .partition(|(_, known)| known.is_some());
        // The gone first and the new last, since a name may pass from one repository to another.
        for gone in known.into_values().filter(|gone| gone.enrolled) {
            db.drop_repository(&gone.repository, None, &mut changes).await?;
        }
        let mut fresh = Vec::new();
        for (listed, known) in seen.into_iter().chain(new) {
            fresh.extend(db.note_listed(&job.project, source, listed, known, &mut changes).await?);
        }
        // A night's slot was enqueued without them. A person who has only just asked triages nothing yet.
        for repository in fresh.iter().filter(|_| job.lane == Lane::Batch) {
            let triage = NewJob::triage(repository, &Triage::default(), Lane::Batch);
            db.enqueue(&NewJob { trace: job.traceparent.clone(), ..triage }).await?;
        }
        db.finish(lease, &serde_json::json!(changes)).await
    }
}

impl Db {
    /// Forges ignore the case of an organisation's name.
    async fn as_followed(&mut self, project: &ProjectId, url: &str) -> Result<String> {
        let sql = "SELECT url FROM sources WHERE project_id = $1 AND LOWER(url) = LOWER($2)";
        self.row(sql, args![project, url]).await?.map_or(Ok(url.to_owned()), |row| row.get("url"))
    }

    /// Returns the repository if it needs a triage.
    async fn note_listed(
        &mut self,
        project: &ProjectId,
        source: &str,
        listed: &ListedRepository,
        known: Option<Known>,
        changes: &mut Changes,
    ) -> Result<Option<Repository>> {
        let target = Target { kind: TargetKind::Url, location: listed.url.clone() };
        let Some(mut known) = known else {
            if listed.skipped.is_some() {
                changes.skipped += 1;
                return Ok(None);
            }
            let repository = self.add_repository(&Repository::new(project, target)).await?;
            self.record_listed(&repository, source, listed).await?;
            self.set_enrolled(&repository, true).await?;
            changes.followed += 1;
            changes.added.push(listed.url.clone());
            return Ok(Some(repository));
        };
        let renamed = identity(&known.repository.target.location) != identity(&listed.url);
        let rebased = known.default_branch != listed.default_branch;
        if renamed {
            changes.renamed.push(format!("{} → {}", known.repository.target.location, listed.url));
            // Whatever had that name before is another repository, or a double that was added by hand.
            let sql = "UPDATE repositories SET location = location || '#' || id, identity_key = identity_key || '#' || id,
                       enrolled = 0, dropped = 'replaced' WHERE project_id = $1 AND identity_key = $2";
            self.execute(sql, args![project, identity(&listed.url)]).await?;
            known.repository.target = target;
        }
        if renamed || rebased || known.topics != listed.topics {
            self.record_listed(&known.repository, source, listed).await?;
        }
        let returns = listed.skipped.is_none() && !known.enrolled && known.dropped;
        match listed.skipped {
            Some(reason) if known.enrolled => {
                self.drop_repository(&known.repository, Some(reason), changes).await?
            }
            None if returns => {
                self.set_enrolled(&known.repository, true).await?;
                changes.added.push(listed.url.clone());
            }
            _ => {}
        }
        let followed = listed.skipped.is_none() && (known.enrolled || returns);
        *(if followed { &mut changes.followed } else { &mut changes.skipped }) += 1;
        if followed && rebased {
            changes.new_default_branch.push(format!("{}: {}", listed.url, listed.default_branch));
        }
        Ok((followed && (returns || rebased)).then_some(known.repository))
    }

    async fn record_listed(
        &mut self,
        repository: &Repository,
        source: &str,
        listed: &ListedRepository,
    ) -> Result<()> {
        let sql = "UPDATE repositories SET location = $2, source = $3, forge_id = $4, default_branch = $5, topics = $6,
                   identity_key = $7 WHERE id = $1";
        let args = args![
            &repository.id,
            &repository.target.location,
            source,
            listed.forge_id.to_string(),
            &listed.default_branch,
            json(&listed.topics),
            identity(&repository.target.location)
        ];
        self.execute(sql, args).await?;
        // Each campaign looks at it again.
        let sql = "UPDATE campaign_members SET stamp = -1 WHERE project_id = $1 AND repository_id = $2
                   AND campaign_id IN (SELECT id FROM campaigns WHERE project_id = $1 AND due_at IS NOT NULL)";
        self.execute(sql, args![&repository.project, &repository.id]).await
    }

    /// Without a reason for skipping it, the forge no longer lists it.
    async fn drop_repository(
        &mut self,
        repository: &Repository,
        skipped: Option<&str>,
        changes: &mut Changes,
    ) -> Result<()> {
        let reason = skipped.unwrap_or(GONE);
        changes.dropped.push(format!("{}: {reason}", repository.target.location));
        self.execute(
            "UPDATE repositories SET enrolled = 0, dropped = $2 WHERE id = $1",
            args![&repository.id, reason],
        )
        .await?;
        // Any other still has its pull requests followed to their ends.
        if skipped.is_none() {
            self.execute(
                "UPDATE repositories SET sync_at = NULL WHERE id = $1",
                args![&repository.id],
            )
            .await?;
        }
        let sql = "SELECT id FROM jobs WHERE repository_id = $1 AND kind <> 'publish' AND state || '' = 'queued' {skip_locked}";
        for row in self.rows(sql, args![&repository.id]).await? {
            self.cancel(&row.id("id")?, Some(format!("its repository is {reason}"))).await?;
        }
        Ok(())
    }
}
