//! Runs the cases in `codemods/*.txt`, whose format `docs/codemods.md` describes.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::file::syntax_errors;
use super::*;
use crate::{Matcher, Rule, find};

/// Stands in the cases for a secret, which is only put together here.
const SECRET: &str = "SECRET_HERE";

fn fake_secret() -> String {
    ["q7Zx", "41Lm", "Vb09", "tTe3"].concat()
}

struct Case {
    /// Rule ids, and `secret`.
    ids: Vec<String>,
    language: Language,
    matchers: Vec<Matcher>,
    before: String,
    after: String,
    /// A part of the reason, if some flaw must be declined.
    declined: Option<String>,
}

fn files(folder: &Path) -> impl Iterator<Item = std::path::PathBuf> + use<> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter()
}

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let languages = files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../scan/rules/code"));
    let texts =
        languages.flat_map(|folder| files(&folder)).map(|path| fs::read_to_string(path).unwrap());
    texts.flat_map(|text| Rule::read_all(&text).unwrap()).collect()
});

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let texts = files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("codemods"));
    let all: String = texts.map(|path| fs::read_to_string(path).unwrap()).collect();
    format!("\n{all}").split("\n=== ").skip(1).map(Case::read).collect()
});

fn rule(id: &str) -> &'static Rule {
    RULES.iter().find(|rule| rule.id == id).unwrap_or_else(|| panic!("{id} is not a rule"))
}

impl Case {
    fn read(text: &str) -> Self {
        let (heading, body) = text.split_once('\n').unwrap();
        let (heading, declined) =
            heading.split_once(" ! ").map_or((heading, None), |(a, b)| (a, Some(b)));
        let mut words = heading.split(' ').map(str::to_owned);
        let language = Language::try_from(words.next().unwrap()).unwrap();
        let ids: Vec<_> = words.collect();
        let side = |other: char| -> String {
            let kept = body.lines().filter(|line| !line.starts_with(other));
            let lines = kept.map(|line| format!("{}\n", line.get(1..).unwrap_or_default()));
            lines.collect::<String>().replace(SECRET, &fake_secret())
        };
        let rules = ids.iter().filter(|id| *id != "secret");
        let matchers = rules.map(|id| Matcher::new(rule(id), language).unwrap()).collect();
        let declined = declined.map(str::to_owned);
        Self { ids, language, matchers, before: side('+'), after: side('-'), declined }
    }

    fn run_codemods(&self, source: &str) -> CodemodResult {
        let rules: Vec<_> = self.ids.iter().map(String::as_str).zip(&self.matchers).collect();
        let hits = find(self.language, source, &Vec::from_iter(&self.matchers)).hits;
        let code = hits.iter().map(|hit| Flaw::Code { matcher: hit.matcher, line: hit.line });
        let secret = fake_secret();
        let secrets = source
            .match_indices(&secret)
            .map(|(at, _)| Flaw::Secret { bytes: at..at + secret.len() });
        let flaws: Vec<_> = code.chain(secrets).collect();
        let fixed = run_codemods(self.language, source, &rules, &flaws);
        assert_eq!(fixed.outcomes.len(), flaws.len());
        fixed
    }

    fn holds(&self, fixed: &CodemodResult) -> bool {
        let reason = |outcome: &CodemodOutcome| match outcome {
            CodemodOutcome::Declined(reason) => Some(reason.clone()),
            CodemodOutcome::Done { .. } => None,
        };
        let reasons: Vec<_> = fixed.outcomes.iter().filter_map(reason).collect();
        let again = self.run_codemods(&fixed.source);
        let is_as_expected = match &self.declined {
            Some(part) => !reasons.is_empty() && reasons.iter().all(|reason| reason.contains(part)),
            None => reasons.is_empty() && self.before != self.after && again.outcomes.is_empty(),
        };
        is_as_expected
            && fixed.source == self.after
            // What only an overlap held back is fixed the next time.
            && (again.source == fixed.source || self.declined.as_deref() == Some("overlaps"))
            && !format!("{:?}", fixed.outcomes).contains(&fake_secret())
    }
}

#[test]
fn every_case_ends_as_written_and_stays_so() {
    let mut failures = String::new();
    for case in CASES.iter() {
        let fixed = case.run_codemods(&case.before);
        if !case.holds(&fixed) {
            failures +=
                &format!("{}--- became\n{}{:?}\n\n", case.before, fixed.source, fixed.outcomes);
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn every_codemod_has_a_rule_and_cases_of_both_kinds() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/codemods.md");
    let docs = fs::read_to_string(docs).unwrap();
    for (id, _) in CODEMODS {
        assert!(has_codemod(&rule(id).id) && docs.contains(&format!("`{id}`")), "{id}");
        for declines in [false, true] {
            let fits = |case: &Case| case.ids[0] == *id && case.declined.is_some() == declines;
            assert!(CASES.iter().any(fits), "{id} lacks a case (declining: {declines})");
        }
    }
}

#[test]
fn flaws_that_are_not_there_are_declined() {
    let matcher = Matcher::new(rule("python-unsafe-yaml"), Language::Python).unwrap();
    let flaws = [
        Flaw::Code { matcher: 0, line: 0 },
        Flaw::Code { matcher: 0, line: u32::MAX },
        Flaw::Code { matcher: 9, line: 1 },
        Flaw::Secret { bytes: 6..7 },
        Flaw::Secret { bytes: 5..5 },
        Flaw::Secret { bytes: 5..900 },
    ];
    let fixed =
        run_codemods(Language::Python, "a = 'é'", &[("python-unsafe-yaml", &matcher)], &flaws);
    assert_eq!(fixed.source, "a = 'é'");
    assert!(fixed.outcomes.iter().all(|outcome| matches!(outcome, CodemodOutcome::Declined(_))));
    let bytes = postcard::to_stdvec(&(&fixed, &flaws[..])).unwrap();
    assert_eq!(postcard::from_bytes(&bytes), Ok((fixed, flaws.to_vec())));
}

#[test]
fn a_byte_order_mark_stays_first() {
    let flaws = [Flaw::Secret { bytes: 12..17 }];
    let fixed = run_codemods(Language::Python, "\u{feff}token = 'words'\n", &[], &flaws);
    assert_eq!(fixed.source, "\u{feff}import os\n\ntoken = os.environ['TOKEN']\n");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn mangled_code_is_never_made_worse(
        case in any::<Index>(),
        cuts in prop::collection::vec(
            (any::<Index>(), 0..4usize, select(&["", "é", "\"", "'", "`", "\\", "\n", "(", ")", "{", "}", "%", ",", " ", "#"][..])),
            1..4,
        ),
    ) {
        let case = case.get(&CASES);
        let mut source = case.before.clone();
        for (at, length, text) in cuts {
            let start = source.floor_char_boundary(at.index(source.len()));
            source.replace_range(start..source.floor_char_boundary(start + length), text);
        }
        let fixed = case.run_codemods(&source);
        let errors = |source: &str| syntax_errors(case.language, source);
        prop_assert!(errors(&fixed.source) <= errors(&source));
        let is_done = |outcome: &CodemodOutcome| matches!(outcome, CodemodOutcome::Done { .. });
        prop_assert_eq!(fixed.outcomes.iter().any(is_done), fixed.source != source);
    }
}
