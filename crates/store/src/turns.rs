//! Taking turns across the fleet: at a duty, and at rate limits when Redis is not there.

use std::time::Duration;

use crate::{Result, Store};

/// The next turn at something that may be done only once in an interval.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    /// It is the caller's, and comes after this long.
    Taken(Duration),
    /// It is further off than the caller would wait, and was left.
    Left(Duration),
}

impl Store {
    /// Takes or keeps a duty for this long, unless another's term has yet to end.
    pub async fn hold_post(&self, name: &str, holder: &str, term: Duration) -> Result<bool> {
        let sql = "INSERT INTO posts (name, holder, ends_at) VALUES ($1, $2, {now} + $3)
                   ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, ends_at = excluded.ends_at
                   WHERE posts.holder = excluded.holder OR posts.ends_at <= {now}";
        Ok(self.connection().await?.execute(sql, args![name, holder, term]).await? == 1)
    }

    pub async fn take_turn(
        &self,
        name: &str,
        interval: Duration,
        patience: Duration,
    ) -> Result<Turn> {
        let mut db = self.transaction().await?;
        // The update changes nothing, but locks the row.
        let sql = "INSERT INTO turns (name, next_at) VALUES ($1, 0)
                   ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING next_at - {now} AS wait";
        let wait =
            db.row(sql, args![name]).await?.ok_or(sqlx::Error::RowNotFound)?.duration("wait")?;
        if wait > patience {
            return Ok(Turn::Left(wait));
        }
        db.execute(
            "UPDATE turns SET next_at = {now} + $2 WHERE name = $1",
            args![name, wait + interval],
        )
        .await?;
        db.commit().await.map(|()| Turn::Taken(wait))
    }
}
