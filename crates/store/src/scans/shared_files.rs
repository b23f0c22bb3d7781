//! Files that one process makes and the whole fleet reads, stored in parts.

use std::time::Duration;

use nightmend_core::NewJob;
use nightmend_core::digest::sha256;

use crate::db::json;
use crate::{Result, Store, StoreError};

const PART: usize = 1 << 20;

#[derive(Debug, Clone)]
pub struct SharedFile {
    pub name: String,
    pub sha256: String,
    pub parts: u32,
    /// Whatever its maker says about it.
    pub description: serde_json::Value,
    /// Since it was last stored, changed or not.
    pub age: Duration,
}

impl Store {
    /// Replaces the file of this name, and enqueues the jobs that this calls for.
    /// Unchanged content is not written again.
    pub async fn share_file(
        &self,
        name: &str,
        content: &[u8],
        description: &serde_json::Value,
        then: &[NewJob],
    ) -> Result<()> {
        let (hash, parts) = (sha256(content), content.chunks(PART));
        let mut db = self.transaction().await?;
        let sql = "INSERT INTO shared_files (name, sha256, parts, document, updated_at) VALUES ($1, $2, $3, $4, {now})
                   ON CONFLICT (name) DO UPDATE SET sha256 = excluded.sha256, parts = excluded.parts,
                       document = excluded.document, updated_at = excluded.updated_at";
        db.execute(sql, args![name, &hash, parts.len() as i64, json(description)]).await?;
        db.execute(
            "DELETE FROM shared_file_parts WHERE name = $1 AND sha256 <> $2",
            args![name, &hash],
        )
        .await?;
        if !db
            .exists("SELECT number FROM shared_file_parts WHERE name = $1 LIMIT 1", args![name])
            .await?
        {
            for (number, part) in (0i64..).zip(parts) {
                let sql = "INSERT INTO shared_file_parts (name, sha256, number, content) VALUES ($1, $2, $3, $4)";
                db.execute(sql, args![name, &hash, number, part]).await?;
            }
        }
        for job in then {
            db.enqueue(job).await?;
        }
        db.commit().await
    }

    pub async fn shared_file(&self, name: &str) -> Result<Option<SharedFile>> {
        let sql = "SELECT *, {now} - updated_at AS age FROM shared_files WHERE name = $1";
        let Some(row) = self.row(sql, args![name]).await? else {
            return Ok(None);
        };
        Ok(Some(SharedFile {
            name: name.to_owned(),
            sha256: row.get("sha256")?,
            parts: row.count("parts")?,
            description: row.json("document")?,
            age: row.duration("age")?,
        }))
    }

    /// Fails if the file has been replaced meanwhile.
    pub async fn shared_part(&self, file: &SharedFile, number: u32) -> Result<Vec<u8>> {
        let sql =
            "SELECT content FROM shared_file_parts WHERE name = $1 AND sha256 = $2 AND number = $3";
        let row = self.row(sql, args![&file.name, &file.sha256, number]).await?;
        row.ok_or(StoreError::Conflict("a shared file was replaced while it was being read"))?
            .get("content")
    }
}
