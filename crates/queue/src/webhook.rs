//! Posts notices to the operator's address, signed.

use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use nightmend_config::WebhookSettings;
use nightmend_store::Notice;
use sha2::Sha256;
use url::Url;

use crate::{QueueError, Result};

#[derive(Clone)]
pub(crate) struct Webhook {
    url: Url,
    signer: Hmac<Sha256>,
    client: reqwest::Client,
}

impl Webhook {
    pub fn new(settings: &WebhookSettings) -> Result<Option<Self>> {
        let Some(url) = &settings.url else { return Ok(None) };
        let url = address("webhook.url", url)?;
        let secret = settings.secret.as_ref().filter(|secret| !secret.is_empty());
        let signer = secret.and_then(|secret| Hmac::new_from_slice(secret.as_bytes()).ok());
        let signer = signer
            .ok_or(QueueError::Setting("webhook.secret", "set, so that notices can be signed"))?;
        Ok(Some(Self { url, signer, client: client("webhook.url")? }))
    }

    pub async fn post(&self, notice: &Notice) -> Result<(), String> {
        let body = serde_json::to_vec(notice).unwrap_or_default();
        let signature =
            hex::encode(self.signer.clone().chain_update(&body).finalize().into_bytes());
        let request = self
            .client
            .post(self.url.clone())
            .header("X-Nightmend-Event", &notice.topic)
            .header("X-Nightmend-Delivery", &notice.id)
            .header("X-Nightmend-Signature-256", format!("sha256={signature}"));
        send(request, body).await
    }
}

pub(crate) fn address(setting: &'static str, url: &str) -> Result<Url> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or(QueueError::Setting(setting, "an http:// or https:// URL"))
}

pub(crate) fn client(setting: &'static str) -> Result<reqwest::Client> {
    let client = reqwest::Client::builder()
        .user_agent(concat!("nightmend/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .timeout(Duration::from_secs(10));
    client
        .build()
        .map_err(|_| QueueError::Setting(setting, "reachable with this machine's TLS settings"))
}

pub(crate) async fn send(request: reqwest::RequestBuilder, json: Vec<u8>) -> Result<(), String> {
    match request.header("Content-Type", "application/json").body(json).send().await {
        Ok(response) if response.status().is_success() => Ok(()),
        Ok(response) => Err(format!("it answered {}", response.status())),
        Err(error) => Err(nightmend_core::text::root_cause(&error.without_url())),
    }
}
