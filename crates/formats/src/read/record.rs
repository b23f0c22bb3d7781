//! One thing that a scanner reported, in the same words whichever scanner it was.

use nightmend_core::text::one_line;
use nightmend_core::{PackageVersion, Severity};
use serde_json::Value;

use super::ids;
use super::rating::rated;
use super::values::whole;

/// The weaknesses that mean a credential in the source, whose message may quote it.
const SECRET_CWES: [&str; 3] = ["CWE-798", "CWE-259", "CWE-321"];
const MAX_IDS: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RecordKind {
    Dependency,
    Secret,
    Code,
    Configuration,
    Licence,
    Web,
    Host,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub kind: RecordKind,
    /// The scanner's own name, in lower case.
    pub tool: String,
    /// The id of the advisory or rule.
    pub rule: String,
    pub title: String,
    pub severity: Severity,
    /// As the tool wrote it, or empty.
    pub path: String,
    /// 1 where the report names none.
    pub line: u32,
    pub cwes: Vec<String>,
    /// Every other id of the flaw.
    pub aliases: Vec<String>,
    /// The component again, if its ecosystem is one of ours.
    pub package: Option<PackageVersion>,
    /// Name and version, of any ecosystem. The version may be empty.
    pub component: Option<(String, String)>,
    pub cvss: Option<f64>,
    /// The lowest version that fixes the installed one.
    pub fixed_in: Option<String>,
    pub advice: Option<String>,
    /// Without credentials or query values.
    pub url: Option<String>,
    pub host: Option<String>,
    pub port: Option<u16>,
    pub parameter: Option<String>,
    /// OpenVAS's quality of detection, in percent.
    pub quality: Option<u8>,
    /// Why the report itself holds that there is nothing to do.
    pub closed: Option<String>,
}

impl Record {
    pub(super) fn of(kind: RecordKind, rule: &str, title: &str, severity: Severity) -> Self {
        Self {
            kind,
            tool: String::new(),
            rule: rule.to_owned(),
            title: title.to_owned(),
            severity,
            path: String::new(),
            line: 1,
            cwes: Vec::new(),
            aliases: Vec::new(),
            package: None,
            component: None,
            cvss: None,
            fixed_in: None,
            advice: None,
            url: None,
            host: None,
            port: None,
            parameter: None,
            quality: None,
            closed: None,
        }
    }

    /// A flaw in code.
    pub(super) fn new(rule: &str, title: &str, level: Severity, path: &str, line: &Value) -> Self {
        Self::of(RecordKind::Code, rule, title, level).at(path, line)
    }

    /// A flaw in a package. Without the tool's `word` for its severity, the score decides.
    pub(super) fn advisory(id: &str, title: &str, word: &str, cvss: Option<f64>) -> Self {
        Self { cvss, ..Self::of(RecordKind::Dependency, id, title, rated(word, cvss)) }
    }

    pub(super) fn secret(rule: &str, severity: Severity) -> Self {
        let title = format!("A secret of the kind {rule}");
        Self::of(RecordKind::Secret, rule, &title, severity).with_cwes(["CWE-798"])
    }

    pub(super) fn at(self, path: &str, line: &Value) -> Self {
        Self { line: whole(line).unwrap_or(1).max(1), ..self.in_file(path) }
    }

    pub(super) fn in_file(self, path: &str) -> Self {
        Self { path: clipped(path, 4_096).to_owned(), ..self }
    }

    /// Takes every "CWE-79" from the texts, however each tool spells it.
    pub(super) fn with_cwes(mut self, texts: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.cwes.extend(texts.into_iter().flat_map(|text| ids::cwes(text.as_ref())));
        self.cwes.sort();
        self.cwes.dedup();
        self.cwes.truncate(MAX_IDS);
        let is_credential = self.cwes.iter().any(|cwe| SECRET_CWES.contains(&cwe.as_str()));
        // bandit's words, which reach other formats without its ids or a CWE.
        let is_quoted = self.title.starts_with("Possible hardcoded password");
        if self.kind == RecordKind::Code
            && (is_credential || is_quoted || names_a_secret(&self.rule))
        {
            return self.into_secret();
        }
        self
    }

    /// Drops the tool's own words, which may quote the secret.
    pub(super) fn into_secret(self) -> Self {
        let title = "A credential is written in the source".to_owned();
        Self { kind: RecordKind::Secret, title, advice: None, ..self }
    }

    pub(super) fn with_aliases(mut self, aliases: impl IntoIterator<Item: AsRef<str>>) -> Self {
        for alias in aliases.into_iter().take(MAX_IDS) {
            let alias = ids::normalized(&tidy(alias.as_ref(), 100));
            if !alias.is_empty() && !self.aliases.contains(&alias) {
                self.aliases.push(alias);
            }
        }
        self
    }

    /// Roughly the bytes that it takes in memory.
    pub(super) fn size(&self) -> usize {
        let texts = [&self.rule, &self.title, &self.path].into_iter();
        let texts = texts.chain(&self.aliases).chain(&self.cwes);
        let texts = texts.chain(&self.advice).chain(&self.url).chain(&self.closed);
        size_of::<Self>() + texts.map(|text| size_of::<String>() + text.len()).sum::<usize>()
    }

    /// With every text on one line and bounded, so that line endings make no difference.
    pub(super) fn tidied(mut self) -> Self {
        self.rule = ids::normalized(&tidy(&self.rule, 300));
        self.title = tidy(if self.title.trim().is_empty() { &self.rule } else { &self.title }, 300);
        self.aliases.retain(|alias| *alias != self.rule);
        for (field, limit) in [
            (&mut self.fixed_in, 100),
            (&mut self.advice, 1_000),
            (&mut self.url, 2_000),
            (&mut self.host, 300),
            (&mut self.parameter, 200),
            (&mut self.closed, 300),
        ] {
            *field = field.take().map(|text| tidy(&text, limit)).filter(|text| !text.is_empty());
        }
        self
    }
}

/// Not every rule for secrets carries a CWE.
fn names_a_secret(rule: &str) -> bool {
    let rule = rule.to_ascii_lowercase().replace(['-', '_'], "");
    let has = |words: &[&str]| words.iter().any(|word| rule.contains(word));
    has(&["secrets.", "ckvsecret"])
        || (has(&["hardcode", "detected"])
            && has(&["secret", "password", "credential", "token", "key"]))
}

pub(super) fn clipped(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

pub(super) fn tidy(text: &str, limit: usize) -> String {
    one_line(clipped(text, limit * 16), limit)
}
