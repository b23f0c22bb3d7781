//! Providers constrain replies only to a subset of JSON Schema.

use serde_json::Value;

/// Claude refuses a schema with any of these.
const BOUNDS: [&str; 10] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
];

fn visit(schema: &mut Value, change: &mut dyn FnMut(&mut serde_json::Map<String, Value>)) {
    let Some(fields) = schema.as_object_mut() else { return };
    change(fields);
    for (keyword, inner) in fields {
        match (keyword.as_str(), inner) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(|schema| visit(schema, change));
            }
            ("anyOf" | "allOf" | "oneOf", Value::Array(listed)) => {
                listed.iter_mut().for_each(|schema| visit(schema, change));
            }
            ("items", schema) => visit(schema, change),
            _ => {}
        }
    }
}

/// With no room for unnamed properties; and whether it requires all that it names, as OpenAI's
/// strict mode needs.
pub fn closed(schema: &Value) -> (Value, bool) {
    let (mut schema, mut strict) = (schema.clone(), true);
    visit(&mut schema, &mut |fields| {
        let Some(Value::Object(properties)) = fields.get("properties") else { return };
        let required = fields.get("required").and_then(Value::as_array);
        strict &= properties.keys().all(|name| required.into_iter().flatten().any(|r| r == name));
        strict &= *fields.entry("additionalProperties").or_insert(false.into()) == false;
    });
    (schema, strict)
}

/// Closed, and with its bounds moved into descriptions.
pub fn unbounded(schema: &Value) -> Value {
    let (mut schema, _) = closed(schema);
    visit(&mut schema, &mut |fields| {
        for keyword in BOUNDS {
            let Some(bound) = fields.shift_remove(keyword) else { continue };
            let before = fields.get("description").map_or("", super::text);
            let description = format!("{before} ({keyword}: {bound})");
            fields.insert("description".into(), description.trim().into());
        }
    });
    schema
}
