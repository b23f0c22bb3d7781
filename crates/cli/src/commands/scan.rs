//! `nightmend scan`

use anyhow::{Result, bail, ensure};
use nightmend_config::ScanPolicy;
use nightmend_jobs::{Ranker, ScanOptions, scan_without_storing, stored_imports};
use nightmend_scan::Kinds;

use crate::Exit;
use crate::arguments::{self, Output, Scanner};
use crate::invocation::Invocation;
use crate::output::report::Report;
use crate::output::results;

pub async fn scan(invocation: &Invocation, arguments: arguments::Scan) -> Result<Exit> {
    let repositories = invocation.repositories(&arguments.targets)?;
    let wanted = |scanner| arguments.only.is_empty() || arguments.only.contains(&scanner);
    let kinds = Kinds {
        dependencies: wanted(Scanner::Deps),
        secrets: wanted(Scanner::Secrets),
        code: wanted(Scanner::Code),
        malware: wanted(Scanner::Malware),
    };
    ensure!(
        kinds.secrets || !arguments.history,
        "--history searches for secrets; add `secrets` to --only"
    );
    let needs_packages = matches!(invocation.document, Some(Output::Cyclonedx | Output::Openvex));
    ensure!(
        kinds.dependencies || !needs_packages,
        "that format is about packages; add `deps` to --only"
    );
    let engine = invocation.engine_with(invocation.settings.clone())?.scanning_only(kinds);
    let scan_policy = ScanPolicy {
        strict: arguments.strict,
        ignore_suppressions: arguments.no_suppressions,
        ..ScanPolicy::default()
    };
    let options = ScanOptions { use_cache: !arguments.no_cache, history: arguments.history };
    // Imported findings join only a scan of everything.
    let store = if arguments.only.is_empty() { invocation.existing_store().await? } else { None };
    let (ranker, mut reports) = (
        match &store {
            Some(store) => Ranker::of(store, &invocation.project).await?,
            None => Ranker::default(),
        },
        Vec::new(),
    );
    for (given, repository) in arguments.targets.iter().zip(&repositories) {
        let mut scanner = engine.scanner(scan_policy.clone()).await?;
        if let Some(store) = &store {
            scanner.imports = stored_imports(store, repository, &ranker.policy).await?;
        }
        let scanned = scan_without_storing(&engine, scanner, repository, options).await;
        reports.push(match scanned {
            Ok(scan) => Report {
                remediations: ranker.rank(&invocation.settings, repository, &scan),
                ..Report::of_scan(given, scan)
            },
            Err(error) if error.is_disk_full() => bail!(error),
            Err(error) => Report::failed(given, error),
        });
    }
    results::print(invocation, reports, &arguments.reporting, false)
}
