//! Choosing among the fixed versions that a report lists.

use std::cmp::Ordering;

const PRE_RELEASES: [&str; 9] = ["a", "alpha", "b", "beta", "dev", "m", "pre", "rc", "snapshot"];

/// An order that suits every ecosystem well enough to tell release lines apart.
#[derive(PartialEq, Eq, PartialOrd, Ord, Clone)]
enum Part {
    PreRelease(String),
    Number(u64),
    Word(String),
}

fn parts(version: &str) -> Vec<Part> {
    let version = version.trim_start_matches("go").trim_start_matches('v').to_ascii_lowercase();
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic());
    let runs = version.as_bytes().chunk_by(|a, b| class(a) == class(b));
    let part = |run: &[u8]| {
        let run = String::from_utf8_lossy(run).into_owned();
        match run.parse() {
            Ok(number) => Part::Number(number),
            Err(_) if PRE_RELEASES.contains(&run.as_str()) => Part::PreRelease(run),
            Err(_) => Part::Word(run),
        }
    };
    runs.filter(|run| run[0].is_ascii_alphanumeric()).take(32).map(part).collect()
}

fn compare(a: &str, b: &str) -> Ordering {
    let (mut a, mut b) = (parts(a), parts(b));
    let longest = a.len().max(b.len());
    a.resize(longest, Part::Number(0));
    b.resize(longest, Part::Number(0));
    a.cmp(&b)
}

/// Of versions that fix any release line, the lowest above the installed one.
pub fn next_fix<'a>(installed: &str, fixes: impl Iterator<Item = &'a str>) -> Option<String> {
    let fixes = fixes.map(str::trim).filter(|fix| !fix.is_empty());
    let above = fixes.filter(|fix| installed.is_empty() || compare(fix, installed).is_gt());
    above.min_by(|a, b| compare(a, b)).map(str::to_owned)
}

/// From "1.2.3, 2.0.1". A lone version is believed, as the tool knows its ecosystem's order.
pub fn listed_fix(installed: &str, list: &str) -> Option<String> {
    let words = list.split([',', ' ', '|']).filter(|word| !word.starts_with('<'));
    let words = words.map(|word| word.trim_start_matches(['>', '=', '^', '~']));
    match words.filter(|word| word.contains(|c: char| c.is_ascii_digit())).collect::<Vec<_>>()[..] {
        [lone] => Some(lone.to_owned()),
        ref several => next_fix(installed, several.iter().copied()),
    }
}

/// The versions that follow an operator in a range such as ">= 1.2.3 < 2.0.0 || >=2.1.0".
pub fn bounds<'a>(range: &'a str, operator: &'a str) -> impl Iterator<Item = &'a str> {
    let rests = range.split(operator).skip(1).map(str::trim_start);
    let bounds = rests.filter_map(|rest| rest.split([' ', ',', '|', '<']).next());
    bounds.filter(|bound| bound.starts_with(|c: char| c.is_ascii_digit()))
}
