//! Counts and traces the commands of any sandbox.

use async_trait::async_trait;
use nightmend_core::Fault;
use nightmend_core::metrics::process::{PHASES, Phase, SANDBOX_DEATHS, SANDBOX_STARTS};
use tracing::Instrument;
use tracing::field::Empty;

use crate::{Cap, Command, Image, Output, Sandbox, Workspace};

const FAULT: &str = "fault";

pub struct Observed<S>(S);

impl<S> Observed<S> {
    pub fn new(sandbox: S) -> Self {
        SANDBOX_STARTS.add([], 0);
        // The cap on CPU slows a command, and stops none.
        let caps = Cap::ALL.into_iter().filter(|cap| *cap != Cap::Cpu);
        caps.map(word).chain([FAULT.into()]).for_each(|cause| SANDBOX_DEATHS.add([&cause], 0));
        Self(sandbox)
    }
}

/// Counts and traces a part of a fix that is no command.
pub async fn timed<T>(phase: Phase, work: impl Future<Output = T>) -> T {
    let (span, phase) = (tracing::info_span!("step", phase = phase.as_str()), phase.as_str());
    let timer = PHASES.of([phase]).start_timer();
    let outcome = work.instrument(span.clone()).await;
    let seconds = timer.stop_and_record();
    span.in_scope(|| tracing::info!(seconds, "ran"));
    outcome
}

fn word(cap: Cap) -> String {
    format!("{cap:?}").to_lowercase()
}

#[async_trait]
impl<S: Sandbox> Sandbox for Observed<S> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn hard_caps(&self) -> Vec<Cap> {
        self.0.hard_caps()
    }

    fn workspace(&self) -> Result<Workspace, Fault> {
        self.0.workspace()
    }

    async fn image(&self, name: Option<&str>) -> Result<Option<Image>, Fault> {
        self.0.image(name).await
    }

    async fn run(&self, workspace: &Workspace, command: &Command) -> Result<Output, Fault> {
        // Not its arguments, which are the repository's to choose and may hold anything.
        let (program, online) = (command.argv.first(), command.egress.is_some());
        let phase = command.phase.map(Phase::as_str);
        let span =
            tracing::info_span!("sandbox", program, phase, online, exit = Empty, error = Empty);
        SANDBOX_STARTS.add([], 1);
        let outcome = self.0.run(workspace, command).instrument(span.clone()).await;
        match &outcome {
            Ok(Output { exit, seconds, .. }) => {
                span.record("exit", exit.to_string());
                phase.inspect(|phase| PHASES.of([phase]).observe(*seconds));
                span.in_scope(|| tracing::info!(seconds, "ran"));
                exit.breached().inspect(|cap| SANDBOX_DEATHS.add([&word(*cap)], 1));
            }
            Err(fault) => {
                span.record("error", &fault.message);
                SANDBOX_DEATHS.add([FAULT], 1);
            }
        }
        outcome
    }
}
