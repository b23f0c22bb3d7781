//! Results go to standard output; progress and errors go to standard error.

pub mod campaign;
pub mod candidate;
mod findings;
pub mod flaws;
pub mod remediation;
pub mod repair;
pub mod report;
pub mod results;
pub mod table;

use std::io::{ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use nightmend_core::text::{one_line, printable};
use nightmend_core::{Candidate, Fault, Verdict};

use crate::Exit;
use crate::arguments::Format;
use crate::invocation::Invocation;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Text from a repository cannot bring its own escape codes through this.
pub fn paint(text: impl ToString, style: Style) -> String {
    format!("{style}{}{style:#}", printable(&text.to_string()))
}

pub fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Verified => GOOD,
        Verdict::Unverifiable => DOUBTFUL,
        Verdict::Failed => BAD,
    }
}

pub fn print(text: &str) -> Result<()> {
    print_to(anstream::stdout(), text)
}

fn print_to(mut output: impl Write, text: &str) -> Result<()> {
    match output.write_all(text.as_bytes()) {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Fault::io("print the results", &error).into())
        }
        _ => Ok(()),
    }
}

pub fn json(value: &impl serde::Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(value)?.replace('\u{7F}', "\\u007f") + "\n";
    print_to(std::io::stdout(), &text)
}

pub fn progress(subject: &str, line: &str) {
    let _ =
        writeln!(anstream::stderr(), "{} {}", paint(format!("{subject}:"), DIM), printable(line));
}

pub fn error(line: &str) {
    let _ = writeln!(anstream::stderr(), "{} {}", paint("nightmend:", BAD.bold()), printable(line));
}

/// Prints a command's result in the format that was asked for.
pub fn result(
    invocation: &Invocation,
    as_json: &impl serde::Serialize,
    as_text: impl FnOnce() -> String,
) -> Result<Exit> {
    match invocation.format {
        Format::Json => json(as_json)?,
        Format::Table => print(&as_text())?,
    }
    Ok(Exit::Done)
}

/// Those that have anything in them, with a blank line between.
pub fn sections(sections: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(sections.into_iter().filter(|section| !section.is_empty())).join("\n")
}

pub fn listing<T: serde::Serialize>(
    invocation: &Invocation,
    noun: &str,
    items: &[T],
    headers: &[&str],
    row: impl Fn(&T) -> Vec<String>,
) -> Result<Exit> {
    result(invocation, &serde_json::json!({noun: items}), || match items {
        [] => format!("There are no {noun}.\n"),
        _ => table::plain(headers, items.iter().map(row)),
    })
}

/// A report for a terminal, without the columns that are paragraphs.
pub fn document(document: &nightmend_core::Document) -> String {
    let sections = document.sections.iter().map(|section| {
        let kept = |index: &usize| section.headers[*index] != "Solution";
        let columns: Vec<usize> = (0..section.headers.len()).filter(kept).collect();
        let headers: Vec<String> =
            columns.iter().map(|index| section.headers[*index].to_uppercase()).collect();
        let rows =
            section.rows.iter().map(|row| columns.iter().map(|index| one_line(&row[*index], 120)));
        let body = if section.total == 0 {
            String::new()
        } else {
            table::plain(&Vec::from_iter(headers.iter().map(String::as_str)), rows)
        };
        format!("\n{}\n{body}", paint(format!("{}: {}", section.title, section.total), BOLD))
    });
    format!(
        "{}\n{}\n{}",
        paint(&document.title, BOLD),
        printable(&document.facts.join("\n")),
        sections.collect::<String>()
    )
}

/// What a command did.
pub fn message(invocation: &Invocation, message: &str) -> Result<Exit> {
    say(invocation, &serde_json::json!({"message": message}), message)
}

/// What a command did to a candidate.
pub fn outcome(invocation: &Invocation, candidate: &Candidate, message: &str) -> Result<Exit> {
    let as_json =
        serde_json::json!({"id": candidate.id, "state": candidate.state, "message": message});
    say(invocation, &as_json, message)
}

/// A result whose text is a message.
pub fn say(
    invocation: &Invocation,
    as_json: &impl serde::Serialize,
    message: &str,
) -> Result<Exit> {
    result(invocation, as_json, || format!("{}\n", printable(message)))
}
