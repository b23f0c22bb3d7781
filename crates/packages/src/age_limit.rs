//! The dates and ages past which package managers are told to take no release.

use nightmend_core::time::{self, DAY, Millis};
use nightmend_core::wildcard;
use serde_json::Value;

use crate::pattern;
use crate::release::{Obstacle, Release};

pub const MINUTE: Millis = 60_000;
/// A century, so that no stated age can overflow.
const MAX_AGE: f64 = 36_500.0 * DAY as f64;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Bound {
    Date(Millis),
    Age(Millis),
}

#[derive(Debug, Clone)]
pub struct AgeLimit {
    pub bound: Bound,
    /// Such as "`fix.min_release_days`".
    pub source: String,
    /// Patterns for `name` or `name@version`.
    pub exempt: Vec<String>,
    /// The one package that it is about, if it is not about all.
    pub only: Option<String>,
}

impl AgeLimit {
    /// A bare number counts in `unit`s.
    fn new(text: &str, unit: Millis, source: &str) -> Option<Self> {
        let text = text.trim().trim_matches(['"', '\'']);
        let day = time::end_of_day(text).filter(|_| text.len() == "2000-01-01".len());
        let bound = match day.or_else(|| time::parse(text).filter(|_| text.contains(':'))) {
            Some(date) => Bound::Date(date),
            None => Bound::Age(age(text, unit).filter(|age| *age > 0)?),
        };
        Some(Self { bound, source: source.to_owned(), exempt: Vec::new(), only: None })
    }

    pub fn in_days(text: &str, source: &str) -> Option<Self> {
        Self::new(text, DAY, source)
    }

    pub fn is_age(&self) -> bool {
        matches!(self.bound, Bound::Age(_))
    }

    pub fn is_general(&self) -> bool {
        self.only.is_none()
    }

    pub fn moment(&self) -> Millis {
        match self.bound {
            Bound::Date(date) => date,
            Bound::Age(age) => time::now() - age,
        }
    }

    pub fn rules_out(&self, name: &str, release: &Release) -> bool {
        let is_exempt = |pattern: &String| {
            wildcard::matches(pattern, name)
                || wildcard::matches(pattern, &format!("{name}@{}", release.version))
        };
        self.only.as_ref().is_none_or(|only| only == name)
            && !release.came_before(Some(self.moment()))
            && !self.exempt.iter().any(is_exempt)
    }

    pub fn obstacle(&self, subject: &str) -> Obstacle {
        let source = &self.source;
        let reason = match self.bound {
            Bound::Age(_) => format!("{subject} is younger than {source}"),
            Bound::Date(date) => {
                format!("{subject} came after the cut-off of {}, set by {source}", time::day(date))
            }
        };
        Obstacle { reason, is_temporary: self.is_age() }
    }
}

/// `7`, `1 week`, `3d` or `P7DT12H`.
fn age(text: &str, unit: Millis) -> Option<Millis> {
    let text = text.to_ascii_lowercase();
    let mut total = 0.0;
    for part in pattern!(r"(\d+(?:\.\d+)?)\s*(ms|[wdhms])?").captures_iter(&text) {
        let unit = match part.get(2).map_or("", |letter| letter.as_str()) {
            "w" => 7 * DAY,
            "d" => DAY,
            "h" => 60 * MINUTE,
            "m" => MINUTE,
            "s" => 1000,
            "ms" => 1,
            _ => unit,
        };
        total += part[1].parse::<f64>().ok()? * unit as f64;
    }
    Some(total.min(MAX_AGE) as Millis)
}

pub fn scalar(value: &Value) -> String {
    // TOML's own dates arrive as a table of one string.
    let inner = value.as_object().and_then(|table| table.values().next()).unwrap_or(value);
    inner.as_str().map_or_else(|| inner.to_string(), str::to_owned)
}

/// The limit under `key` of a file's table, but for the packages under `exempt`.
pub fn setting(
    table: &Value,
    key: &str,
    unit: Millis,
    exempt: &str,
    file: &str,
) -> Option<AgeLimit> {
    let listed =
        table[exempt].as_array().map_or(std::slice::from_ref(&table[exempt]), Vec::as_slice);
    let names = listed.iter().filter_map(Value::as_str).flat_map(|list| list.split(','));
    let limit = AgeLimit::new(&scalar(table.get(key)?), unit, &format!("`{key}` in {file}"))?;
    Some(AgeLimit { exempt: names.map(|name| name.trim().to_owned()).collect(), ..limit })
}
