//! A GitHub App's installation tokens, which last an hour.

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::Method;
use nightmend_config::{HostCredential, Secret};
use nightmend_core::text::Text;
use nightmend_core::time::{self, Millis};
use openssl::hash::MessageDigest;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;

use crate::api::Api;
use crate::model::{ForgeError, Result};

/// A token is renewed this long before it expires, so that a fetch can finish with it.
const MARGIN: Millis = 15 * 60 * 1000;

pub(super) struct App {
    id: u64,
    key_file: PathBuf,
    owner: String,
    token: Mutex<Option<(Secret, Millis)>>,
}

#[derive(Deserialize)]
struct Installation {
    id: u64,
}

#[derive(Deserialize)]
struct Minted {
    token: String,
    expires_at: String,
}

impl App {
    pub fn new(credential: &HostCredential, owner: &str) -> Result<Option<Self>> {
        match (credential.app_id, &credential.app_key_file) {
            (None, None) => Ok(None),
            (Some(id), Some(key)) => Ok(Some(Self {
                id,
                key_file: key.clone(),
                owner: owner.to_owned(),
                token: Mutex::default(),
            })),
            _ => Err(ForgeError::Settings(
                "an App needs both `app_id` and `app_key_file`".to_owned(),
            )),
        }
    }

    pub async fn token(&self, api: &Api, fresh: bool) -> Result<Secret> {
        let mut kept = self.token.lock().await;
        if let Some((token, _)) =
            kept.as_ref().filter(|(_, expires)| !fresh && time::now() < expires - MARGIN)
        {
            return Ok(token.clone());
        }
        let jwt = self.jwt()?;
        let Installation { id } = self.installation(api, &jwt).await?;
        let path = format!("app/installations/{id}/access_tokens");
        let minted: Minted = api.send(&jwt, Method::POST, &path, None).await?.json()?;
        let expires = minted.expires_at.parse().map_or(0, jiff::Timestamp::as_millisecond);
        Ok(kept.insert((Secret::new(&minted.token), expires)).0.clone())
    }

    async fn installation(&self, api: &Api, jwt: &Secret) -> Result<Installation> {
        let owner = &self.owner;
        for kind in ["orgs", "users"] {
            match api.send(jwt, Method::GET, &format!("{kind}/{owner}/installation"), None).await {
                Err(ForgeError::NotFound) => {}
                other => return other?.json(),
            }
        }
        Err(ForgeError::Settings(format!("the App is not installed for {owner}; install it there")))
    }

    fn jwt(&self) -> Result<Secret> {
        let unusable = |cause: String| {
            ForgeError::Settings(format!(
                "the App's key in {} cannot be used: {cause}",
                self.key_file.display()
            ))
        };
        let pem = std::fs::read(&self.key_file).map_err(|error| unusable(error.to_string()))?;
        let pem = Text::decode(&pem).map_err(|error| unusable(format!("it {error}")))?.unix();
        // Backdated, and short of the ten minutes allowed, in case the clocks differ.
        let now = time::now() / 1000;
        let parts = [
            json!({"alg": "RS256", "typ": "JWT"}),
            json!({"iss": self.id.to_string(), "iat": now - 60, "exp": now + 480}),
        ];
        let claims = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = openssl::pkey::PKey::private_key_from_pem_passphrase(pem.as_bytes(), b"")
            .and_then(|key| {
                openssl::sign::Signer::new(MessageDigest::sha256(), &key)?
                    .sign_oneshot_to_vec(claims.as_bytes())
            })
            .map_err(|_| unusable("it is not the PEM file that GitHub gave".to_owned()))?;
        Ok(Secret::new(&format!("{claims}.{}", URL_SAFE_NO_PAD.encode(signature))))
    }
}
