//! Rate limits for when Redis is not there, and the election of one process for a duty.

use std::time::Duration;

use crate::{Result, Store};

/// Leave to do something that may be done only once in an interval.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Permit {
    /// It is the caller's, and comes after this long.
    Granted(Duration),
    /// It is further off than the caller would wait.
    Denied(Duration),
}

impl Store {
    /// Takes or keeps a duty for this long, unless another's term has yet to end.
    pub async fn hold_leadership(&self, name: &str, holder: &str, term: Duration) -> Result<bool> {
        let sql = "INSERT INTO posts (name, holder, ends_at) VALUES ($1, $2, {now} + $3)
                   ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, ends_at = excluded.ends_at
                   WHERE posts.holder = excluded.holder OR posts.ends_at <= {now}";
        Ok(self.rows_changed(sql, args![name, holder, term]).await? == 1)
    }

    pub async fn acquire_permit(
        &self,
        name: &str,
        interval: Duration,
        max_wait: Duration,
    ) -> Result<Permit> {
        let mut db = self.transaction().await?;
        // The update changes nothing, but locks the row.
        let sql = "INSERT INTO turns (name, next_at) VALUES ($1, 0)
                   ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING next_at - {now} AS wait";
        let wait = db.one_row(sql, args![name]).await?.duration("wait")?;
        if wait > max_wait {
            return Ok(Permit::Denied(wait));
        }
        db.execute(
            "UPDATE turns SET next_at = {now} + $2 WHERE name = $1",
            args![name, wait + interval],
        )
        .await?;
        db.commit().await.map(|()| Permit::Granted(wait))
    }
}
