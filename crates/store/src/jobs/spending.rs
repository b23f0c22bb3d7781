//! What models cost. A call's worst case is charged first, so a worker that dies has paid in full.

use std::time::Duration;

use nightmend_core::{Allowance, Job, JobId, Lease, ProjectId, Reservation, Spend};

use crate::db::{Arg, Db};
use crate::{Result, Store};

/// Short of a day, so that last night's spending has lapsed when tonight's begins.
const NIGHT: Duration = Duration::from_secs(20 * 3600);
const TONIGHT: &str = "project_id = $1 AND created_at > {now} - $2";

/// A budget that cannot cover a call.
#[derive(Debug)]
pub struct Shortfall {
    pub message: String,
    /// It is the night's, which others have a part in, and which comes again.
    pub is_shared: bool,
}

impl Store {
    pub async fn reserve(
        &self,
        lease: &Lease,
        job: &Job,
        allowance: &Allowance,
        model: &str,
        most: Spend,
    ) -> Result<Result<Reservation, Shortfall>> {
        let mut db = self.fenced(lease).await?;
        // The project's row is the lock that makes its workers take turns.
        let policy = db.lock_policy(&job.project).await?;
        let night = Spend::budget(policy.night_usd, policy.night_tokens);
        // The night's is last, since a job that is short of another would wait for it in vain.
        let its_own = db.spent("job_id = $1", args![&job.id]).await?;
        let mut budgets =
            vec![("the job's budget (`agent.usd`, `agent.tokens`)", allowance.job, its_own)];
        let campaign = allowance.campaign.as_ref();
        if let Some((id, cap)) = campaign {
            budgets.push(("the campaign's budget", *cap, db.spent_on(&job.project, id).await?));
        }
        budgets.push((
            "the project's budget for the night (the policy's `night_usd`, `night_tokens`)",
            night,
            db.spent(TONIGHT, args![&job.project, NIGHT]).await?,
        ));
        if let Some(place) =
            budgets.iter().position(|(_, cap, spent)| !most.fits_in(cap.less(*spent)))
        {
            let (name, _, spent) = budgets[place];
            let message = format!(
                "{name} cannot cover the next call, which may cost {most} after the {spent} spent"
            );
            return Ok(Err(Shortfall { message, is_shared: place == budgets.len() - 1 }));
        }
        let id = JobId::generate().to_string();
        let sql = "INSERT INTO spending (id, project_id, job_id, campaign_id, model, micro_usd, unpriced_tokens, created_at)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, {now})";
        let whose = args![&id, &job.project, &job.id, campaign.map(|(id, _)| id), model];
        db.execute(sql, [whose, columns(most)].concat()).await?;
        db.commit().await.map(|()| Ok(Reservation(id)))
    }

    /// Only under the lease, so what a dead one reserved stays charged.
    pub async fn settle(
        &self,
        lease: &Lease,
        reservation: &Reservation,
        spent: Spend,
    ) -> Result<()> {
        let mut db = self.fenced(lease).await?;
        let sql = "UPDATE spending SET micro_usd = $3, unpriced_tokens = $4 WHERE id = $1 AND job_id = $2";
        db.execute(sql, [args![&reservation.0, &lease.job], columns(spent)].concat()).await?;
        db.commit().await
    }

    pub async fn spent_by(&self, job: &JobId) -> Result<Spend> {
        self.connection().await?.spent("job_id = $1", args![job]).await
    }

    pub(crate) async fn spent_tonight(&self, project: &ProjectId) -> Result<Spend> {
        self.connection().await?.spent(TONIGHT, args![project, NIGHT]).await
    }
}

impl Db {
    pub(crate) async fn spent_on(&mut self, project: &ProjectId, campaign: &str) -> Result<Spend> {
        self.spent("project_id = $1 AND campaign_id = $2", args![project, campaign]).await
    }

    pub(crate) async fn spent(&mut self, which: &str, args: Vec<Arg>) -> Result<Spend> {
        let sql = format!(
            "SELECT CAST(COALESCE(SUM(micro_usd), 0) AS BIGINT) AS money,
                    CAST(COALESCE(SUM(unpriced_tokens), 0) AS BIGINT) AS tokens FROM spending WHERE {which}"
        );
        let row = self.one_row(&sql, args).await?;
        Ok(Spend {
            micro_usd: row.get::<i64>("money")? as u64,
            unpriced_tokens: row.get::<i64>("tokens")? as u64,
        })
    }
}

/// A provider reports its own usage, and no figure of its may overflow a sum.
fn columns(spend: Spend) -> Vec<Arg> {
    let bounded = |amount: u64| amount.min(1 << 48) as i64;
    args![bounded(spend.micro_usd), bounded(spend.unpriced_tokens)]
}
