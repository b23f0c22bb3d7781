//! `nightmend scan`

use anyhow::{Result, bail};
use nightmend_core::stage::DISK_FULL;
use nightmend_jobs::{rank_findings, scan_without_storing};

use crate::invocation::Invocation;
use crate::output::report::{self, Report};
use crate::{Exit, arguments};

pub async fn scan(invocation: &Invocation, arguments: arguments::Scan) -> Result<Exit> {
    let repositories = invocation.repositories(&arguments.targets)?;
    let engine = invocation.engine()?;
    let scanner = engine.scanner();
    let mut reports = Vec::new();
    for (given, repository) in arguments.targets.iter().zip(&repositories) {
        reports.push(
            match scan_without_storing(&engine, &scanner, repository, !arguments.no_cache).await {
                Ok(scan) => Report {
                    remediations: rank_findings(repository, &scan.findings),
                    ..Report::of_scan(given, scan)
                },
                Err(error) if error.to_string().contains(DISK_FULL) => bail!(error),
                Err(error) => Report::failed(given, error),
            },
        );
    }
    report::print(invocation, reports, &arguments.reporting, false)
}
