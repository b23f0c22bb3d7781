//! Severities from each tool's words, scores and vectors.

use nightmend_core::Severity;
use serde_json::Value;

use super::values::{number, text};

pub fn worded(word: &str) -> Option<Severity> {
    match word.trim().to_ascii_lowercase().as_str() {
        "error" | "important" => Some(Severity::High),
        "moderate" | "warning" => Some(Severity::Medium),
        "note" => Some(Severity::Low),
        "none" | "negligible" | "unimportant" | "informational" | "information" | "log"
        | "inventory" | "experiment" => Some(Severity::Info),
        other => other.parse().ok(),
    }
}

/// The tool's word, else what the score gives. An unrated flaw is medium, so that it is seen.
pub fn rated(word: &str, score: Option<f64>) -> Severity {
    worded(word).or(score.map(Severity::from_cvss)).unwrap_or(Severity::Medium)
}

/// Tools write 0 for a flaw that nobody has scored.
pub fn score(value: &Value) -> Option<f64> {
    number(value).filter(|score| *score > 0.0 && *score <= 10.0)
}

pub fn vector_score(vector: &Value) -> Option<f64> {
    let vector = text(vector).trim().trim_end_matches('/');
    let parsed = if vector.starts_with("CVSS:") {
        vector.parse::<cvss::Cvss>()
    } else if vector.contains("/PR:") {
        // CycloneDX leaves the version out.
        let version = if vector.contains("/AT:") { "4.0" } else { "3.1" };
        format!("CVSS:{version}/{vector}").parse()
    } else {
        return None;
    };
    parsed.ok().map(|vector| vector.score()).filter(|score| *score > 0.0)
}

pub fn score_or_vector(stated: &Value, vector: &Value) -> Option<f64> {
    score(stated).or_else(|| vector_score(vector))
}

pub fn highest(scores: impl Iterator<Item = f64>) -> Option<f64> {
    scores.reduce(f64::max)
}
