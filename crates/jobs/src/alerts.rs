//! Pulling a repository's alerts from its forge.

use nightmend_config::policy::Policy;
use nightmend_core::finding::Problem;
use nightmend_core::import::Imports;
use nightmend_core::target::Repository;
use nightmend_forge::ForgeError;
use nightmend_queue::JobContext;
use nightmend_store::{Pulled, Store, StoreError};

use crate::remote::Line;
use crate::{Engine, JobError, Result};

/// Each kind's name in the API, with an `@` before it as the name of its source.
const SOURCES: [&str; 2] = ["@dependabot", "@code-scanning"];

/// Alerts that are no longer pulled are left out, which does not close them.
pub async fn stored_imports(
    store: &Store,
    repository: &Repository,
    policy: &Policy,
) -> Result<Imports, StoreError> {
    store.imports(repository, if policy.pull_alerts { &[] } else { &SOURCES }).await
}

/// Whatever goes wrong, the alerts of the last time stay: no answer is not the same as none.
pub(crate) async fn pull(
    engine: &Engine,
    context: &JobContext,
    repository: &Repository,
) -> Result<()> {
    for source in SOURCES {
        let kind = &source[1..];
        let asking = async {
            let line = Line::open(engine, context, &repository.target.location).await?;
            line.heed(
                line.place.forge.alerts(&line.place.repository, kind).await.map_err(JobError::from),
            )
            .await
        };
        let said = |cause: &dyn ToString| {
            format!("the forge's {kind} alerts are unavailable: {}", cause.to_string())
        };
        let findings = match asking.await {
            Ok(None) => continue,
            Ok(Some(alerts)) => {
                let report =
                    nightmend_scan::read_report(&serde_json::to_vec(&alerts).unwrap_or_default());
                // An alert that cannot be read may be one of the last time.
                let whole = report.and_then(|report| match report.unread.first() {
                    Some(lost) => Err(format!("is incomplete: {}", lost.message)),
                    None => Ok(report.findings),
                });
                whole.map_err(|cause| Problem::unread("", said(&format!("their list {cause}"))))
            }
            Err(JobError::Forge(
                ForgeError::NotFound | ForgeError::Refused { status: 403, .. },
            )) => Err(Problem::unchecked(
                "",
                said(&"they are turned off, or hidden from the credential"),
            )),
            Err(JobError::Forge(error @ ForgeError::Settings(_))) => {
                Err(Problem::unchecked("", said(&error)))
            }
            Err(JobError::Forge(error)) => Err(Problem::unread("", said(&error))),
            Err(other) => return Err(other),
        };
        let pulled = Pulled { problem: findings.as_ref().err().cloned(), findings: findings.ok() };
        context.store.note_pulled(&context.lease, repository, source, &pulled).await?;
    }
    Ok(())
}
