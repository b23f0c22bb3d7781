//! The nine collections, from a stored graph or from Neo4j, and the findings in them.

mod certificates;
mod collections;
mod export;
mod findings;
mod neo4j;
mod reported;
mod walk;

use std::net::IpAddr;

use serde_json::Value;

pub use collections::collect;
pub use export::read_export;
pub use findings::{Sighted, findings, intel};
pub use neo4j::Neo4j;
pub use reported::of_reports;
pub use walk::Walk;

/// Whether it is an address that the internet can reach.
pub(crate) fn is_public(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse().map(|address: IpAddr| address.to_canonical()) {
        Ok(IpAddr::V4(ip)) => {
            let is_carriers = matches!(ip.octets(), [100, 64..=127, ..]);
            !(ip.is_private()
                || ip.is_loopback()
                || ip.is_link_local()
                || ip.is_unspecified()
                || is_carriers)
        }
        Ok(IpAddr::V6(ip)) => {
            !(ip.is_loopback()
                || ip.is_unique_local()
                || ip.is_unicast_link_local()
                || ip.is_unspecified())
        }
        Err(_) => false,
    }
}

/// A value that is not blank, as text.
fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// Writers store numbers as text too.
fn number(value: &Value) -> Option<f64> {
    text(value)?.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

fn is_true(value: &Value) -> bool {
    *value == true || value.as_str().is_some_and(|word| word.eq_ignore_ascii_case("true"))
}

/// A list's items, or else the value itself.
fn items(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(if value.is_null() { &[] } else { std::slice::from_ref(value) }, Vec::as_slice)
}
