//! What `scan`, `run` and `verify` report about each repository.

use std::collections::BTreeSet;

use anyhow::Result;
use nightmend_core::candidate::Candidate;
use nightmend_core::finding::{Finding, Problem, Scan, ScanStatus};
use nightmend_core::package::LockedPackage;
use nightmend_core::pull_request::PullRequest;
use nightmend_core::remediation::Remediation;
use nightmend_core::text::count;
use serde::Serialize;

use super::{BOLD, DOUBTFUL, candidate, findings, paint};
use crate::Exit;
use crate::arguments::{Format, Reporting};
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
    pub candidates: Vec<Candidate>,
    /// Those that are open.
    pub pull_requests: Vec<PullRequest>,
}

impl Report {
    pub fn of_scan(target: &str, scan: Scan) -> Self {
        let (status, Scan { problems, packages, mut findings, .. }) = (scan.status(), scan);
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
            candidates: Vec::new(),
            pull_requests: Vec::new(),
        }
    }

    pub fn failed(target: &str, cause: impl ToString) -> Self {
        Self {
            status: ScanStatus::Failed,
            problems: vec![Problem::unread("", cause)],
            ..Self::of_scan(target, Scan::default())
        }
    }

    fn render(&self, options: &Reporting, fixing: bool, program: &str) -> String {
        let packages = self.packages.as_deref().unwrap_or_default();
        let files = packages.iter().map(|locked| &locked.path).collect::<BTreeSet<_>>().len();
        let found = match (self.findings.len(), packages.len()) {
            (_, 0) => "no pinned packages found".to_owned(),
            (0, n) if self.status != ScanStatus::Complete => {
                format!("{} in {}", count(n, "package"), count(files, "file"))
            }
            (0, n) => format!(
                "no known vulnerability among {} in {}",
                count(n, "package"),
                count(files, "file")
            ),
            (findings, n) => format!(
                "{} among {} in {}",
                count(findings, "finding"),
                count(n, "package"),
                count(files, "file")
            ),
        };
        let caveat = if self.status == ScanStatus::Complete {
            String::new()
        } else {
            format!(" {}", paint(format!("({})", self.status), DOUBTFUL))
        };
        let mut sections = vec![
            format!("{}: {found}{caveat}\n", paint(&self.target, BOLD)),
            findings::ranked(self, options.all, fixing),
            findings::apart(&self.findings, options.all),
            if options.packages { findings::packages(packages) } else { String::new() },
            findings::problems(&self.problems),
        ];
        sections.extend(self.candidates.iter().map(|one| candidate::summary(one, program)));
        if fixing {
            sections.push(findings::not_fixed(self));
        } else if !self.remediations.is_empty() {
            sections.push(format!(
                "To fix and verify these: {program} run {}\n",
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
    if invocation.format == Format::Json {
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
