//! What runs in the parser pool's children: tree-sitter and YARA. Each rule is compiled on first use.

use std::collections::HashMap;

use nightmend_syntax::{
    BadRule, CodemodResult, Flaw, Grammar, Language, Matcher, Matches, Outline, Probed, Rewriter,
    Rewritten, Routes, Rule, Splice, Wiring, fastapi_routes, outline, pool, splices, wiring,
    with_probes,
};
use serde::{Deserialize, Serialize};

use crate::malware::{self, Detection};

/// The text of every rule, which requests then name by its place.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub code: Vec<String>,
    pub malware: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Code(Language, Vec<usize>),
    Malware(Vec<usize>),
    /// Each flaw's `matcher` is a place in the list of rules.
    Codemod(Language, Vec<usize>, Vec<Flaw>),
    /// With the file's path.
    Outline(String),
    Routes,
    /// With the file's path.
    Wiring(String),
    Splices(Language),
    /// The lines to watch, and a statement in which `{}` stands for a probe's number.
    Probes(Language, Vec<u32>, String),
    /// The text of each rule, whose fixes are applied in turn.
    Rewrite(Language, Vec<String>),
}

/// Sent with no tag, since whoever asks knows the type of the answer.
#[derive(Serialize)]
#[serde(untagged)]
enum Reply {
    /// Each hit's `matcher` is a place in the request's list.
    Code(Matches),
    Malware(Vec<Detection>),
    Codemod(CodemodResult),
    Outline(Outline),
    Routes(Routes),
    Wiring(Wiring),
    Splices(Vec<Splice>),
    Probes(Probed),
    Rewrite(Rewritten),
}

/// Call it first in `main`. It does not return in a process that was started as a parser.
pub fn serve_if_asked() {
    pool::serve_if_asked(|setup: Setup| {
        let mut parser = Parser { setup, ..Parser::default() };
        move |request, content: &[u8]| parser.answer(request, content)
    });
}

#[derive(Default)]
struct Parser {
    setup: Setup,
    /// `None` for a rule that names what a dialect of its language lacks.
    matchers: HashMap<(Language, usize), Option<Matcher>>,
    scanners: HashMap<usize, Result<boreal::Scanner, String>>,
    rewriters: HashMap<(Language, String), Option<Rewriter>>,
}

impl Parser {
    /// The error reads on from the file's name.
    fn answer(&mut self, request: Request, content: &[u8]) -> Result<Reply, String> {
        let source = || String::from_utf8_lossy(content);
        Ok(match request {
            Request::Code(language, rules) => Reply::Code(self.code(language, &rules, content)),
            Request::Malware(files) => Reply::Malware(self.malware(&files, content)?),
            Request::Codemod(language, rules, flaws) => {
                self.run_codemods(language, &rules, &flaws, &source()).map_err(|error| error.0)?
            }
            Request::Outline(path) => {
                let found = Grammar::of_path(&path).map(|grammar| outline(grammar, &source()));
                Reply::Outline(found.unwrap_or_default())
            }
            Request::Rewrite(language, rules) => self.rewrite(language, rules, &source()),
            Request::Routes => Reply::Routes(fastapi_routes(&source())),
            Request::Wiring(path) => {
                let found = Grammar::of_path(&path).map(|grammar| wiring(grammar, &source()));
                Reply::Wiring(found.unwrap_or_default())
            }
            Request::Splices(language) => Reply::Splices(splices(language, &source())),
            Request::Probes(language, lines, probe) => {
                Reply::Probes(with_probes(language, &source(), &lines, &probe))
            }
        })
    }

    fn code(&mut self, language: Language, rules: &[usize], content: &[u8]) -> Matches {
        for &rule in rules {
            let compile = || Matcher::new(&Rule::read(&self.setup.code[rule]).ok()?, language).ok();
            self.matchers.entry((language, rule)).or_insert_with(compile);
        }
        let compiled = rules.iter().map(|rule| self.matchers[&(language, *rule)].as_ref());
        let (places, matchers): (Vec<usize>, Vec<&Matcher>) =
            compiled.enumerate().filter_map(|(place, matcher)| Some((place, matcher?))).unzip();
        // Neither a NUL nor a stray byte in a comment may hide the file.
        let source = String::from_utf8_lossy(content).replace("\r\n", "\n").replace('\0', " ");
        let mut matches = nightmend_syntax::find(language, &source, &matchers);
        matches.hits.iter_mut().for_each(|hit| hit.matcher = places[hit.matcher]);
        matches
    }

    fn run_codemods(
        &self,
        language: Language,
        rules: &[usize],
        flaws: &[Flaw],
        source: &str,
    ) -> Result<Reply, BadRule> {
        let compile = |place: &usize| {
            let rule = Rule::read(&self.setup.code[*place])?;
            Matcher::new(&rule, language).map(|matcher| (rule.id, matcher))
        };
        let compiled = rules.iter().map(compile).collect::<Result<Vec<_>, _>>()?;
        let rules: Vec<_> = compiled.iter().map(|(id, matcher)| (id.as_str(), matcher)).collect();
        Ok(Reply::Codemod(nightmend_syntax::run_codemods(language, source, &rules, flaws)))
    }

    fn rewrite(&mut self, language: Language, rules: Vec<String>, source: &str) -> Reply {
        let mut done = Rewritten { source: source.to_owned(), matches: 0 };
        for yaml in rules {
            let compile =
                |(_, yaml): &(_, String)| Rewriter::new(&Rule::read(yaml).ok()?, language).ok();
            if let Some(rewriter) =
                self.rewriters.entry((language, yaml)).or_insert_with_key(compile)
            {
                let next = rewriter.rewrite(&done.source);
                done = Rewritten { matches: done.matches + next.matches, ..next };
            }
        }
        Reply::Rewrite(done)
    }

    fn malware(&mut self, files: &[usize], content: &[u8]) -> Result<Vec<Detection>, String> {
        let mut detections = Vec::new();
        for &file in files {
            let scanner = self
                .scanners
                .entry(file)
                .or_insert_with(|| malware::compile(&self.setup.malware[file]));
            detections.extend(malware::detect(scanner.as_ref().map_err(String::clone)?, content)?);
        }
        Ok(detections)
    }
}
