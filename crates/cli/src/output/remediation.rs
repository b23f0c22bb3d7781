//! Remediations, as a list and one by one.

use nightmend_core::text::{first_few, one_line};
use nightmend_core::{Fixer, PlacedRemediation, Remediation, short_name, time};
use nightmend_server::routes::remediations::RemediationDetail;

use super::findings::severity_style;
use super::table::{self, Cell, labelled, plain, table, titled};
use super::{BAD, BOLD, paint};

fn status(remediation: &Remediation) -> String {
    let progress = &remediation.progress;
    let ruling = progress.ruling.as_ref().filter(|ruling| ruling.kind.status() == progress.status);
    ruling.map_or(progress.status.as_str(), |ruling| ruling.kind.as_str()).replace('_', " ")
}

fn due(remediation: &Remediation) -> Cell {
    let is_late = remediation.is_open() && remediation.due_at.is_some_and(|due| due < time::now());
    let day = remediation.due_at.map(time::day).unwrap_or_default();
    if is_late { Cell::styled(format!("{day} overdue"), BAD) } else { Cell::plain(day) }
}

pub fn list(items: &[PlacedRemediation]) -> String {
    let row = |PlacedRemediation { target, remediation: one, .. }: &PlacedRemediation| {
        vec![
            Cell::plain(format!("{:.10}", one.id)),
            Cell::plain(one.score),
            Cell::styled(one.severity, severity_style(one.severity)),
            Cell::plain(status(one)),
            due(one),
            Cell::plain(one_line(&one.responsible(), 30)),
            Cell::plain(short_name(target)),
            Cell::plain(one_line(&one.title, 100)),
        ]
    };
    table(
        &["ID", "SCORE", "SEVERITY", "STATUS", "DUE", "OWNER", "REPOSITORY", "WHAT"],
        items.iter().map(row),
    )
}

pub fn detail(RemediationDetail { placed, history, analysis }: &RemediationDetail) -> String {
    let one = &placed.remediation;
    let fixer = match one.fixer {
        Fixer::Upgrade => "an upgrade",
        Fixer::Codemod => "a codemod",
        Fixer::Agent => "the agent, if a model is set",
        Fixer::Person => "a person",
    };
    let assets = one.affected_assets.iter().filter(|asset| asset.kind != "repository");
    let facts = [
        ("Id", one.id.to_string()),
        ("Repository", placed.target.clone()),
        ("Severity", one.severity.to_string()),
        (
            "Score",
            format!("{} = {}; priority {}", one.score, one.sum(), one.priority)
                .replace(" = ;", ";"),
        ),
        ("EPSS", one.epss.map(|epss| epss.to_string()).unwrap_or_default()),
        (
            "Imported",
            one.in_use
                .map(|used| if used { "yes" } else { "by no source file" })
                .unwrap_or_default()
                .to_owned(),
        ),
        (
            "Status",
            one.progress
                .ruling
                .as_ref()
                .filter(|_| !one.is_open())
                .map_or(status(one), ToString::to_string),
        ),
        ("Fixer", fixer.to_owned()),
        ("Owners", one.owners.join(", ")),
        ("Assignee", one.progress.assignee.clone().unwrap_or_default()),
        ("Due", one.due_at.map(time::day).unwrap_or_default()),
        ("Ids", first_few(one.cve_ids.iter().chain(&one.cwe_ids).chain(&one.capec_ids), 12)),
        ("Assets", first_few(assets.map(|asset| asset.url.as_ref().unwrap_or(&asset.name)), 5)),
        ("Code", first_few(one.start.iter().map(ToString::to_string), 5)),
        ("Attack", one.attack_chain_path.clone()),
        ("Pull request", one.progress.pr_url.clone()),
        ("Notes", one.progress.agent_notes.clone()),
    ];
    let lines = |text: &str| table::lines(text.lines().filter(|line| !line.is_empty()));
    let changes = history.iter().map(|change| {
        [
            time::minute(change.at),
            change.status.as_str().replace('_', " "),
            change.actor.clone(),
            change.note.clone(),
        ]
    });
    super::sections([
        format!("{}\n{}", paint(&one.title, BOLD), lines(&one.description)),
        labelled(facts.into_iter().filter(|(_, value)| !value.is_empty())),
        titled("Evidence:", lines(&one.evidence)),
        titled("Solution:", lines(&one.solution)),
        titled(
            "In a model's words, unchecked:",
            analysis
                .iter()
                .map(|said| lines(&format!("{}\n{}", said.explanation, said.solution)))
                .collect(),
        ),
        titled("History:", plain(&[], changes)),
    ])
}
