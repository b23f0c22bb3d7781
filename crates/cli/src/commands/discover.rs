//! `nightmend repo discover`

use anyhow::{Result, bail};
use nightmend_core::text::count;
use nightmend_core::{Discover, Job, Payload, Source};
use nightmend_queue::{Links, Worker, WorkerOptions};

use super::jobs::wait_for;
use crate::client::Client;
use crate::invocation::Invocation;
use crate::{Exit, output};

const SHOWN: usize = 30;

pub async fn discover(invocation: &Invocation, client: &Client, source: &Source) -> Result<Exit> {
    let job: Job = client.post("sources", source).await?;
    let shutdown = invocation.interrupted.child_token();
    let waiting = async {
        let _stop = shutdown.drop_guard_ref();
        wait_for(client, job.id.as_str()).await
    };
    let working = async {
        if !invocation.is_alone() {
            output::progress("discover", "waiting for a worker");
            return anyhow::Ok(());
        }
        let options =
            WorkerOptions::new(&format!("discover-{}", job.id), &invocation.settings.queue);
        let worker = Worker::new(invocation.store().await?, Links::default(), options);
        let worker = nightmend_jobs::register(worker, &invocation.engine()?)
            .keep(|kind| kind == Discover::KIND);
        Ok(worker.run(shutdown.clone()).await?)
    };
    let (job, ()) = tokio::try_join!(waiting, working)?;
    let Some(changes) = job.result.filter(|result| result["followed"].is_u64()) else {
        let cause = job.error.unwrap_or("the job was cancelled".to_owned());
        bail!("{cause}. It is still followed; `repo discover --stop` ends that");
    };
    let mut lines = Vec::new();
    for kind in ["added", "renamed", "dropped", "new_default_branch"] {
        let entries =
            changes[kind].as_array().into_iter().flatten().filter_map(|entry| entry.as_str());
        lines.extend(entries.map(|entry| format!("{} {entry}", kind.replace('_', " "))));
    }
    if lines.len() > SHOWN {
        lines[SHOWN] = format!("and {} more", lines.len() - SHOWN);
        lines.truncate(SHOWN + 1);
    }
    let followed = count(changes["followed"].as_u64().unwrap_or_default() as usize, "repository");
    lines.push(format!(
        "Following {followed}; {} skipped as archived, forked, empty or not selected.",
        changes["skipped"]
    ));
    output::say(invocation, &changes, &lines.join("\n"))
}
