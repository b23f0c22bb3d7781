//! Tokens, and the audit log.

mod sessions;

use nightmend_core::digest::sha256;
use nightmend_core::{AuditEntry, ProjectId, Token, TokenId, new_secret};

use crate::db::{Db, Listing, json};
use crate::{Page, Paging, Result, Store, StoreError};

impl Store {
    /// Returns the secret, which cannot be read again.
    pub async fn add_token(&self, token: &Token) -> Result<String> {
        let (secret, mut db) = (new_secret(), self.transaction().await?);
        let sql = "INSERT INTO tokens (id, secret_sha256, document) VALUES ($1, $2, $3)";
        db.execute(sql, args![&token.id, sha256(&secret), json(token)]).await?;
        db.audit_token("token.create", token).await?;
        db.commit().await.map(|()| secret)
    }

    pub async fn token_with_secret(&self, secret: &str) -> Result<Option<Token>> {
        let sql = "SELECT document FROM tokens WHERE secret_sha256 = $1";
        self.document(sql, args![sha256(secret)]).await
    }

    pub async fn tokens(&self) -> Result<Vec<Token>> {
        self.documents("SELECT document FROM tokens ORDER BY id", args![]).await
    }

    pub async fn revoke_token(&self, id: &TokenId) -> Result<Token> {
        let mut db = self.transaction().await?;
        let sql = "DELETE FROM tokens WHERE id = $1 RETURNING document";
        let token = db.document(sql, args![id]).await?;
        let token = token.ok_or_else(|| StoreError::not_found("token", id))?;
        db.audit_token("token.revoke", &token).await?;
        db.commit().await.map(|()| token)
    }

    /// Newest first, with what concerns every project if `shared_too`.
    pub async fn audit_log(
        &self,
        project: &ProjectId,
        shared_too: bool,
        paging: &Paging,
    ) -> Result<Page<AuditEntry>> {
        let sql =
            "SELECT * FROM audit_log WHERE (project_id = $1 OR (project_id IS NULL AND $2 = 1))";
        let listing = Listing::new(sql, args![project, shared_too], &["id"]).descending();
        listing
            .page(self, paging, |row| {
                Ok(AuditEntry {
                    at: row.get("created_at")?,
                    project: row.get::<Option<String>>("project_id")?.map(Into::into),
                    actor: row.get("actor")?,
                    action: row.get("action")?,
                    subject: row.get("subject")?,
                })
            })
            .await
    }

    pub async fn has_token(&self, id: &TokenId) -> Result<bool> {
        self.exists("SELECT id FROM tokens WHERE id = $1", args![id]).await
    }
}

impl Db {
    /// Records an action in its own transaction, if a person or a token is acting.
    pub(crate) async fn audit<'a>(
        &mut self,
        project: impl Into<Option<&'a ProjectId>>,
        action: &str,
        subject: impl ToString,
    ) -> Result<()> {
        let Some(actor) = self.actor.clone() else { return Ok(()) };
        let sql = "INSERT INTO audit_log (id, project_id, actor, action, subject, created_at)
                   VALUES ($1, $2, $3, $4, $5, {now})";
        let id = uuid::Uuid::now_v7().to_string();
        self.execute(sql, args![id, project.into(), &*actor, action, subject.to_string()]).await
    }

    async fn audit_token(&mut self, action: &str, token: &Token) -> Result<()> {
        let subject = format!("{}, {}", token.actor(), token.role);
        let Some(projects) = &token.projects else {
            return self.audit(None, action, subject).await;
        };
        for project in projects {
            self.audit(project, action, &subject).await?;
        }
        Ok(())
    }
}
