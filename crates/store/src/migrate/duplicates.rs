//! Schema 1 could hold one repository under several spellings. They become one, with all their history.

use std::collections::{BTreeMap, HashMap};

use nightmend_core::address::identity;
use nightmend_core::campaign::Member;
use nightmend_core::{
    Candidate, CandidateState, PullRequest, PullState, Remediation, RemediationId,
    RemediationStatus, Repository,
};

use crate::db::{Db, json};
use crate::{Result, repositories};

const MERGED: &str = "its repository was stored twice, and the two are now one";

impl Db {
    pub(super) async fn merge_duplicates(&mut self) -> Result<()> {
        // The one with the newest scan stays.
        let sql = "SELECT * FROM repositories
                   ORDER BY COALESCE((SELECT scanned_at FROM scans WHERE repository_id = id), 0) DESC, created_at, id";
        let mut kept = BTreeMap::<_, Repository>::new();
        for row in self.rows(sql, args![]).await? {
            let repository = repositories::read(&row)?;
            let key = identity(&repository.target.location);
            match kept.get(&(repository.project.clone(), key.clone())) {
                Some(first) => self.merge(&repository, first).await?,
                None => {
                    let sql = "UPDATE repositories SET identity_key = $2 WHERE id = $1";
                    self.execute(sql, args![&repository.id, &key]).await?;
                    kept.insert((repository.project.clone(), key), repository);
                }
            }
        }
        Ok(())
    }

    async fn merge(&mut self, double: &Repository, kept: &Repository) -> Result<()> {
        let both = || args![&double.id, &kept.id];
        let sql =
            "SELECT id FROM jobs WHERE repository_id = $1 AND finished_at IS NULL ORDER BY id";
        for job in self.rows(sql, args![&double.id]).await? {
            self.cancel(&job.id("id")?, Some(MERGED.to_owned())).await?;
        }
        let successors = self.merge_remediations(double, kept).await?;
        self.merge_pulls(double, kept).await?;
        self.merge_candidates(double, kept, &successors).await?;
        self.merge_members(double, kept).await?;
        self.execute("UPDATE jobs SET repository_id = $2 WHERE repository_id = $1", both()).await?;
        for (table, key) in
            [("findings", "fingerprint"), ("holds", "hold_key"), ("imports", "source")]
        {
            let sql = format!(
                "UPDATE {table} SET repository_id = $2 WHERE repository_id = $1
                 AND {key} NOT IN (SELECT {key} FROM {table} WHERE repository_id = $2)"
            );
            self.execute(&sql, both()).await?;
        }
        self.execute("DELETE FROM memos WHERE owner_id = $1", args![&double.id]).await?;
        let sql = "DELETE FROM repositories WHERE id = $1 RETURNING *";
        for row in self.rows(sql, args![&double.id]).await? {
            let text = |column| row.get::<Option<String>>(column);
            let sql = "UPDATE repositories SET source = $2, forge_id = $3, default_branch = $4, topics = $5
                       WHERE id = $1 AND source IS NULL";
            let discovery = args![
                &kept.id,
                text("source")?,
                text("forge_id")?,
                text("default_branch")?,
                text("topics")?
            ];
            self.execute(sql, discovery).await?;
            // The schedules go on with the spelling that they had.
            let sql = "UPDATE repositories SET enrolled = 1, dropped = NULL, location = $2 WHERE id = $1 AND enrolled < $3";
            self.execute(sql, args![&kept.id, text("location")?, row.count("enrolled")?]).await?;
            let sql = "UPDATE repositories SET sync_at = $2 WHERE id = $1 AND sync_at IS NULL";
            self.execute(sql, args![&kept.id, row.get::<Option<i64>>("sync_at")?]).await?;
        }
        self.changed.extend([double, kept].map(|one| (one.project.clone(), one.id.clone())));
        Ok(())
    }

    /// Returns the ids of those that the kept one had too, each with its id there.
    async fn merge_remediations(
        &mut self,
        double: &Repository,
        kept: &Repository,
    ) -> Result<HashMap<RemediationId, RemediationId>> {
        let sql = "SELECT document FROM remediations WHERE repository_id = $1 AND is_posted = 0 ORDER BY id";
        let mut own: Vec<Remediation> = self.documents(sql, args![&kept.id]).await?;
        let mut successors = HashMap::new();
        for old in self.documents::<Remediation>(sql, args![&double.id]).await? {
            let is_twin =
                |one: &&mut Remediation| one.findings.iter().any(|it| old.findings.contains(it));
            let Some(twin) = own.iter_mut().find(is_twin) else { continue };
            let was = twin.progress.status;
            take_progress(twin, &old);
            let sql =
                "UPDATE remediation_changes SET remediation_id = $2 WHERE remediation_id = $1";
            self.execute(sql, args![&old.id, &twin.id]).await?;
            self.execute("DELETE FROM remediations WHERE id = $1", args![&old.id]).await?;
            self.update_remediation(twin, was, Some(MERGED.to_owned())).await?;
            successors.insert(old.id, twin.id.clone());
        }
        let sql = "UPDATE remediations SET repository_id = $2 WHERE repository_id = $1";
        self.execute(sql, args![&double.id, &kept.id]).await.map(|()| successors)
    }

