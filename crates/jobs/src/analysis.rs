//! Whether a triage asks the analyst.

use nightmend_core::graph::{Collection, Collections};
use nightmend_core::{Analysis, Journal, JournalScope, Remediation, Scan};
use nightmend_queue::JobContext;
use nightmend_triage::analyst::{Analyst, AnalystInput, evidence_key};

use crate::supervisor::JobSupervisor;
use crate::{Engine, Result};

const CHECKPOINT: &str = "analysis";

/// `earlier` is the last triage's.
pub(crate) async fn analyse(
    engine: &Engine,
    context: &JobContext,
    scan: &Scan,
    remediations: &[Remediation],
    earlier: Option<Analysis>,
) -> Result<Analysis> {
    let settings = &engine.settings;
    let model = match engine.model() {
        _ if !engine.has_model() => Err("no model is set".to_owned()),
        _ if settings.analyst.steps == 0 => Err("the analyst is turned off".to_owned()),
        _ if !scan.holds.is_empty() => {
            Err("no model may see it until a person releases it".to_owned())
        }
        _ if !remediations.iter().any(Remediation::is_open) => {
            Err("there is no open work".to_owned())
        }
        model => model.map_err(|error| error.to_string()),
    };
    let model = match model {
        Ok(model) => model,
        Err(why) => return Ok(Analysis::by_rules(&why)),
    };
    let key = evidence_key(model.name(), &scan.findings, remediations);
    let paid_for = context
        .recall(JournalScope::Job, CHECKPOINT)
        .await?
        .and_then(|json| serde_json::from_str(&json).ok());
    if let Some(same) =
        earlier.into_iter().chain(paid_for).find(|known: &Analysis| known.key == key)
    {
        return Ok(same);
    }
    let mut collections = Collections::new();
    for &name in Collection::ALL {
        collections.insert(name, context.store.collection(&context.job.project, name, None).await?);
    }
    let supervisor = JobSupervisor::new(context, &settings.agent);
    let analyst = Analyst {
        model,
        supervisor: &supervisor,
        settings: &settings.analyst,
        mask: nightmend_scan::mask,
    };
    let analysis = tokio::select! {
        biased;
        analysis = analyst.analyse(AnalystInput { findings: &scan.findings, remediations, collections: &collections }) => analysis?,
        () = context.cancelled() => Analysis::by_rules("the job was stopped"),
    };
    context
        .remember(JournalScope::Job, CHECKPOINT, &serde_json::json!(analysis).to_string())
        .await?;
    Ok(analysis)
}
