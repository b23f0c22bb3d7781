//! Diff blocks: each edit as CypherFix shows it, for a person to accept or reject.

use nightmend_core::digest::key;
use nightmend_core::text::{one_line, printable};
use nightmend_core::{Event, EventKind, Files, JournalScope, Question, Supervisor};
use nightmend_scan::syntax::Grammar;
use serde_json::{Value, json};

use crate::answer::{ActionError, refuse};
use crate::draft::Proposed;
use crate::{AgentError, Result};

const CONTEXT: usize = 3;

/// Shows an edit and, if `asks`, waits for the decisions. One rejected block undoes all of it.
/// `place` tells it from the same edit made at another step.
pub(crate) async fn show(
    supervisor: &dyn Supervisor,
    before: &dyn Files,
    edit: &Proposed,
    place: usize,
    asks: bool,
    open_call: &mut Option<String>,
) -> Result<(), ActionError> {
    for path in &edit.paths {
        let mut block = block(path, &before.text_or_empty(path), &edit.tree.text_or_empty(path));
        let id = format!("block-{}", &key([place.to_string(), block.to_string()])[..8]);
        block["block_id"] = id.as_str().into();
        block["status"] = if asks { "pending" } else { "accepted" }.into();
        // A job that parked on it comes this way again.
        if supervisor.recall(JournalScope::Job, &id).await?.is_none() {
            supervisor.emit(&Event::new(EventKind::DiffBlock, block.clone())).await?;
            supervisor.remember(JournalScope::Job, &id, "shown").await?;
        }
        if !asks {
            continue;
        }
        // CypherFix's clients expect the tool to end before they are asked.
        if let Some(tool) = open_call.take() {
            let done = json!({"tool_name": tool, "success": true, "output_summary": "The edit is proposed."});
            supervisor.emit(&Event::new(EventKind::ToolComplete, done)).await?;
        }
        let summary =
            format!("the agent's edit of {} at line {}", one_line(path, 200), block["start_line"]);
        let choices = vec!["accept".to_owned(), "reject".to_owned()];
        let question =
            Question { key: id.clone(), summary, choices, detail: block, holds: Vec::new() };
        let answer = supervisor.review(question).await.map_err(AgentError::Stop)?;
        let status = if answer.choice == "accept" { "accepted" } else { "rejected" };
        supervisor
            .emit(&Event::new(EventKind::BlockStatus, json!({"block_id": id, "status": status})))
            .await?;
        supervisor.say("implementing_fix", &format!("{} {status} the edit", answer.actor)).await?;
        if answer.choice != "accept" {
            let reason = if answer.note.is_empty() { "They gave no reason." } else { &answer.note };
            return refuse(
                "edit_rejected",
                format!(
                    "the reviewer rejected this edit, so it was undone. {}",
                    nightmend_scan::mask(reason)
                ),
            );
        }
    }
    Ok(())
}

/// From the first line that differs to the last.
fn block(path: &str, before: &str, after: &str) -> Value {
    let (old, new): (Vec<&str>, Vec<&str>) = (before.lines().collect(), after.lines().collect());
    let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let tail = old[start..]
        .iter()
        .rev()
        .zip(new[start..].iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let (end, text) = (old.len() - tail, |lines: &[&str]| printable(&lines.join("\n")));
    json!({
        "file_path": path,
        "description": format!("an edit of {}", one_line(path, 200)),
        "language": Grammar::of_path(path).map_or("text", Grammar::name),
        "old_code": text(&old[start..end]),
        "new_code": text(&new[start..new.len() - tail]),
        "context_before": text(&old[start.saturating_sub(CONTEXT)..start]),
        "context_after": text(&old[end..old.len().min(end + CONTEXT)]),
        "start_line": start + 1,
        "end_line": end.max(start + 1),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_block_holds_the_lines_that_differ_and_three_on_each_side() {
        let block = super::block("a.py", "1\n2\n3\n4\nold\n6\n", "1\n2\n3\n4\nnew\nnewer\n6\n");
        let fields = ["old_code", "new_code", "context_before", "context_after"]
            .map(|name| block[name].as_str().unwrap());
        assert_eq!(fields, ["old", "new\nnewer", "2\n3\n4", "6"]);
        assert_eq!((&block["start_line"], &block["end_line"]), (&5.into(), &5.into()));
    }
}
