//! A candidate, in brief and in full.

use anstyle::{AnsiColor, Style};
use nightmend_core::text::{first_few, one_line};
use nightmend_core::{
    Account, Approval, Candidate, CandidateState, Exercised, LeftOut, Move, Outcome, Verdict,
};

use super::table::{Cell, labelled, lines, table, titled};
use super::{BAD, BOLD, DIM, DOUBTFUL, GOOD, paint, verdict_style};

const MAX_DIFF_LINES: usize = 120;

pub fn state(state: CandidateState) -> String {
    state.as_str().replace('_', " ")
}

pub fn heading(candidate: &Candidate) -> String {
    let verdict = candidate.checked.verdict;
    let state = match candidate.state {
        CandidateState::AwaitingApproval | CandidateState::Failed => String::new(),
        other => format!(", {}", state(other)),
    };
    let (id, title) =
        (paint(format!("Candidate {}", candidate.id), BOLD), paint(&candidate.title, Style::new()));
    format!("{id} ({}{state}): {title}\n", paint(verdict, verdict_style(verdict).bold()))
}

/// What it changes, how that was checked, what it leaves out, and what to do next.
pub fn summary(candidate: &Candidate, program: &str) -> String {
    let checked = &candidate.checked;
    let mut moves: Vec<&Move> = checked.moves.iter().collect();
    moves.sort_by_key(|moved| (!moved.clears, moved.from.is_empty() || moved.to.is_empty()));
    let described = |moved: &&Move| format!("{} {}", moved.package, versions(moved));
    let major = first_few(moves.iter().filter(|moved| moved.major).map(described), 6);
    let proof = if checked.verdict == Verdict::Verified { "checked" } else { "because" };
    let mut rows = vec![("moves", first_few(moves.iter().map(described), 5)), ("major", major)];
    rows.retain(|(_, text)| !text.is_empty());
    rows.push((proof, checked.reason.clone()));
    rows.extend(remarks(candidate));
    rows.extend(distinct(&candidate.left_out).iter().map(|left| ("left out", one_line(left, 260))));
    heading(candidate) + &labelled(rows) + &next_steps(candidate, program)
}

/// What the gates do not say: whether the tests reach it, who wrote it, and what else must be done.
fn remarks(candidate: &Candidate) -> Vec<(&'static str, String)> {
    let checked = &candidate.checked;
    let reach = match (checked.exercised, checked.moves.is_empty()) {
        (Exercised::Yes, true) => Some("the tests run every changed statement"),
        (Exercised::Partly, true) => Some("the tests run only some of the changed statements"),
        (Exercised::No, true) => Some("no test runs the changed lines"),
        (Exercised::Yes, false) => Some("the tests load each package that it fixes"),
        _ => None,
    };
    let mut remarks = Vec::from_iter(reach.map(|reach| ("reach", reach.to_owned())));
    let forced = checked.moves.iter().filter(|moved| moved.forced).map(|moved| &moved.package);
    for (label, start, names) in [
        ("reach", "no test loads", first_few(checked.unloaded(), 6)),
        ("override", "no parent allows the fix, so it forces", first_few(forced, 6)),
    ] {
        remarks.extend((!names.is_empty()).then(|| (label, format!("{start} {names}"))));
    }
    remarks.extend(candidate.notes.iter().map(|note| ("note", note.clone())));
    if let Some(repair) = &candidate.repair {
        remarks.push(("model", repair.to_string()));
        let Account { summary, root_cause, risk_notes, .. } = &repair.account;
        let said =
            [summary, root_cause].into_iter().chain(risk_notes).filter(|text| !text.is_empty());
        remarks.extend(said.map(|text| ("it says", one_line(text, 400))));
    }
    remarks
}

