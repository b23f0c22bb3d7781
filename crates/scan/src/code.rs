//! Choosing the code rules that a file could break, and making findings of their matches.

use std::sync::OnceLock;

use globset::{Glob, GlobSet};
use nightmend_core::text::one_line;
use nightmend_core::{Finding, FindingKind, Hides, Problem, Severity};
use nightmend_syntax::{Doubt, Language, Matcher, Matches, Rule};
use regex::bytes::{Regex, RegexBuilder};

use crate::inspection::{Inspection, Ordinals};
use crate::places::{self, Place};
use crate::prefilter::{Keywords, Requirement};

const MAX_IN_A_FILE: usize = 500;

/// A rule's `files`, `ignores` and `sift`.
#[derive(Default)]
pub(crate) struct Scope {
    only: GlobSet,
    never: GlobSet,
    /// Each is compiled when a file first gets as far as it.
    sift: Vec<(String, OnceLock<Result<Regex, regex::Error>>)>,
}

impl Scope {
    pub fn of(rule: &Rule) -> Result<Self, globset::Error> {
        let set = |globs: &[String]| {
            GlobSet::new(
                globs
                    .iter()
                    .map(|glob| Glob::new(glob.trim_start_matches("./")))
                    .collect::<Result<Vec<_>, _>>()?,
            )
        };
        let sift =
            rule.metadata.sift.iter().map(|pattern| (pattern.clone(), OnceLock::new())).collect();
        Ok(Self { only: set(&rule.files)?, never: set(&rule.ignores)?, sift })
    }

    /// What is wrong with these parts of a rule, if anything.
    pub fn check(rule: &Rule) -> Result<(), String> {
        let scope = Self::of(rule).map_err(|error| error.to_string())?;
        scope.patterns().try_for_each(|pattern| {
            pattern.as_ref().map(drop).map_err(|error| one_line(&error.to_string(), 300))
        })
    }

    fn patterns(&self) -> impl Iterator<Item = &Result<Regex, regex::Error>> {
        self.sift.iter().map(|(text, compiled)| {
            compiled.get_or_init(|| RegexBuilder::new(text).unicode(false).build())
        })
    }

    pub fn has(&self, path: &str) -> bool {
        (self.only.is_empty() || self.only.is_match(path))
            && (self.never.is_empty() || !self.never.is_match(path))
    }

    fn sifts_out(&self, content: &[u8]) -> bool {
        self.patterns().flatten().any(|pattern| !pattern.is_match(content))
    }
}

pub(crate) struct CodeRules {
    all: Vec<(Rule, Requirement, Scope)>,
}

impl CodeRules {
    pub fn new(rules: Vec<Rule>, words: &mut Keywords) -> Self {
        let prepare = |rule: Rule| {
            let (require, scope) =
                (words.require(&rule.needs()), Scope::of(&rule).unwrap_or_default());
            (rule, require, scope)
        };
        Self { all: rules.into_iter().map(prepare).collect() }
    }

    pub fn place_of(&self, id: &str) -> Option<usize> {
        self.all.iter().position(|(rule, ..)| rule.id == id)
    }

    pub fn wanted(
        &self,
        path: &str,
        language: Language,
        content: &[u8],
        present: &[bool],
    ) -> Vec<usize> {
        let could_match = |index: &usize| {
            let (rule, require, scope) = &self.all[*index];
            rule.language.and_dialects().any(|dialect| dialect == language)
                && require.is_met(present)
                && scope.has(path)
                && !scope.sifts_out(content)
        };
        (0..self.all.len()).filter(could_match).collect()
    }

