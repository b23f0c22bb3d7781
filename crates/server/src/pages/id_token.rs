//! Whether an OpenID provider's ID token can be believed.

use josekit::jwk::Jwk;
use josekit::jws::{self, JwsVerifier};
use nightmend_core::time;
use serde_json::Value;

const CLOCK_SKEW_SECONDS: f64 = 60.0;

pub(super) fn items(one_or_list: &Value) -> &[Value] {
    one_or_list.as_array().map_or(std::slice::from_ref(one_or_list), Vec::as_slice)
}

/// Its claims, if one of the keys signed it. Only public-key algorithms are tried.
pub(super) fn verified(token: &str, keys: &Value) -> Option<Value> {
    fn boxed(
        verifier: std::result::Result<impl JwsVerifier + 'static, josekit::JoseError>,
    ) -> Option<Box<dyn JwsVerifier>> {
        Some(Box::new(verifier.ok()?))
    }
    let keys = items(&keys["keys"]).iter().filter_map(|key| {
        let mut fields = key.as_object()?.clone();
        // The library would insist that the token name it too.
        fields.remove("kid");
        Jwk::from_map(fields).ok()
    });
    let verifiers = keys.flat_map(|key| {
        let rsa =
            [jws::RS256, jws::RS384, jws::RS512].map(|kind| boxed(kind.verifier_from_jwk(&key)));
        let curves =
            [jws::ES256, jws::ES384, jws::ES512].map(|kind| boxed(kind.verifier_from_jwk(&key)));
        let others =
            [boxed(jws::PS256.verifier_from_jwk(&key)), boxed(jws::EdDSA.verifier_from_jwk(&key))];
        rsa.into_iter().chain(curves).chain(others).flatten()
    });
    let (payload, _) = verifiers
        .into_iter()
        .find_map(|verifier| jws::deserialize_compact(token, &*verifier).ok())?;
    serde_json::from_slice(&payload).ok()
}

/// The first claim that is missing or wrong.
pub(super) fn bad_claim(
    claims: &Value,
    issuer: &str,
    client_id: &str,
    nonce: &str,
) -> Option<&'static str> {
    let checks = [
        ("iss", claims["iss"] == issuer),
        ("aud", items(&claims["aud"]).iter().any(|audience| audience == client_id)),
        (
            "azp",
            claims["azp"]
                .as_str()
                .map_or(items(&claims["aud"]).len() == 1, |party| party == client_id),
        ),
        (
            "exp",
            claims["exp"]
                .as_f64()
                .is_some_and(|end| end + CLOCK_SKEW_SECONDS > time::now() as f64 / 1e3),
        ),
        ("nonce", claims["nonce"] == nonce),
        ("sub", claims["sub"].as_str().is_some_and(|subject| !subject.is_empty())),
    ];
    checks.into_iter().find(|(_, holds)| !holds).map(|(claim, _)| claim)
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::URL_SAFE_NO_PAD;
    use josekit::jwk::alg::ec::EcCurve;
    use josekit::jws::JwsHeader;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_providers_own_public_keys_vouch_for_a_token() {
        let [own, other] = [(); 2].map(|()| Jwk::generate_ec_key(EcCurve::P256).unwrap());
        let shared = Jwk::generate_oct_key(32).unwrap();
        let keys = json!({"keys": [{"kty": "unknown"}, own.to_public_key().unwrap(), shared]});
        let signed = |signer: &dyn jws::JwsSigner| {
            jws::serialize_compact(b"{}", &JwsHeader::new(), signer).unwrap()
        };
        assert_eq!(
            verified(&signed(&jws::ES256.signer_from_jwk(&own).unwrap()), &keys),
            Some(json!({}))
        );
        assert_eq!(verified(&signed(&jws::ES256.signer_from_jwk(&other).unwrap()), &keys), None);
        assert_eq!(verified(&signed(&jws::HS256.signer_from_jwk(&shared).unwrap()), &keys), None);
        assert_eq!(
            verified(&format!("{}.e30.", URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#)), &keys),
            None
        );
    }

    #[test]
    fn each_claim_must_be_there_and_right() {
        let good = json!({"iss": "i", "aud": ["c", "d"], "azp": "c", "exp": time::now() / 1_000, "nonce": "n", "sub": "s"});
        assert_eq!(bad_claim(&good, "i", "c", "n"), None);
        for (claim, wrong) in [
            ("iss", json!("j")),
            ("aud", json!("d")),
            ("azp", json!("d")),
            ("exp", json!(1)),
            ("nonce", json!("m")),
            ("sub", json!("")),
        ] {
            for value in [wrong, Value::Null] {
                let mut claims = good.clone();
                claims[claim] = value;
                assert_eq!(bad_claim(&claims, "i", "c", "n"), Some(claim));
            }
        }
    }
}
