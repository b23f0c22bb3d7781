//! Brings the schema up to date, safely when several processes start at once.

use crate::db::Dialect;
use crate::{Result, Store, StoreError};

/// In order; a migration's version is its place in the list, from 1.
const MIGRATIONS: &[&str] = &[include_str!("../../../migrations/0001_initial.sql")];

/// Any number will do, so long as every nightmend uses the same.
const ADVISORY_LOCK: i64 = 0x6e69_6768_746d;

impl Store {
    pub(crate) async fn migrate(&self) -> Result<()> {
        let mut db = self.transaction().await?;
        if self.dialect == Dialect::Postgres {
            db.script(&format!("SELECT 1 FROM pg_advisory_xact_lock({ADVISORY_LOCK})")).await?;
        }
        db.script("CREATE TABLE IF NOT EXISTS schema_versions (version BIGINT PRIMARY KEY)")
            .await?;
        let found = db.rows("SELECT version FROM schema_versions", args![]).await?.len();
        let Some(pending) = MIGRATIONS.get(found..) else {
            return Err(StoreError::SchemaTooNew {
                found: found as i64,
                known: MIGRATIONS.len() as i64,
            });
        };
        for (migration, version) in pending.iter().zip(found as i64 + 1..) {
            db.script(migration).await?;
            db.execute("INSERT INTO schema_versions (version) VALUES ($1)", args![version]).await?;
        }
        db.commit().await
    }
}
