//! Ids of advisories and weaknesses, wherever a tool has put them.

use serde_json::Value;

use super::values::{label, one_or_many};

/// One spelling, since tools differ in letter case.
pub fn normalized(id: &str) -> String {
    advisories(id).next().filter(|found| found.len() == id.len()).unwrap_or_else(|| id.to_owned())
}

/// Every CVE and GHSA id in a text or a link.
pub fn advisories(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter_map(|word| {
        let (scheme, rest) = word.split_once('-')?;
        let mut parts = rest.split('-');
        if scheme.eq_ignore_ascii_case("CVE") {
            let mut digits = || parts.next().filter(|part| part.parse::<u64>().is_ok());
            Some(format!("CVE-{}-{}", digits()?, digits()?))
        } else if scheme.eq_ignore_ascii_case("GHSA") {
            let mut four = || parts.next().filter(|part| part.len() == 4).map(str::to_lowercase);
            Some(format!("GHSA-{}-{}-{}", four()?, four()?, four()?))
        } else {
            None
        }
    })
}

pub fn cwes(text: &str) -> Vec<String> {
    let number = |after: &str| after.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    let text = text.to_ascii_uppercase();
    let numbers = text.split("CWE-").skip(1).filter_map(number);
    numbers.filter(|number: &u32| *number > 0).map(|number| format!("CWE-{number}")).collect()
}

/// For tools that give a weakness as its bare number.
pub fn numbered_cwes(numbers: &Value) -> impl Iterator<Item = String> {
    one_or_many(numbers).map(|number| format!("CWE-{}", label(number)))
}
