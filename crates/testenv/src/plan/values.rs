//! YAML and shell text as plain values.

use std::collections::BTreeMap;

use nightmend_core::paths;
use serde_json::Value;

const MAX_SCRIPT_LEN: usize = 16 * 1024;

pub type Variables = BTreeMap<String, String>;

/// A YAML scalar as a shell would get it.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// A list's items, or a lone value.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .filter(|item| !item.is_null())
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub fn folder_below(folder: &str, relative: &str) -> String {
    paths::resolve(folder, relative).unwrap_or_else(|| folder.to_owned())
}

/// Nothing if the text would grow past all reason, as one that is made to can.
pub fn substitute(
    pattern: &regex::Regex,
    text: &str,
    mut value: impl FnMut(&regex::Captures) -> String,
) -> String {
    let mut size = text.len();
    let bounded = |found: &regex::Captures| {
        let value = if size > MAX_SCRIPT_LEN { String::new() } else { value(found) };
        size += value.len();
        value
    };
    let done = pattern.replace_all(text, bounded).into_owned();
    if size > MAX_SCRIPT_LEN { String::new() } else { done }
}

/// The workspace's folder that holds the repository.
pub const CHECKOUT: &str = "repo";
