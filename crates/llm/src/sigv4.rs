//! AWS Signature Version 4, for requests without a query.

use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use nightmend_config::settings::Secret;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};
use url::{Position, Url};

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

fn mac(key: &[u8], text: &str) -> Vec<u8> {
    // HMAC takes a key of any length.
    let Ok(mac) = Hmac::<Sha256>::new_from_slice(key) else { return Vec::new() };
    mac.chain_update(text).finalize().into_bytes().to_vec()
}

impl Signer {
    pub fn headers(
        &self,
        method: &str,
        url: &Url,
        body: &str,
        now: Timestamp,
    ) -> Vec<(&'static str, String)> {
        let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
        let host = url[Position::BeforeHost..Position::AfterPort].to_owned();
        let mut headers = vec![("host", host), ("x-amz-date", time.clone())];
        headers.extend(self.session.iter().map(|t| ("x-amz-security-token", t.expose().into())));
        let names = headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
        let lines: String =
            headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
        // Every service but S3 signs the path encoded a second time.
        let path = url.path().split('/').map(encode).collect::<Vec<_>>().join("/");
        let hash = |text: &str| hex::encode(Sha256::digest(text));
        let canonical = format!("{method}\n{path}\n\n{lines}\n{names}\n{}", hash(body));

        let day = now.strftime("%Y%m%d");
        let scope = format!("{day}/{}/{}/aws4_request", self.region, self.service);
        let root = format!("AWS4{}", self.key.expose()).into_bytes();
        let key = scope.split('/').fold(root, |key, part| mac(&key, part));
        let signed = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hash(&canonical));
        let authorization = format!(
            "AWS4-HMAC-SHA256 Credential={}/{scope}, SignedHeaders={names}, Signature={}",
            self.key_id.expose(),
            hex::encode(mac(&key, &signed))
        );
        headers.push(("authorization", authorization));
        headers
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
        let headers = signer.headers("GET", &url, "", "2015-08-30T12:36:00Z".parse().unwrap());
        assert_eq!(
            headers.last().unwrap().1,
            "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/service/aws4_request, \
             SignedHeaders=host;x-amz-date, \
             Signature=5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"
        );
    }
}
