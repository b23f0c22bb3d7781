//! Cookies, sign-in links and socket tickets. As with tokens, only their hashes are stored.

use nightmend_core::digest::sha256;
use nightmend_core::{Identity, SessionKind};

use crate::db::json;
use crate::{Result, Store};

const SIGN_IN: &str = "access.sign_in";
const VALID: &str = "FROM passes WHERE secret_sha256 = $1 AND kind = $2 AND expires_at > {now}";

impl Store {
    /// A new link ends the earlier ones.
    pub async fn add_session(
        &self,
        kind: SessionKind,
        secret: &str,
        identity: &Identity,
    ) -> Result<()> {
        let mut db = self.acting_as(&identity.actor).transaction().await?;
        let sql = "DELETE FROM passes WHERE expires_at <= {now} OR (kind = 'link' AND kind = $1)";
        db.execute(sql, args![kind.as_str()]).await?;
        let sql = "INSERT INTO passes (secret_sha256, kind, token_id, document, expires_at) VALUES ($1, $2, $3, $4, {now} + $5)";
        db.execute(
            sql,
            args![
                sha256(secret),
                kind.as_str(),
                identity.token.as_ref(),
                json(identity),
                kind.lifetime()
            ],
        )
        .await?;
        if kind == SessionKind::Cookie {
            db.audit(None, SIGN_IN, &identity.name).await?;
        }
        db.commit().await
    }

    pub async fn session(&self, kind: SessionKind, secret: &str) -> Result<Option<Identity>> {
        let sql = format!("SELECT document {VALID}");
        self.document(&sql, args![sha256(secret), kind.as_str()]).await
    }

    /// Ends it. Of two who present it at once, one gets the identity.
    pub async fn end_session(&self, kind: SessionKind, secret: &str) -> Result<Option<Identity>> {
        let sql = format!("DELETE {VALID} RETURNING document");
        self.document(&sql, args![sha256(secret), kind.as_str()]).await
    }

    pub async fn has_anyone_signed_in(&self) -> Result<bool> {
        let sql = "SELECT id FROM audit_log WHERE project_id IS NULL AND action = $1 LIMIT 1";
        self.exists(sql, args![SIGN_IN]).await
    }
}
