//! Looks at one file at a time for secrets, flawed code and malware.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use nightmend_config::{Limits, MB};
use nightmend_core::digest::short_key;
use nightmend_core::text::{self, NotText};
use nightmend_core::{Fault, FileError, Files, Finding, Hides, Problem};
use nightmend_packages::Readers;
use nightmend_syntax::Language;
use nightmend_syntax::pool::{Pool, PoolError};
use serde::de::DeserializeOwned;

use crate::code::CodeRules;
use crate::inspection::Inspection;
use crate::malware::{self, Detection};
use crate::parser::{Request, Setup};
use crate::parts::Parts;
use crate::places::{self, Place};
use crate::prefilter::{Keywords, Prefilter, Requirement};
use crate::secrets::Secrets;
use crate::{BadRules, RuleSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kinds {
    pub dependencies: bool,
    pub secrets: bool,
    pub code: bool,
    pub malware: bool,
}

impl Kinds {
    pub const ALL: Self = Self { dependencies: true, secrets: true, code: true, malware: true };
}

#[derive(Debug, thiserror::Error)]
pub enum InspectorError {
    #[error(transparent)]
    Rules(#[from] BadRules),
    #[error(transparent)]
    Fault(#[from] Fault),
}

#[derive(Debug, thiserror::Error)]
pub enum Unparsed {
    /// Reads on from the file's name.
    #[error("{0}")]
    File(String),
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// One serves a whole process, so that each rule is compiled, and each parser started, once.
pub struct Inspector {
    pub(crate) kinds: Kinds,
    pub(crate) readers: Readers,
    /// Changes with anything that could change a file's inspection.
    pub(crate) stamp: String,
    prefilter: Prefilter,
    secrets: Secrets,
    pub(crate) code: CodeRules,
    pub(crate) added_rules: Vec<String>,
    /// For each file of YARA rules.
    malware: Vec<Requirement>,
    large_file: Mutex<()>,
    parsers: Pool,
    pub(crate) source_mb: u64,
}

impl Inspector {
    /// `helper` is a program that calls [`crate::parser::serve_if_asked`].
    pub fn new(
        kinds: Kinds,
        folders: &[impl AsRef<Path>],
        limits: &Limits,
        helper: &Path,
        readers: Readers,
    ) -> Result<Self, InspectorError> {
        let mut rules = if kinds.code { RuleSet::built_in()? } else { RuleSet::built_in_malware() };
        for folder in folders {
            rules.add(folder.as_ref())?;
        }
        rules.code.retain(|_| kinds.code);
        rules.malware.retain(|_| kinds.malware);
        let setup = Setup {
            code: rules.code.iter().map(|rule| rule.yaml.clone()).collect(),
            malware: rules.malware,
        };
        let settings = format!("{} {kinds:?} {limits:?}", RuleSet::BUILD);
        let mut words = Keywords::default();
        Ok(Self {
            kinds,
            readers,
            stamp: short_key([&settings].into_iter().chain(&setup.code).chain(&setup.malware)),
            secrets: if kinds.secrets { Secrets::new(&mut words)? } else { Secrets::default() },
            code: CodeRules::new(rules.code, &mut words),
            added_rules: rules.added,
            malware: setup
                .malware
                .iter()
                .map(|file| words.require(&malware::needs(file)))
                .collect(),
            prefilter: words.build()?,
            large_file: Mutex::default(),
            parsers: Pool::new(helper, limits, &setup),
            source_mb: limits.source_mb,
        })
    }

    pub(crate) fn reads_files(&self) -> bool {
        self.kinds.secrets || self.kinds.code || self.kinds.malware
    }

    pub(crate) fn find_secrets(&self, path: &str, bytes: Result<Vec<u8>, FileError>) -> Inspection {
        let mut inspection = Inspection::default();
        match bytes {
            Ok(bytes) => {
                let content = searchable(path, &bytes, &mut inspection);
                self.search_secrets(path, &content, &mut inspection);
            }
            Err(error) => inspection.problems.push(unreadable(path, &error)),
        }
        inspection
    }

    pub(crate) fn inspect(&self, files: &dyn Files, path: &str) -> Result<Inspection, Fault> {
        let mut inspection = Inspection::default();
        let bytes = match files.bytes(path) {
            Ok(bytes) => bytes,
            Err(error) => {
                inspection.may_differ = matches!(error, FileError::Unreadable(_));
                inspection.problems.push(unreadable(path, &error));
                if matches!(error, FileError::TooLarge(_)) && self.kinds.malware {
                    self.search_in_parts(files, path, &mut inspection)?;
                }
                return Ok(inspection);
            }
        };
        let content = searchable(path, &bytes, &mut inspection);
        self.examine(path, &content, &bytes, &mut inspection)?;
        if self.kinds.dependencies && content.len() as u64 <= self.source_mb.saturating_mul(MB) {
            inspection.imports = crate::imports::packages_in(path, &content);
        }
        // An interpreter reads bytes, whatever the first few of them make the file look like.
        let has_plain_text =
            || bytes.split(|byte| !matches!(byte, b' '..=b'~')).any(|run| run.len() >= 16);
        if matches!(content, Cow::Owned(_)) && str::from_utf8(&bytes).is_err() && has_plain_text() {
            self.examine(path, &bytes, &bytes, &mut inspection)?;
            let mut seen = HashSet::new();
            inspection.findings.retain(|finding| seen.insert(finding.fingerprint.clone()));
        }
        Ok(inspection)
    }

    /// `content` is one reading of the `stored` bytes.
    fn examine(
        &self,
        path: &str,
        content: &[u8],
        stored: &[u8],
        inspection: &mut Inspection,
    ) -> Result<(), Fault> {
        let present = self.search_secrets(path, content, inspection);
        for detection in self.detect(path, content, &present, inspection)? {
            inspection.findings.push(detection.finding(path, content, stored));
        }
        if let Some(language) = Language::of_file(path, content) {
            self.apply_code_rules(path, language, content, &present, inspection)?;
        }
        self.mark_added(inspection);
        Ok(())
    }

    fn mark_added(&self, inspection: &mut Inspection) {
        for finding in &mut inspection.findings {
            finding.added_rule = self.added_rules.contains(&finding.rule);
        }
    }

    fn detect(
        &self,
        path: &str,
        content: &[u8],
        present: &[bool],
        inspection: &mut Inspection,
    ) -> Result<Vec<Detection>, Fault> {
        let files: Vec<usize> =
            (0..self.malware.len()).filter(|file| self.malware[*file].is_met(present)).collect();
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let detections = self.parse(path, &Request::Malware(files), content, inspection)?;
        Ok(detections.unwrap_or_else(|| vec![Detection::no_result()]))
    }

    /// For malware alone. A file that is too large to read is still there to be run.
    fn search_in_parts(
        &self,
        files: &dyn Files,
        path: &str,
        inspection: &mut Inspection,
    ) -> Result<(), Fault> {
        // One at a time, since git holds the whole of a file in memory.
        let _turn = self.large_file.lock().unwrap_or_else(PoisonError::into_inner);
        let mut parts = Parts::of(files.open(path));
        let mut found = BTreeMap::new();
        while let Some((part, lines_before)) = parts.advance() {
            let content = readable(part).unwrap_or(part.into());
            let present = self.prefilter.pass(&content, |_, _| ());
            for detection in self.detect(path, &content, &present, inspection)? {
                let line = lines_before.saturating_add(detection.line_in(&content));
                found.entry(detection.rule.clone()).or_insert((detection, line));
            }
        }
        if parts.has_failed {
            inspection.may_differ = true;
            found.insert(String::new(), (Detection::no_result(), 1));
        }
        for (detection, line) in found.into_values() {
            inspection
                .findings
                .push(Finding { line, ..detection.finding(path, &[], parts.hash.as_bytes()) });
        }
        self.mark_added(inspection);
        Ok(())
    }

    /// Finds the secrets, and returns which words are there.
    fn search_secrets(&self, path: &str, content: &[u8], inspection: &mut Inspection) -> Vec<bool> {
        let mut search = self.secrets.search(path, content);
        let present = search.run(&self.prefilter);
        if self.kinds.secrets {
            search.report(inspection);
        }
        present
    }

    fn apply_code_rules(
        &self,
        path: &str,
        language: Language,
        content: &[u8],
        present: &[bool],
        inspection: &mut Inspection,
    ) -> Result<(), Fault> {
        let rules = self.code.wanted(path, language, content, present);
        let is_large = content.len() as u64 > self.source_mb.saturating_mul(MB);
        if rules.is_empty() {
            return Ok(());
        }
        let place = places::of_file(path, content);
        let is_foreign = matches!(places::of_path(path), Some(Place::Vendored | Place::Generated));
        let skipped = if is_foreign && places::is_minified(content) {
            Some(Problem::unchecked(path, "is minified, so the code rules were not applied to it"))
        } else if is_large {
            let message = format!(
                "is larger than the limit of {} MB, so the code rules were not applied to it; raise `limits.source_mb`",
                self.source_mb
            );
            // Whatever was found there would be set aside.
            let problem = if is_foreign { Problem::unchecked } else { Problem::unread };
            Some(problem(path, message))
        } else {
            None
        };
        if let Some(problem) = skipped {
            inspection.problems.push(problem.hiding(Hides::Code));
        } else if let Some(matches) =
            self.parse(path, &Request::Code(language, rules.clone()), content, inspection)?
        {
            self.code.report(path, place, &rules, matches, inspection);
        }
        Ok(())
    }

    /// `T` must be what the request is answered with.
    pub(crate) fn send<T: DeserializeOwned>(
        &self,
        request: &Request,
        content: &[u8],
    ) -> Result<T, Unparsed> {
        match self.parsers.ask::<Result<T, String>>(request, content) {
            Ok(answer) => answer.map_err(Unparsed::File),
            Err(PoolError::Fault(fault)) => Err(fault.into()),
            Err(error) => Err(Unparsed::File(error.to_string())),
        }
    }

    /// `None` if the file was too much for the parser, which is then a problem of the inspection.
    fn parse<T: DeserializeOwned>(
        &self,
        path: &str,
        request: &Request,
        content: &[u8],
        inspection: &mut Inspection,
    ) -> Result<Option<T>, Fault> {
        let cause = match self.send(request, content) {
            Ok(answer) => return Ok(Some(answer)),
            Err(Unparsed::Fault(fault)) => return Err(fault),
            Err(Unparsed::File(cause)) => cause,
        };
        inspection.may_differ = true;
        inspection.problems.push(Problem::unread(path, cause));
        Ok(None)
    }
}

fn unreadable(path: &str, error: &FileError) -> Problem {
    match error {
        FileError::TooLarge(_) if places::is_media(path) => Problem::unchecked(path, error),
        _ => Problem::unread(path, error),
    }
}

/// Text as UTF-8, with lone carriage returns as line feeds.
fn readable(bytes: &[u8]) -> Result<Cow<'_, [u8]>, NotText> {
    let text = text::as_utf8(bytes)?;
    let start = &text[..text.len().min(4096)];
    if matches!(text, Cow::Borrowed(_)) && (start.contains(&b'\n') || !start.contains(&b'\r')) {
        return Ok(text);
    }
    Ok(String::from_utf8_lossy(&text).replace("\r\n", "\n").replace('\r', "\n").into_bytes().into())
}

/// What is searched of a file. Of one that is not text that is its bytes, and unless it is binary
/// data the inspection says that they may not show everything.
fn searchable<'a>(path: &str, bytes: &'a [u8], inspection: &mut Inspection) -> Cow<'a, [u8]> {
    readable(bytes).unwrap_or_else(|error| {
        if Language::of_file(path, bytes).is_some() || !is_binary(path, bytes) {
            // Fixtures and others' code are not for the project to save again.
            inspection.problems.push(match places::of_path(path) {
                Some(_) => Problem::unchecked(path, error),
                None => Problem::unread(path, error),
            });
        }
        bytes.into()
    })
}

/// Whether it starts with padding, which text has in no encoding, or with control bytes.
fn is_binary(path: &str, bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(8192)];
    let has_controls = start.iter().any(|byte| matches!(byte, 0x01..=0x08 | 0x0E..=0x19));
    // In UTF-16 those are also halves of quotation marks and of other alphabets' letters.
    let is_wide_word = |run: &[u8]| run.chunks(2).all(|pair| matches!(pair, [b' '..=b'~', 0]));
    places::is_media(path)
        || start.windows(4).any(|run| run == [0; 4])
        || (has_controls && !bytes.windows(24).any(is_wide_word))
}
