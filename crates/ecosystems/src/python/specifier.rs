//! Widening a version specifier, in PEP 440's or Poetry's syntax, just enough to admit a version.

use nightmend_packages::{Version, pattern};

/// The specifier rewritten to admit `version`; `None` if it does already.
pub(super) fn widen(specifier: &str, version: &Version) -> Option<String> {
    if allows(specifier, version) {
        return None;
    }
    // Of several alternatives, the last is the newest.
    let (kept, last) = specifier.split_at(specifier.rfind('|').map_or(0, |bar| bar + 1));
    let widened = clause().replace_all(last, |found: &regex::Captures| {
        let (operator, gap, bound) =
            (found.get(1).map_or("", |m| m.as_str()), &found[2], &found[3]);
        let places = bound.trim_end_matches(".*").split('.').count();
        let [major, minor, patch] = version.numbers();
        let first = |places: usize| {
            [major, minor, patch].map(|n| n.to_string())[..places.clamp(1, 3)].join(".")
        };
        let bound = match operator {
            _ if fits(found, version) || operator == "!=" => bound.to_owned(),
            "<" if major == 0 || bound.split('.').nth(1).is_some_and(|minor| minor != "0") => {
                format!("{major}.{}", minor + 1)
            }
            "<" => format!("{}{}", major + 1, ".0".repeat(places.min(3) - 1)),
            "~=" => first(places),
            _ if bound.ends_with(".*") => format!("{}.*", first(places)),
            _ => version.to_string(),
        };
        format!("{operator}{gap}{bound}")
    });
    (widened != last).then(|| format!("{kept}{widened}"))
}

pub(crate) fn allows(specifier: &str, version: &Version) -> bool {
    specifier
        .split('|')
        .filter(|one| !one.trim().is_empty())
        .any(|one| clause().captures_iter(one).all(|found| fits(&found, version)))
}

fn clause() -> &'static regex::Regex {
    pattern!(r"(===|==|~=|!=|<=|>=|[<>^~=])?(\s*)(\d[\w.*!+]*)")
}

fn fits(clause: &regex::Captures, version: &Version) -> bool {
    admits(clause.get(1).map_or("", |m| m.as_str()), &clause[3], version)
}

fn admits(operator: &str, bound: &str, version: &Version) -> bool {
    let pep440 = |specifier: String| {
        let specifier = specifier.parse::<pep440_rs::VersionSpecifier>();
        specifier
            .ok()
            .zip(version.pep440())
            .is_none_or(|(specifier, version)| specifier.contains(version))
    };
    let parts: Vec<&str> = bound.split('.').collect();
    let fixed = match operator {
        "^" => parts.iter().position(|part| *part != "0").map_or(parts.len(), |first| first + 1),
        "~" => parts.len().min(2),
        "" | "=" => return pep440(format!("=={bound}")),
        _ => return pep440(format!("{operator}{bound}")),
    };
    pep440(format!(">={bound}")) && pep440(format!("=={}.*", parts[..fixed].join(".")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_clause_in_the_way_changes() {
        for (specifier, version, expected) in [
            ("==1.2.0", "1.2.5", Some("==1.2.5")),
            (">= 1.0, < 2.0", "2.3.1", Some(">= 1.0, < 3.0")),
            (">=3.2,<3.3", "4.2.16", Some(">=3.2,<4.3")),
            (">=0.20,<0.36", "0.40.0", Some(">=0.20,<0.41")),
            ("~=1.4", "2.1.3", Some("~=2.1")),
            ("==1.*", "2.1.3", Some("==2.*")),
            ("^0.27.0", "0.40.0", Some("^0.40.0")),
            ("~1.2", "1.3.1", Some("~1.3.1")),
            ("1.2.0", "1.2.5", Some("1.2.5")),
            ("^1.0 || ^2.0", "3.0.1", Some("^1.0 || ^3.0.1")),
            ("^1.0 || ^2.0", "1.5", None),
            ("^1.2", "1.9", None),
            (">=1", "9", None),
            ("*", "9", None),
            ("", "9", None),
        ] {
            let widened = widen(specifier, &super::super::version(version).unwrap());
            assert_eq!(widened.as_deref(), expected, "{specifier}");
        }
    }
}