    pub fn report(
        &self,
        path: &str,
        place: Option<Place>,
        wanted: &[usize],
        matches: Matches,
        inspection: &mut Inspection,
    ) {
        let unparsed = matches.unparsed_from.map(|line| {
            format!("has syntax errors from line {line}, so the code rules may have missed flaws; fix them")
        });
        let unfollowed = matches.gave_up_at.map(|line| {
            format!("has a value at line {line} that is too involved to follow, so the code rules may have missed flaws; split its function")
        });
        // Whatever was found in such a place would be set aside.
        let problem = if place.is_some() { Problem::unchecked } else { Problem::unread };
        let gaps = unparsed.into_iter().chain(unfollowed);
        inspection.problems.extend(gaps.map(|message| problem(path, message).hiding(Hides::Code)));
        if matches.hits.len() > MAX_IN_A_FILE {
            let message = format!(
                "has more than {MAX_IN_A_FILE} code findings, and the rest are not listed; fix some and run again"
            );
            inspection.problems.push(Problem::unread(path, message).hiding(Hides::Code));
        }
        let mut ordinals = Ordinals::default();
        for hit in matches.hits.iter().take(MAX_IN_A_FILE) {
            let Some((rule, ..)) = wanted.get(hit.matcher).map(|index| &self.all[*index]) else {
                continue;
            };
            let identity = ordinals.mark(format!("{} {}", rule.id, hit.identity));
            let title =
                one_line(if rule.message.is_empty() { &rule.id } else { &rule.message }, 200);
            let is_harmless =
                rule.needs_an_attacker() && !hit.from_request && places::is_chore(path);
            let chore = is_harmless.then(|| "in a script for the project's own chores".to_owned());
            let id = one_line(&rule.id, 100);
            let doubt = hit.doubt.or(rule.is_excused_by(path).then_some(Doubt::Excused));
            inspection.findings.push(Finding {
                severity: if hit.from_request && !rule.asks_for_request() {
                    raised(rule.severity())
                } else {
                    rule.severity()
                },
                title,
                line: hit.line,
                cwes: rule
                    .metadata
                    .cwe
                    .iter()
                    .map(|cwe| one_line(cwe.split(':').next().unwrap_or_default(), 20))
                    .collect(),
                advice: Some(one_line(&rule.note, 500)).filter(|note| !note.is_empty()),
                from_request: hit.from_request,
                noise: place.map(Place::reason).or(doubt.map(reason)).or(chore),
                ..Finding::new(FindingKind::Code, &id, path, &identity)
            });
        }
    }
}

fn reason(doubt: Doubt) -> String {
    match doubt {
        Doubt::OutOfContext => "nothing near it has to do with security",
        Doubt::Excused => "a protocol or its purpose seems to call for it",
        Doubt::Switched => "it happens only when a setting asks for it",
        Doubt::OnlyNames => "only names are spliced in, and no request was followed to them",
        Doubt::OwnValue => "no request, parameter or input was followed to it",
    }
    .to_owned()
}

fn raised(severity: Severity) -> Severity {
    Severity::ALL.iter().copied().find(|higher| *higher > severity).unwrap_or(severity)
}

