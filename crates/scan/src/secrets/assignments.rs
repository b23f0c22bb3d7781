//! Secrets of no known form: a random-looking value given to a name such as `api_key`.

use nightmend_core::text::one_line;
use nightmend_core::{Ecosystem, Severity, paths};

use super::{Secret, heuristics};

pub(super) const TRIGGERS: [&str; 6] = ["secret", "pass", "pwd", "token", "key", "credential"];
const PASSWORDS: [&str; 4] = ["password", "passwd", "pwd", "passphrase"];
const SECRETS: [&str; 4] = ["secret", "token", "credential", "credentials"];
/// What makes a `key` a secret one.
const KINDS_OF_KEY: &str = "api secret access private auth app master signing encryption client license session account service hmac jwt admin";
const HARMLESS: [&str; 12] = [
    "public",
    "publishable",
    "csrf",
    "xsrf",
    "hashed",
    "encrypted",
    "nexttoken",
    "pagetoken",
    "continuation",
    "sitekey",
    "cancel",
    "idempotency",
];
const KEYS_OF_DATA: [&str; 8] =
    ["CACHE", "STORAGE", "SITE", "PUB", "GPG", "PROJECT", "PRIMARY", "PARTITION"];
const SETTINGS_FILES: &str = "env yml yaml properties ini cfg conf config toml sh bash zsh xml npmrc pypirc tfvars cnf service";
const MAX_NAME_LEN: usize = 60;
const MAX_VALUE_LEN: usize = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// Values need no quotes.
    Settings,
    Code,
    /// Full of hashes or other data.
    Data,
}

impl Form {
    pub fn of(path: &str, content: &[u8]) -> Self {
        let name = paths::file_name(path).to_ascii_lowercase();
        let checksums = Ecosystem::ALL.iter().flat_map(|one| one.names().checksum_files);
        let endings =
            [".lock", "-lock.json", "-lock.yaml", ".lock.json", ".lockfile", ".svg", ".po"];
        let is_lockfile = endings.iter().chain(checksums).any(|ending| name.ends_with(ending));
        let is_settings = !name.trim_start_matches('.').contains('.')
            || name.starts_with("dockerfile")
            || name
                .split('.')
                .skip(1)
                .any(|part| SETTINGS_FILES.split(' ').any(|known| known == part));
        let is_code = nightmend_syntax::Language::of_file(path, content).is_some();
        if is_lockfile || content[..content.len().min(8_000)].contains(&0) {
            Self::Data
        } else if is_settings && !is_code {
            Self::Settings
        } else {
            Self::Code
        }
    }
}

/// `trigger` lies within the name.
pub(super) fn assigned(content: &[u8], trigger: usize, form: Form) -> Option<Secret<'static>> {
    let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let end = trigger + content[trigger..].iter().take(MAX_NAME_LEN).take_while(in_name).count();
    let start =
        trigger - content[..trigger].iter().rev().take(MAX_NAME_LEN).take_while(in_name).count();
    let bytes =
        value_after(content, &content[start..end], end, form).filter(|_| form != Form::Data)?;
    let (name, value) = (String::from_utf8_lossy(&content[start..end]), &content[bytes.clone()]);
    let is_secret =
        if is_password(&name)? { looks_like_password(value) } else { looks_like_key(value) };
    // The name is shown, so it must not itself be part of something random.
    let shown = if name.len() < 25 || heuristics::is_prose(name.as_bytes()) {
        one_line(&name, MAX_NAME_LEN)
    } else {
        "a name".to_owned()
    };
    let title = || format!("A secret is assigned to {shown}");
    (is_secret && !is_something_else(value))
        .then(|| Secret::generic(bytes, "generic-secret", &title(), Severity::Medium))
}

/// `None` if the name is not a secret's. Its last word says what the value is.
pub(super) fn is_password(name: &str) -> Option<bool> {
    let plain = name.replace(['_', '-'], "").to_ascii_lowercase();
    let plain = plain.trim_end_matches(|c: char| c.is_ascii_digit());
    let plain = ["base", "value", "prod", "live"]
        .iter()
        .find_map(|tail| plain.strip_suffix(tail))
        .unwrap_or(plain);
    let ends_in = |words: &[&str]| words.iter().any(|word| plain.ends_with(word));
    let is_key = plain
        .strip_suffix("key")
        .is_some_and(|kind| KINDS_OF_KEY.split(' ').any(|known| kind.ends_with(known)));
    let is_harmless = HARMLESS.iter().any(|word| plain.contains(word));
    // A setting's name, such as `DB_PASS` or `BILLING_KEY`.
    let is_setting =
        |ending: &str| name.ends_with(ending) && !name.contains(|c: char| c.is_lowercase());
    let is_key =
        is_key || (is_setting("_KEY") && !KEYS_OF_DATA.iter().any(|kind| name.contains(kind)));
    Some(ends_in(&PASSWORDS) || is_setting("_PASS"))
        .filter(|is_password| (*is_password || is_key || ends_in(&SECRETS)) && !is_harmless)
}

