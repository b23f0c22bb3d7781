//! Prints the reports in the format that was asked for, and chooses the exit code.

use anyhow::Result;
use nightmend_core::text::{count, one_line};
use nightmend_core::{Fixer, ScanStatus, Severity};
use nightmend_formats::write::{self, Subject};

use super::report::Report;
use super::{BOLD, DOUBTFUL, candidate, findings, flaws, paint};
use crate::Exit;
use crate::arguments::{Format, Output, Reporting};
use crate::invocation::{Invocation, quoted};

impl Report {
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
                paint(quoted(&self.target), anstyle::Style::new())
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
        super::sections(sections)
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
    Ok(exit_code(&reports, options.fail_on))
}

fn exit_code(reports: &[Report], fail_on: Option<Severity>) -> Exit {
    let mut counted =
        reports.iter().flat_map(|report| &report.findings).filter(|one| one.noise.is_none());
    if reports.iter().any(|report| report.status != ScanStatus::Complete) {
        Exit::Incomplete
    } else if counted.any(|finding| fail_on.is_some_and(|least| finding.severity >= least)) {
        Exit::Found
    } else {
        Exit::Done
    }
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
        Output::Openvex => match write::openvex(&subjects) {
            Some(document) => super::json(&document),
            None => {
                let why =
                    "no package is vulnerable, and a document cannot be empty, so none is written";
                super::progress("openvex", why);
                Ok(())
            }
        },
        Output::Markdown | Output::Html | Output::Csv | Output::Table | Output::Json => {
            super::print(&write::markdown(&subjects))
        }
    }
}

#[cfg(test)]
mod tests {
    use nightmend_core::hold::Hold;
    use nightmend_core::{Finding, FindingKind, Problem, Scan};

    use super::*;

    fn shown(scan: Scan) -> String {
        let options = Reporting { fail_on: None, packages: false, all: false };
        let text = Report::of_scan("shop", scan).render(&options, false, "nightmend");
        anstream::adapter::strip_str(&text).to_string()
    }

    #[test]
    fn only_a_complete_scan_is_called_clean() {
        assert_eq!(shown(Scan { files: 2, ..Scan::default() }), "shop: no finding among 2 files\n");
        let problems = ["a.py", "b.py"].map(|path| Problem::unread(path, "is too large")).into();
        assert_eq!(
            shown(Scan { files: 2, problems, ..Scan::default() }),
            "shop: 2 files (incomplete)\n\nNot checked:\n  a.py is too large (also b.py)\n"
        );
    }

    #[test]
    fn a_quarantine_is_told_once() {
        let hold = Hold { key: String::new(), reason: "a dropper".to_owned(), quarantines: true };
        assert_eq!(
            shown(Scan { files: 1, holds: vec![hold], ..Scan::default() }),
            "shop: 1 file (quarantined)\n\nQuarantined, so none of its code is run:\n  a dropper\n"
        );
    }

    #[test]
    fn an_incomplete_scan_outranks_a_finding_in_the_exit_code() {
        let findings = vec![Finding::new(FindingKind::Code, "rule", "a.py", "")];
        let mut reports = vec![Report::of_scan("a", Scan { findings, ..Scan::default() })];
        assert_eq!(exit_code(&reports, None), Exit::Done);
        assert_eq!(exit_code(&reports, Some(Severity::High)), Exit::Done);
        assert_eq!(exit_code(&reports, Some(Severity::Medium)), Exit::Found);
        reports.push(Report::failed("b", "it is gone"));
        assert_eq!(exit_code(&reports, Some(Severity::Medium)), Exit::Incomplete);
    }
}
