//! Each ecosystem's order against upstream's comparisons.

use std::fs;

use nightmend_core::Ecosystem;
use nightmend_ecosystems::READERS;

use super::corpus;

/// Where we order otherwise.
const DELIBERATE: [&str; 6] = [
    // Upstream also has `2.9.0.RC1 < 2.9.0 < 2.9.0-1`. No total order holds such a cycle.
    "2.9.0-1 < 2.9.0.RC1",
    "1.0.0-gradle-rework-beta3 < 1.0.0.RC7-3",
    "1.1.0-01-glassfish < 1.1.0.Beta1",
    // Composer knows these words in capitals too; bare PHP does not.
    "v1.9.0-ALPHA.1 = v1.9.0-BETA.1",
    "v1.9.0-BETA.1 < v1.9.0-ALPHA.2",
    "v1.9.0-ALPHA.2 = v1.9.0-BETA.2",
];

fn ecosystem_of(file: &str) -> Ecosystem {
    let name = file.split('-').next().unwrap().replace("semver", "npm");
    *Ecosystem::ALL.iter().find(|known| known.to_string().eq_ignore_ascii_case(&name)).expect(file)
}

/// What upstream orders, and we say is not a version.
fn is_refused_on_purpose(ecosystem: Ecosystem, text: &str) -> bool {
    // Words and branches, such as `trunk`.
    !text.contains(|c: char| c.is_ascii_digit())
        || match ecosystem {
            // Neither npm nor Cargo accepts numbers past 64 bits, or a fourth number.
            Ecosystem::Npm => text.contains(&"9".repeat(20)) || text.contains("1.1.3.4.5"),
            // PHP's `#` equals every number, which no total order can do.
            Ecosystem::Packagist => text.contains('#'),
            _ => false,
        }
}

#[test]
fn versions_are_ordered_as_upstream_orders_them() {
    let mut wrong = Vec::new();
    for file in corpus("versions").read_dir().unwrap().map(Result::unwrap) {
        let ecosystem = ecosystem_of(file.file_name().to_str().unwrap());
        let text = fs::read_to_string(file.path()).unwrap();
        for line in
            text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with(['#', '/']))
        {
            let [a, sign, b] = line.split_whitespace().collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            let parse = |text| READERS.of(ecosystem).version(text).ok_or(text);
            match parse(a).and_then(|a| Ok(a.cmp(&parse(b)?))) {
                Ok(order) if ["<", "=", ">"][(order as i8 + 1) as usize] == sign => {}
                Ok(_) if DELIBERATE.contains(&line) => {}
                Err(text) if is_refused_on_purpose(ecosystem, text) => {}
                outcome => wrong.push(format!("{ecosystem}: {line} {outcome:?}")),
            }
        }
    }
    assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong.join("\n"));
}
