//! The loop: answer the model's calls, see whether the run is over, and ask for the next step.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use nightmend_config::AgentSettings;
use nightmend_core::text::{count, head_and_tail, one_line, printable};
use nightmend_core::{
    Account, Event, EventKind, Fault, RepairOutcome, RepairReport, Supervisor, ToolSet, Verdict,
};
use nightmend_llm::{Ending, LlmError, Model, Reply, Request, ToolCall};
use nightmend_scan::mask;
use nightmend_verify::{Verifier, apply_patch};
use serde_json::json;

use crate::actions::Session;
use crate::answer::{Answer, Refusal};
use crate::draft::Draft;
use crate::projection::Projection;
use crate::prompt::Prompt;
use crate::record::{About, Entry, Observation, Record, text_of};
use crate::redacted::Secrets;
use crate::tools::{Call, Outlines, Toolkit, View};
use crate::validator::Validator;
use crate::{Repaired, Result, Task};

const WHOLE_FILE_ATTEMPTS: u32 = 3;
/// Replies in a row with no call, after which the model has nothing more to offer.
const MAX_IDLE_REPLIES: usize = 3;
const MAX_AT_ONCE: usize = 8;
const CHUNK_INTERVAL: Duration = Duration::from_millis(500);

struct Run<'a> {
    model: &'a Model,
    settings: &'a AgentSettings,
    toolkit: Toolkit,
    prompt: Prompt,
    record: Record<'a>,
    session: Session<'a>,
    outlines: Arc<Outlines>,
    may_recover: bool,
}

type End = (RepairOutcome, String);

/// Carries on from the job's checkpoints, if it has any.
pub async fn repair(
    model: &Model,
    supervisor: &dyn Supervisor,
    task: &Task<'_>,
) -> Result<Repaired> {
    let (tools, base) = (task.verifier.tools, &*task.verifier.base);
    let secrets = Secrets::of(base);
    let cover = async |id| {
        let (mirror, secrets) = (tools.mirror.clone(), secrets.clone());
        let covered =
            tokio::task::spawn_blocking(move || secrets.cover(&mirror, &mirror.tree(&id)?));
        Result::<_>::Ok(covered.await.map_err(Fault::new)??)
    };
    let redacted_base = cover(base.tree.id.clone()).await?;
    let (start, redacted_start) = match task.upgrade {
        Some(upgrade) => {
            let start = apply_patch(tools.mirror, &base.tree.id, upgrade.diff.as_bytes())?;
            (start.clone(), cover(start).await?)
        }
        None => (base.tree.id.clone(), redacted_base.clone()),
    };
    let redacted = match redacted_base == base.tree.id {
        true => None,
        false => Some(Verifier::new(tools, &redacted_base).await?),
    };
    let validator = Validator { task, redacted, known: Default::default() };
    let mut draft = Draft::new(tools, base, &secrets, &start, redacted_start)?;
    let prompt = Prompt::write(task, &draft, model.context_tokens()).await;
    let (record, mut state) =
        Record::open(supervisor, format!("{start} {}", task.tool_set)).await?;
    draft.restore(&state.draft.patch)?;
    state.read.extend(prompt.shown.iter().cloned());
    state.needs_targeted |= !task.required_tests().is_empty();
    let session = Session {
        task,
        supervisor,
        draft,
        validator,
        state,
        clock: Instant::now(),
        open_call: None,
    };
    let mut run = Run {
        model,
        settings: &tools.settings.agent,
        toolkit: Toolkit::new(task),
        prompt,
        record,
        session,
        outlines: Arc::default(),
        may_recover: false,
    };
    let end = run.until_over().await?;
    run.conclude(end).await
}

