//! Runs the gates on a draft, and says what the model may know of the result.

use std::collections::HashMap;

use nightmend_core::text::head_and_tail;
use nightmend_core::{Checked, Gate, GateName, Outcome, TreeId, judge};
use nightmend_scan::mask;
use nightmend_verify::{Claims, StopAt, Verifier};

use crate::draft::Draft;
use crate::{Result, Task};

const LOG_EACH_END: usize = 4_000;

pub(crate) struct Validator<'a> {
    pub task: &'a Task<'a>,
    /// On the redacted base, if that differs. What the model's code prints comes only from here.
    pub redacted: Option<Verifier<'a>>,
    /// By tree and named tests.
    pub known: HashMap<(TreeId, Vec<String>), Checked>,
}

pub(crate) fn runs_code(gate: &Gate) -> bool {
    matches!(gate.name, GateName::Targeted | GateName::Regression | GateName::Lint)
}

fn wants_explaining(gate: &Gate) -> bool {
    runs_code(gate) && matches!(gate.outcome, Outcome::Failed | Outcome::Unverifiable)
}

impl<'a> Validator<'a> {
    fn key(&self, tree: TreeId, chosen: &[String]) -> (TreeId, Vec<String>) {
        let mut tests = [self.task.required_tests(), chosen].concat();
        tests.sort();
        tests.dedup();
        (tree, tests)
    }

    /// `chosen` are the tests that the model has named.
    pub async fn check(&mut self, draft: &Draft<'_>, chosen: &[String]) -> Result<Checked> {
        let key = self.key(draft.real()?, chosen);
        if !self.known.contains_key(&key) {
            let claims = Claims {
                tests: key.1.clone(),
                described: self.task.needs_a_test(),
                ..Claims::default()
            };
            let Task { verifier, claimed, .. } = self.task;
            let checked = verifier.verify(&key.0, claimed, &claims, StopAt::ScopeFailure).await?;
            self.known.insert(key.clone(), checked);
        }
        Ok(self.known[&key].clone())
    }

    /// The same, if it is known without running anything.
    pub fn recall(&self, draft: &Draft<'_>, chosen: &[String]) -> Result<Option<Checked>> {
        Ok(self.known.get(&self.key(draft.real()?, chosen)).cloned())
    }

    /// The same outcomes, with all that the model's code could have written taken from the redacted run.
    pub fn without_real_output(&self, draft: &Draft<'_>, mut checked: Checked) -> Checked {
        let redacted = self.known.get(&(draft.tree.id.clone(), checked.named_tests.clone()));
        for gate in
            checked.gates.iter_mut().filter(|gate| self.redacted.is_some() && runs_code(gate))
        {
            let twin = redacted
                .and_then(|redacted| redacted.gates.iter().find(|twin| twin.name == gate.name));
            gate.log = twin.map(|twin| twin.log.clone()).unwrap_or_default();
            gate.detail =
                twin.filter(|_| wants_explaining(gate)).map_or_else(String::new, |twin| {
                    format!(
                        "in a copy without the secrets, it is {}: {}",
                        twin.outcome, twin.detail
                    )
                });
        }
        Checked { reason: judge(&checked.gates).1, ..checked }
    }

    /// The gates that are `wanted`, with the logs of those that failed.
    pub async fn describe(
        &mut self,
        draft: &Draft<'_>,
        checked: &Checked,
        wanted: impl Fn(&Gate) -> bool,
    ) -> Result<String> {
        let key = (draft.tree.id.clone(), checked.named_tests.clone());
        if let Some(verifier) = &self.redacted
            && checked.gates.iter().any(|gate| wanted(gate) && wants_explaining(gate))
            && !self.known.contains_key(&key)
        {
            let claims = Claims { tests: key.1.clone(), described: true, ..Claims::default() };
            let checked = verifier.verify(&key.0, &[], &claims, StopAt::Nothing).await?;
            self.known.insert(key, checked);
        }
        let gates = self.without_real_output(draft, checked.clone()).gates;
        let line = |gate: &Gate| {
            format!("{} {}: {}", gate.name, gate.outcome, gate.detail)
                .trim_end_matches([':', ' '])
                .to_owned()
        };
        // What failed comes first, since a person watching sees only the start.
        let mut shown: Vec<&Gate> = gates.iter().filter(|gate| wanted(gate)).collect();
        shown.sort_by_key(|gate| gate.outcome != Outcome::Failed);
        let mut text = shown.iter().copied().map(line).collect::<Vec<_>>().join("\n");
        let has_failed =
            |name| shown.iter().any(|gate| gate.name == name && gate.outcome == Outcome::Failed);
        for gate in gates.iter().filter(|gate| runs_code(gate) && gate.name != GateName::Targeted) {
            // The run after the patch is the regression gate's, whichever gate it fails.
            if has_failed(gate.name)
                || (gate.name == GateName::Regression && has_failed(GateName::Targeted))
            {
                text += &format!("\n\n{}", head_and_tail(gate.log.trim(), LOG_EACH_END));
            }
        }
        Ok(text)
    }

    /// The files that say which project the work is about.
    fn relevant_paths<'p>(&'p self, changed: &'p [String]) -> Vec<&'p str> {
        let flagged = self
            .task
            .claimed
            .iter()
            .map(|finding| &finding.path)
            .chain(self.task.start().iter().map(|place| &place.path))
            .map(String::as_str);
        let named = self.task.required_tests().iter().filter_map(|test| test.split("::").next());
        changed.iter().map(String::as_str).chain(flagged).chain(named).collect()
    }

    fn for_output(&self) -> &Verifier<'a> {
        self.redacted.as_ref().unwrap_or(self.task.verifier)
    }

    pub async fn base_log(&self) -> Result<String> {
        Ok(head_and_tail(
            &self.for_output().base_log(&self.relevant_paths(&[])).await?,
            LOG_EACH_END,
        ))
    }

    /// The output, and the exit code unless it was 0.
    pub async fn shell(
        &self,
        draft: &Draft<'_>,
        changed: &[String],
        script: &str,
        seconds: u64,
    ) -> Result<(String, Option<String>)> {
        let argv = ["timeout", "-k", "2", &seconds.to_string(), "bash", "-c", script]
            .map(str::to_owned)
            .into();
        let output =
            self.for_output().shell(&draft.tree, &self.relevant_paths(changed), argv).await?;
        let failure = match output.exit.code() {
            Some(0) => None,
            Some(124) => Some(format!("exit code 124: stopped after {seconds} s")),
            _ => Some(output.exit.to_string()),
        };
        Ok((mask(&head_and_tail(&output.text, 9_000)), failure))
    }
}
