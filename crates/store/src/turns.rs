//! Rate limits that the whole fleet shares, for when Redis is not there.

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
