//! The system prompt, and the opening message with the evidence.

use std::collections::BTreeSet;

use nightmend_core::text::{first_few, head_and_tail, one_line};
use nightmend_core::{Files, Outcome, Subject, ToolSet};
use nightmend_scan::syntax::Grammar;
use nightmend_scan::{mask, places};

use crate::Task;
use crate::draft::Draft;
use crate::tools::{MAX_WHOLE_FILES, tree_listing};

const MAX_FINDINGS: usize = 10;
const LINES_AROUND: usize = 5;
const MAX_EXCERPT_LEN: usize = 80;
const NEEDS_A_TEST: &str = "Only a test that fails now, and passes with your change, can prove the fix. Name one, or add one in a new file.";

pub(crate) struct Prompt {
    pub system: String,
    pub opening: String,
    /// The files that it gives whole.
    pub shown: Vec<String>,
}

impl Prompt {
    /// `draft` is still as it started.
    pub async fn write(task: &Task<'_>, draft: &Draft<'_>, context_tokens: u64) -> Self {
        let (tools, runtimes) =
            (task.verifier.tools, Vec::from_iter(task.verifier.runtimes().await));
        let method = match task.tool_set {
            _ if task.is_diagnosis() => include_str!("../prompts/diagnose.md"),
            ToolSet::Full => include_str!("../prompts/full.md"),
            ToolSet::Structured => include_str!("../prompts/structured.md"),
            ToolSet::WholeFile => include_str!("../prompts/whole-file.md"),
        };
        let system = include_str!("../prompts/system.md")
            .replace("{{method}}", method.trim())
            .replace("{{files}}", &tools.settings.agent.patch_files.to_string())
            .replace("{{lines}}", &tools.settings.agent.patch_lines.to_string())
            .replace(
                "{{runtimes}}",
                &if runtimes.is_empty() { "none".to_owned() } else { runtimes.join(", ") },
            );
        let mut opening = evidence(task, &*draft.tree);
        for feedback in &task.request.feedback {
            let diff = quoted(&head_and_tail(&feedback.diff, 4_000));
            opening += &format!(
                "\n\nA reviewer rejected this earlier attempt, which is undone:\n{diff}\nThey said:\n{}",
                quoted(&mask(&feedback.comment))
            );
        }
        let mut shown = Vec::new();
        if task.tool_set == ToolSet::WholeFile {
            // Each must come back within one reply too.
            let largest = (tools.settings.model.output_tokens * 3).min(context_tokens) as usize;
            shown = likeliest_files(task, draft, &draft.secrets.redaction.hide(&opening), largest);
        }
        opening +=
            &format!("\n\nThe repository:\n{}", quoted(&tree_listing(&*draft.tree, "", 3, 150)));
        for path in &shown {
            opening +=
                &format!("\n\nThe file {path}:\n{}", quoted(&draft.tree.text_or_empty(path)));
        }
        Self { system, opening: draft.secrets.redaction.hide(&opening), shown }
    }
}

