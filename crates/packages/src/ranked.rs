//! Versions as lists of ranked parts. Lists compare part by part, so every such order is total.

/// The rank of the part that ends a release. Whatever ranks lower marks a prerelease.
pub const RELEASE: i8 = 0;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    pub rank: i8,
    /// With this first, numbers of any size compare as text.
    digits: usize,
    text: Box<str>,
}

impl Part {
    pub fn mark(rank: i8) -> Self {
        Self::word(rank, "")
    }

    pub fn word(rank: i8, word: &str) -> Self {
        Self { rank, digits: 0, text: word.into() }
    }

    pub fn number(rank: i8, digits: &str) -> Self {
        let digits = digits.trim_start_matches('0');
        Self { rank, digits: digits.len(), text: digits.into() }
    }
}

pub fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Cuts wherever digits meet anything else.
pub fn runs(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let numeric = text.bytes().next()?.is_ascii_digit();
        let end = text.find(|c: char| c.is_ascii_digit() != numeric).unwrap_or(text.len());
        let run;
        (run, text) = text.split_at(end);
        Some(run)
    })
}

/// Drops the zeros at the end, among numbers of these ranks.
pub fn trim_zeros(parts: &mut Vec<Part>, ranks: &[i8]) {
    while parts.pop_if(|last| ranks.contains(&last.rank) && last.digits == 0).is_some() {}
}
