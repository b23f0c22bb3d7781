//! Tests can pass without ever loading the program, so its entry point must get as far as on the base.

use nightmend_core::gate::{Gate, GateName};
use nightmend_ecosystems::{Site, Start};

use super::baseline::{Baseline, START_SECONDS};
use crate::{Result, blocked};

/// A server that listened on the base ends the wait itself, so a busy machine can be allowed more.
const LISTEN_SECONDS: u32 = 40;

/// `regression` has passed so far.
pub(super) async fn check(
    baseline: &Baseline<'_>,
    site: &Site<'_>,
    regression: &mut Gate,
) -> Result<()> {
    let results = &baseline.results;
    let (Some(run), Some(before), Some(entry)) = (&results.tests, &results.start, &site.plan.entry)
    else {
        return Ok(());
    };
    if matches!(before, Start::Fails(_)) {
        return Ok(());
    }
    let seconds = if *before == Start::Listens { LISTEN_SECONDS } else { START_SECONDS };
    let start = async || {
        Ok::<_, crate::FixError>(
            blocked(site.start(run, seconds).await)?
                .unwrap_or_else(|cause| Some(Start::Fails(cause))),
        )
    };
    let mut now = start().await?;
    if now.as_ref() < Some(before) {
        now = start().await?;
    }
    match now {
        Some(Start::Fails(cause)) => {
            *regression = GateName::Regression.failed(format!("`{}` now fails ({cause})", entry.0))
        }
        now if now.as_ref() < Some(before) => {
            *regression =
                GateName::Regression.failed(format!("`{}` no longer starts to listen", entry.0))
        }
        _ => regression.detail += &format!("; `{}` still starts", entry.0),
    }
    Ok(())
}
