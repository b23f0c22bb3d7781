//! Quarantines and holds: the one open question on a repository, and the answers so far.

use std::collections::BTreeMap;

use nightmend_config::ScanPolicy;
use nightmend_core::hold::{Hold, RELEASE};
use nightmend_core::{Answer, DecisionRequest, Repository};

use crate::db::Db;
use crate::{Result, Store};

impl Store {
    pub async fn scan_policy(&self, repository: &Repository) -> Result<ScanPolicy> {
        let sql = "SELECT hold_key, released FROM holds WHERE repository_id = $1";
        let rows = self.rows(sql, args![&repository.id]).await?;
        let answered =
            rows.iter().map(|row| Ok((row.get("hold_key")?, row.get::<i64>("released")? != 0)));
        let answered = answered.collect::<Result<BTreeMap<_, _>>>()?;
        Ok(ScanPolicy::new(&self.policy(&repository.project).await?, answered))
    }

    /// The open request to release something of this repository.
    pub async fn hold_request(&self, repository: &Repository) -> Result<Option<DecisionRequest>> {
        Ok(self.connection().await?.hold_requests(repository).await?.pop())
    }
}

impl Db {
    async fn hold_requests(&mut self, repository: &Repository) -> Result<Vec<DecisionRequest>> {
        let sql = "SELECT document FROM decision_requests WHERE state = 'open'
                   AND job_id IN (SELECT id FROM jobs WHERE repository_id = $1 AND state = 'parked')";
        let mut requests: Vec<DecisionRequest> = self.documents(sql, args![&repository.id]).await?;
        requests.retain(|request| !request.question.holds.is_empty());
        Ok(requests)
    }

    /// Withdraws what was asked about other content, and says whether these holds are not asked about yet.
    pub(crate) async fn needs_asking(
        &mut self,
        repository: &Repository,
        holds: &[Hold],
    ) -> Result<bool> {
        let mut is_new = true;
        for request in self.hold_requests(repository).await? {
            if holds.iter().map(|hold| &hold.key).eq(&request.question.holds) {
                is_new = false;
                continue;
            }
            self.lock_job(&repository.project, &request.job).await?;
            let sql =
                "UPDATE decision_requests SET state = 'withdrawn' WHERE id = $1 AND state = 'open'";
            if self.rows_changed(sql, args![&request.id]).await? > 0 {
                self.cancel(&request.job, Some("what it asked about has changed".to_owned()))
                    .await?;
            }
        }
        Ok(is_new)
    }

    pub(crate) async fn record_holds(
        &mut self,
        request: &DecisionRequest,
        answer: &Answer,
    ) -> Result<()> {
        let sql = "INSERT INTO holds (repository_id, hold_key, released, actor, decided_at)
                   SELECT repository_id, $2, $3, $4, {now} FROM jobs WHERE id = $1
                   ON CONFLICT (repository_id, hold_key) DO UPDATE SET released = excluded.released,
                       actor = excluded.actor, decided_at = excluded.decided_at";
        for key in &request.question.holds {
            self.execute(
                sql,
                args![&request.job, key, i64::from(answer.choice == RELEASE), &answer.actor],
            )
            .await?;
        }
        Ok(())
    }
}
