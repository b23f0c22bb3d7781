//! `nightmend verify`

use anyhow::Result;
use nightmend_core::{Codefix, Lane, NewJob, Scan, Verdict};
use nightmend_jobs::Ranker;

use crate::arguments::Format;
use crate::invocation::Invocation;
use crate::output::report::Report;
use crate::output::{self, candidate};
use crate::{Exit, arguments, embedded, input};

pub async fn verify(invocation: &Invocation, arguments: arguments::Verify) -> Result<Exit> {
    let (store, mut stored) =
        invocation.stored_repositories(std::slice::from_ref(&arguments.target)).await?;
    let limit_mb = invocation.settings.limits.file_mb;
    let patch = input::read(&arguments.patch, "patch", limit_mb).await?;
    let (repository, engine) = (stored.remove(0), invocation.engine()?);
    let mirror = engine.mirror(&repository)?;
    let work = Codefix::Patch {
        patch: mirror.keep_patch(&patch)?,
        findings: arguments.findings.into_iter().map(Into::into).collect(),
        tests: arguments.tests,
    };
    let job = NewJob { max_attempts: 2, ..NewJob::alone(&repository, &work, Lane::Interactive) };
    let ended = embedded::work_one(invocation, &store, &engine, &repository, job).await?;
    let mut result = embedded::result_of(ended.first)?;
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
        let remediations = Ranker::default().rank(&invocation.settings, &repository, &scan);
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
