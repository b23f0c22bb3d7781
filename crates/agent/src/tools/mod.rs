//! The three tool sets. A tool is a type: its fields are the arguments, and its doc comments are
//! what the model is told.

mod arguments;
mod browse;
mod edit;
mod search;
mod symbols;
mod validate;
mod view;

use nightmend_core::text::{head_and_tail, one_line, printable};
use nightmend_core::{Event, EventKind, ToolSet};
use nightmend_llm::{Reply, Schema, ToolCall};
use nightmend_scan::Redaction;
use serde_json::{Value, json};

use self::arguments::{Arguments, read, schema_of};
pub(crate) use self::browse::tree_listing;
pub(crate) use self::edit::MAX_WHOLE_FILES;
pub(crate) use self::view::{Outlines, View};
use crate::Task;
use crate::actions::Action;
use crate::answer::{Answer, Refusal};
use crate::record::{calls_of, text_of};
use crate::state::State;

const FULL: &[Tool] = &[
    reader::<search::Glob>("github_glob"),
    reader::<search::Grep>("github_grep"),
    reader::<browse::Read>("github_read"),
    actor::<edit::Edit>("github_edit"),
    actor::<edit::Write>("github_write"),
    actor::<edit::Bash>("github_bash"),
    reader::<browse::ListDir>("github_list_dir"),
    reader::<symbols::Symbols>("github_symbols"),
    reader::<symbols::FindDefinition>("github_find_definition"),
    reader::<symbols::FindReferences>("github_find_references"),
    reader::<symbols::RepoMap>("github_repo_map"),
    actor::<validate::RunGates>("run_gates"),
    actor::<validate::Submit>(SUBMIT),
    actor::<validate::Reopen>(REOPEN),
];

const STRUCTURED: &[Tool] = &[
    reader::<browse::ShowTree>("show_tree"),
    reader::<browse::ReadFile>("read_file"),
    reader::<search::SearchCode>("search_code"),
    reader::<symbols::InspectRoutes>("inspect_fastapi_routes"),
    actor::<edit::ReplaceText>("replace_text"),
    actor::<edit::ApplyPatch>(PATCH),
    actor::<validate::RunPytest>("run_pytest"),
    actor::<validate::RunRuff>("run_ruff"),
    actor::<edit::ShowDiff>(DIFF),
    actor::<edit::Rollback>(ROLLBACK),
    actor::<validate::Submit>(SUBMIT),
    actor::<validate::Reopen>(REOPEN),
];

/// Not offered as a tool: the whole reply is its arguments.
const WHOLE_FILE: &[Tool] = &[actor::<edit::WholeFiles>("whole_files")];

const PATCH: &str = "apply_patch";
const DIFF: &str = "show_git_diff";
const ROLLBACK: &str = "rollback_changes";
const SUBMIT: &str = "submit_repair";
const REOPEN: &str = "reopen_repair";

pub(crate) type Reading = Box<dyn FnOnce(&View) -> Answer + Send>;

pub(crate) enum Call {
    Read(Reading),
    Act(Action),
}

trait Reads: Arguments {
    fn run(self, view: &View) -> Answer;
}

trait Acts: Arguments {
    fn action(self) -> Result<Action, Refusal>;
}

struct Tool {
    name: &'static str,
    only_reads: bool,
    schema: fn() -> Value,
    parse: fn(&str) -> Result<Call, Refusal>,
}

const fn reader<T: Reads>(name: &'static str) -> Tool {
    let parse =
        |text: &str| read::<T>(text).map(|tool| Call::Read(Box::new(|view| tool.run(view))));
    Tool { name, only_reads: true, schema: schema_of::<T>, parse }
}

const fn actor<T: Acts>(name: &'static str) -> Tool {
    Tool {
        name,
        only_reads: false,
        schema: schema_of::<T>,
        parse: |text| read::<T>(text)?.action().map(Call::Act),
    }
}

impl Tool {
    fn describe(&self) -> Schema {
        let mut schema = (self.schema)();
        let description = schema.as_object_mut().and_then(|fields| fields.remove("description"));
        let description =
            description.as_ref().and_then(Value::as_str).unwrap_or_default().replace('\n', " ");
        Schema { name: self.name.to_owned(), description, schema }
    }