/// In a fence that nothing in the text can close.
fn quoted(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

fn evidence(task: &Task<'_>, files: &dyn Files) -> String {
    let mut text = match (&task.request.subject, task.remediation) {
        (Subject::Defect { issue, tests, .. }, _) => {
            let proof = match tests.is_empty() {
                true if !task.needs_a_test() => String::new(),
                true => NEEDS_A_TEST.to_owned(),
                false => format!("These tests fail now, and must pass: {}", tests.join(", ")),
            };
            format!("The defect, as it was reported:\n{}\n{proof}", quoted(&mask(issue)))
        }
        (_, Some(remediation)) => {
            let ids = first_few(remediation.cve_ids.iter().chain(&remediation.cwe_ids), 8);
            let facts = format!(
                "{}\nSeverity: {}. {ids}\n{}\nAdvice: {}",
                remediation.title,
                remediation.severity,
                remediation.description,
                remediation.solution
            );
            let reports =
                (!remediation.reported.is_empty() || remediation.posted.is_some()).then(|| {
                    format!(
                        "\nThe evidence:\n{}",
                        quoted(&head_and_tail(&remediation.evidence, 2_000))
                    )
                });
            let proof = task.needs_a_test().then(|| format!("\n{NEEDS_A_TEST}"));
            format!(
                "What a scanner found:\n{}{}",
                quoted(&facts),
                reports.into_iter().chain(proof).collect::<String>()
            )
        }
        (_, None) => String::new(),
    };
    for finding in
        task.claimed.iter().filter(|finding| finding.package.is_none()).take(MAX_FINDINGS)
    {
        let lines = excerpt(files, &finding.path, finding.line, finding.line);
        text += &format!(
            "\n\n{} must be gone from {}:\n{lines}",
            finding.rule,
            one_line(&finding.place(), 200)
        );
    }
    for place in task.start().iter().take(MAX_FINDINGS) {
        text += &format!(
            "\n\nThe evidence leads to {}:\n{}",
            one_line(&place.to_string(), 300),
            excerpt(files, &place.path, place.line, place.end_line)
        );
    }
    if let Some(upgrade) = task.upgrade {
        let moves = upgrade.moves.iter().map(|moved| {
            format!("{} {} to {}", moved.package, moved.from.join(", "), moved.to.join(", "))
        });
        text += &format!(
            "\n\nThis upgrade is already made, and stays: {}. Adapt the code that calls it. It now fails:",
            first_few(moves, 10)
        );
        for gate in upgrade.gates.iter().filter(|gate| gate.outcome == Outcome::Failed) {
            text += &format!(
                "\n{}",
                quoted(&format!(
                    "{}: {}\n{}",
                    gate.name,
                    gate.detail,
                    head_and_tail(&gate.log, 4_000)
                ))
            );
        }
    }
    text
}

fn excerpt(files: &dyn Files, path: &str, line: u32, end_line: u32) -> String {
    let (source, first) =
        (files.text_or_empty(path), (line as usize).saturating_sub(LINES_AROUND + 1));
    let length =
        (end_line.saturating_sub(line) as usize + 2 * LINES_AROUND + 1).min(MAX_EXCERPT_LEN);
    let lines = source.lines().enumerate().skip(first).take(length);
    quoted(
        &lines
            .map(|(index, line)| format!("{}\t{}", index + 1, head_and_tail(line, 200)))
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

/// The flagged files, then the source that shares most with the evidence and the named tests.
fn likeliest_files(
    task: &Task<'_>,
    draft: &Draft<'_>,
    evidence: &str,
    largest: usize,
) -> Vec<String> {
    let words = |text: &str| -> BTreeSet<String> {
        text.split(|c: char| !c.is_alphanumeric())
            .filter(|word| word.len() > 3)
            .map(str::to_lowercase)
            .collect()
    };
    let test_files = task.required_tests().iter().filter_map(|test| test.split("::").next());
    let wanted = words(
        &test_files
            .map(|path| draft.tree.text_or_empty(path))
            .chain([evidence.to_owned()])
            .collect::<String>(),
    );
    let mut ranked = Vec::new();
    for path in draft.tree.listing().keys() {
        let is_flagged = task.claimed.iter().any(|finding| finding.path == *path)
            || task.start().iter().any(|place| place.path == *path);
        let is_source = Grammar::of_path(path).is_some() && places::of_path(path).is_none();
        let text = if is_flagged || is_source { draft.tree.text_or_empty(path) } else { continue };
        let shared = words(&format!("{path} {text}")).intersection(&wanted).count();
        let is_named = evidence.contains(path.as_str());
        // A flaw that a scanner has placed needs no guesswork.
        let is_wanted = is_flagged || task.upgrade.is_some() || task.remediation.is_none();
        if is_wanted && (1..=largest).contains(&text.trim().len()) {
            ranked.push((std::cmp::Reverse((is_flagged, is_named, shared)), path));
        }
    }
    ranked.sort();
    ranked
        .into_iter()
        .map(|(_, path)| path.clone())
        .filter(|path| draft.writable(path).is_ok())
        .take(MAX_WHOLE_FILES)
        .collect()
}
