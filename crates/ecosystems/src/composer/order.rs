//! Packagist's order, which is that of PHP's `version_compare`.

use nightmend_packages::ranked::{Part, RELEASE, is_number, runs};

const UNKNOWN_WORD: i8 = -5;
const NUMBER: i8 = 1;
/// PHP knows a word by how it starts.
const WORDS: [(&str, i8); 5] = [("dev", -4), ("a", -3), ("b", -2), ("rc", -1), ("p", 2)];

pub(super) fn parse(text: &str) -> Option<Vec<Part>> {
    if text.contains(|c: char| !c.is_ascii_alphanumeric() && !".-_+".contains(c)) {
        return None;
    }
    let lower = text.to_ascii_lowercase();
    let pieces = lower.strip_prefix('v').unwrap_or(&lower).split(['.', '-', '_', '+']);
    let parts = pieces.flat_map(runs).map(|run| {
        if is_number(run) {
            return Part::number(NUMBER, run);
        }
        let known = WORDS.iter().find(|(start, _)| run.starts_with(start));
        Part::mark(known.map_or(UNKNOWN_WORD, |(_, rank)| *rank))
    });
    Some(parts.chain([Part::mark(RELEASE)]).collect())
}
