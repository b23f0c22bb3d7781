//! Cookies, sign-in links and socket tickets. As with tokens, only their hashes are stored.

use nightmend_core::access::{Identity, PassKind};
use nightmend_core::digest::sha256;
use nightmend_core::ids::TokenId;

use crate::values::json;
use crate::{Result, Store};

const SIGN_IN: &str = "access.sign_in";
const VALID: &str = "FROM passes WHERE secret_sha256 = $1 AND kind = $2 AND expires_at > {now}";

impl Store {
    /// A new link ends the earlier ones.
    pub async fn add_pass(&self, kind: PassKind, secret: &str, identity: &Identity) -> Result<()> {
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
        if kind == PassKind::Cookie {
            db.audit(None, SIGN_IN, &identity.name).await?;
        }
        db.commit().await
    }

    pub async fn pass(&self, kind: PassKind, secret: &str) -> Result<Option<Identity>> {
        self.holder(&format!("SELECT document {VALID}"), kind, secret).await
    }

    /// Ends it. Of two who present it at once, one gets the identity.
    pub async fn take_pass(&self, kind: PassKind, secret: &str) -> Result<Option<Identity>> {
        self.holder(&format!("DELETE {VALID} RETURNING document"), kind, secret).await
    }

    async fn holder(&self, sql: &str, kind: PassKind, secret: &str) -> Result<Option<Identity>> {
        let mut db = self.connection().await?;
        Ok(db.documents(sql, args![sha256(secret), kind.as_str()]).await?.pop())
    }

    pub async fn has_token(&self, id: &TokenId) -> Result<bool> {
        Ok(self.connection().await?.count("tokens WHERE id = $1", args![id]).await? > 0)
    }

    pub async fn has_anyone_signed_in(&self) -> Result<bool> {
        let sql = "SELECT id FROM audit_log WHERE project_id IS NULL AND action = $1 LIMIT 1";
        Ok(self.connection().await?.row(sql, args![SIGN_IN]).await?.is_some())
    }
}
