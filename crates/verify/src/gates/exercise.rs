//! Whether any test ran the changed lines of Python and JavaScript. The tests run once more, on a
//! copy with a probe before each changed statement, so the gates themselves see the exact revision.

use std::collections::BTreeMap;
use std::sync::Arc;

use nightmend_core::text::first_few;
use nightmend_core::{Edits, Exercised, Fault, FileChange, Files, Finding, Gate, Move, Outcome};
use nightmend_ecosystems::READERS;
use nightmend_git::Tree;
use nightmend_sandbox::ROOT;
use nightmend_scan::Language;
use nightmend_testenv::TestRun;

use super::scope::{beyond_packages, is_test_path};
use crate::baseline::Baseline;
use crate::claims::Proposal;
use crate::install::Reuse;
use crate::project::BaseProject;
use crate::{Result, Revision, Tools, blocked};

/// In the workspace. A probe that is reached leaves an empty file there.
const FOLDER: &str = "reached";

pub(crate) fn together(one: Exercised, other: Exercised) -> Exercised {
    match (one, other) {
        _ if one == other => one,
        (Exercised::Unknown, _) | (_, Exercised::Unknown) => Exercised::Unknown,
        _ => Exercised::Partly,
    }
}

/// A statement that makes a file, needs no import, and does no harm if it fails or the tests mock `os`.
fn probe(language: Language, name: &str) -> Option<String> {
    let file = format!("{ROOT}/{FOLDER}/{name}");
    match language {
        Language::Python => Some(format!(
            r#"(lambda p: p.access("{ROOT}/{FOLDER}", 2) and p.close(p.open("{file}", 65)))(__import__("posix"))"#
        )),
        Language::JavaScript | Language::TypeScript | Language::Tsx => Some(format!(
            r#"eval("try {{ process.nightmendReached('{file}') }} catch (unwatched) {{ }}")"#
        )),
        _ => None,
    }
}

/// The changes to the program's own code, which tests could run.
pub(crate) fn code<'f>(
    base: &Revision,
    candidate: &Revision,
    changes: &'f [FileChange],
) -> Vec<&'f FileChange> {
    let mut code = beyond_packages(base, candidate, changes);
    code.retain(|change| READERS.of_source(&change.path).is_some() && !is_test_path(&change.path));
    code
}

/// A tree's files with probes before some of their lines.
#[derive(Default)]
struct Marked<'p> {
    files: Edits,
    probes: Vec<Probe<'p>>,
    /// Some file is in another language, is gone, or could not be parsed.
    has_gaps: bool,
}

struct Probe<'p> {
    name: String,
    path: &'p str,
    lines: Vec<u32>,
    in_function: bool,
}

impl<'p> Marked<'p> {
    async fn of(tools: Tools<'_>, tree: &Tree, places: Vec<(&'p str, Vec<u32>)>) -> Result<Self> {
        let (mut marked, mut inert) = (Self::default(), Vec::new());
        for (index, (path, lines)) in places.into_iter().enumerate() {
            let language = Language::of_file(path, b"");
            let call = language.and_then(|language| probe(language, &format!("{index}-{{}}")));
            let (Some(language), Some(call), Ok(text)) = (language, call, tree.text(path)) else {
                marked.has_gaps = true;
                continue;
            };
            let (source, last) = (text.unix(), call.replace("{}", "end"));
            let Ok(probed) = tools
                .parse(move |inspector| inspector.with_probes(language, &source, &lines, &call))
                .await?
            else {
                marked.has_gaps = true;
                continue;
            };
            // A test script often lints first.
            let (lenience, separator) = match language {
                Language::Python => ("", ""),
                _ if probed.source.starts_with("#!") => ("", ";"),
                _ => ("/* eslint-disable */", ";"),
            };
            if probed.in_function.is_empty() {
                let source = format!("{lenience}{}\n{separator}{last}\n", probed.source);
                inert.push((format!("{index}-end"), path, text.encode_unix(&source)));
                continue;
            }
            for (number, &in_function) in probed.in_function.iter().enumerate() {
                let lines = probed.lines.iter().filter(|(_, probe)| *probe == number);
                let (name, lines) =
                    (format!("{index}-{number}"), lines.map(|(line, _)| *line).collect());
                marked.probes.push(Probe { name, path, lines, in_function });
            }
            let source = format!("{lenience}{}", probed.source);
            marked.files.insert(path.to_owned(), text.encode_unix(&source));
        }
        // A change to nothing but imports or declarations is reached when its file is loaded.
        if marked.probes.is_empty() {
            for (name, path, content) in inert {
                marked.probes.push(Probe { name, path, lines: Vec::new(), in_function: false });
                marked.files.insert(path.to_owned(), content);
            }
        }
        Ok(marked)
    }

    /// The probes that the tests reach, and whether the rest are surely not reached.
    async fn run(
        &self,
        of: &BaseProject<'_>,
        baseline: &Baseline,
        tree: &Tree,
        placeholders: &[String],
        unmarked: &TestRun,
    ) -> Result<(Vec<String>, bool)> {
        let mirror = of.tools.mirror;
        let marked = Arc::new(mirror.tree(&mirror.edit(&tree.id, &self.files)?)?);
        let (env, installed) =
            of.install(baseline, &marked, placeholders, Reuse::Packages.into()).await?;
        env.workspace.fill(FOLDER, |_| Ok::<_, Fault>(()))?;
        let run = if installed.is_ok() {
            blocked(env.test(Some(unmarked)).await)?.unwrap_or_default()
        } else {
            None
        };
        // The probes may have kept some test from getting there.
        let is_sure = run.is_some_and(|run| run.total().passed >= unmarked.total().passed);
        Ok((env.workspace.list(FOLDER), is_sure))
    }
}

