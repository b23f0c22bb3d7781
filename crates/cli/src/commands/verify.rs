//! `nightmend verify`

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use nightmend_core::finding::Scan;
use nightmend_core::gate::Verdict;
use nightmend_core::job::{Codefix, Lane, NewJob};
use nightmend_core::settings::MB;
use nightmend_jobs::rank_findings;

use crate::arguments::Format;
use crate::invocation::Invocation;
use crate::output::report::Report;
use crate::output::{self, candidate};
use crate::{Exit, arguments, embedded};

pub async fn verify(invocation: &Invocation, arguments: arguments::Verify) -> Result<Exit> {
    let (store, mut stored) =
        invocation.stored_repositories(std::slice::from_ref(&arguments.target)).await?;
    let limit_mb = invocation.settings.limits.file_mb;
    let patch =
        tokio::task::spawn_blocking(move || read_patch(&arguments.patch, limit_mb)).await??;
    let (repository, engine) = (stored.remove(0), invocation.engine()?);
    let work = Codefix::Patch {
        patch: store.put_artifact(&invocation.project, &patch).await?,
        findings: arguments.findings.into_iter().map(Into::into).collect(),
        tests: arguments.tests,
    };
    let job = NewJob { max_attempts: 2, ..NewJob::alone(&repository, &work, Lane::Interactive) };
    let job =
        embedded::work(invocation, &store, &engine, &[(&repository, job)]).await?.remove(0).first;
    let Some(mut result) = job.result else {
        bail!(job.error.unwrap_or_else(|| "the job was cancelled".to_owned()))
    };
    let candidate = store
        .candidate(&invocation.project, result["candidate"].as_str().unwrap_or_default())
        .await?;
    let scan: Scan = serde_json::from_value(result["report"].take())?;
    let exit = match candidate.checked.verdict {
        _ if scan.quarantine().is_some() => Exit::Incomplete,
        Verdict::Verified => Exit::Done,
        _ => Exit::Found,
    };
    if invocation.format == Format::Json {
        let remediations = rank_findings(&repository, &scan.findings);
        let report = Report {
            remediations,
            candidates: vec![candidate],
            packages: None,
            ..Report::of_scan(&arguments.target, scan)
        };
        output::json(&serde_json::json!({"repositories": [report]}))?;
    } else {
        output::print(
            &[
                candidate::heading(&candidate),
                candidate::gates(&candidate),
                candidate::next_steps(&candidate, &invocation.program()),
            ]
            .join("\n"),
        )?;
    }
    Ok(exit)
}

fn read_patch(path: &Path, limit_mb: u64) -> Result<Vec<u8>> {
    let unreadable = || format!("cannot read the patch {}", path.display());
    let source: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path).with_context(unreadable)?)
    };
    let mut patch = Vec::new();
    source.take(limit_mb * MB + 1).read_to_end(&mut patch).with_context(unreadable)?;
    ensure!(
        patch.len() as u64 <= limit_mb * MB,
        "the patch is larger than the limit of {limit_mb} MB (`limits.file_mb`)"
    );
    Ok(patch)
}
