//! What is kept of the model's analysis: its words, about findings that exist.

use std::collections::{HashMap, HashSet};

use nightmend_core::text::one_line;
use nightmend_core::{Analysis, Theme};
use nightmend_llm::Schema;
use serde::Deserialize;
use serde_json::json;

use super::AnalystInput;

pub(super) const NAME: &str = "submit_analysis";
const MAX_ITEMS: usize = 200;

/// Any other field, such as a severity, is passed over.
#[derive(Deserialize)]
pub(super) struct Submission {
    #[serde(default)]
    summary: String,
    items: Vec<Item>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    title: String,
    findings: Vec<String>,
    explanation: String,
    solution: String,
}

pub(super) fn schema() -> Schema {
    let text = json!({"type": "string"});
    let item = json!({"type": "object", "required": ["title", "findings", "explanation", "solution"], "properties": {
        "title": text, "explanation": text, "solution": text,
        "findings": {"type": "array", "items": text, "description": "The ids of findings, or of their remediations"},
    }});
    Schema {
        name: NAME.to_owned(),
        description: "Hand in the analysis. This ends your work.".to_owned(),
        schema: json!({"type": "object", "required": ["summary", "items"], "properties": {"summary": text, "items": {"type": "array", "items": item}}}),
    }
}

pub(super) fn checked(said: Submission, input: AnalystInput, mask: fn(&str) -> String) -> Analysis {
    let ids = input.remediations.iter().flat_map(|one| {
        one.findings
            .iter()
            .map(|print| print.as_str())
            .chain([one.id.as_str()])
            .map(|id| (id, &one.id))
    });
    let remediation_of: HashMap<_, _> = ids.collect();
    let known: HashSet<String> = input
        .findings
        .iter()
        .flat_map(|finding| finding.names())
        .map(|name| name.to_uppercase())
        .collect();
    // Words about an advisory that no scanner reported cannot be trusted in any part.
    let grounded = |text: &str, limit| {
        if names_only(&known, text) { one_line(&mask(text), limit) } else { String::new() }
    };
    let mut placed = HashSet::new();
    let themes = said.items.iter().take(MAX_ITEMS).map(|item| Theme {
        title: grounded(&item.title, 200),
        remediations: item
            .findings
            .iter()
            .filter_map(|id| remediation_of.get(id.trim()))
            .filter(|id| placed.insert(**id))
            .map(|id| (*id).clone())
            .collect(),
        explanation: grounded(&item.explanation, 2_000),
        solution: grounded(&item.solution, 2_000),
    });
    Analysis {
        summary: grounded(&said.summary, 2_000),
        themes: themes.filter(|theme| !theme.remediations.is_empty()).collect(),
        ..Analysis::default()
    }
}

/// Whether each advisory that the text names is a known one.
fn names_only(known: &HashSet<String>, text: &str) -> bool {
    let plain = text
        .to_uppercase()
        .replace(['\u{2010}', '\u{2011}', '\u{2012}', '\u{2013}', '\u{2014}'], "-");
    let words = plain.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    let named = words.filter_map(|word| {
        ["CVE-", "GHSA-", "PYSEC-", "RUSTSEC-"]
            .iter()
            .find_map(|start| word.find(start))
            .map(|at| word[at..].trim_end_matches('-'))
    });
    named.filter(|id| id.matches('-').count() > 1).all(|id| known.contains(id))
}