impl Run<'_> {
    async fn until_over(&mut self) -> Result<End> {
        loop {
            self.answer_calls().await?;
            if let Some(end) = self.end() {
                return Ok(end);
            }
            self.add_notes().await?;
            match self.ask().await? {
                Ok(reply) => {
                    let thought = self.toolkit.thinking_event(&reply);
                    self.append(Entry::Reply(reply)).await?;
                    if let Some(thought) = thought {
                        self.session.supervisor.emit(&thought).await?;
                    }
                }
                Err(end) => return Ok(end),
            }
        }
    }

    fn end(&mut self) -> Option<End> {
        let (limits, steps) = (self.settings, self.record.steps());
        let is_whole_file = self.session.task.tool_set == ToolSet::WholeFile;
        let max_steps =
            if is_whole_file { WHOLE_FILE_ATTEMPTS.min(limits.steps) } else { limits.steps };
        let idle: Vec<&Reply> = self
            .record
            .replies()
            .rev()
            .take_while(|reply| self.toolkit.calls(reply).is_empty())
            .collect();
        let explanation = idle
            .first()
            .filter(|reply| reply.ending == Ending::Finished)
            .map(|reply| text_of(reply));
        if let Some(text) =
            explanation.filter(|text| self.session.task.is_diagnosis() && !text.trim().is_empty())
        {
            self.session.state.submitted = Some(Account {
                root_cause: printable(&head_and_tail(text.trim(), 5_000)),
                ..Account::default()
            });
            Some((RepairOutcome::Diagnosed, "the model has given its diagnosis".to_owned()))
        } else if self.session.state.submitted.is_some() {
            Some((RepairOutcome::Submitted, "the model submitted a repair".to_owned()))
        } else if idle.len() >= MAX_IDLE_REPLIES {
            Some((
                RepairOutcome::GaveUp,
                format!(
                    "the model stopped without submitting, and said: {}",
                    one_line(&text_of(idle[0]), 300)
                ),
            ))
        } else if steps >= max_steps {
            let setting = if max_steps == limits.steps { " (`agent.steps`)" } else { "" };
            Some((
                RepairOutcome::StepLimit,
                format!("it reached the limit of {}{setting}", count(steps as usize, "step")),
            ))
        } else {
            self.time_left().is_zero().then(|| self.out_of_time())
        }
    }

    fn time_left(&self) -> Duration {
        let most = Duration::from_secs(self.settings.seconds.min(1 << 30));
        most.saturating_sub(
            Duration::from_secs_f64(self.session.state.seconds) + self.session.clock.elapsed(),
        )
    }

    fn out_of_time(&self) -> End {
        let seconds = self.settings.seconds;
        (RepairOutcome::TimeLimit, format!("it reached the limit of {seconds} s (`agent.seconds`)"))
    }

    async fn append(&mut self, entry: Entry) -> Result<()> {
        self.session.count_time();
        Ok(self.record.append(entry, &self.session.state).await?)
    }

    /// Those of the last reply that have no result yet. Neighbouring reads run together.
    async fn answer_calls(&mut self) -> Result<()> {
        let calls =
            self.record.last_reply().map(|reply| self.toolkit.calls(reply)).unwrap_or_default();
        let pending = calls.get(self.record.answered()..).unwrap_or_default();
        let batches: Vec<_> = pending
            .chunk_by(|a, b| self.toolkit.only_reads(a) && self.toolkit.only_reads(b))
            .collect();
        for batch in batches.into_iter().flat_map(|batch| batch.chunks(MAX_AT_ONCE)) {
            if self.session.state.submitted.is_some() || self.time_left().is_zero() {
                break;
            }
            let view = Arc::new(View::of(&self.session, &self.outlines));
            let (mut reads, mut answers) = (Vec::new(), Vec::new());
            for call in batch {
                self.session.supervisor.emit(&Toolkit::start_event(call)).await?;
                self.session.open_call = Some(one_line(&call.name, 60));
                match self.toolkit.parse(call, &self.session.state) {
                    Ok(Call::Act(action)) => {
                        answers.push(self.session.perform(action, self.record.entries.len()).await?)
                    }
                    Ok(Call::Read(read)) => reads.push(view.clone().run(read)),
                    Err(refusal) => reads.push(view.clone().run(Box::new(|_| Err(refusal)))),
                }
            }
            // As an error of the job, a call that crashes would be replayed for ever.
            let crashed =
                |_| Err(Refusal::new("tool_failed", "the tool failed on those arguments"));
            answers.extend(
                join_all(reads).await.into_iter().map(|answer| answer.unwrap_or_else(crashed)),
            );
            for (call, answer) in batch.iter().zip(answers) {
                self.observe(call, answer).await?;
            }
        }
        Ok(())
    }

    async fn observe(&mut self, call: &ToolCall, answer: Answer) -> Result<()> {
        let (state, redaction) = (&mut self.session.state, &self.session.draft.secrets.redaction);
        let about =
            answer.as_ref().map_or_else(|refusal| refusal.about.clone(), |said| said.about.clone());
        if let About::Read(path, _) = &about {
            state.read.insert(path.clone());
            state.breaker.reset();
        }
        let (text, card) =
            (redaction.hide(&self.toolkit.render(call, &answer)), self.toolkit.card(state));
        let (event, epoch) = (Toolkit::complete_event(call, &answer, redaction), state.epoch);
        let (call, tool) = (call.id.clone(), one_line(&call.name, 60));
        self.append(Entry::Result(Observation {
            call,
            tool,
            text,
            is_error: answer.is_err(),
            about,
            epoch,
            card,
        }))
        .await?;
        if self.session.open_call.is_some() {
            self.session.supervisor.emit(&event).await?;
        }
        Ok(())
    }

    /// A reminder to a model that made no call, and whatever people have said since the last step.
    async fn add_notes(&mut self) -> Result<()> {
        if let Some(Entry::Reply(reply)) = self.record.entries.last() {
            let reminder = match reply.ending {
                Ending::Truncated => {
                    "Your reply was cut off at the output limit, so none of it was carried out. Take a smaller step."
                }
                _ if self.session.task.is_diagnosis() => "Give your diagnosis.",
                _ => {
                    "You made no call. Carry on with the tools; only `submit_repair` hands your work in."
                }
            };
            self.append(Entry::Note(reminder.to_owned())).await?;
        }
        for said in self
            .session
            .supervisor
            .guidance()
            .await?
            .into_iter()
            .skip(self.session.state.guidance_taken)
        {
            self.session.state.guidance_taken += 1;
            let said = self.session.draft.secrets.redaction.hide(&mask(&said));
            self.append(Entry::Note(format!("Guidance from the person who is watching: {said}")))
                .await?;
        }
        Ok(())
    }

    async fn ask(&mut self) -> Result<Result<Reply, End>> {
        let (supervisor, window) = (self.session.supervisor, self.model.context_tokens() as usize);
        let projection = Projection {
            enabled: self.settings.projection,
            max_characters: window.min(60_000),
            as_text: self.session.task.tool_set == ToolSet::WholeFile,
        };
        let messages = projection.messages(&self.prompt.opening, &self.record.entries);
        let request = Request {
            system: self.prompt.system.clone(),
            messages,
            tools: self.toolkit.schemas(),
            output: self.toolkit.output(),
        };
        let unsent = Mutex::new(String::new());
        let gather =
            |chunk: &str| unsent.lock().unwrap_or_else(PoisonError::into_inner).push_str(chunk);
        let relay = async {
            loop {
                tokio::time::sleep(CHUNK_INTERVAL).await;
                let chunk = printable(&std::mem::take(
                    &mut *unsent.lock().unwrap_or_else(PoisonError::into_inner),
                ));
                if !chunk.is_empty()
                    && let Err(fault) = supervisor
                        .emit(&Event::new(EventKind::ThinkingChunk, json!({"chunk": chunk})))
                        .await
                {
                    return fault;
                }
            }
        };
        let outcome = tokio::select! {
            outcome = self.model.ask(&request, supervisor, &gather) => outcome,
            fault = relay => return Err(fault.into()),
            () = tokio::time::sleep(self.time_left()) => return Ok(Err(self.out_of_time())),
        };
        self.may_recover = matches!(outcome, Err(LlmError::Outage(_)));
        Ok(match outcome {
            Ok(reply) => Ok(reply),
            Err(LlmError::Fault(fault)) => return Err(fault.into()),
            Err(LlmError::OverBudget(cause)) => Err((RepairOutcome::OverBudget, cause)),
            Err(LlmError::TooLong) => Err((
                RepairOutcome::ContextFull,
                "the work no longer fits the model's context (`model.context_tokens`)".to_owned(),
            )),
            Err(LlmError::Outage(cause) | LlmError::Misconfigured(cause)) => {
                Err((RepairOutcome::ProviderFailure, cause))
            }
        })
    }

    /// Offers what was submitted, or else the last revision that was verified. Never a half-made one.
    async fn conclude(self, (outcome, mut detail): End) -> Result<Repaired> {
        let Session { task, mut draft, mut validator, state, .. } = self.session;
        let offered = match outcome {
            RepairOutcome::Submitted => Some(&state.draft),
            RepairOutcome::Diagnosed => None,
            _ => state.last_verified.as_ref(),
        };
        let checked = match offered {
            Some(snapshot) => {
                draft.restore(&snapshot.patch)?;
                Some(validator.check(&draft, &snapshot.tests).await?)
            }
            None => validator
                .recall(&draft, &state.draft.tests)?
                .filter(|checked| checked.verdict == Verdict::Failed)
                .map(|failed| validator.without_real_output(&draft, failed)),
        };
        if offered.is_some() && outcome != RepairOutcome::Submitted {
            detail += "; its last verified revision is offered";
        }
        let report = RepairReport {
            request: task.request.clone(),
            outcome,
            detail: one_line(&detail, 600),
            inconclusive: outcome == RepairOutcome::ProviderFailure,
            model: self
                .record
                .last_reply()
                .map_or(self.model.name(), |reply| &reply.model)
                .to_owned(),
            tools: task.tool_set,
            steps: self.record.steps(),
            spent: self.record.spent(),
            tried: if offered.is_some() { String::new() } else { printable(&state.draft.patch) },
            account: state.submitted.unwrap_or_default(),
            revision: state.revision,
            validation_epoch: state.epoch,
            reopenings: state.reopenings,
        };
        Ok(Repaired { checked, report, may_recover: self.may_recover })
    }
}
