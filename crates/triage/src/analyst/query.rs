//! `query_graph`: a filter over rows that are already collected. It has no way to write, or to name a tenant.

use nightmend_core::graph::Collection;
use nightmend_llm::Schema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::AnalystInput;

pub(super) const NAME: &str = "query_graph";
const MAX_ANSWER_LEN: usize = 20_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    collection: Rows,
    #[serde(default, rename = "where")]
    conditions: Option<Vec<Condition>>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Rows {
    Findings,
    Remediations,
    #[serde(untagged)]
    Graph(Collection),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Condition {
    field: String,
    is: Test,
    value: Value,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Test {
    Equal,
    Containing,
    AtLeast,
    AtMost,
}

pub(super) fn schema() -> Schema {
    let names = Vec::from_iter(
        ["findings", "remediations"]
            .into_iter()
            .chain(Collection::ALL.iter().map(|name| name.as_str())),
    );
    let condition = json!({"type": "object", "additionalProperties": false, "required": ["field", "is", "value"], "properties": {
        "field": {"type": "string", "description": "Dots reach into objects and lists, as in cves.cvss"},
        "is": {"type": "string", "enum": ["equal", "containing", "at_least", "at_most"]},
        "value": {"type": "string"},
    }});
    Schema {
        name: NAME.to_owned(),
        description: "Read the rows of one collection of evidence that meet every condition."
            .to_owned(),
        schema: json!({"type": "object", "additionalProperties": false, "required": ["collection"], "properties": {
            "collection": {"type": "string", "enum": names},
            "where": {"type": "array", "items": condition},
            "limit": {"type": "integer", "description": "20 unless given, and 100 at most"},
        }}),
    }
}

pub(super) fn answer(asked: &Arguments, input: AnalystInput) -> String {
    let rows: Box<dyn Iterator<Item = Value>> = match &asked.collection {
        Rows::Findings => Box::new(input.findings.iter().map(|finding| json!(finding))),
        Rows::Remediations => {
            Box::new(input.remediations.iter().map(|remediation| json!(remediation)))
        }
        Rows::Graph(name) => Box::new(input.collections.get(name).into_iter().flatten().cloned()),
    };
    let meets = |row: &Value| {
        asked
            .conditions
            .iter()
            .flatten()
            .take(10)
            .all(|one| one.holds(row, &Vec::from_iter(one.field.split('.').take(8))))
    };
    let (mut shown, mut matching, mut room) = (Vec::new(), 0, MAX_ANSWER_LEN);
    for row in rows.filter(meets) {
        matching += 1;
        // Whole rows only, so that what the model gets is always valid JSON.
        if shown.len() < asked.limit.unwrap_or(20).min(100)
            && let Some(left) = room.checked_sub(row.to_string().len())
        {
            room = left;
            shown.push(row);
        }
    }
    json!({"matching": matching, "shown": shown.len(), "rows": shown}).to_string()
}

impl Condition {
    fn holds(&self, value: &Value, path: &[&str]) -> bool {
        let word = |value: &Value| {
            value.as_str().map_or_else(|| value.to_string(), str::to_owned).to_lowercase()
        };
        match (value, path) {
            (Value::Array(items), _) => items.iter().any(|item| self.holds(item, path)),
            (_, [field, rest @ ..]) => {
                value.get(field).is_some_and(|inner| self.holds(inner, rest))
            }
            (_, []) => {
                let (found, wanted) = (word(value), word(&self.value));
                let numbers = found.parse::<f64>().ok().zip(wanted.parse::<f64>().ok());
                match self.is {
                    Test::Equal => {
                        numbers.map_or(found == wanted, |(found, wanted)| found == wanted)
                    }
                    Test::Containing => found.contains(&wanted),
                    Test::AtLeast => numbers.is_some_and(|(found, wanted)| found >= wanted),
                    Test::AtMost => numbers.is_some_and(|(found, wanted)| found <= wanted),
                }
            }
        }
    }
}