    /// Both pushed to one branch for a slot, so the record that has come furthest is the true one.
    async fn merge_pulls(&mut self, double: &Repository, kept: &Repository) -> Result<()> {
        let sql = "SELECT document FROM pull_requests WHERE repository_id IN ($1, $2) ORDER BY id";
        let all: Vec<PullRequest> = self.documents(sql, args![&double.id, &kept.id]).await?;
        for pull in &all {
            let in_slot = || all.iter().filter(|other| other.slot == pull.slot);
            let furthest = in_slot().max_by_key(|one| (one.number, one.is_live())).unwrap_or(pull);
            let mut moved = PullRequest { repository: kept.id.clone(), ..pull.clone() };
            if pull.id == furthest.id {
                let others = in_slot().filter(|other| other.repository != pull.repository);
                moved.commits.splice(..0, others.flat_map(|other| other.commits.clone()));
            } else if pull.repository != furthest.repository {
                if pull.is_live() {
                    (moved.state, moved.note) = (PullState::Closed, MERGED.to_owned());
                    for id in moved.incoming.take().iter().chain([&pull.candidate]) {
                        let carried = self.lock_candidate(&kept.project, id).await?;
                        self.put_in_state(carried, CandidateState::Superseded).await?;
                    }
                }
                // It stands for nothing else on the forge, and would be taken for the slot's newest.
                if pull.number.is_none() || pull.number == furthest.number {
                    self.execute("DELETE FROM pull_requests WHERE id = $1", args![&pull.id])
                        .await?;
                    continue;
                }
            }
            self.put_pull(&moved).await?;
        }
        let sql = "UPDATE pull_requests SET repository_id = $2 WHERE repository_id = $1";
        self.execute(sql, args![&double.id, &kept.id]).await
    }

    async fn merge_candidates(
        &mut self,
        double: &Repository,
        kept: &Repository,
        successors: &HashMap<RemediationId, RemediationId>,
    ) -> Result<()> {
        let sql = "SELECT document FROM candidates WHERE repository_id = $1 ORDER BY id";
        let own: Vec<Candidate> = self.documents(sql, args![&kept.id]).await?;
        let successor = |id: RemediationId| successors.get(&id).cloned().unwrap_or(id);
        for old in self.documents::<Candidate>(sql, args![&double.id]).await? {
            let is_offered_twice = old.state == CandidateState::AwaitingApproval
                && own.iter().any(|one| (&one.slot, one.state) == (&old.slot, old.state));
            let moved = Candidate {
                repository: kept.id.clone(),
                state: if is_offered_twice { CandidateState::Superseded } else { old.state },
                remediations: old.remediations.into_iter().map(successor).collect(),
                remedies: old
                    .remedies
                    .into_iter()
                    .map(|(id, fixes)| (successor(id), fixes))
                    .collect(),
                ..old
            };
            self.put_candidate(&moved).await?;
        }
        let sql = "UPDATE candidates SET repository_id = $2 WHERE repository_id = $1";
        self.execute(sql, args![&double.id, &kept.id]).await
    }

    /// Of two members of one campaign, the one that has the pull request stays.
    async fn merge_members(&mut self, double: &Repository, kept: &Repository) -> Result<()> {
        let sql = "SELECT campaign_id, document FROM campaign_members WHERE repository_id = $1 AND document IS NOT NULL";
        for row in self.rows(sql, args![&double.id]).await? {
            let member = Member { repository: kept.id.clone(), ..row.json("document")? };
            let keys = args![&kept.id, row.get::<String>("campaign_id")?];
            let sql = "SELECT document FROM campaign_members WHERE repository_id = $1 AND campaign_id = $2";
            let own: Option<Member> = self.document(sql, keys.clone()).await?.flatten();
            if own.is_none_or(|own| own.pull_url.is_none() && member.pull_url.is_some()) {
                let sql =
                    "DELETE FROM campaign_members WHERE repository_id = $1 AND campaign_id = $2";
                self.execute(sql, keys.clone()).await?;
                let sql =
                    "UPDATE campaign_members SET repository_id = $1, document = $4, stamp = -1
                           WHERE campaign_id = $2 AND repository_id = $3";
                self.execute(sql, [keys, args![&double.id, json(&member)]].concat()).await?;
            }
        }
        Ok(())
    }
}

/// What people decided, and how far a fix has come, count under whichever spelling it happened.
fn take_progress(twin: &mut Remediation, old: &Remediation) {
    let weight = |one: &Remediation| {
        let progress = &one.progress;
        (
            progress.ruling.is_some(),
            progress.status == RemediationStatus::PrCreated,
            progress.refused,
        )
    };
    let assignee = twin.progress.assignee.clone().or(old.progress.assignee.clone());
    if twin.is_open() && weight(old) > weight(twin) {
        (twin.progress, twin.due_at) = (old.progress.clone(), old.due_at);
    }
    twin.progress.assignee = assignee;
}