    /// Why it cannot be called now, if it cannot.
    fn obstacle(&self, state: &State) -> Option<Refusal> {
        if state.is_locked() && ![DIFF, SUBMIT, ROLLBACK, REOPEN].contains(&self.name) {
            let message = format!(
                "the repair is verified and locked; call {SUBMIT}, or {REOPEN} if it must change"
            );
            return Some(Refusal::new("repair_ready_locked", message));
        }
        let until = if state.breaker.is_disabled() {
            "for good; use replace_text"
        } else {
            "until you read a file or the diff again"
        };
        (self.name == PATCH && state.breaker.is_open()).then(|| {
            Refusal::new(
                "patch_retry_limit",
                format!("too many patches have failed, so {PATCH} is off {until}"),
            )
        })
    }
}

/// The tools of one run.
pub(crate) struct Toolkit {
    set: ToolSet,
    tools: Vec<&'static Tool>,
    is_diagnosis: bool,
}

impl Toolkit {
    pub fn new(task: &Task<'_>) -> Self {
        let all = match task.tool_set {
            ToolSet::Full => FULL,
            ToolSet::Structured => STRUCTURED,
            ToolSet::WholeFile => WHOLE_FILE,
        };
        let is_diagnosis = task.is_diagnosis();
        Self {
            set: task.tool_set,
            tools: all.iter().filter(|tool| tool.only_reads || !is_diagnosis).collect(),
            is_diagnosis,
        }
    }

    fn in_reply(&self) -> Option<&Tool> {
        self.tools.first().copied().filter(|_| self.set == ToolSet::WholeFile)
    }

    pub fn schemas(&self) -> Vec<Schema> {
        self.tools
            .iter()
            .filter(|_| self.in_reply().is_none())
            .map(|tool| tool.describe())
            .collect()
    }

    pub fn output(&self) -> Option<Schema> {
        self.in_reply().map(Tool::describe)
    }

    pub fn calls(&self, reply: &Reply) -> Vec<ToolCall> {
        let Some(tool) = self.in_reply() else { return calls_of(reply).cloned().collect() };
        // A server that ignores the schema lets its model wrap the object in words or a fence.
        let text = text_of(reply);
        let object =
            text.find('{').zip(text.rfind('}')).and_then(|(first, last)| text.get(first..=last));
        vec![ToolCall {
            id: String::new(),
            name: tool.name.to_owned(),
            arguments: object.unwrap_or(&text).to_owned(),
        }]
    }

    fn find(&self, call: &ToolCall) -> Option<&Tool> {
        self.tools.iter().copied().find(|tool| tool.name == call.name)
    }

    pub fn only_reads(&self, call: &ToolCall) -> bool {
        self.find(call).is_some_and(|tool| tool.only_reads)
    }

    pub fn parse(&self, call: &ToolCall, state: &State) -> Result<Call, Refusal> {
        let Some(tool) = self.find(call) else {
            let known: Vec<&str> = self.tools.iter().map(|tool| tool.name).collect();
            return Err(Refusal::new(
                "unknown_tool",
                format!(
                    "there is no tool `{}`; there are: {}",
                    one_line(&call.name, 60),
                    known.join(", ")
                ),
            ));
        };
        tool.obstacle(state).map_or_else(|| (tool.parse)(&call.arguments), Err)
    }

    pub fn card(&self, state: &State) -> String {
        let is_ready = state.missing().is_empty();
        let is_valid = |tool: &&&Tool| {
            tool.obstacle(state).is_none() && (is_ready || ![SUBMIT, REOPEN].contains(&tool.name))
        };
        let valid: Vec<&str> = self.tools.iter().filter(is_valid).map(|tool| tool.name).collect();
        if self.is_diagnosis { String::new() } else { state.card(&valid) }
    }

    /// In the shape that the set's own system gave its results.
    pub fn render(&self, call: &ToolCall, answer: &Answer) -> String {
        match (self.set, answer) {
            (ToolSet::Structured, _) => {
                let (output, code) = answer.as_ref().map_or_else(
                    |refusal| (&refusal.message, Some(refusal.code)),
                    |said| (&said.text, None),
                );
                json!({"tool_name": call.name, "ok": answer.is_ok(), "output": output, "error_code": code, "metadata": {}}).to_string()
            }
            (_, Ok(said)) => said.text.clone(),
            (_, Err(refusal)) => format!("Error ({}): {}", refusal.code, refusal.message),
        }
    }

