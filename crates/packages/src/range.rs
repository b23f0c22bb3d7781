//! Ranges of versions that several ecosystems write alike.

use crate::pattern;

/// Where a range starts, in any of the usual notations; `None` if it is open below.
pub fn lowest(range: &str) -> Option<Vec<u64>> {
    let start = |alternative: &str| {
        let clauses =
            pattern!(r"([<>=!~^]*| - )\s*v?(\d+(?:\.\d+)*)[\w.*+]*").captures_iter(alternative);
        let lower = clauses.filter(|found| !found[1].contains(['<', '!', '-']));
        let numbers = |text: &str| text.split('.').map_while(|part| part.parse().ok()).collect();
        lower.map(|found| -> Vec<u64> { numbers(&found[2]) }).max()
    };
    range.split("||").map(start).min().flatten()
}

/// With carets, tildes, stars and `||`. A tag or a URL in place of a range admits nothing.
pub fn admits(range: &str, version: &str) -> bool {
    let range = if matches!(range.trim(), "" | "latest") { "*" } else { range };
    let parsed =
        nodejs_semver::Range::parse(range).ok().zip(nodejs_semver::Version::parse(version).ok());
    parsed.is_some_and(|(range, version)| range.satisfies(&version))
}
