//! A model groups and explains the ranked work. Nothing that it says can change the ranking.

mod digest;
mod query;
mod search;
mod submission;

use nightmend_config::AnalystSettings;
use nightmend_core::digest::key;
use nightmend_core::graph::Collections;
use nightmend_core::text::{head_and_tail, one_line};
use nightmend_core::{Analysis, Event, EventKind, Fault, Finding, Remediation, Supervisor};
use nightmend_llm::{Block, LlmError, Message, Model, Request, Role, ToolCall, ToolResult};
use serde::de::DeserializeOwned;
use serde_json::json;

use search::Search;

const MAX_STEPS: u32 = 10;
const MAX_CALLS_A_STEP: usize = 8;

/// What the analyst may see. It is all one project's, and all in memory, so no tool can reach further.
#[derive(Clone, Copy)]
pub struct AnalystInput<'a> {
    pub findings: &'a [Finding],
    /// Ranked.
    pub remediations: &'a [Remediation],
    pub collections: &'a Collections,
}

pub struct Analyst<'a> {
    pub model: &'a Model,
    pub supervisor: &'a dyn Supervisor,
    pub settings: &'a AnalystSettings,
    pub mask: fn(&str) -> String,
}

/// Changes with the evidence and the model, and not with what people do about the work, or with the days' small changes of score.
pub fn evidence_key(model: &str, findings: &[Finding], remediations: &[Remediation]) -> String {
    let counted = findings.iter().filter(|finding| finding.noise.is_none());
    let mut facts: Vec<String> = counted
        .map(|finding| {
            format!("{} {} {:?}", finding.fingerprint, finding.severity, finding.fixed_in)
        })
        .collect();
    facts.extend(remediations.iter().map(|one| {
        format!("{} {:?}", one.id, Vec::from_iter(one.breakdown.iter().map(|part| part.signal)))
    }));
    facts.sort();
    key(facts.iter().map(String::as_str).chain([model]))
}

impl Analyst<'_> {
    /// Any failure of the model's gives the rule-based analysis, which says why.
    pub async fn analyse(&self, input: AnalystInput<'_>) -> Result<Analysis, Fault> {
        let (steps, search) = (self.settings.steps.min(MAX_STEPS), Search::new(self.settings));
        let key = evidence_key(self.model.name(), input.findings, input.remediations);
        let mut request = Request {
            system: include_str!("../../prompts/analyst.md")
                .replace("{{steps}}", &steps.to_string()),
            messages: vec![Message {
                role: Role::User,
                blocks: vec![Block::Text(digest::of(input))],
            }],
            tools: [query::schema(), submission::schema()]
                .into_iter()
                .chain(search.as_ref().map(|_| search::schema()))
                .collect(),
            output: None,
        };
        for left in (0..steps).rev() {
            let reply = match self.model.ask(&request, self.supervisor, &|_| {}).await {
                Ok(reply) => reply,
                Err(LlmError::Fault(fault)) => return Err(fault),
                // Nothing was learnt of this evidence, so the next triage asks again.
                Err(error) => return Ok(Analysis::by_rules(&one_line(&error.to_string(), 300))),
            };
            let mut results = Vec::new();
            for block in &reply.blocks {
                let call = match block {
                    Block::Call(call) => call,
                    Block::Text(text) if !text.trim().is_empty() => {
                        self.say(
                            EventKind::Thinking,
                            json!({"thought": (self.mask)(&head_and_tail(text, 10_000))}),
                        )
                        .await?;
                        continue;
                    }
                    _ => continue,
                };
                let outcome = match call.name.as_str() {
                    submission::NAME => match arguments(call) {
                        Ok(said) => {
                            return Ok(Analysis {
                                key,
                                model: Some(reply.model),
                                ..submission::checked(said, input, self.mask)
                            });
                        }
                        Err(refusal) => Err(refusal),
                    },
                    _ if results.len() >= MAX_CALLS_A_STEP => {
                        Err(format!("at most {MAX_CALLS_A_STEP} calls are run in one reply"))
                    }
                    _ => self.run(call, input, search.as_ref()).await?,
                };
                results.push(Block::Result(ToolResult {
                    id: call.id.clone(),
                    is_error: outcome.is_err(),
                    text: outcome.unwrap_or_else(|refusal| refusal),
                }));
            }
            let has_stalled = results.is_empty()
                && request.messages.last().is_some_and(|last| {
                    matches!(last.blocks[..], [Block::Text(_)]) && request.messages.len() > 1
                });
            if has_stalled || reply.blocks.is_empty() {
                break;
            }
            results.extend(
                (results.is_empty() || left == 1)
                    .then(|| Block::Text(format!("Call {} now.", submission::NAME))),
            );
            request.messages.extend([
                Message { role: Role::Assistant, blocks: reply.blocks },
                Message { role: Role::User, blocks: results },
            ]);
        }
        Ok(Analysis {
            key,
            ..Analysis::by_rules(&format!("{} submitted no analysis", self.model.name()))
        })
    }

    async fn run(
        &self,
        call: &ToolCall,
        input: AnalystInput<'_>,
        search: Option<&Search>,
    ) -> Result<Result<String, String>, Fault> {
        let (name, brief) =
            (one_line(&call.name, 60), |text: &str, limit| one_line(&(self.mask)(text), limit));
        self.say(
            EventKind::ToolStart,
            json!({"tool_name": name, "tool_args": {"arguments": brief(&call.arguments, 200)}}),
        )
        .await?;
        let outcome = match (call.name.as_str(), search) {
            (query::NAME, _) => arguments(call).map(|asked| query::answer(&asked, input)),
            (search::NAME, Some(search)) => match arguments::<search::Arguments>(call) {
                Ok(asked) => search.answer(&(self.mask)(&asked.query)).await,
                Err(refusal) => Err(refusal),
            },
            _ => Err(format!("there is no tool `{name}`")),
        };
        let (Ok(text) | Err(text)) = &outcome;
        self.say(EventKind::ToolComplete, json!({"tool_name": name, "success": outcome.is_ok(), "output_summary": brief(text, 500)})).await?;
        Ok(outcome)
    }

    async fn say(&self, kind: EventKind, payload: serde_json::Value) -> Result<(), Fault> {
        self.supervisor.emit(&Event::new(kind, payload)).await
    }
}

fn arguments<T: DeserializeOwned>(call: &ToolCall) -> Result<T, String> {
    serde_json::from_str(&call.arguments).map_err(|error| {
        format!("the arguments do not fit the tool's schema: {}", one_line(&error.to_string(), 300))
    })
}
