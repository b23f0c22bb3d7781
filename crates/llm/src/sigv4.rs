//! AWS Signature Version 4.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use nightmend_config::Secret;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub fn encode(segment: &str) -> String {
    utf8_percent_encode(segment, RESERVED).to_string()
}

pub struct Signer {
    pub key_id: Secret,
    pub key: Secret,
    pub session: Option<Secret>,
    pub region: String,
    pub service: &'static str,
}

impl Signer {
    /// `None` for a URL that cannot be signed, and so cannot be sent either.
    pub fn headers(
        &self,
        method: &str,
        url: &Url,
        body: &str,
        now: SystemTime,
    ) -> Option<Vec<(&'static str, String)>> {
        let session = self.session.as_ref().map(|token| token.expose().to_owned());
        let identity =
            Credentials::new(self.key_id.expose(), self.key.expose(), session, None, "variables")
                .into();
        let params = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(self.service)
            .time(now)
            .settings(SigningSettings::default());
        let body = SignableBody::Bytes(body.as_bytes());
        let request = SignableRequest::new(method, url.as_str(), std::iter::empty(), body).ok()?;
        let (instructions, _) = sign(request, &params.build().ok()?.into()).ok()?.into_parts();
        let (headers, _) = instructions.into_parts();
        Some(headers.iter().map(|header| (header.name(), header.value().to_owned())).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `get-vanilla`, from AWS's published test suite.
    #[test]
    fn the_published_example_is_signed_alike() {
        let signer = Signer {
            key_id: Secret::new("AKIDEXAMPLE"),
            key: Secret::new("wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY"),
            session: None,
            region: "us-east-1".into(),
            service: "service",
        };
        let url = Url::parse("https://example.amazonaws.com/").unwrap();
        let time = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(1_440_938_160);
        let headers = signer.headers("GET", &url, "", time).unwrap();
        assert_eq!(
            headers.iter().find(|(name, _)| *name == "authorization").unwrap().1,
            "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/service/aws4_request, \
             SignedHeaders=host;x-amz-date, \
             Signature=5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"
        );
    }
}
