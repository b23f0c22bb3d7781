//! A repository's own word that some findings are not work.

use nightmend_core::Justification;
use serde::{Deserialize, Deserializer, Serialize};

/// Covers the findings that meet all of its conditions.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suppression {
    /// A rule's or an advisory's id, or an alias.
    pub rule: Option<String>,
    pub fingerprint: Option<String>,
    pub package: Option<String>,
    /// A file, a folder or a glob, from the folder of the file that says so.
    pub path: Option<String>,
    pub reason: String,
    /// Its last day, in UTC.
    #[serde(default, deserialize_with = "day")]
    pub expires: Option<String>,
    pub justification: Option<Justification>,
}

impl Suppression {
    pub(crate) fn check(&self) -> Result<(), &'static str> {
        let conditions = [&self.rule, &self.fingerprint, &self.package, &self.path];
        if self.reason.trim().is_empty() {
            Err("a suppression's `reason` is empty; say why")
        } else if conditions.iter().all(|condition| condition.is_none()) {
            Err("a suppression needs a `rule`, `fingerprint`, `package` or `path`")
        } else {
            Ok(())
        }
    }
}

/// People write TOML's dates both bare and quoted.
fn day<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    if !input.is_human_readable() {
        return Option::deserialize(input);
    }
    let written = match toml::Value::deserialize(input)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    let day = written.parse::<jiff::civil::Date>();
    day.map(|day| Some(day.to_string()))
        .map_err(|_| serde::de::Error::custom("`expires` is a date such as 2031-05-17"))
}
