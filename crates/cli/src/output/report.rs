//! What `scan`, `run` and `verify` report about each repository.

use anyhow::Result;
use nightmend_core::candidate::Candidate;
use nightmend_core::finding::{Finding, Problem, Scan, ScanStatus};
use nightmend_core::hold::Hold;
use nightmend_core::ids::RequestId;
use nightmend_core::package::LockedPackage;
use nightmend_core::pull_request::PullRequest;
use nightmend_core::remediation::{Fixer, Remediation};
use nightmend_core::repair::RepairReport;
use nightmend_core::roadmap::Roadmap;
use nightmend_core::text::{count, one_line};
use nightmend_formats::write::{self, Subject};
use serde::Serialize;

use super::{BOLD, DOUBTFUL, candidate, findings, flaws, paint};
use crate::Exit;
use crate::arguments::{Format, Output, Reporting};
use crate::invocation::Invocation;

#[derive(Serialize)]
pub struct Report {
    pub target: String,
    pub status: ScanStatus,
    pub problems: Vec<Problem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packages: Option<Vec<LockedPackage>>,
    pub findings: Vec<Finding>,
    pub remediations: Vec<Remediation>,
    /// For a stored triage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roadmap: Option<Roadmap>,
    pub candidates: Vec<Candidate>,
    /// Those that are open.
    pub pull_requests: Vec<PullRequest>,
    /// How many were searched.
    pub files: usize,
    pub holds: Vec<Hold>,
    /// The decision request that can release the holds, or that the agent waits on.
    pub request: Option<RequestId>,
    /// How the agent's run went, for `fix`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repair: Option<RepairReport>,
    /// Its first problem then says why.
    #[serde(skip)]
    pub is_quarantined: bool,
}

impl Report {
    pub fn of_scan(target: &str, mut scan: Scan) -> Self {
        let quarantine = scan.quarantine();
        if let Some(reason) = &quarantine {
            let message = format!("the repository is quarantined: {reason}");
            scan.problems.insert(0, Problem::unchecked("", message));
        }
        let (status, Scan { problems, packages, mut findings, files, holds, .. }) =
            (scan.status(), scan);
        findings.sort_by(|a, b| {
            b.severity
                .cmp(&a.severity)
                .then_with(|| (&a.path, a.line, &a.rule).cmp(&(&b.path, b.line, &b.rule)))
        });
        Self {
            target: target.to_owned(),
            status,
            problems,
            packages: Some(packages),
            findings,
            remediations: Vec::new(),
            roadmap: None,
            candidates: Vec::new(),
            pull_requests: Vec::new(),
            files,
            holds,
            request: None,
            repair: None,
            is_quarantined: quarantine.is_some(),
        }
    }

    pub fn failed(target: &str, cause: impl ToString) -> Self {
        Self {
            status: ScanStatus::Failed,
            problems: vec![Problem::unread("", cause)],
            ..Self::of_scan(target, Scan::default())
        }
    }

    fn has_mechanical_fix(&self) -> bool {
        self.remediations.iter().any(|one| matches!(one.fixer, Fixer::Upgrade | Fixer::Codemod))
    }