    pub fn thinking_event(&self, reply: &Reply) -> Option<Event> {
        let thought = printable(&head_and_tail(text_of(reply).trim(), 10_000));
        let mut payload = json!({"thought": thought});
        if !self.calls(reply).is_empty() && self.in_reply().is_none() {
            payload["description"] = one_line(&thought, 200).into();
        }
        (!thought.is_empty()).then(|| Event::new(EventKind::Thinking, payload))
    }

    pub fn start_event(call: &ToolCall) -> Event {
        let (name, given) = (
            one_line(&call.name, 60),
            serde_json::from_str::<Value>(&call.arguments).unwrap_or_default(),
        );
        let brief = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| one_line(&value.to_string(), 200), |text| one_line(text, 200))
        };
        let arguments: serde_json::Map<_, _> = given
            .as_object()
            .into_iter()
            .flatten()
            .take(20)
            .map(|(key, value)| (one_line(key, 60), brief(value).into()))
            .collect();
        let subject = ["file_path", "symbol", "pattern", "query", "command", "scope", "path"]
            .iter()
            .find_map(|key| given.get(key))
            .map(brief);
        let description = format!("  {name} {}", one_line(&subject.unwrap_or_default(), 80));
        Event::new(
            EventKind::ToolStart,
            json!({"tool_name": name, "tool_args": arguments, "description": description.trim_end()}),
        )
    }

    pub fn complete_event(call: &ToolCall, answer: &Answer, redaction: &Redaction) -> Event {
        let text = answer.as_ref().map_or_else(
            |refusal| format!("{}: {}", refusal.code, refusal.message),
            |said| said.text.clone(),
        );
        let text = redaction.hide(&text);
        let mut payload = json!({"tool_name": one_line(&call.name, 60), "success": answer.is_ok(), "output_summary": one_line(&text, 500)});
        if answer.is_err() {
            payload["description"] = format!("    {}", one_line(&text, 160)).into();
        }
        Event::new(EventKind::ToolComplete, payload)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tool_says_what_it_does_and_takes_an_object() {
        for tool in FULL.iter().chain(STRUCTURED).chain(WHOLE_FILE) {
            let Schema { description, schema, .. } = tool.describe();
            assert!(
                description.len() > 20
                    && schema["type"] == "object"
                    && schema["properties"].is_object(),
                "{}",
                tool.name
            );
            assert!(!schema.to_string().contains("$ref"), "{}", tool.name);
        }
    }

    #[test]
    fn a_bad_argument_is_named() {
        let complaint = |name: &str, arguments: &str| {
            let tool = FULL.iter().chain(STRUCTURED).find(|tool| tool.name == name).unwrap();
            (tool.parse)(arguments).err().map(|refusal| refusal.message).unwrap_or_default()
        };
        for (tool, arguments, named) in [
            ("read_file", r#"{"path": 3}"#, "`path`"),
            ("read_file", "{}", "`path`"),
            ("read_file", r#"{"path": "a", "lines": 3}"#, "`lines`"),
            ("read_file", r#"{"path": "a", "max_lines": 401}"#, "`max_lines` must be at most 400"),
            ("read_file", r#"{"path": "a""#, "not valid JSON"),
            ("run_pytest", r#"{"scope": "all"}"#, "`scope`"),
            ("run_pytest", r#"{"scope": "targeted"}"#, "`targets`"),
            ("run_pytest", r#"{"scope": "targeted", "targets": ["a", 1]}"#, "`targets[1]`"),
            ("reopen_repair", r#"{"reason": " "}"#, "`reason`"),
        ] {
            assert!(
                complaint(tool, arguments).contains(named),
                "{arguments}: {}",
                complaint(tool, arguments)
            );
        }
        assert_eq!(complaint("reopen_repair", r#"{"reason": "why", "extra": 1}"#), "");
        assert_eq!(complaint("show_tree", ""), "");
        assert_eq!(complaint("show_tree", r#"{"path": null}"#), "");
    }
}
