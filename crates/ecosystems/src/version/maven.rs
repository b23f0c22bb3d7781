//! Maven's order. Its own comparison is not transitive; reading `.word` as `-word` mends that.

use super::ranked::{Part, RELEASE, is_number, runs, trim_zeros};

const SERVICE_PACK: i8 = 1;
const OTHER_WORD: i8 = 2;
const AFTER_HYPHEN: i8 = 3;
const AFTER_DOT: i8 = 4;
const NUMBERS: [i8; 2] = [AFTER_HYPHEN, AFTER_DOT];

pub(super) fn parse(text: &str) -> Option<Vec<Part>> {
    if text.contains(|c: char| c.is_whitespace() || "[](),${}".contains(c)) {
        return None;
    }
    let mut parts = Vec::new();
    for (index, group) in text.to_ascii_lowercase().split('-').enumerate() {
        let mut rank = if index == 0 { AFTER_DOT } else { AFTER_HYPHEN };
        for piece in group.split('.') {
            let mut runs = runs(if piece.is_empty() { "0" } else { piece }).peekable();
            while let Some(run) = runs.next() {
                if rank == AFTER_HYPHEN || !is_number(run) {
                    trim_zeros(&mut parts, &NUMBERS);
                }
                if is_number(run) {
                    parts.push(Part::number(rank, run));
                } else {
                    parts.extend(qualifier(run, runs.peek().is_some()));
                }
                rank = AFTER_HYPHEN;
            }
            rank = AFTER_DOT;
        }
    }
    trim_zeros(&mut parts, &NUMBERS);
    parts.push(Part::mark(RELEASE));
    Some(parts)
}

/// `None` for the words that only say "release".
fn qualifier(word: &str, before_digit: bool) -> Option<Part> {
    Some(Part::mark(match (word, before_digit) {
        ("alpha", _) | ("a", true) => -5,
        ("beta", _) | ("b", true) => -4,
        ("milestone", _) | ("m", true) => -3,
        ("rc" | "cr", _) => -2,
        ("snapshot", _) => -1,
        ("ga" | "final" | "release", _) => return None,
        ("sp", _) => SERVICE_PACK,
        _ => return Some(Part::word(OTHER_WORD, word)),
    }))
}
