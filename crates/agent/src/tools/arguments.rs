//! A tool's schema, derived from its type, and its arguments, read against that schema.

use nightmend_core::text::one_line;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::answer::Refusal;

pub(super) trait Arguments: DeserializeOwned + JsonSchema + Send + 'static {}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Arguments for T {}

pub(super) fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    if let Some(fields) = schema.as_object_mut() {
        fields.retain(|name, _| !matches!(name.as_str(), "$schema" | "title"));
        // Some providers refuse number formats that they do not know, such as `uint32`.
        let properties = fields.entry("properties").or_insert(json!({})).as_object_mut();
        properties
            .into_iter()
            .flat_map(|all| all.values_mut())
            .filter_map(Value::as_object_mut)
            .for_each(|one| _ = one.remove("format"));
    }
    schema
}

pub(super) fn invalid(message: impl Into<String>) -> Refusal {
    Refusal::new("invalid_arguments", message)
}

pub(super) fn read<T: Arguments>(text: &str) -> Result<T, Refusal> {
    let text = if text.trim().is_empty() { "{}" } else { text };
    let mut given: Value = serde_json::from_str(text)
        .map_err(|error| invalid(format!("the arguments are not valid JSON: {error}")))?;
    let fields =
        given.as_object_mut().ok_or_else(|| invalid("the arguments must be a JSON object"))?;
    // Models write null for what they mean to leave out.
    fields.retain(|_, value| !value.is_null());
    let schema = schema_of::<T>();
    fields
        .iter()
        .try_for_each(|(name, value)| within_bounds(name, value, &schema["properties"][name]))?;
    serde_path_to_error::deserialize(given).map_err(|error| {
        let (path, cause) = (error.path().to_string(), one_line(&error.inner().to_string(), 300));
        invalid(if path == "." { cause } else { format!("`{}`: {cause}", one_line(&path, 100)) })
    })
}

fn within_bounds(name: &str, value: &Value, schema: &Value) -> Result<(), Refusal> {
    let (size, [least, most], unit) = match value {
        Value::Number(number) => (number.as_f64().unwrap_or_default(), ["minimum", "maximum"], ""),
        Value::String(text) => {
            (text.chars().count() as f64, ["minLength", "maxLength"], " characters")
        }
        Value::Array(items) => (items.len() as f64, ["minItems", "maxItems"], " items"),
        _ => return Ok(()),
    };
    match (schema[least].as_f64(), schema[most].as_f64()) {
        (Some(least), _) if size < least => {
            Err(invalid(format!("`{name}` must be at least {least}{unit}")))
        }
        (_, Some(most)) if size > most => {
            Err(invalid(format!("`{name}` must be at most {most}{unit}")))
        }
        _ => Ok(()),
    }
}

/// A default that both serde and the schema can name.
pub(super) fn number<const N: usize>() -> usize {
    N
}

pub(super) fn root() -> String {
    ".".to_owned()
}