pub fn next_steps(candidate: &Candidate, program: &str) -> String {
    let width = if candidate.left_out.is_empty() { "approve".len() } else { "left out".len() };
    let id = &candidate.id;
    let steps: &[(&str, &str, &str)] = match (candidate.state, candidate.checked.verdict) {
        (CandidateState::AwaitingApproval | CandidateState::RolledBack, Verdict::Verified) => {
            &[("review", "show", ""), ("approve", "approve", "")]
        }
        (CandidateState::AwaitingApproval | CandidateState::RolledBack, _) => {
            &[("see why", "show", " --logs"), ("accept", "approve", " --unverified")]
        }
        (CandidateState::Failed, _) => &[("see why", "show", " --logs")],
        (CandidateState::Applied | CandidateState::Merged, _) => &[("undo", "rollback", "")],
        _ => &[],
    };
    steps
        .iter()
        .map(|(label, command, flag)| {
            format!("  {}  {program} {command} {id}{flag}\n", paint(format!("{label:width$}"), DIM))
        })
        .collect()
}

pub fn provenance(candidate: &Candidate, target: &str, approvals: &[Approval]) -> String {
    let checked = &candidate.checked;
    let base = candidate
        .base_commit
        .as_ref()
        .map_or_else(|| format!("tree {}", checked.base), |commit| format!("commit {commit}"));
    let mut rows = vec![
        ("target", target.to_owned()),
        ("base", base),
        ("patch", checked.patch_sha256.clone()),
        ("toolchain", checked.toolchain.clone()),
    ];
    rows.extend(remarks(candidate));
    rows.extend(approvals.iter().map(|Approval { decision, actor, note, .. }| {
        (decision.as_str(), format!("by {actor}{}{note}", if note.is_empty() { "" } else { ": " }))
    }));
    labelled(rows)
}

pub fn moves(candidate: &Candidate) -> String {
    let rows = candidate.checked.moves.iter().map(|moved| {
        vec![
            Cell::plain(&moved.package),
            Cell::plain(versions(moved)),
            Cell::styled(moved.remarks().join(", "), DIM),
        ]
    });
    titled("Packages:", table(&[], rows))
}

fn versions(moved: &Move) -> String {
    match (moved.from.join(", "), moved.to.join(", ")) {
        (from, to) if from.is_empty() => format!("{to} (new)"),
        (from, to) if to.is_empty() => format!("{from} (removed)"),
        (from, to) => format!("{from} → {to}"),
    }
}

pub fn gates(candidate: &Candidate) -> String {
    let rows = candidate.checked.gates.iter().map(|gate| {
        let style = match gate.outcome {
            Outcome::Passed => GOOD,
            Outcome::Failed => BAD,
            Outcome::Unverifiable => DOUBTFUL,
            Outcome::Skipped => DIM,
        };
        vec![Cell::plain(gate.name), Cell::styled(gate.outcome, style), Cell::plain(&gate.detail)]
    });
    titled("Gates:", table(&[], rows))
}

/// A package pinned in several files is left out of each for the same reason.
fn distinct(left_out: &[LeftOut]) -> Vec<String> {
    let mut lines: Vec<String> = left_out.iter().map(LeftOut::to_string).collect();
    lines.dedup();
    lines
}

pub fn left_out(left_out: &[LeftOut]) -> String {
    titled("Left out:", lines(distinct(left_out)))
}

pub fn diff(patch: &str, full: bool) -> String {
    let mut text = String::new();
    for file in format!("\n{patch}").split("\ndiff --git ").skip(1) {
        let lines: Vec<&str> = file.lines().collect();
        let body = lines.iter().position(|line| line.starts_with("@@")).unwrap_or(lines.len());
        text += &format!("{}\n", paint(format!("diff --git {}", lines[..body].join("\n")), BOLD));
        let shown = if full { lines.len() } else { lines.len().min(body + MAX_DIFF_LINES) };
        for line in &lines[body..shown] {
            let style = match line.as_bytes().first() {
                Some(b'+') => GOOD,
                Some(b'-') => BAD,
                Some(b'@') => AnsiColor::Cyan.on_default(),
                _ => Style::new(),
            };
            text += &format!("{}\n", paint(line, style));
        }
        if shown < lines.len() {
            text += &format!(
                "{}\n",
                paint(format!("[{} more lines; --full prints them]", lines.len() - shown), DIM)
            );
        }
    }
    text
}

pub fn logs(candidate: &Candidate) -> String {
    let logged = candidate.checked.gates.iter().filter(|gate| !gate.log.is_empty());
    logged
        .map(|gate| titled(&format!("Log of {}:", gate.name), paint(&gate.log, Style::new())))
        .collect::<Vec<_>>()
        .join("\n")
}
