//! Brings the schema up to date, safely when several processes start at once.

mod duplicates;
mod refusals;
mod unreached;

use crate::db::{Db, Dialect};
use crate::{Result, Store, StoreError};

/// In order; a migration's version is its place in the list, from 1.
const MIGRATIONS: &[&str] = &[
    include_str!("../../../../migrations/0001_initial.sql"),
    include_str!("../../../../migrations/0002_identities.sql"),
    include_str!("../../../../migrations/0003_no_whole_files.sql"),
];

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
        let found = db.schema_version().await?;
        for (migration, version) in MIGRATIONS.iter().zip(1_i64..).skip(found) {
            db.script(migration).await?;
            db.execute("INSERT INTO schema_versions (version) VALUES ($1)", args![version]).await?;
        }
        // What SQL alone cannot do comes last, since it is written for today's schema.
        if found == 1 {
            db.reopen_refused_work().await?;
            db.merge_duplicates().await?;
            db.correct_unreached_verdicts().await?;
        }
        db.commit().await?;
        // Schema 1 stored whole files, which may have had secrets.
        if found == 1 { self.erase_free_space().await } else { Ok(()) }
    }

    /// Fails once a newer nightmend has migrated the database.
    pub async fn check_schema(&self) -> Result<()> {
        self.connection().await?.schema_version().await.map(drop)
    }
}

impl Db {
    async fn schema_version(&mut self) -> Result<usize> {
        let found = self.rows("SELECT version FROM schema_versions", args![]).await?.len();
        if found > MIGRATIONS.len() {
            return Err(StoreError::SchemaTooNew {
                found: found as i64,
                known: MIGRATIONS.len() as i64,
            });
        }
        Ok(found)
    }
}
