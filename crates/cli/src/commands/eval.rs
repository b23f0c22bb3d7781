//! `nightmend eval`

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use nightmend_agent::eval::{
    Aggregate, EvalTask, Protocol, Results, Suite, TaskOutcome, TaskResult,
};
use nightmend_core::text::one_line;
use nightmend_core::{
    Codefix, Job, Lane, NewJob, ProjectId, RepairRequest, Repository, Subject, Verdict,
};
use nightmend_git::Mirror;
use nightmend_jobs::Engine;
use nightmend_store::Store;
use serde_json::json;

use crate::arguments::Format;
use crate::invocation::Invocation;
use crate::{Exit, arguments, embedded, output};

pub async fn eval(invocation: &Invocation, arguments: arguments::Eval) -> Result<Exit> {
    let suite = Suite::read(&arguments.suite)?;
    let tasks = suite.choose(&arguments.tasks)?;
    if arguments.references {
        return references(invocation, &tasks).await;
    }
    let results = if arguments.aggregate || arguments.erratum.is_some() {
        Results::open(&arguments.results)?
    } else {
        attempt(invocation, &arguments, &suite, &tasks).await?
    };
    if let Some((outcome, reason)) = arguments.erratum.zip(arguments.reason.as_deref()) {
        let [task] = tasks[..] else { bail!("an erratum is about one task; give --task once") };
        results.add_erratum(&task.name, outcome, reason)?;
    }
    let aggregate = results.aggregate()?;
    print(invocation, &aggregate, &arguments.results).map(|()| Exit::Done)
}

/// A store and a cache that are thrown away, so that no task sees another's traces or the user's records.
struct Scratch {
    folder: tempfile::TempDir,
    store: Store,
    engine: Arc<Engine>,
}

impl Scratch {
    async fn new(invocation: &Invocation) -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
        let store = Store::open_file(&folder.path().join("eval.db")).await?;
        // Each task has the job's budget, whatever the others have spent.
        let unlimited = json!({"night_usd": 1e9, "night_tokens": 1u64 << 50});
        store
            .change_policy(
                &ProjectId::default(),
                unlimited.as_object().unwrap_or(&Default::default()),
            )
            .await?;
        Ok(Self { folder, store, engine: invocation.engine()? })
    }

    /// On a copy whose name says nothing of the defect.
    async fn run(
        &self,
        invocation: &Invocation,
        task: &EvalTask,
        work: impl FnOnce(&Mirror) -> Result<Codefix>,
    ) -> Result<Job> {
        let copy = tempfile::tempdir_in(self.folder.path())?.keep().join("project");
        task.copy_project_to(&copy)?;
        let target = nightmend_git::parse_target(&copy.to_string_lossy())?;
        let repository =
            self.store.add_repository(&Repository::new(&ProjectId::default(), target)).await?;
        let mirror = self.engine.mirror(&repository)?;
        let job = NewJob {
            max_attempts: 1,
            ..NewJob::alone(&repository, &work(&mirror)?, Lane::Interactive)
        };
        Ok(embedded::work_one(invocation, &self.store, &self.engine, &repository, job).await?.first)
    }
}

async fn attempt(
    invocation: &Invocation,
    arguments: &arguments::Eval,
    suite: &Suite,
    tasks: &[&EvalTask],
) -> Result<Results> {
    let scratch = Scratch::new(invocation).await?;
    // Nothing that would fail every task may use up their one attempt.
    scratch.engine.model()?;
    let tools = arguments.tools.unwrap_or(invocation.settings.agent.tools);
    let sandbox = scratch.engine.toolbox().await?.sandbox.name();
    let results = Results::freeze(
        &arguments.results,
        &Protocol::new(suite, &invocation.settings, tools, sandbox),
    )?;
    for task in tasks {
        if !results.lease(&task.name)? {
            continue;
        }
        output::progress("eval", &task.name);
        let subject = Subject::defect(&task.issue, task.tests.clone(), false)
            .map_err(|cause| anyhow!("{}: {cause}", task.name))?;
        let request = RepairRequest { tools: Some(tools), ..RepairRequest::new(subject) };
        let job = scratch.run(invocation, task, |_| Ok(Codefix::Repair(request))).await?;
        let (repair, candidate) = super::fix::results(&scratch.store, &job).await?;
        let mut events = Vec::new();
        while let page = scratch.store.events(&job.project, &job.id, events.len() as i64).await?
            && !page.is_empty()
        {
            events.extend(page);
        }
        let result = TaskResult::new(
            &task.name,
            repair,
            candidate.map(|candidate| candidate.checked),
            job.error,
        );
        if result.outcome == TaskOutcome::ProviderFailure
            && result.repair.as_ref().is_some_and(|repair| repair.steps == 0)
        {
            results.release(&task.name)?;
            bail!(
                "the model never answered, so {} and the tasks after it keep their attempts: {}",
                task.name,
                result.detail
            );
        }
        results.publish(&result, &events)?;
    }
    Ok(results)
}

async fn references(invocation: &Invocation, tasks: &[&EvalTask]) -> Result<Exit> {
    let (scratch, mut verdicts) = (Scratch::new(invocation).await?, Vec::new());
    for task in tasks {
        output::progress("eval", &task.name);
        let check = |mirror: &Mirror| {
            let patch = mirror.keep_patch(&task.reference()?)?;
            Ok(Codefix::Patch { patch, findings: Vec::new(), tests: task.tests.clone() })
        };
        let job = scratch.run(invocation, task, check).await?;
        let (verdict, reason) = match super::fix::results(&scratch.store, &job).await? {
            (_, Some(candidate)) => (candidate.checked.verdict, candidate.checked.reason),
            (_, None) => (Verdict::Failed, job.error.unwrap_or_default()),
        };
        verdicts.push(json!({"task": task.name, "verdict": verdict, "reason": reason}));
    }
    let row = |one: &serde_json::Value| {
        ["task", "verdict", "reason"]
            .map(|key| one_line(one[key].as_str().unwrap_or_default(), 120))
            .into()
    };
    output::listing(invocation, "references", &verdicts, &["TASK", "VERDICT", "REASON"], row)?;
    Ok(if verdicts.iter().all(|one| one["verdict"] == Verdict::Verified.as_str()) {
        Exit::Done
    } else {
        Exit::Found
    })
}

fn print(invocation: &Invocation, aggregate: &Aggregate, folder: &Path) -> Result<()> {
    if invocation.format == Format::Json {
        return output::json(aggregate);
    }
    output::listing(
        invocation,
        "tasks",
        &aggregate.tasks,
        &["TASK", "OUTCOME", "STEPS", "SPENT", "DETAIL"],
        |task| {
            let detail = task
                .erratum
                .as_ref()
                .map_or(task.detail.clone(), |reason| format!("erratum: {reason}"));
            vec![
                task.task.clone(),
                task.outcome.to_string(),
                task.steps.to_string(),
                task.spent.to_string(),
                one_line(&detail, 70),
            ]
        },
    )?;
    output::print(&format!(
        "\n{}\nThe results are in {}.\n",
        aggregate.headline(),
        folder.display()
    ))
}
