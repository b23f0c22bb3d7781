//! The environment variables that a patch reads in place of hard-coded secrets. A sandbox has no
//! secrets, so the tests get a placeholder in each.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::scope::Change;

const HARD_CODED: [&str; 2] = ["CWE-798", "CWE-321"];

/// The name, and then its default if it has one.
static READ: LazyLock<Regex> = LazyLock::new(|| {
    let read = r#"(?:environ(?:\.get\(|\[)|(?i:getenv|GetEnvironmentVariable)\(|ENV(?:\.fetch\(|\[)|process\.env[.\[])["']?([A-Z][A-Z0-9_]+)["']?(\s*,\s*["'\d]|[\])]?\s*(?:\|\||\?\?|or\b))?"#;
    Regex::new(read).expect("a valid pattern")
});

pub(crate) fn introduced(change: &Change<'_>) -> Vec<String> {
    let moves_secret = change
        .claimed
        .iter()
        .flat_map(|finding| &finding.cwes)
        .any(|cwe| HARD_CODED.contains(&cwe.as_str()));
    let mut new = BTreeSet::new();
    for file in change.files.iter().filter(|_| moves_secret) {
        let names = |text: String| {
            READ.captures_iter(&text)
                .filter(|read| read.get(2).is_none())
                .map(|read| read[1].to_owned())
                .collect::<BTreeSet<_>>()
        };
        let [before, after] = change.texts(&file.path).map(names);
        new.extend(after.difference(&before).cloned());
    }
    // These would change how the tests themselves run.
    let steers = |name: &String| {
        let own = nightmend_ecosystems::all().flat_map(|one| one.guarded().variables);
        name == "PATH"
            || name == "HOME"
            || own.chain(&["LD_", "NIGHTMEND"]).any(|start| name.starts_with(start))
    };
    new.into_iter().filter(|name| !steers(name)).collect()
}