/// `None` if the patch changes none of this project's code.
pub(super) async fn measure(
    of: &BaseProject<'_>,
    baseline: &Baseline,
    proposal: &Proposal<'_>,
    unmarked: &TestRun,
) -> Result<Option<Exercised>> {
    let (tools, candidate, mut places) = (of.tools, proposal.candidate, Vec::new());
    for change in code(&of.base, candidate, proposal.changes) {
        if of.holds(&change.path) {
            places.push((change.path.as_str(), tools.mirror.changed_lines(change)?));
        }
    }
    if places.is_empty() {
        return Ok(None);
    }
    let marked = Marked::of(tools, &candidate.tree, places).await?;
    if marked.probes.is_empty() {
        return Ok(Some(Exercised::Unknown));
    }
    tools.journal.say("verifying_fix", "seeing whether the tests run the changed lines").await?;
    let (left, is_sure) =
        marked.run(of, baseline, &candidate.tree, &proposal.placeholders, unmarked).await?;
    let reached = Vec::from_iter(marked.probes.iter().filter(|probe| left.contains(&probe.name)));
    // That a file was loaded says nothing for the functions in it.
    let in_function = marked.probes.iter().any(|probe| probe.in_function);
    Ok(Some(match reached.iter().any(|probe| probe.in_function == in_function) {
        true if reached.len() == marked.probes.len() && !marked.has_gaps => Exercised::Yes,
        true => Exercised::Partly,
        false if is_sure => Exercised::No,
        false => Exercised::Unknown,
    }))
}

/// The findings whose lines the base's tests are known not to run; all, if those tests prove nothing.
pub(crate) async fn unreached<'f>(
    of: &BaseProject<'_>,
    mut findings: Vec<&'f Finding>,
) -> Result<Vec<&'f Finding>> {
    let Ok(baseline @ Baseline { is_healthy: true, .. }) = of.baseline(&[]).await? else {
        return Ok(findings);
    };
    let Some(unmarked) = &baseline.results.tests else { return Ok(findings) };
    let (tools, tree) = (of.tools, &of.base.tree);
    let mut places = BTreeMap::<&str, Vec<u32>>::new();
    for finding in &findings {
        places.entry(&finding.path).or_default().push(finding.line);
    }
    let marked = Marked::of(tools, tree, places.into_iter().collect()).await?;
    if marked.probes.is_empty() {
        return Ok(Vec::new());
    }
    tools.journal.say("verifying_fix", "seeing which of the flaws the tests run").await?;
    let (left, is_sure) = marked.run(of, baseline, tree, &[], unmarked).await?;
    let missed = Vec::from_iter(marked.probes.iter().filter(|probe| !left.contains(&probe.name)));
    findings.retain(|finding| {
        is_sure
            && missed
                .iter()
                .any(|one| one.path == finding.path && one.lines.contains(&finding.line))
    });
    Ok(findings)
}

/// Passing tests vouch only for what they reached. Has `regression` say where that is nothing, or is not known.
pub(crate) fn weigh(regression: &mut Gate, exercised: Exercised, moves: &[Move], has_code: bool) {
    if regression.outcome != Outcome::Passed {
        return;
    }
    let has_fix = moves.iter().any(|moved| moved.clears && moved.exercised == Exercised::No);
    let unloaded =
        moves.iter().filter(|moved| moved.exercised == Exercised::No && moved.clears == has_fix);
    let unloaded = first_few(unloaded.map(|moved| &moved.package), 4);
    match exercised {
        Exercised::Yes | Exercised::Partly => {}
        Exercised::Unknown => {
            regression.detail += "; whether they reach the change cannot be measured";
        }
        Exercised::No => {
            let why = match (has_code, unloaded.is_empty()) {
                (_, true) => "none runs the changed lines".to_owned(),
                (false, false) => format!("none loads {unloaded}"),
                (true, false) => format!("none runs the changed lines or loads {unloaded}"),
            };
            regression.outcome = Outcome::Unverifiable;
            regression.detail = format!("no test reaches the change: {why}; {}", regression.detail);
        }
    }
}

#[cfg(test)]
mod tests {
    use Exercised::{No, Partly, Unknown, Yes};
    use nightmend_core::GateName;
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn passing_tests_vouch_only_for_what_they_reach() {
        let weighed = |exercised, moves: &[Move], has_code| {
            let mut gate = GateName::Regression.passed("ok");
            weigh(&mut gate, exercised, moves, has_code);
            format!("{}: {}", gate.outcome, gate.detail)
        };
        let moves = [("fix", true), ("other", false)].map(|(package, clears)| {
            from_value(json!({"package": package, "from": [], "to": [], "clears": clears, "major": false, "exercised": No})).unwrap()
        });
        let unreached = |why| format!("unverifiable: no test reaches the change: {why}; ok");
        assert_eq!(weighed(Partly, &[], true), "passed: ok");
        assert!(weighed(Unknown, &[], true).starts_with("passed: ok; whether they reach"));
        assert_eq!(weighed(No, &[], true), unreached("none runs the changed lines"));
        assert_eq!(weighed(No, &moves, false), unreached("none loads fix"));
        assert_eq!(
            [together(Yes, No), together(No, No), together(Yes, Unknown)],
            [Partly, No, Unknown]
        );
    }
}
