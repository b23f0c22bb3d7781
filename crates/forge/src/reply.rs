//! What a forge's answer means, and reading a list to its end.

use std::time::Duration;

use http::{HeaderMap, Method};
use nightmend_core::metrics::process::{FORGE_QUOTA, FORGE_REQUESTS};
use nightmend_core::text::one_line;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::{Forge, ForgeError, Result};

const MAX_PAGES: usize = 5_000;
const MAX_WAIT: u64 = 2 * 3600;

pub struct Reply {
    headers: HeaderMap,
    body: String,
}

impl Reply {
    /// Judges and counts an answer from the API at `root`.
    pub(crate) fn received(
        root: &str,
        status: u16,
        headers: HeaderMap,
        body: String,
    ) -> Result<Self> {
        let url = Url::parse(root).ok();
        let host = url.as_ref().and_then(Url::host_str).unwrap_or_default();
        let quota = headers
            .get("x-ratelimit-remaining")
            .and_then(|left| left.to_str().ok()?.parse::<u32>().ok());
        quota.inspect(|left| FORGE_QUOTA.set([host], (*left).into()));
        let reply = Self::judge(status, headers, body);
        let outcome = match &reply {
            Err(ForgeError::RateLimited(_)) => "limited",
            Err(ForgeError::Unreachable(_) | ForgeError::Refused { .. }) => "failed",
            _ => "answered",
        };
        for each in ["answered", "limited", "failed"] {
            FORGE_REQUESTS.add([host, each], (each == outcome).into());
        }
        reply
    }

    fn judge(status: u16, headers: HeaderMap, body: String) -> Result<Self> {
        if (200..300).contains(&status) {
            return Ok(Self { headers, body });
        }
        let error: Value = serde_json::from_str(&body).unwrap_or_default();
        let details =
            error["errors"].as_array().into_iter().flatten().map(|detail| &detail["message"]);
        let texts: Vec<&str> =
            [&error["message"]].into_iter().chain(details).filter_map(Value::as_str).collect();
        let message = one_line(&texts.join(": "), 300);
        let number = |name| headers.get(name)?.to_str().ok()?.trim().parse::<u64>().ok();
        let until_reset = || {
            let now = nightmend_core::time::now().unsigned_abs() / 1000;
            Some(
                number("x-ratelimit-reset")
                    .filter(|_| number("x-ratelimit-remaining") == Some(0))?
                    .saturating_sub(now)
                    + 1,
            )
        };
        // Only its words tell a secondary limit that has no header from a lack of permission.
        let said = (status == 429 || message.to_lowercase().contains("rate limit")).then_some(60);
        Err(match (status, number("retry-after").or_else(until_reset).or(said)) {
            (403 | 429, Some(seconds)) => {
                ForgeError::RateLimited(Duration::from_secs(seconds.clamp(1, MAX_WAIT)))
            }
            (404, _) => ForgeError::NotFound,
            (409 | 422, _) if message.contains("pull request already exists") => ForgeError::Exists,
            (408 | 500.., _) => ForgeError::Unreachable(format!("status {status}")),
            _ => ForgeError::Refused { status, message },
        })
    }

    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.body).map_err(|error| {
            ForgeError::Unreachable(format!(
                "what came is not its API's answer ({error}); check `forge` and `api_url`"
            ))
        })
    }

    /// Only the query of the next page's link is used, so a link cannot lead a credential elsewhere.
    fn next_query(&self) -> Option<String> {
        let links = self.headers.get("link")?.to_str().ok()?;
        let next = links.split('<').find(|link| link.contains("rel=\"next\""))?;
        Some(Url::parse(next.split('>').next()?).ok()?.query()?.to_owned())
    }
}

/// `first` ends in `?` or `&`. A short page is no sign of the last.
pub(crate) async fn all_pages<T: DeserializeOwned>(
    forge: &(impl Forge + ?Sized),
    first: &str,
) -> Result<Vec<T>> {
    let mut items = Vec::new();
    for page in pages(forge, first).await? {
        items.extend(page.json::<Vec<T>>()?);
    }
    Ok(items)
}

pub(crate) async fn pages(forge: &(impl Forge + ?Sized), first: &str) -> Result<Vec<Reply>> {
    let (route, mut path) =
        (first.split('?').next().unwrap_or(first), format!("{first}{}", forge.page_size()));
    let mut pages = Vec::new();
    while pages.len() < MAX_PAGES {
        let page = forge.call(Method::GET, &path, None).await?;
        let next = page.next_query();
        pages.push(page);
        let Some(query) = next else { return Ok(pages) };
        path = format!("{route}?{query}");
    }
    Err(ForgeError::Unreachable(format!("a list has more than {MAX_PAGES} pages")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_told_from_a_refusal() {
        let judge = |message: &str| {
            Reply::judge(403, HeaderMap::new(), serde_json::json!({"message": message}).to_string())
                .err()
        };
        let limited = judge("You have exceeded a secondary rate limit.");
        assert!(matches!(limited, Some(ForgeError::RateLimited(wait)) if wait.as_secs() == 60));
        assert!(matches!(
            judge("Resource not accessible by integration"),
            Some(ForgeError::Refused { .. })
        ));
    }
}
