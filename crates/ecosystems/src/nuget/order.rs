//! NuGet's order: semantic versions with a fourth number, in which letter case does not count.

use nightmend_packages::ranked::{Part, RELEASE, is_number};

const NUMERIC_LABEL: i8 = -2;
const WORD_LABEL: i8 = -1;
const NUMBER: i8 = 1;

pub(super) fn parse(text: &str) -> Option<Vec<Part>> {
    let text = text.trim_start_matches(['v', 'V']).split('+').next()?.to_ascii_lowercase();
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (numbers, labels) = text.split_at(end);
    let numbers = numbers.trim_end_matches('.').split('.');
    let mut parts: Vec<Part> =
        numbers.map(|n| is_number(n).then(|| Part::number(NUMBER, n))).collect::<Option<_>>()?;
    if parts.len() > 4 || labels.contains(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c))
    {
        return None;
    }
    parts.resize(4, Part::number(NUMBER, "0"));
    if labels.is_empty() {
        parts.push(Part::mark(RELEASE));
        return Some(parts);
    }
    parts.extend(labels.strip_prefix('-').unwrap_or(labels).split('.').map(|label| {
        if is_number(label) {
            Part::number(NUMERIC_LABEL, label)
        } else {
            Part::word(WORD_LABEL, label)
        }
    }));
    Some(parts)
}
