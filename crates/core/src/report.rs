//! Reports, made by code from what is stored.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::budget::Spend;
use crate::candidate::CandidateSummary;
use crate::finding::{Problem, ScanStatus, Severity};
use crate::ids::{ProjectId, RemediationId};
use crate::remediation::{PlacedRemediation, Remediation};
use crate::roadmap::Roadmap;
use crate::text::count;
use crate::time::{self, Millis};

/// The first of a list, and its whole length.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Counted<T> {
    pub total: usize,
    pub items: Vec<T>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct WorkLine {
    pub id: RemediationId,
    pub target: String,
    pub title: String,
    pub severity: Severity,
    pub score: u32,
    /// Its assignee, or else its owners.
    pub owner: String,
    pub due_at: Option<Millis>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Unscanned {
    pub target: String,
    pub status: ScanStatus,
    pub why: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct MorningReport {
    pub project: ProjectId,
    pub since: Millis,
    pub until: Millis,
    /// How many repositories were triaged in that time.
    pub triaged: usize,
    pub unfinished_jobs: usize,
    /// Quarantines, holds and edits that wait for a person.
    pub questions: usize,
    pub new: Counted<WorkLine>,
    pub overdue: Counted<WorkLine>,
    pub waiting: Counted<CandidateSummary>,
    /// Or applied, to a folder.
    pub merged: Counted<CandidateSummary>,
    pub unscanned: Counted<Unscanned>,
    pub spent: Spend,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RepositoryReport {
    pub target: String,
    pub status: ScanStatus,
    pub scanned_at: Millis,
    pub problems: Vec<Problem>,
    pub roadmap: Roadmap,
    /// All but the resolved.
    pub remediations: Vec<Remediation>,
    pub waiting: Counted<CandidateSummary>,
    pub merged: Counted<CandidateSummary>,
}

/// A report as headings and tables of plain text, for any format to write.
pub struct Document {
    pub title: String,
    pub facts: Vec<String>,
    pub sections: Vec<Section>,
}

pub struct Section {
    pub title: &'static str,
    /// It may have fewer rows than this.
    pub total: usize,
    pub headers: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
}

impl Section {
    fn of<T>(
        title: &'static str,
        headers: &'static [&'static str],
        list: &Counted<T>,
        row: impl Fn(&T) -> Vec<String>,
    ) -> Self {
        Self { title, total: list.total, headers, rows: list.items.iter().map(row).collect() }
    }

    fn whole(
        title: &'static str,
        headers: &'static [&'static str],
        rows: impl Iterator<Item = Vec<String>>,
    ) -> Self {
        let rows = Vec::from_iter(rows);
        Self { title, total: rows.len(), headers, rows }
    }

    fn work(title: &'static str, list: &Counted<WorkLine>) -> Self {
        Self::of(
            title,
            &["Score", "Severity", "Repository", "What", "Owner", "Due", "Id"],
            list,
            |one| {
                vec![
                    one.score.to_string(),
                    one.severity.to_string(),
                    one.target.clone(),
                    one.title.clone(),
                    one.owner.clone(),
                    one.due_at.map(time::day).unwrap_or_default(),
                    one.id.to_string(),
                ]
            },
        )
    }

    fn candidates(title: &'static str, list: &Counted<CandidateSummary>) -> Self {
        Self::of(title, &["Verdict", "Repository", "What", "Id"], list, |one| {
            vec![one.verdict.to_string(), one.target.clone(), one.title.clone(), one.id.to_string()]
        })
    }
}

impl Remediation {
    pub fn responsible(&self) -> String {
        self.progress.assignee.clone().unwrap_or_else(|| self.owners.join(", "))
    }

    /// "800 (KEV) + 75 (CVSS 7.5)"
    pub fn sum(&self) -> String {
        self.breakdown
            .iter()
            .map(|part| format!("{} ({})", part.points, part.evidence))
            .collect::<Vec<_>>()
            .join(" + ")
    }
}

impl From<PlacedRemediation> for WorkLine {
    fn from(PlacedRemediation { target, remediation, .. }: PlacedRemediation) -> Self {
        let (owner, Remediation { id, title, severity, score, due_at, .. }) =
            (remediation.responsible(), remediation);
        Self { id, target, title, severity, score, owner, due_at }
    }
}

impl MorningReport {
    pub fn document(&self) -> Document {
        let period = format!(
            "From {} to {}: {} triaged.",
            time::minute(self.since),
            time::minute(self.until),
            count(self.triaged, "repository")
        );
        let asides = [
            (self.unfinished_jobs, "Jobs not yet finished"),
            (self.questions, "Questions that wait for a person"),
        ];
        let asides = asides
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, what)| format!("{what}: {number}."));
        Document {
            title: format!("Morning report for {}", self.project),
            facts: [period, format!("Models cost {}.", self.spent)]
                .into_iter()
                .chain(asides)
                .collect(),
            sections: vec![
                Section::work("New", &self.new),
                Section::work("Overdue", &self.overdue),
                Section::candidates("Waiting for approval", &self.waiting),
                Section::candidates("Merged or applied", &self.merged),
                Section::of(
                    "Not fully scanned",
                    &["Status", "Repository", "Why"],
                    &self.unscanned,
                    |one| vec![one.status.to_string(), one.target.clone(), one.why.clone()],
                ),
            ],
        }
    }
}

