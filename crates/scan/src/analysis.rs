//! What fixers ask of the parser pool. Every call blocks, and takes text with plain line feeds.

use nightmend_config::MB;
use nightmend_core::{Finding, FindingKind};
use nightmend_syntax::{
    CodemodOutcome, CodemodResult, Flaw, Language, Outline, Probed, Rewritten, Routes, Splice,
    Wiring,
};
use serde::de::DeserializeOwned;

use crate::parser::Request;
use crate::{Inspector, Unparsed, secrets};

/// Whether a codemod would try. It may still decline.
pub fn has_codemod(finding: &Finding) -> bool {
    let language = Language::of_file(&finding.path, b"");
    match finding.kind {
        _ if finding.imported.is_some() => false,
        FindingKind::Code => nightmend_syntax::has_codemod(&finding.rule),
        FindingKind::Secret => {
            finding.commit.is_none() && language.is_some_and(nightmend_syntax::can_move_secrets)
        }
        _ => false,
    }
}

impl Inspector {
    fn ask<T: DeserializeOwned>(&self, request: Request, source: &str) -> Result<T, Unparsed> {
        if source.len() as u64 > self.source_mb.saturating_mul(MB) {
            return Err(Unparsed::File(format!(
                "is larger than the limit of {} MB (`limits.source_mb`)",
                self.source_mb
            )));
        }
        self.send(&request, source.as_bytes())
    }

    /// Empty for a file in no known language.
    pub fn outline(&self, path: &str, source: &str) -> Result<Outline, Unparsed> {
        self.ask(Request::Outline(path.to_owned()), source)
    }

    pub fn routes(&self, source: &str) -> Result<Routes, Unparsed> {
        self.ask(Request::Routes, source)
    }

    pub fn wiring(&self, path: &str, source: &str) -> Result<Wiring, Unparsed> {
        self.ask(Request::Wiring(path.to_owned()), source)
    }

    pub fn splices(&self, language: Language, source: &str) -> Result<Vec<Splice>, Unparsed> {
        self.ask(Request::Splices(language), source)
    }

    pub fn with_probes(
        &self,
        language: Language,
        source: &str,
        lines: &[u32],
        probe: &str,
    ) -> Result<Probed, Unparsed> {
        self.ask(Request::Probes(language, lines.to_vec(), probe.to_owned()), source)
    }

    pub fn rewrite(
        &self,
        language: Language,
        rules: Vec<String>,
        source: &str,
    ) -> Result<Rewritten, Unparsed> {
        self.ask(Request::Rewrite(language, rules), source)
    }

    /// `findings` are all of the one file whose text is `source`.
    pub fn run_codemods(
        &self,
        path: &str,
        source: &str,
        findings: &[Finding],
    ) -> Result<CodemodResult, Unparsed> {
        let language = Language::of_file(path, source.as_bytes());
        let language = language
            .ok_or_else(|| Unparsed::File("is in no language that has codemods".to_owned()))?;
        let (mut rules, mut spans) = (Vec::new(), secrets::spans(path, source));
        let mut flaw_of = |finding: &Finding| {
            if finding.kind == FindingKind::Secret {
                let line_of =
                    |at: usize| memchr::memchr_iter(b'\n', &source.as_bytes()[..at]).count() + 1;
                let place =
                    spans.iter().position(|span| line_of(span.start) == finding.line as usize)?;
                return Some(Flaw::Secret { bytes: spans.remove(place) });
            }
            let rule = self.code.place_of(&finding.rule)?;
            rules.extend(Some(rule).filter(|rule| !rules.contains(rule)));
            Some(Flaw::Code {
                matcher: rules.iter().position(|known| *known == rule)?,
                line: finding.line,
            })
        };
        let flaws: Vec<Option<Flaw>> = findings.iter().map(&mut flaw_of).collect();
        let request = Request::Codemod(language, rules, flaws.iter().flatten().cloned().collect());
        let fixed: CodemodResult = self.ask(request, source)?;
        let mut outcomes = fixed.outcomes.into_iter();
        let outcome = |flaw: &Option<Flaw>| {
            flaw.as_ref()
                .and_then(|_| outcomes.next())
                .unwrap_or(CodemodOutcome::Declined("no codemod knows it".to_owned()))
        };
        Ok(CodemodResult { outcomes: flaws.iter().map(outcome).collect(), source: fixed.source })
    }
}
