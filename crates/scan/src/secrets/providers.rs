//! The formats in which providers issue their credentials.

use std::sync::OnceLock;

use base64::Engine;
use nightmend_core::{Fault, Severity};
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::{Certainty, Secret, heuristics};

/// How far around a trigger a secret can begin and end.
const BEFORE: usize = 120;
const MAX_LEN: usize = 4_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Provider {
    pub id: String,
    name: String,
    words: String,
    pattern: String,
    #[serde(default)]
    named: bool,
    #[serde(default)]
    generic: bool,
    severity: Option<Severity>,
    check: Option<Check>,
    #[cfg_attr(not(test), expect(dead_code, reason = "it is the rule's test"))]
    pub sample: String,
    #[serde(skip)]
    compiled: OnceLock<Option<Regex>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Check {
    /// The last six characters are the CRC-32 of the thirty before, in base 62.
    Crc32,
    /// It has a header that names an algorithm, and is not an introduction's example.
    Jwt,
}

pub(super) fn built_in() -> Result<Vec<Provider>, Fault> {
    #[derive(Deserialize)]
    struct File {
        secret: Vec<Provider>,
    }
    toml::from_str(include_str!("../../rules/secrets.toml"))
        .map(|file: File| file.secret)
        .map_err(Fault::new)
}

impl Provider {
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.words.split(' ')
    }

    fn compile(&self) -> Option<Regex> {
        let names = self.words().map(regex::escape).collect::<Vec<_>>().join("|");
        let assigned = || {
            let name = format!(r"(?i:(?:{names})[\w.-]{{0,24}}(?:key|token|secret|password))");
            format!(r#"{name}["'\]]{{0,2}}\s*(?::=|=>|[:=,])\s*["']?({})"#, self.pattern)
        };
        RegexBuilder::new(&if self.named { assigned() } else { self.pattern.clone() })
            .unicode(false)
            .build()
            .ok()
    }

    /// Searches the line around a trigger. However many triggers a line has, each part is searched about once.
    pub fn search<'a>(
        &'a self,
        content: &[u8],
        trigger: usize,
        searched_to: &mut usize,
        found: &mut Vec<Secret<'a>>,
    ) {
        if trigger < *searched_to {
            return;
        }
        let reach = content.len().min(trigger + 2 * MAX_LEN);
        let line_end = memchr::memchr(b'\n', &content[trigger..reach]).map(|end| trigger + end);
        let end = line_end.unwrap_or(reach);
        let is_cut = line_end.is_none() && end < content.len();
        *searched_to = if is_cut { end - MAX_LEN } else { end };
        let earliest = trigger.saturating_sub(BEFORE);
        let mut from = memchr::memrchr(b'\n', &content[earliest..trigger])
            .map_or(earliest, |start| earliest + start + 1);
        // Compiling is most of the cost, and most triggers are parts of ordinary words.
        if !heuristics::has_long_word(&content[from..end]) {
            return;
        }
        let Some(pattern) = self.compiled.get_or_init(|| self.compile()) else { return };
        while let Some(groups) = pattern.captures_at(&content[..end], from) {
            let Some(bytes) = groups.get(1).or(groups.get(0)).map(|group| group.range()) else {
                break;
            };
            from = bytes.end.max(from + 1).min(end);
            if heuristics::stands_alone(content, &bytes) && !(is_cut && bytes.end == end) {
                found.extend(self.judge(&content[bytes.clone()]).map(|certainty| Secret {
                    title: self.name.clone(),
                    bytes,
                    rule: &self.id,
                    severity: self.severity.unwrap_or(Severity::High),
                    certainty,
                }));
            }
        }
    }

    fn judge(&self, secret: &[u8]) -> Option<Certainty> {
        let real = if self.generic { Certainty::Generic } else { Certainty::Provider };
        match self.check {
            Some(Check::Crc32)
                if secret
                    .split_last_chunk::<36>()
                    .is_some_and(|(_, body)| checksum(&body[..30]) == body[30..]) =>
            {
                Some(real)
            }
            _ if heuristics::is_placeholder(secret) => None,
            // Random capitals too often read as words.
            _ if secret.iter().any(u8::is_ascii_lowercase) && heuristics::is_prose(secret) => None,
            Some(Check::Crc32) => Some(Certainty::Void("its checksum does not hold")),
            Some(Check::Jwt) => judge_jwt(secret, real),
            None => Some(real),
        }
    }
}

pub(super) fn checksum(body: &[u8]) -> [u8; 6] {
    const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let sum = crc32fast::hash(body);
    [5, 4, 3, 2, 1, 0].map(|place| DIGITS[(sum / 62u32.pow(place) % 62) as usize])
}

fn judge_jwt(token: &[u8], real: Certainty) -> Option<Certainty> {
    let decode = |part: &[u8]| base64::engine::general_purpose::URL_SAFE_NO_PAD.decode(part).ok();
    let mut parts = token
        .split(|byte| *byte == b'.')
        .map(|part| serde_json::from_slice::<serde_json::Value>(&decode(part)?).ok());
    let (header, claims) = (parts.next()??, parts.next()??);
    let is_public =
        claims["sub"] == "1234567890" || claims["name"] == "John Doe" || claims["role"] == "anon";
    let has_expired =
        claims["exp"].as_i64().is_some_and(|seconds| seconds < nightmend_core::time::now() / 1000);
    (header["alg"].is_string() && !is_public).then_some(if has_expired {
        Certainty::Void("it has expired")
    } else {
        real
    })
}