impl RepositoryReport {
    pub fn document(&self) -> Document {
        let Roadmap { by, summary, items } = &self.roadmap;
        let themes = items.iter().filter(|item| item.by_model).map(|item| {
            let ids: Vec<&str> =
                item.theme.remediations.iter().map(RemediationId::as_str).collect();
            vec![
                item.score.to_string(),
                item.severity.to_string(),
                item.theme.title.clone(),
                item.theme.explanation.clone(),
                item.theme.solution.clone(),
                ids.join(" "),
            ]
        });
        let open = self.remediations.iter().filter(|one| one.is_open()).map(|one| {
            let status = one.progress.status.as_str().replace('_', " ");
            let due = one.due_at.map(time::day).unwrap_or_default();
            vec![
                one.score.to_string(),
                one.severity.to_string(),
                one.title.clone(),
                one.sum(),
                if one.is_removed() { &one.progress.agent_notes } else { &one.solution }.clone(),
                status,
                one.responsible(),
                due,
                one.id.to_string(),
            ]
        });
        let dismissed = self.remediations.iter().filter(|one| !one.is_open()).map(|one| {
            let why = one.progress.ruling.as_ref().map(ToString::to_string).unwrap_or_default();
            vec![one.severity.to_string(), one.title.clone(), why, one.id.to_string()]
        });
        let analysed = (by != "rules").then(|| {
            Section::whole(
                "The model's grouping",
                &["Score", "Severity", "What", "Why", "Solution", "Id"],
                themes,
            )
        });
        let sections = [
            Section::whole(
                "Open",
                &["Score", "Severity", "What", "Why", "Solution", "Status", "Owner", "Due", "Id"],
                open,
            ),
            Section::candidates("Waiting for approval", &self.waiting),
            Section::candidates("Merged or applied", &self.merged),
            Section::whole("Dismissed", &["Severity", "What", "Why", "Id"], dismissed),
            Section::whole(
                "Not checked",
                &["What", "Why"],
                self.problems.iter().map(|one| vec![one.path.clone(), one.message.clone()]),
            ),
        ];
        let summary = if analysed.is_some() {
            format!("In the words of the model {by}: {summary}")
        } else {
            summary.clone()
        };
        Document {
            title: format!("Report on {}", self.target),
            facts: vec![
                format!("The triage of {} was {}.", time::minute(self.scanned_at), self.status),
                summary,
            ],
            sections: analysed.into_iter().chain(sections).collect(),
        }
    }
}
