//! One small set of libraries and advisories, the same in every ecosystem, with a case of each
//! thing that makes an upgrade hard.

use serde_json::{Value, json};

use crate::packages::Package;

pub const fn package(name: &'static str, version: &'static str) -> Package {
    Package {
        name,
        version,
        answer: 1,
        needs: &[],
        yanked: false,
        relays: false,
        days_old: None,
        runtime: None,
    }
}

/// What was published when the fixtures locked their versions.
pub(crate) const OLD: &[Package] = &[
    package("plain", "1.0.0"),
    package("brittle", "1.0.0"),
    Package { needs: &[("child", "1.0.0", "1.1.0")], ..package("parent", "1.0.0") },
    Package { needs: &[("sibling", "1.0.0", "2.0.0")], ..package("child", "1.0.0") },
    package("sibling", "1.0.0"),
    package("left", "1.0.0"),
    package("right", "1.0.0"),
    Package { needs: &[("plain", "1.0.0", "1.0.1")], ..package("stuck", "1.0.0") },
    package("bystander", "1.0.0"),
];

pub(crate) const NEW: &[Package] = &[
    // The named fix was yanked and the next is a prerelease, so 1.0.4 is the lowest that will do.
    package("plain", "1.0.1"),
    Package { yanked: true, ..package("plain", "1.0.2") },
    package("plain", "1.0.3-rc.1"),
    package("plain", "1.0.4"),
    package("plain", "1.1.0"),
    // Only a breaking version clears both of its advisories.
    package("brittle", "1.1.0"),
    Package { answer: 2, ..package("brittle", "2.0.0") },
    // The fixed child needs a newer parent, a newer sibling and a new package.
    Package { needs: &[("child", "1.0.0", "1.1.0")], ..package("parent", "1.0.1") },
    Package { needs: &[("child", "1.1.0", "2.0.0")], ..package("parent", "1.1.0") },
    Package { needs: &[("child", "1.1.0", "2.0.0")], ..package("parent", "1.2.0") },
    Package {
        needs: &[("sibling", "1.1.0", "2.0.0"), ("fresh", "1.0.0", "2.0.0")],
        ..package("child", "1.1.0")
    },
    Package { needs: &[("sibling", "1.1.0", "2.0.0")], ..package("child", "1.2.0") },
    package("sibling", "1.1.0"),
    package("fresh", "1.0.0"),
    // They work only in step, and no metadata says so.
    Package { answer: 2, ..package("left", "1.1.0") },
    Package { answer: 2, ..package("right", "1.1.0") },
    package("bystander", "1.1.0"),
];

/// 7.5, 9.8 and 5.3.
const HIGH: &str = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H";
const CRITICAL: &str = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H";
const MEDIUM: &str = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:L";

pub(crate) const EXPLOITED: &str = "CVE-2099-0004";

pub(crate) fn advisories() -> Vec<Value> {
    let fixed = [
        ("plain", "1.0.2", HIGH),
        ("brittle", "1.1.0", MEDIUM),
        ("brittle", "2.0.0", CRITICAL),
        ("child", "1.1.0", MEDIUM),
        ("left", "1.1.0", HIGH),
        ("right", "1.1.0", MEDIUM),
    ];
    let numbered = (1..).zip(fixed);
    numbered
        .map(|(n, (name, fix, vector))| {
            advisory(n, name, json!([{"introduced": "0"}, {"fixed": fix}]), vector)
        })
        .collect()
}

pub(crate) fn advisory(number: u32, name: &str, events: Value, vector: &str) -> Value {
    let module = format!("{}/{name}", crate::go_proxy::HOST);
    let affected = [("PyPI", name), ("npm", name), ("crates.io", name), ("Go", &module)]
        .map(|(ecosystem, name)| json!({"package": {"ecosystem": ecosystem, "name": name}, "ranges": [{"type": "ECOSYSTEM", "events": events}]}));
    json!({
        "id": format!("TEST-{number}"),
        "aliases": [format!("CVE-2099-{number:04}")],
        "summary": format!("A flaw in {name}"),
        "severity": [{"type": "CVSS_V3", "score": vector}],
        "affected": affected,
    })
}
