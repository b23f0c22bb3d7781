//! `nightmend import`

use anyhow::{Result, anyhow};
use nightmend_core::text::{count, one_line};
use nightmend_core::{ImportedReport, MAX_REPORT_MB, Repository};
use nightmend_jobs::place_imported;
use nightmend_server::routes::evidence::{Import, source_name};

use crate::client::escaped;
use crate::invocation::{Invocation, actor_name, quoted};
use crate::output::flaws;
use crate::{Exit, arguments, input, output};

pub async fn import(invocation: &Invocation, arguments: arguments::Import) -> Result<Exit> {
    let (name, bytes) = (
        arguments.file.display().to_string(),
        input::read(&arguments.file, "report", MAX_REPORT_MB).await?,
    );
    let source = arguments.source.or(input::name(&arguments.file));
    let import = match invocation.server {
        Some(_) => upload(invocation, arguments.repo.as_deref(), source.as_deref(), bytes).await?,
        None => {
            let report = nightmend_scan::read_report(&{ bytes })
                .map_err(|cause| anyhow!("{name} {cause}"))?;
            store_here(invocation, arguments.repo.as_ref(), source.as_deref(), report).await?
        }
    };
    let exit = if import.problem.is_some() { Exit::Incomplete } else { Exit::Done };
    let next = match (&import.job, &arguments.repo) {
        _ if !import.changed => {
            "That is the report that this source gave before, so nothing has changed.".to_owned()
        }
        (Some(job), _) => format!("Job {job} ranks them with the other findings."),
        (None, Some(target)) => format!(
            "To rank them with the repository's other findings: {} scan {}",
            invocation.program(),
            quoted(target)
        ),
        (None, None) => format!(
            "With no --repo they are kept as the project's infrastructure. To rank them: {} graph triage",
            invocation.program()
        ),
    };
    let next = match import.replaced {
        _ if import.kept > 0 => format!(
            "Left open, since this report does not show what became of them: {}.\n{next}",
            count(import.kept, "earlier finding")
        ),
        earlier @ 1.. if import.changed => format!(
            "It takes the place of the {} that a report of this name had; --source NAME keeps reports apart.\n{next}",
            count(earlier, "finding")
        ),
        _ => next,
    };
    let next = match &import.problem {
        Some(problem) => format!("Not checked: {}.\n{next}", problem.message),
        None => next,
    };
    let heading = format!(
        "{}: {} of {}",
        one_line(&name, 200),
        count(import.report.records, "record"),
        import.report.format
    )
    .replace(" of empty", "");
    let findings = flaws::imported(&import.report, arguments.all);
    output::result(invocation, &import, || format!("{heading}\n\n{findings}{next}\n"))?;
    Ok(exit)
}

async fn upload(
    invocation: &Invocation,
    target: Option<&str>,
    source: Option<&str>,
    bytes: Vec<u8>,
) -> Result<Import> {
    let (client, mut path) = (
        invocation.client().await?,
        format!("imports?source={}", escaped(source.unwrap_or_default())),
    );
    if let Some(target) = target {
        path += &format!("&repository={}", client.repository(target).await?.id);
    }
    client.upload(&path, bytes).await
}

/// With no fleet it starts no triage, since here that would go on to make and test every fix.
async fn store_here(
    invocation: &Invocation,
    target: Option<&String>,
    source: Option<&str>,
    report: ImportedReport,
) -> Result<Import> {
    let (store, stored) =
        invocation.stored_repositories(target.map_or(&[], std::slice::from_ref)).await?;
    let repository = stored.first().cloned().unwrap_or(Repository::graph_of(&invocation.project));
    let (store, source) = (store.acting_as(&actor_name(None)), source_name(source, &report.format));
    let intake = store.import(&repository, &source, &report, !invocation.is_alone()).await?;
    let mut import = Import::of(report, intake);
    if target.is_some() && invocation.is_alone() {
        // Only for show: each triage places them anew.
        match place_imported(&*invocation.engine()?, &repository, import.report.findings.clone())
            .await
        {
            Ok(placed) => import.report.findings = placed,
            Err(error) => output::progress(
                repository.short_name(),
                &format!("the paths are shown as reported: {error}"),
            ),
        }
    }
    Ok(import)
}
