//! RubyGems' order: any letter makes a prerelease, and zeros before it do not count.

use nightmend_packages::ranked::{Part, RELEASE, is_number, runs, trim_zeros};

const WORD: i8 = -1;
const NUMBER: i8 = 1;

pub(super) fn parse(text: &str) -> Option<Vec<Part>> {
    if !text.starts_with(|c: char| c.is_ascii_digit())
        || text.contains(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c))
    {
        return None;
    }
    let mut parts = Vec::new();
    for run in text.replace('-', ".pre.").split('.').flat_map(runs) {
        if is_number(run) {
            parts.push(Part::number(NUMBER, run));
        } else {
            trim_zeros(&mut parts, &[NUMBER]);
            parts.push(Part::word(WORD, run));
        }
    }
    trim_zeros(&mut parts, &[NUMBER]);
    parts.push(Part::mark(RELEASE));
    Some(parts)
}
