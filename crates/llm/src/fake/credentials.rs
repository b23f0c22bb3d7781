//! The fake's keys, and whether a request proves that it has them.

use axum::http::request::Parts;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::Provider;
use super::checks::{Verdict, header, require};

pub const KEY: &str = "fake-model-key";
pub const KEY_ID: &str = "FAKEKEYID";
pub const SESSION: &str = "fake-session";
pub const REGION: &str = "eu-west-1";

pub fn check(provider: Provider, head: &Parts, body: &[u8]) -> Verdict {
    let has_bearer = header(head, "authorization") == format!("Bearer {KEY}");
    match provider {
        Provider::Anthropic => {
            require(header(head, "anthropic-version") == "2023-06-01", "no anthropic-version")?;
            require(header(head, "x-api-key") == KEY, "wrong x-api-key")
        }
        Provider::OpenAi | Provider::OpenRouter => require(has_bearer, "wrong bearer key"),
        Provider::Bedrock if !has_bearer => signature(head, body),
        Provider::Bedrock | Provider::Compatible => Ok(()),
    }
}

fn signature(head: &Parts, body: &[u8]) -> Verdict {
    let authorization = header(head, "authorization");
    let field = |name: &str| {
        let value = authorization.split([' ', ',']).find_map(|part| part.strip_prefix(name));
        value.ok_or(format!("the authorization lacks {name}"))
    };
    require(authorization.starts_with("AWS4-HMAC-SHA256 "), "not Signature Version 4")?;
    let (time, signed) = (header(head, "x-amz-date"), field("SignedHeaders=")?);
    let day = time.get(..8).ok_or("no x-amz-date")?;
    let scope = format!("{day}/{REGION}/bedrock/aws4_request");
    require(field("Credential=")? == format!("{KEY_ID}/{scope}"), "wrong credential scope")?;
    let names: Vec<&str> = signed.split(';').collect();
    require(names.is_sorted() && names.contains(&"host"), "wrong signed headers")?;
    require(header(head, "x-amz-security-token") == SESSION, "wrong session token")?;

    let mut lines = vec!["POST".to_owned(), head.uri.path().replace('%', "%25"), String::new()];
    lines.extend(names.iter().map(|name| format!("{name}:{}", header(head, name))));
    lines.extend([String::new(), signed.to_owned(), hex::encode(Sha256::digest(body))]);
    let digest = hex::encode(Sha256::digest(lines.join("\n")));
    let last = ["AWS4-HMAC-SHA256", time, &scope, &digest].join("\n");
    let mut chained = format!("AWS4{KEY}").into_bytes();
    for step in [day, REGION, "bedrock", "aws4_request", &last] {
        let mac = Hmac::<Sha256>::new_from_slice(&chained).unwrap().chain_update(step);
        chained = mac.finalize().into_bytes().to_vec();
    }
    require(field("Signature=")? == hex::encode(chained), "the signature does not match")
}
