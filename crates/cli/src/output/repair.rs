//! The agent at work, and how its run ended.

use nightmend_core::{Event, EventKind, RepairOutcome, RepairReport};
use serde_json::Value;

use super::table::titled;
use super::{BAD, BOLD, DIM, GOOD, candidate, paint, progress};

/// Shows whatever of a job's event a person would want to see.
pub fn event(source: &str, event: &Event) {
    event.description().into_iter().for_each(|line| progress(source, line));
    if let Some(block) = block(&event.payload).filter(|_| event.kind == EventKind::DiffBlock) {
        anstream::eprint!("{block}");
    }
}

/// `None` if it is not a diff block.
pub fn block(block: &Value) -> Option<String> {
    let mut text = format!(
        "    {}\n",
        paint(format!("{}:{}", block["file_path"].as_str()?, block["start_line"]), BOLD)
    );
    for (part, mark, style) in [
        ("context_before", ' ', DIM),
        ("old_code", '-', BAD),
        ("new_code", '+', GOOD),
        ("context_after", ' ', DIM),
    ] {
        text.extend(
            block[part]
                .as_str()?
                .lines()
                .map(|line| format!("    {}\n", paint(format!("{mark}{line}"), style))),
        );
    }
    Some(text)
}

/// For a run that offers nothing.
pub fn ending(report: &RepairReport) -> String {
    if report.outcome == RepairOutcome::Diagnosed {
        let title = format!("The diagnosis of {}, which nothing has checked:", report.model);
        return titled(
            &title,
            format!("{}\n", paint(&report.account.root_cause, anstyle::Style::new())),
        );
    }
    let tried = titled("\nWhat it had tried:", candidate::diff(&report.tried, false));
    format!(
        "{} {}\n{tried}",
        paint("No repair is offered.", BOLD),
        paint(report, anstyle::Style::new())
    )
}
