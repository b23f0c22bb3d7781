//! `nightmend jobs`, `requests`, `answer` and `workers`

use anyhow::Result;
use nightmend_core::text::one_line;
use nightmend_core::{DecisionRequest, Job, JobState};
use nightmend_server::routes::List;
use nightmend_server::routes::jobs::{Events, Guidance};
use nightmend_server::routes::requests::NewAnswer;
use nightmend_store::WorkerStatus;

use crate::arguments::{self, Format};
use crate::client::{Client, escaped};
use crate::invocation::Invocation;
use crate::{Exit, output};

pub async fn jobs(invocation: &Invocation, arguments: arguments::Jobs) -> Result<Exit> {
    let client = invocation.client().await?;
    let act = async |id: &str, action| {
        client.post::<Job>(&format!("jobs/{}/{action}", escaped(id)), &()).await
    };
    if let Some(id) = arguments.follow {
        return follow(invocation, &client, &id).await;
    } else if let [id, message] = &arguments.guide[..] {
        let (path, guidance) =
            (format!("jobs/{}/guidance", escaped(id)), Guidance { message: message.clone() });
        let job: Job = client.post(&path, &guidance).await?;
        return output::message(
            invocation,
            &format!("The agent of job {} hears that at its next step.", job.id),
        );
    } else if let Some(id) = arguments.cancel {
        return output::message(
            invocation,
            &format!("Cancelled {}.", act(&id, "cancel").await?.id),
        );
    } else if let Some(id) = arguments.retry {
        return output::message(invocation, &format!("Queued {}.", act(&id, "retry").await?.id));
    }
    let filter = arguments.state.map(|state| ("state", state.as_str()));
    let jobs: Vec<Job> = client.list("jobs", filter, arguments.limit).await?;
    output::listing(
        invocation,
        "jobs",
        &jobs,
        &["ID", "KIND", "STATE", "ATTEMPTS", "REPOSITORY", "ERROR"],
        |job| {
            let repository =
                job.target.as_deref().map(nightmend_core::short_name).unwrap_or_default();
            let error = one_line(job.error.as_deref().unwrap_or_default(), 120);
            vec![
                job.id.to_string(),
                job.kind.clone(),
                job.state.to_string(),
                job.attempts.to_string(),
                repository.to_owned(),
                error,
            ]
        },
    )
}

/// Prints a job's events until it has ended.
pub async fn wait_for(client: &Client, id: &str) -> Result<Job> {
    let (id, mut last) = (escaped(id), 0);
    loop {
        let Events { items, state } =
            client.get(&format!("jobs/{id}/events?after={last}&wait=30")).await?;
        if items.is_empty() && state.is_finished() {
            break;
        }
        for stored in items {
            last = stored.number;
            output::repair::event(&last.to_string(), &stored.event);
        }
    }
    client.get(&format!("jobs/{id}")).await
}

async fn follow(invocation: &Invocation, client: &Client, id: &str) -> Result<Exit> {
    let job = wait_for(client, id).await?;
    let skipped = || job.result.as_ref()?["skipped"].as_str();
    let cause = job
        .error
        .as_deref()
        .or_else(skipped)
        .map(|error| format!(": {error}"))
        .unwrap_or(".".to_owned());
    let ending = if job.state == JobState::Failed {
        "has failed".to_owned()
    } else {
        format!("is {}", job.state)
    };
    output::say(invocation, &job, &format!("The {} job {ending}{cause}", job.kind))?;
    Ok(if job.state == JobState::Done { Exit::Done } else { Exit::Incomplete })
}

pub async fn requests(invocation: &Invocation) -> Result<Exit> {
    let requests: Vec<DecisionRequest> =
        invocation.client().await?.list("requests", None, usize::MAX).await?;
    if invocation.format == Format::Table {
        let blocks = requests.iter().filter_map(|request| {
            Some(format!("{}:\n{}\n", request.id, output::repair::block(&request.question.detail)?))
        });
        output::print(&blocks.collect::<String>())?;
    }
    output::listing(
        invocation,
        "requests",
        &requests,
        &["ID", "JOB", "CHOICES", "QUESTION"],
        |request| {
            let DecisionRequest { id, job, question, .. } = request;
            vec![
                id.to_string(),
                job.to_string(),
                question.choices.join(", "),
                one_line(&question.summary, 200),
            ]
        },
    )
}

pub async fn answer(
    invocation: &Invocation,
    id: &str,
    choice: String,
    note: String,
) -> Result<Exit> {
    let (client, path) = (invocation.client().await?, format!("requests/{}/answer", escaped(id)));
    let request: DecisionRequest = client.post(&path, &NewAnswer { choice, note }).await?;
    let when = if invocation.is_alone() {
        " under `serve`, or at the repository's next `run`"
    } else {
        ""
    };
    output::message(invocation, &format!("Answered. Job {} carries on{when}.", request.job))
}

pub async fn workers(invocation: &Invocation) -> Result<Exit> {
    let List::<WorkerStatus> { items } = invocation.client().await?.get("/workers").await?;
    output::listing(
        invocation,
        "workers",
        &items,
        &["NAME", "KINDS", "JOBS", "LAST SEEN"],
        |worker| {
            let WorkerStatus { name, kinds, running, concurrency, silent_seconds } = worker;
            vec![
                name.clone(),
                kinds.clone(),
                format!("{running} of {concurrency}"),
                format!("{silent_seconds} s ago"),
            ]
        },
    )
}