fn value_after(
    content: &[u8],
    name: &[u8],
    from: usize,
    form: Form,
) -> Option<std::ops::Range<usize>> {
    let rest = &content[from..content.len().min(from + MAX_VALUE_LEN + 60)];
    let skip = |at: usize, these: &[u8]| {
        at + rest[at..].iter().take_while(|byte| these.contains(byte)).count()
    };
    let mut at = skip(skip(0, b"\"']"), b" \t");
    // A variable's name and its default, as `getenv` takes them.
    let is_default = rest.first().is_some_and(|quote| b"\"'".contains(quote))
        && !name.iter().any(u8::is_ascii_lowercase);
    at += match &rest[at..] {
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        [b':', b'=', ..] | [b'=', b'>', ..] | [b'|', b'|', ..] | [b'?', b'?', ..] => 2,
        [b'v', b'a', b'l', b'u', b'e', b'=', ..] => 6,
        [b'=' | b':', ..] => 1,
        [b',', ..] if is_default => 1,
        [b'>', ..] if form == Form::Settings => 1,
        _ => return None,
    };
    at = skip(at, b" \t");
    if let Some(declared) = [&b"str ="[..], b"string =", b"String =", b"&str ="]
        .iter()
        .find(|kind| rest[at..].starts_with(kind))
    {
        at = skip(at + declared.len(), b" \t");
    }
    let prefix = usize::from(matches!(rest[at..], [b'b' | b'r' | b'u' | b'@', b'"' | b'\'', ..]));
    let (start, length) = match rest.get(at + prefix)? {
        quote @ (b'"' | b'\'' | b'`') => {
            (at + prefix + 1, memchr::memchr(*quote, &rest[at + prefix + 1..])?)
        }
        _ if form == Form::Settings => (
            at,
            rest[at..]
                .iter()
                .take_while(|byte| byte.is_ascii_graphic() && !b"<\"';,".contains(byte))
                .count(),
        ),
        _ => return None,
    };
    let is_one_word = rest[start..start + length].iter().all(u8::is_ascii_graphic);
    (is_one_word && (8..=MAX_VALUE_LEN).contains(&length))
        .then_some(from + start..from + start + length)
}

fn looks_like_key(value: &[u8]) -> bool {
    let has = |class: fn(&u8) -> bool| value.iter().any(class);
    let is_mixed = has(u8::is_ascii_digit)
        || (has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase) && value.len() >= 20);
    value.len() >= 16
        && is_mixed
        && has(u8::is_ascii_alphabetic)
        && heuristics::entropy(value) >= 3.0
        && !heuristics::is_prose(value)
}

fn looks_like_password(value: &[u8]) -> bool {
    let is_symbol = |byte: &u8| byte.is_ascii_punctuation() && !b"_-.".contains(byte);
    let classes = [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit, is_symbol];
    let mixed = classes.into_iter().filter(|class| value.iter().any(class)).count();
    let says_so = String::from_utf8_lossy(value).to_ascii_lowercase().contains("password");
    looks_like_key(value)
        || (mixed >= 3
            && value.iter().any(u8::is_ascii_digit)
            && heuristics::entropy(value) >= 2.7
            && !says_so)
}

fn is_something_else(value: &[u8]) -> bool {
    const BEGINNINGS: [&str; 16] = [
        "/", "./", "../", "~/", "^", "\\", "0x", "arn:", "urn:", "sha1", "sha2", "sha5", "pbkdf2",
        "ENC[", "ENC(", "pk_",
    ];
    let text = String::from_utf8_lossy(value);
    heuristics::is_reference(value)
        || heuristics::is_placeholder(value)
        || BEGINNINGS.iter().any(|beginning| text.starts_with(beginning))
        || ["://", "()", "[a-z", "[A-Z", "[0-9", "\\d", "\\u"].iter().any(|mark| text.contains(mark))
        // Judged as a JWT, by what is in it.
        || text.starts_with("eyJ")
}

/// Whether a file that begins with `before` goes on in a comment, a docstring or a page's code sample.
pub(super) fn is_in_comment(path: &str, before: &[u8]) -> bool {
    let line_of =
        |end: usize| before[..end].rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
    let last = |mark: &[u8]| memchr::memmem::rfind(before, mark);
    let in_docstring = || {
        let quotes: Vec<usize> = memchr::memmem::find_iter(before, b"\"\"\"").collect();
        // Text that is assigned to something is data.
        let stands_alone = |at: &usize| matches!(line_of(*at).trim_ascii(), b"" | b"r");
        quotes.len() % 2 == 1 && quotes.last().is_some_and(stands_alone)
    };
    matches!(
        line_of(before.len()).trim_ascii_start(),
        [b'#' | b';', ..] | [b'/', b'/', ..] | [b'*', b' ', ..]
    ) || (path.ends_with(".py") && in_docstring())
        || (path.contains(".htm") && last(b"<pre") > last(b"</pre"))
}
