//! The real worker loop, with jobs that only sleep or crash. The benchmarks drive it.
//!
//! `nightmend-bench enqueue COUNT PAYLOAD` adds jobs; `nightmend-bench work NAME` runs them until
//! SIGTERM, then prints its metrics. Settings come from the usual variables.
//! `nightmend-bench campaign COUNT` is the whole of the campaign benchmark.

mod campaign;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use nightmend_config::Settings;
use nightmend_core::{NewJob, Payload, ProjectId, Stop};
use nightmend_queue::{Handler, JobContext, Links, Worker, WorkerOptions};
use nightmend_store::{Finished, Store};
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Drill {
    sleep_millis: u64,
    /// Takes a turn at a rate limit first.
    limited: bool,
    kills_its_worker: bool,
}

impl Payload for Drill {
    const KIND: &str = "drill";
}

struct DrillHandler;

#[async_trait]
impl Handler for DrillHandler {
    async fn run(&self, context: &JobContext) -> Result<Finished, Stop> {
        let drill: Drill = context.payload()?;
        if drill.limited {
            context.acquire_permit(Drill::KIND, Duration::from_millis(1)).await?;
        }
        if drill.sleep_millis > 0 {
            tokio::time::sleep(Duration::from_millis(drill.sleep_millis)).await;
        }
        if drill.kills_its_worker {
            std::process::exit(137);
        }
        let result = serde_json::json!({"token": context.lease.token});
        context
            .store
            .finish(&context.lease, &result)
            .await
            .map_err(|error| Stop::Retry(error.to_string()))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::WARN)
        .with_writer(std::io::stderr)
        .init();
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [name, count] = &arguments[..]
        && name == "campaign"
    {
        println!("{}", campaign::run(count.parse()?).await?);
        return Ok(());
    }
    let settings = Settings::load("", std::env::vars())?;
    let store =
        Store::open(settings.database.url.as_deref().context("set NIGHTMEND_DATABASE_URL")?)
            .await?;

    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["enqueue", count, payload] => {
            let drill: Drill = serde_json::from_str(payload)?;
            let enqueue = |_| async {
                store.enqueue(&NewJob::new(&ProjectId::default(), &drill)).await.map(drop)
            };
            stream::iter(0..count.parse::<u32>()?)
                .map(enqueue)
                .buffer_unordered(8)
                .try_collect::<()>()
                .await?;
        }
        ["work", name] => {
            let (shutdown, mut terminate) =
                (CancellationToken::new(), signal(SignalKind::terminate())?);
            let guard = shutdown.clone().drop_guard();
            tokio::spawn(async move { drop((terminate.recv().await, guard)) });
            let worker = Worker::new(
                store,
                Links::new(&settings)?,
                WorkerOptions::new(name, &settings.queue),
            );
            worker.handle(Drill::KIND, DrillHandler).run(shutdown).await?;
            print!("{}", nightmend_core::metrics::render(false));
        }
        _ => bail!("usage: nightmend-bench enqueue COUNT PAYLOAD | work NAME | campaign COUNT"),
    }
    Ok(())
}