    fn render(&self, options: &Reporting, fixing: bool, program: &str) -> String {
        let packages = self.packages.as_deref().unwrap_or_default();
        let counted = self.findings.iter().filter(|finding| finding.noise.is_none()).count();
        let looked_at = [(self.files, "file"), (packages.len(), "package")]
            .into_iter()
            .filter(|(number, _)| *number > 0);
        let looked_at =
            looked_at.map(|(number, noun)| count(number, noun)).collect::<Vec<_>>().join(" and ");
        let found = match counted {
            0 if looked_at.is_empty() => "no pinned packages found".to_owned(),
            _ if looked_at.is_empty() => count(counted, "finding"),
            0 if self.status != ScanStatus::Complete => looked_at,
            0 => format!("no finding among {looked_at}"),
            _ => format!("{} among {looked_at}", count(counted, "finding")),
        };
        let caveat = if self.status == ScanStatus::Complete {
            String::new()
        } else {
            format!(" {}", paint(format!("({})", self.status), DOUBTFUL))
        };
        let mut sections = vec![
            format!("{}: {found}{caveat}\n", paint(&self.target, BOLD)),
            flaws::in_source(self, options.all, fixing),
            findings::ranked(self, options.all, fixing),
            if options.packages { findings::packages(packages) } else { String::new() },
            flaws::set_aside(&self.findings, options.all),
            self.roadmap
                .iter()
                .filter(|roadmap| roadmap.by != "rules" && !roadmap.summary.is_empty())
                .map(|roadmap| {
                    format!(
                        "In the words of {}, unchecked: {}\n",
                        roadmap.by,
                        one_line(&roadmap.summary, 600)
                    )
                })
                .collect(),
            // A quarantine has a section of its own.
            findings::problems(&self.problems[usize::from(self.is_quarantined)..]),
            findings::by_hand(self, program),
            flaws::holds(self, fixing, program),
        ];
        sections.extend(self.candidates.iter().map(|one| candidate::summary(one, program)));
        if fixing {
            sections.push(findings::not_fixed(self));
        } else if self.holds.is_empty() && self.has_mechanical_fix() {
            sections.push(format!(
                "To make and verify the fixes: {program} run {}\n",
                paint(super::quoted(&self.target), anstyle::Style::new())
            ));
        }
        let pulls = self
            .pull_requests
            .iter()
            .filter_map(|pull| Some((&pull.candidate, pull.url.as_ref()?)));
        sections.push(
            pulls
                .map(|(id, url)| format!("Pull request for {id}: {}\n", paint(url, BOLD)))
                .collect(),
        );
        sections.retain(|section| !section.is_empty());
        sections.join("\n")
    }
}

pub fn print(
    invocation: &Invocation,
    mut reports: Vec<Report>,
    options: &Reporting,
    fixing: bool,
) -> Result<Exit> {
    for problem in reports
        .iter()
        .filter(|report| report.status == ScanStatus::Failed)
        .flat_map(|report| &report.problems)
    {
        super::error(&problem.message);
    }
    if let Some(document) = invocation.document {
        print_document(document, &reports)?;
    } else if invocation.format == Format::Json {
        reports.iter_mut().filter(|_| !options.packages).for_each(|report| report.packages = None);
        super::json(&serde_json::json!({"repositories": reports}))?;
    } else {
        let scanned = reports.iter().filter(|report| report.status != ScanStatus::Failed);
        let gap = if fixing && scanned.clone().next().is_some() { "\n" } else { "" };
        super::print(&format!(
            "{gap}{}",
            scanned
                .map(|report| report.render(options, fixing, &invocation.program()))
                .collect::<Vec<_>>()
                .join("\n")
        ))?;
    }
    let mut counted = reports
        .iter()
        .flat_map(|report| &report.findings)
        .filter(|finding| finding.noise.is_none());
    Ok(if reports.iter().any(|report| report.status != ScanStatus::Complete) {
        Exit::Incomplete
    } else if counted.any(|finding| options.fail_on.is_some_and(|least| finding.severity >= least))
    {
        Exit::Found
    } else {
        Exit::Done
    })
}

fn print_document(document: Output, reports: &[Report]) -> Result<()> {
    let subjects = reports.iter().map(|report| Subject {
        target: &report.target,
        status: report.status,
        problems: &report.problems,
        packages: report.packages.as_deref().unwrap_or_default(),
        findings: &report.findings,
        remediations: &report.remediations,
    });
    let subjects: Vec<Subject> = subjects.collect();
    match document {
        Output::Sarif => super::json(&write::sarif(&subjects)),
        Output::Cyclonedx => super::json(&write::cyclonedx(&subjects)),
        Output::Openvex => {
            let nothing = || {
                super::progress(
                    "openvex",
                    "no package is vulnerable, and a document cannot be empty, so none is written",
                );
                Ok(())
            };
            write::openvex(&subjects).map_or_else(nothing, |document| super::json(&document))
        }
        Output::Markdown | Output::Html | Output::Csv | Output::Table | Output::Json => {
            super::print(&write::markdown(&subjects))
        }
    }
}
