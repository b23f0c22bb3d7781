//! Pulling a repository's alerts from its forge.

use nightmend_config::Policy;
use nightmend_core::{Imports, Problem, Repository};
use nightmend_forge::{ForgeError, alert_kinds};
use nightmend_queue::JobContext;
use nightmend_store::{Pulled, Store, StoreError};

use crate::remote::ForgeSession;
use crate::{Engine, JobError, Result};

/// The name under which a kind of alert is stored.
fn source_of(kind: &str) -> String {
    format!("@{kind}")
}

/// Alerts that are no longer pulled are left out, which does not close them.
pub async fn stored_imports(
    store: &Store,
    repository: &Repository,
    policy: &Policy,
) -> Result<Imports, StoreError> {
    let left_out = Vec::from_iter(alert_kinds().filter(|_| !policy.pull_alerts).map(source_of));
    store.imports(repository, &Vec::from_iter(left_out.iter().map(String::as_str))).await
}

/// Whatever goes wrong, the alerts of the last time stay: no answer is not the same as none.
pub(crate) async fn pull(
    engine: &Engine,
    context: &JobContext,
    repository: &Repository,
) -> Result<()> {
    for kind in Vec::from_iter(alert_kinds()) {
        let asking = async {
            let session = ForgeSession::open(engine, context, &repository.target.location).await?;
            let alerts = session.place.forge.alerts(&session.place.repository, kind).await;
            session.snooze_if_limited(alerts.map_err(JobError::from)).await
        };
        let said = |cause: &dyn ToString| {
            format!("the forge's {kind} alerts are unavailable: {}", cause.to_string())
        };
        let findings = match asking.await {
            Ok(None) => continue,
            Ok(Some(alerts)) => {
                let report = nightmend_scan::read_report(&alerts);
                // An alert that cannot be read may be one of the last time.
                let whole = report.and_then(|report| match report.unread.first() {
                    Some(lost) => Err(format!("is incomplete: {}", lost.message)),
                    None => Ok(report.findings),
                });
                whole.map_err(|cause| Problem::unread("", said(&format!("their list {cause}"))))
            }
            Err(JobError::Forge(error)) if error.is_hidden() => Err(Problem::unchecked(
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
        context.store.note_pulled(&context.lease, repository, &source_of(kind), &pulled).await?;
    }
    Ok(())
}
