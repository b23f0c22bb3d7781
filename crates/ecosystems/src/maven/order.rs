//! Maven's order. Its own comparison has cycles, which go once every prerelease precedes its release.

use nightmend_packages::ranked::{Part, RELEASE, is_number, runs, trim_zeros};

// What may follow a number, ascending; the end of the version ranks between these two groups.
const DOT_PRERELEASE: i8 = -3;
const HYPHEN_PRERELEASE: i8 = -2;
const ZEROS_THEN_PRERELEASE: i8 = -1;

const DOT_WORD: i8 = 1;
const HYPHEN_WORD: i8 = 2;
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
                if rank == AFTER_HYPHEN {
                    trim_zeros(&mut parts, &NUMBERS);
                }
                if is_number(run) {
                    parts.push(Part::number(rank, run));
                } else {
                    push_qualifier(
                        &mut parts,
                        qualifier(run, runs.peek().is_some()),
                        rank == AFTER_DOT,
                    );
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

fn push_qualifier(parts: &mut Vec<Part>, qualifier: Option<Part>, after_dot: bool) {
    let Some(qualifier) = qualifier else { return trim_zeros(parts, &NUMBERS) };
    let separator = match (qualifier.rank < RELEASE, after_dot) {
        (false, true) => Part::mark(DOT_WORD),
        (false, false) => Part::mark(HYPHEN_WORD),
        (true, false) => Part::mark(HYPHEN_PRERELEASE),
        (true, true) => {
            let before = parts.len();
            trim_zeros(parts, &NUMBERS);
            match before - parts.len() {
                0 => Part::mark(DOT_PRERELEASE),
                zeros => Part::number(ZEROS_THEN_PRERELEASE, &zeros.to_string()),
            }
        }
    };
    parts.extend([separator, qualifier]);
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
        ("sp", _) => 1,
        _ => return Some(Part::word(2, word)),
    }))
}
