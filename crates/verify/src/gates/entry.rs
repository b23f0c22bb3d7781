//! Tests can pass without ever loading the program, so its entry point must do as it does on the base.

use nightmend_core::{Gate, GateName};
use nightmend_testenv::{Start, TestEnv, TestRun};

use crate::baseline::{Baseline, START_SECONDS};
use crate::install::Manner;
use crate::project::BaseProject;
use crate::{Result, blocked};

/// One that ended or listened on the base ends the wait itself, so a busy machine can be allowed more.
const PATIENT_SECONDS: u32 = 40;

/// `regression` has passed so far.
pub(super) async fn check(
    of: &BaseProject<'_>,
    baseline: &Baseline,
    env: &TestEnv<'_>,
    regression: &mut Gate,
) -> Result<()> {
    let results = &baseline.results;
    let (Some(run), Some(before), Some(entry)) = (&results.tests, &results.start, &env.plan.entry)
    else {
        return Ok(());
    };
    let seconds = match before {
        Start::Fails(_) => return Ok(()),
        Start::Stays => START_SECONDS,
        _ => PATIENT_SECONDS,
    };
    let mut now = start(env, run, seconds).await?;
    if now != *before {
        now = start(env, run, seconds).await?;
    }
    if now == *before || now == Start::Listens {
        regression.detail += &format!("; `{entry}` still starts");
        return Ok(());
    }
    // The base may have owed its start to a leftover, or to a busy moment.
    let (fresh, _) = of.install(baseline, &of.base.tree, &[], Manner::of(env)).await?;
    _ = blocked(fresh.test(Some(run)).await)?;
    let what = match (start(&fresh, run, seconds).await?, now) {
        (Start::Fails(_), _) => return Ok(()),
        (again, now) if again == now => return Ok(()),
        (_, Start::Fails(cause)) => format!("now fails ({cause})"),
        (Start::Listens, _) => "no longer starts to listen".to_owned(),
        (_, Start::Stays) => "no longer ends".to_owned(),
        _ => "no longer keeps running".to_owned(),
    };
    *regression = GateName::Regression.failed(format!("`{entry}` {what}"));
    Ok(())
}

async fn start(env: &TestEnv<'_>, like: &TestRun, seconds: u32) -> Result<Start> {
    Ok(blocked(env.start(like, seconds).await)?
        .and_then(|start| start.ok_or_else(String::new))
        .unwrap_or_else(Start::Fails))
}
