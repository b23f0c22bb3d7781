//! Private keys, and files whose whole purpose is to hold secrets.

use nightmend_core::{Severity, paths};

use super::{Secret, assignments, heuristics};

pub(super) const TRIGGER: &str = "private key";
const MAX_KEY_LEN: usize = 16_000;
/// The shortest keys, of elliptic curves, have 64 characters; the lines of longer ones do too.
const MIN_LINE_LEN: usize = 40;

/// Endings of paths, and what such a file holds.
const SENSITIVE: [(&str, &str); 6] = [
    (".p12 .pfx .jks .keystore .ppk", "A key store"),
    (".kdbx .keychain", "A password database"),
    ("/.htpasswd /etc/shadow", "A file of password hashes"),
    ("/.netrc /_netrc /.pgpass /.git-credentials /.aws/credentials", "A file of logins"),
    (".tfstate .tfstate.backup", "Terraform's state, which holds secrets in clear,"),
    ("/config/master.key /config/credentials/production.key", "The key to Rails' credentials"),
];

/// `trigger` may lie in the line that opens a key.
pub(super) fn private_key(content: &[u8], trigger: usize) -> Option<Secret<'static>> {
    let opening = memchr::memmem::rfind(&content[trigger.saturating_sub(30)..trigger], b"BEGIN ")?;
    let rest = &content[trigger..content.len().min(trigger + MAX_KEY_LEN)];
    let start = memchr::memmem::find(&rest[..rest.len().min(30)], b"----")?;
    let next = memchr::memmem::find(rest.get(start + 5..)?, b"----")
        .map_or(rest.len(), |end| start + 5 + end);
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let body = &rest[start + 5..next];
    let first = body[..body.len().min(400)]
        .split(|byte| !is_base64(byte))
        .find(|line| line.len() >= MIN_LINE_LEN)?;
    let heading = &content[trigger.saturating_sub(30) + opening..trigger + next.min(100)];
    let (title, severity) = match memchr::memmem::find(heading, b"ENCRYPTED") {
        Some(_) => ("A private key, under a passphrase", Severity::Medium),
        None => ("A private key", Severity::High),
    };
    (heuristics::entropy(first) > 3.0 && !heuristics::is_prose(first)).then(|| {
        Secret::generic(trigger + start + 5..trigger + next, "private-key", title, severity)
    })
}

pub(super) fn sensitive_file(path: &str, content: &[u8]) -> Option<Secret<'static>> {
    let lower = format!("/{}", path.to_ascii_lowercase());
    let name = paths::file_name(&lower);
    let listed = SENSITIVE
        .iter()
        .find(|(endings, _)| endings.split(' ').any(|ending| lower.ends_with(ending)));
    let is_public = name.contains("trust") || name.contains("cacert") || name == "debug.keystore";
    let is_environment = matches!(name, ".env" | ".env.local" | ".env.prod" | ".env.production")
        && sets_a_secret(content);
    let what = listed
        .filter(|_| !is_public)
        .map(|(_, what)| *what)
        .or(is_environment.then_some("A .env file that sets a secret"))?;
    let title = format!("{what} is in the repository");
    (!content.trim_ascii().is_empty() && !content.starts_with(b"version https://git-lfs."))
        .then(|| Secret::generic(0..content.len(), "sensitive-file", &title, Severity::Medium))
}

fn sets_a_secret(content: &[u8]) -> bool {
    let text = String::from_utf8_lossy(content);
    let mut settings = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'))
        .filter_map(|line| line.split_once('='));
    settings.any(|(name, value)| {
        let value = value.trim().trim_matches(['"', '\'']).as_bytes();
        assignments::is_password(name.trim()).is_some()
            && value.len() >= 6
            && !heuristics::is_reference(value)
            && !heuristics::is_placeholder(value)
            && !heuristics::is_prose(value)
    })
}