/// Runs a rule on its own samples, in this process, and describes each that it gets wrong.
pub fn test_rule(rule: &Rule) -> Vec<String> {
    let (needs, scope) = (rule.needs(), Scope::of(rule).unwrap_or_default());
    let mut wrong = Vec::from_iter(Scope::check(rule).err());
    for language in rule.language.and_dialects() {
        let matcher = match Matcher::new(rule, language) {
            Ok(matcher) => matcher,
            Err(error) => {
                wrong.push(format!("does not compile for {}: {error}", String::from(language)));
                continue;
            }
        };
        for (samples, offends) in
            [(&rule.metadata.offending, true), (&rule.metadata.innocent, false)]
        {
            for sample in samples {
                let source = if language == Language::Php && !sample.contains("<?") {
                    format!("<?php {sample}")
                } else {
                    sample.clone()
                };
                let lower = source.to_ascii_lowercase();
                let is_picked =
                    needs.iter().all(|words| words.iter().any(|word| lower.contains(word)));
                let matches = nightmend_syntax::find(language, &source, &[&matcher]);
                let complaint = match (
                    offends,
                    is_picked,
                    matches.hits.iter().filter(|hit| hit.doubt.is_none()).count(),
                ) {
                    _ if matches.unparsed_from.is_some() && language == rule.language => {
                        "cannot parse"
                    }
                    _ if matches.unparsed_from.is_some() => continue,
                    (true, false, _) => "`needs` a word that is not in",
                    (true, ..) if scope.sifts_out(source.as_bytes()) => "`sift` drops",
                    (true, true, 0) => "misses",
                    (false, true, 1..) => "wrongly reports",
                    _ => continue,
                };
                wrong.push(format!("{complaint}: {}", one_line(sample, 200)));
            }
        }
    }
    wrong.sort();
    wrong.dedup();
    wrong
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::LazyLock;

    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::RuleSet;

    #[test]
    fn every_built_in_rule_is_right_about_its_samples() {
        let rules = RuleSet::built_in().unwrap().code;
        let wrong: Vec<String> = rules
            .iter()
            .flat_map(|rule| {
                test_rule(rule).into_iter().map(|wrong| format!("{} {wrong}", rule.id))
            })
            .collect();
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
        for rule in &rules {
            let metadata = &rule.metadata;
            assert!(
                metadata.cwe.as_ref().is_some_and(|cwe| cwe.starts_with("CWE-")),
                "{}",
                rule.id
            );
            assert!(!metadata.offending.is_empty() && !metadata.innocent.is_empty(), "{}", rule.id);
            assert!(!rule.needs().is_empty() && !rule.note.is_empty(), "{}", rule.id);
        }
        let ids: BTreeSet<_> = rules.iter().map(|rule| &rule.id).collect();
        assert!(ids.len() == rules.len() && ids.len() >= 60);
    }

    #[test]
    fn a_rule_that_is_wrong_about_a_sample_is_told_so() {
        let rule = "id: a\nlanguage: py\nrule: {pattern: f($A)}\nmetadata: {flow: {A: varying}, offending: [f(1)], innocent: [f(x)]}";
        assert_eq!(
            test_rule(&Rule::read(rule).unwrap()),
            ["misses: f(1)", "wrongly reports: f(x)"]
        );
    }

    /// What the built-in rules make of a Python handler whose `d` is a request's.
    fn matches_in_handler(body: &str) -> Matches {
        let python = COMPILED.iter().filter(|(rule, _)| rule.language == Language::Python);
        let lines = body.lines().map(|line| format!("    {line}\n")).collect::<String>();
        let source =
            format!("import os, re\ndef view(self, db):\n    d = request.args['d']\n{lines}");
        let matchers = Vec::from_iter(python.map(|(_, matcher)| matcher));
        nightmend_syntax::find(Language::Python, &source, &matchers)
    }

    fn is_injection(body: &str) -> bool {
        matches_in_handler(body).hits.iter().any(|hit| hit.from_request && hit.doubt.is_none())
    }

    #[test]
    fn only_a_known_call_cleans_a_value() {
        let through = |call| is_injection(&format!("d = {call}\nos.system('dig ' + d)"));
        for call in [
            "re.sub('^www', '', d)",
            "tidy(name=d)",
            "self.tidy(d)",
            "WWW.sub('', d)",
            "re.compile('w').sub('', d)",
            "prepare(d)",
            "html.escape(d)",
            "sanitize(d)",
        ] {
            assert!(through(call), "{call}");
        }
        for call in
            ["shlex.quote(d)", "sanitize_for_shell(d)", "int(d)", "HOSTS.get(d)", "tidy('a')"]
        {
            assert!(!through(call), "{call}");
        }
        assert!(!is_injection("return make_response(jsonify(d))"));
    }

    #[test]
    fn a_long_chain_of_assignments_hides_nothing() {
        let renamed = (0..300).map(|n| format!("q{} = q{n}\n", n + 1)).collect::<String>();
        for chain in [
            "q = q + ' AND 1=1'\n".repeat(300),
            "if db.strict:\n    q = q + ' AND 1=1'\n".repeat(60),
            format!("q = q{}\n", " + ' AND 1=1'".repeat(300)),
            format!("q0 = q\n{renamed}q = q300\n"),
        ] {
            assert!(is_injection(&format!("q = 'SELECT a WHERE b = ' + d\n{chain}db.execute(q)")));
        }
    }

    #[test]
    fn giving_up_on_a_value_is_a_problem() {
        let matches = matches_in_handler(&format!("os.system(d{})", " + 'a'".repeat(4_000)));
        let (mut inspection, rules) = (Inspection::default(), CodeRules { all: Vec::new() });
        rules.report("a.py", None, &[], matches, &mut inspection);
        assert!(
            matches!(&inspection.problems[..], [one] if one.leaves_incomplete() && one.message.contains("line 4"))
        );
    }

    static COMPILED: LazyLock<Vec<(Rule, Matcher)>> = LazyLock::new(|| {
        let compiled = |rule: Rule| (rule.clone(), Matcher::new(&rule, rule.language).unwrap());
        RuleSet::built_in().unwrap().code.into_iter().map(compiled).collect()
    });

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn hits_in_mangled_code_lie_within_it(rule: Index, sample: Index, edits in prop::collection::vec((any::<Index>(), any::<Index>(), "[ -~é\n]{0,3}|<\\?|\\?>|<<<"), 0..6)) {
            let (rule, matcher) = rule.get(&COMPILED);
            let opening = if rule.language == Language::Php { "<?php " } else { "" };
            let mut code: Vec<char> = opening.chars().chain(sample.get(&rule.metadata.offending).chars()).collect();
            for (at, length, text) in edits {
                let at = at.index(code.len() + 1);
                code.splice(at..code.len().min(at + length.index(8)), text.chars());
            }
            let code = String::from_iter(code);
            for hit in nightmend_syntax::find(rule.language, &code, &[matcher]).hits {
                prop_assert!((1..=code.split('\n').count()).contains(&(hit.line as usize)) && hit.bytes.start <= hit.bytes.end);
            }
        }
    }
}
