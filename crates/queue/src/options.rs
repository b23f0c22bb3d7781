//! How a worker is set up.

use std::time::Duration;

use nightmend_config::QueueSettings;
use nightmend_core::RepositoryId;

pub struct WorkerOptions {
    pub name: String,
    pub concurrency: usize,
    pub lease: Duration,
    pub first_backoff: Duration,
    /// How long jobs may go on after a shutdown, before they are handed back.
    pub drain: Duration,
    /// Take only these repositories' jobs.
    pub repositories: Option<Vec<RepositoryId>>,
    /// Kinds that are soon done. A full worker takes one more job of these if a person waits for it.
    pub brief_kinds: Vec<String>,
}

impl WorkerOptions {
    pub fn new(name: &str, settings: &QueueSettings) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            name: name.to_owned(),
            concurrency: if settings.concurrency == 0 {
                (cores / 2).max(1)
            } else {
                settings.concurrency
            },
            lease: Duration::from_secs(settings.lease_seconds.max(1)),
            first_backoff: Duration::from_secs(settings.retry_seconds),
            drain: Duration::from_secs(settings.drain_seconds),
            repositories: None,
            brief_kinds: Vec::new(),
        }
    }
}
