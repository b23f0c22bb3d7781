//! Whether any test ran the changed lines of Python and JavaScript. The tests run once more, on a
//! copy with a probe before each changed statement, so the gates themselves see the exact revision.

use std::sync::Arc;

use nightmend_core::candidate::Exercised;
use nightmend_core::files::{Edits, Files};
use nightmend_core::paths;
use nightmend_core::stage::Fault;
use nightmend_ecosystems::ecosystem_of_source;
use nightmend_ecosystems::results::TestRun;
use nightmend_sandbox::ROOT;
use nightmend_scan::Language;

use super::baseline::Baseline;
use super::scope::is_test_path;
use super::{Proposal, Tester};
use crate::{Result, blocked};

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

pub(super) async fn measure<'a>(
    tester: &Tester<'a>,
    baseline: &Baseline<'a>,
    proposal: &Proposal<'_>,
    unmarked: &TestRun,
) -> Result<Exercised> {
    let (tools, project, tree) = (tester.tools, tester.project(), &proposal.candidate.tree);
    let (mut marked, mut probes) = (Edits::new(), Vec::new());
    for (index, change) in proposal.changes.iter().enumerate() {
        let path = &change.path;
        let is_own = paths::below(&project.folder, path).is_some()
            && ecosystem_of_source(path) == Some(project.ecosystem());
        let language = Language::of_file(path, b"").filter(|_| is_own && !is_test_path(path));
        let probe = language.and_then(|language| probe(language, &format!("{index}-{{}}")));
        let (Some(language), Some(probe), Ok(text)) = (language, probe, tree.text(path)) else {
            continue;
        };
        let (source, lines) = (text.unix(), tools.mirror.changed_lines(change)?);
        let Ok(probed) = tools
            .parse(move |inspector| inspector.with_probes(language, &source, &lines, &probe))
            .await?
        else {
            return Ok(Exercised::Unknown);
        };
        probes.extend(
            probed
                .in_function
                .iter()
                .enumerate()
                .map(|(number, inside)| (format!("{index}-{number}"), *inside)),
        );
        // `npm test` often lints first.
        let lenience = if language == Language::Python || probed.source.starts_with("#!") {
            ""
        } else {
            "/* eslint-disable */"
        };
        marked.insert(path.clone(), text.encode_unix(&format!("{lenience}{}", probed.source)));
    }
    // That a file was loaded says nothing for the functions in it.
    if probes.iter().any(|(_, in_function)| *in_function) {
        probes.retain(|(_, in_function)| *in_function);
    }
    if probes.is_empty() {
        return Ok(Exercised::Unknown);
    }
    tools.journal.say("verifying_fix", "seeing whether the tests run the changed lines").await?;
    let marked = Arc::new(tools.mirror.tree(&tools.mirror.edit(&tree.id, &marked)?)?);
    let (site, installed) = tester.install(baseline, &marked, &proposal.placeholders).await?;
    site.workspace.fill(FOLDER, |_| Ok::<_, Fault>(()))?;
    let run = if installed.is_ok() {
        blocked(site.test(Some(unmarked)).await)?.unwrap_or_default()
    } else {
        None
    };
    let left = site.workspace.list(FOLDER);
    Ok(match probes.iter().filter(|(name, _)| left.contains(name)).count() {
        all if all == probes.len() => Exercised::Yes,
        // The probes may have kept some test from getting there.
        _ if run.is_none_or(|run| run.total().passed < unmarked.total().passed) => {
            Exercised::Unknown
        }
        0 => Exercised::No,
        _ => Exercised::Partly,
    })
}
