//! Takes npm's changes into a lockfile without taking on its present-day style.

use serde::Serialize;
use serde_json::{Map, Value};

/// `own` with what npm changed between `before` and `after`.
pub(super) fn merge(own: &Value, before: &Value, after: &Value) -> Value {
    let (Value::Object(own), Value::Object(old), Value::Object(new)) = (own, before, after) else {
        return if before == after { own } else { after }.clone();
    };
    if old.get("version").is_some_and(Value::is_string) && old.get("version") != new.get("version")
    {
        let mut entry = new.clone();
        // Version 1 nests other packages inside this one.
        if let (Some(Value::Object(nested)), Some(own), Some(old)) =
            (new.get("dependencies"), own.get("dependencies"), old.get("dependencies"))
            && nested.values().all(Value::is_object)
        {
            entry.insert("dependencies".to_owned(), merge(own, old, &new["dependencies"]));
        }
        return entry.into();
    }
    let mut merged: Vec<(String, Value)> = Vec::new();
    for (key, value) in own {
        match (old.get(key), new.get(key)) {
            (Some(_), None) => {}
            (None, None) => merged.push((key.clone(), value.clone())),
            (old, Some(new)) => {
                merged.push((key.clone(), merge(value, old.unwrap_or(&Value::Null), new)))
            }
        }
    }
    let mut next = 0;
    for (key, value) in new {
        if own.contains_key(key) {
            let from_here =
                merged[next..].iter().position(|(known, _)| known == key).map(|place| next + place);
            next = from_here.map_or(next, |place| place + 1);
        } else if old.get(key) != Some(value) {
            merged.insert(next, (key.clone(), value.clone()));
            next += 1;
        }
    }
    merged.into_iter().collect::<Map<_, _>>().into()
}

/// Drops `field` from every package entry.
pub(super) fn remove_field(value: &mut Value, field: &str) {
    if let Value::Object(object) = value {
        if object.get("version").is_some_and(Value::is_string) {
            object.shift_remove(field);
        }
        object.values_mut().for_each(|child| remove_field(child, field));
    }
}

/// JSON with the indentation and final newline of `like`.
pub(super) fn render(value: &Value, like: &str) -> String {
    let second_line = like.trim().lines().nth(1);
    let mut text = match second_line.map(|line| &line[..line.len() - line.trim_start().len()]) {
        Some(indent) => {
            let formatter = serde_json::ser::PrettyFormatter::with_indent(indent.as_bytes());
            let mut serializer = serde_json::Serializer::with_formatter(Vec::new(), formatter);
            let _ = value.serialize(&mut serializer);
            String::from_utf8_lossy(&serializer.into_inner()).into_owned()
        }
        None => value.to_string(),
    };
    text.insert_str(0, &like[..like.len() - like.trim_start().len()]);
    text + &like[like.trim_end().len()..]
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_what_the_upgrade_changed_is_taken() {
        let own = json!({"a": {"version": "1"}, "c": {"version": "1", "dev": true}, "d": {"version": "1"}, "stale": {}});
        let before = json!({"a": {"version": "1"}, "c": {"version": "1", "dev": true, "license": "X"}, "d": {"version": "1"}, "peer": {}});
        let after = json!({"a": {"version": "2"}, "b": {"version": "1"}, "c": {"version": "1", "license": "X"}, "peer": {}});
        let expected = json!({"a": {"version": "2"}, "b": {"version": "1"}, "c": {"version": "1"}, "stale": {}});
        assert_eq!(merge(&own, &before, &after).to_string(), expected.to_string());
    }

    #[test]
    fn layout_is_kept() {
        for text in
            ["{\n\t\"a\": {\n\t\t\"b\": 1\n\t}\n}", "{\n    \"a\": {}\n}\n\n", "{\"a\":1}\n"]
        {
            assert_eq!(render(&serde_json::from_str(text).unwrap(), text), text);
        }
    }
}
