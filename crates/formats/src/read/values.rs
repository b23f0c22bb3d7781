//! Lenient reads of one record: what is missing or of another type reads as empty.

use serde_json::Value;

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A list's items or a lone value, since XML cannot tell them apart.
pub fn one_or_many(value: &Value) -> impl Iterator<Item = &Value> {
    match value {
        Value::Array(list) => list.iter(),
        Value::Null => [].iter(),
        lone => std::slice::from_ref(lone).iter(),
    }
}

/// A string, or the text of an XML element that also has attributes or children.
pub fn text(value: &Value) -> &str {
    value.as_str().or(value["#text"].as_str()).unwrap_or_default()
}

/// A string, or each string of a list.
pub fn texts(value: &Value) -> impl Iterator<Item = &str> {
    one_or_many(value).map(text).filter(|text| !text.is_empty())
}

/// The same field of each item.
pub fn each_text<'a>(list: &'a Value, field: &'a str) -> impl Iterator<Item = &'a str> {
    one_or_many(list).flat_map(move |item| texts(&item[field]))
}

/// The first text that is not blank.
pub fn first<'a>(values: impl IntoIterator<Item = &'a Value>) -> &'a str {
    values.into_iter().map(text).find(|text| !text.trim().is_empty()).unwrap_or_default()
}

pub fn filled(text: &str) -> Option<String> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(str::to_owned)
}

/// A number, also in quotes, with a decimal comma or as a percentage.
pub fn number(value: &Value) -> Option<f64> {
    let written = || text(value).trim_end_matches('%').trim().replace(',', ".").parse().ok();
    value.as_f64().or_else(written).filter(|number: &f64| number.is_finite())
}

pub fn whole<T: TryFrom<u64>>(value: &Value) -> Option<T> {
    let number = number(value).filter(|number| *number >= 0.0 && number.fract() == 0.0)?;
    T::try_from(number as u64).ok()
}

/// An id that some versions of a tool write as a number.
pub fn label(value: &Value) -> String {
    value.as_number().map_or_else(|| text(value).trim().to_owned(), ToString::to_string)
}

/// "dismissed: tolerable risk", from a state and the reason for it, if there is one.
pub fn because(state: &str, reason: &str) -> String {
    let state = state.to_lowercase().replace('_', " ");
    match reason.trim() {
        "" => state,
        reason if reason.contains(' ') => format!("{state}: {reason}"),
        word => format!("{state}: {}", word.to_lowercase().replace('_', " ")),
    }
}
