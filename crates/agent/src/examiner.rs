//! Runs the gates on a draft, and says what the model may know of the result.

use std::collections::HashMap;

use nightmend_core::candidate::Checked;
use nightmend_core::gate::{Gate, GateName, Outcome};
use nightmend_core::ids::TreeId;
use nightmend_core::text::head_and_tail;
use nightmend_fix::{Claims, Tools, Verifier};
use nightmend_scan::mask;

use crate::draft::Draft;
use crate::{Result, Task};

const LOG_EACH_END: usize = 4_000;

pub(crate) struct Examiner<'a> {
    pub tools: Tools<'a>,
    pub task: &'a Task<'a>,
    pub real: Verifier<'a>,
    /// On the veiled base, if that differs. What the model's code prints comes only from here.
    pub veiled: Option<Verifier<'a>>,
    /// By tree and named tests.
    pub known: HashMap<(TreeId, Vec<String>), Checked>,
}

pub(crate) fn runs_code(gate: &Gate) -> bool {
    matches!(gate.name, GateName::Targeted | GateName::Regression | GateName::Lint)
}

impl<'a> Examiner<'a> {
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
                described: self.task.remediation.is_none(),
                ..Claims::default()
            };
            let candidate = self.tools.revision(&key.0).await?;
            self.known.insert(
                key.clone(),
                self.real.check(&candidate, &self.task.claimed, &claims).await?,
            );
        }
        Ok(self.known[&key].clone())
    }

    /// The same, if it is known without running anything.
    pub fn recall(&self, draft: &Draft<'_>, chosen: &[String]) -> Result<Option<Checked>> {
        Ok(self.known.get(&self.key(draft.real()?, chosen)).cloned())
    }

    /// The gates that are `wanted`, with the logs of those that failed.
    pub async fn tell(
        &mut self,
        draft: &Draft<'_>,
        checked: &Checked,
        wanted: impl Fn(&Gate) -> bool,
    ) -> Result<String> {
        let mut gates: Vec<Gate> =
            checked.gates.iter().filter(|gate| wanted(gate)).cloned().collect();
        if let Some(verifier) = &self.veiled {
            let key = (draft.tree.id.clone(), checked.named_tests.clone());
            let is_telling = |gate: &Gate| {
                runs_code(gate) && matches!(gate.outcome, Outcome::Failed | Outcome::Unverifiable)
            };
            if gates.iter().any(is_telling) && !self.known.contains_key(&key) {
                let claims = Claims { tests: key.1.clone(), described: true, ..Claims::default() };
                let candidate = self.tools.revision(&key.0).await?;
                self.known.insert(key.clone(), verifier.check(&candidate, &[], &claims).await?);
            }
            for gate in gates.iter_mut().filter(|gate| runs_code(gate)) {
                let twin = self
                    .known
                    .get(&key)
                    .and_then(|veiled| veiled.gates.iter().find(|twin| twin.name == gate.name));
                (gate.detail, gate.log) = match twin.filter(|_| is_telling(gate)) {
                    Some(twin) => (
                        format!(
                            "in a copy without the secrets, it is {}: {}",
                            twin.outcome, twin.detail
                        ),
                        twin.log.clone(),
                    ),
                    None => Default::default(),
                };
            }
        }
        let lines = gates.iter().map(|gate| {
            format!("{} {}: {}", gate.name, gate.outcome, gate.detail)
                .trim_end_matches([':', ' '])
                .to_owned()
        });
        let mut text = lines.collect::<Vec<_>>().join("\n");
        // The run after the patch is the regression gate's, whichever gate it fails.
        let is_test = |gate: &&Gate| matches!(gate.name, GateName::Targeted | GateName::Regression);
        let tests_failed = gates.iter().filter(is_test).any(|gate| gate.outcome == Outcome::Failed);
        let source = self.veiled.as_ref().map_or(Some(checked), |_| {
            self.known.get(&(draft.tree.id.clone(), checked.named_tests.clone()))
        });
        for gate in source.into_iter().flat_map(|source| &source.gates) {
            let lint_failed = || {
                gates.iter().any(|own| own.name == GateName::Lint && own.outcome == Outcome::Failed)
            };
            if (gate.name == GateName::Regression && tests_failed)
                || (gate.name == GateName::Lint && lint_failed())
            {
                text += &format!("\n\n{}", head_and_tail(gate.log.trim(), LOG_EACH_END));
            }
        }
        Ok(text)
    }

    /// The files that say which project the work is about.
    fn landmarks<'p>(&'p self, changed: &'p [String]) -> Vec<&'p str> {
        let flagged = self.task.claimed.iter().map(|finding| finding.path.as_str());
        let named = self.task.required_tests().iter().filter_map(|test| test.split("::").next());
        changed.iter().map(String::as_str).chain(flagged).chain(named).collect()
    }

    fn speaker(&self) -> &Verifier<'a> {
        self.veiled.as_ref().unwrap_or(&self.real)
    }

    pub async fn base_log(&self) -> Result<String> {
        Ok(head_and_tail(&self.speaker().base_log(&self.landmarks(&[])).await?, LOG_EACH_END))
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
        let output = self.speaker().shell(&draft.tree, &self.landmarks(changed), argv).await?;
        let failure = match output.exit.code() {
            Some(0) => None,
            Some(124) => Some(format!("exit code 124: stopped after {seconds} s")),
            _ => Some(output.exit.to_string()),
        };
        Ok((mask(&head_and_tail(&output.text, 9_000)), failure))
    }
}
