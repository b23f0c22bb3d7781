//! Keeps resolvers off malware, since they run a package's code to learn what it needs.

use std::collections::BTreeMap;

use nightmend_core::{Ecosystem, Fault};
use nightmend_testenv::TestEnv;

/// For each package that has malicious versions, a specifier that leaves them out.
pub(super) async fn of<'a>(env: &TestEnv<'a>) -> Result<&'a BTreeMap<String, String>, Fault> {
    static NONE: BTreeMap<String, String> = BTreeMap::new();
    let Some(blocklist) = env.blocklist else { return Ok(&NONE) };
    blocklist.constraints(Ecosystem::PyPi).await
}

/// A resolver's complaint shows such a constraint, but not where it came from.
pub(super) async fn explain(env: &TestEnv<'_>, complaint: String) -> Result<String, Fault> {
    let constraints = of(env).await?;
    let mut words = complaint.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    let is_shown = |name: &&str| {
        constraints.contains_key(*name)
            && ["<", ">", "=", "!"].iter().any(|sign| complaint.contains(&format!("{name}{sign}")))
    };
    Ok(match words.find(is_shown) {
        Some(name) => {
            format!("{name} has malicious versions, which are never installed: {complaint}")
        }
        None => complaint,
    })
}
