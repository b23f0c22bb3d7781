//! Telling what a machine drew at random from what a person typed.

use std::ops::Range;

const PLACEHOLDER_WORDS: [&str; 18] = [
    "example",
    "sample",
    "dummy",
    "fake",
    "placeholder",
    "redacted",
    "changeme",
    "change_me",
    "change-me",
    "changeit",
    "replace",
    "your_",
    "your-",
    "insert",
    "xxxxx",
    "*****",
    "notreal",
    "foobar",
];
/// Parts of keys that their providers print in manuals, or build into emulators.
const PUBLISHED: [&str; 6] =
    ["4ec39hqlyjw", "bqokikjovbi", "eby8vdm02xn", "c2y6ydjf5/r", "aahdqtcvch1", "16c7e42f292"];

/// Shannon entropy, in bits a character.
pub(super) fn entropy(value: &[u8]) -> f64 {
    let mut counts = [0u32; 256];
    value.iter().for_each(|byte| counts[usize::from(*byte)] += 1);
    let shares = counts
        .iter()
        .filter(|count| **count > 0)
        .map(|count| f64::from(*count) / value.len() as f64);
    -shares.map(|share| share * share.log2()).sum::<f64>()
}

pub(super) fn is_placeholder(value: &[u8]) -> bool {
    let lower = String::from_utf8_lossy(value).to_ascii_lowercase();
    // A long random text has short words in it by chance.
    let is_telling = |word: &&&str| word.len() > 5 || value.len() < 100;
    PLACEHOLDER_WORDS.iter().filter(is_telling).chain(&PUBLISHED).any(|word| lower.contains(word))
        || patterned(lower.as_bytes()) * 2 > value.len()
        || (value.len() >= 16 && entropy(value) < 2.6)
}

/// How many characters lie in runs such as `aaaa` and `1234`.
fn patterned(value: &[u8]) -> usize {
    let runs = |step: u8| {
        value
            .chunk_by(move |a, b| a.wrapping_add(step) == *b)
            .map(<[u8]>::len)
            .filter(|length| *length >= 4)
    };
    runs(0).chain(runs(1)).sum()
}

/// Whether it is mostly words, as a name or a sentence is.
pub(super) fn is_prose(value: &[u8]) -> bool {
    let continues = |a: &u8, b: &u8| {
        (a.is_ascii_alphabetic() && b.is_ascii_lowercase())
            || (a.is_ascii_uppercase() && b.is_ascii_uppercase())
    };
    let is_word = |run: &&[u8]| {
        let is_vowel = |letter: &u8| b"aeiouy".contains(&letter.to_ascii_lowercase());
        let is_one_case = run.len() < 2
            || run[1..].iter().all(u8::is_ascii_lowercase)
            || run.iter().all(u8::is_ascii_uppercase);
        run.len() >= 3
            && is_one_case
            && run.iter().filter(|letter| is_vowel(letter)).count() * 5 >= run.len()
            && run.split(is_vowel).all(|consonants| consonants.len() <= 4)
            && run.iter().any(|letter| !letter.is_ascii_hexdigit())
    };
    let in_words: usize = value.chunk_by(continues).filter(is_word).map(<[u8]>::len).sum();
    in_words * 5 >= value.iter().filter(|byte| byte.is_ascii_alphanumeric()).count() * 4
}

/// Whether it stands for a value that is filled in later.
pub(super) fn is_reference(value: &[u8]) -> bool {
    let text = String::from_utf8_lossy(value);
    // A long draw from an alphabet with symbols has these marks by chance.
    if value.len() >= 40
        && entropy(value) > 4.3
        && !text.contains(['{', '<'])
        && !text.starts_with("$2")
        && !text.starts_with("$argon")
        && !is_prose(value)
    {
        return false;
    }
    text.starts_with(['$', '%', '<', '{', '[', '(', '@', ':'])
        || ["${", "{{", "#{", "%(", "%s", "$(", "<%", "{}", "...", "…"]
            .iter()
            .any(|mark| text.contains(mark))
}

/// Whether it is not a part of a longer word, or of encoded data.
pub(super) fn stands_alone(content: &[u8], bytes: &Range<usize>) -> bool {
    let (before, after) = (&content[..bytes.start], &content[bytes.end..]);
    let follows_escape = matches!(before, [.., b'\\', b'n' | b't'] | [.., b'%', _, _]);
    (follows_escape
        || before.last().is_none_or(|byte| !byte.is_ascii_alphanumeric() && *byte != b'+'))
        && after.first().is_none_or(|byte| !byte.is_ascii_alphanumeric() && *byte != b'+')
}

/// Every provider's secret has a run this long with no space, quote or bracket in it.
pub(super) fn has_long_word(line: &[u8]) -> bool {
    line.split(|byte| b" \t\"'()<>,".contains(byte)).any(|word| word.len() >= 16)
}
