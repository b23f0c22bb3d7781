//! Following jobs. One task reads each job's events for all who follow it, and waits for none of them:
//! a follower that falls behind reads the database itself.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nightmend_core::{JobId, JobState, ProjectId, StoredEvent};
use nightmend_queue::Signal;
use nightmend_store::{MAX_PAGE_SIZE, Store, StoreError};
use tokio::sync::watch;

const EVENTS_KEPT: usize = 1_000;
/// Every job's events wake the reader, and a busy fleet has many.
const MIN_PAUSE: Duration = Duration::from_millis(40);

#[derive(Clone)]
pub(crate) struct Feeds {
    store: Store,
    events: Signal,
    tails: Arc<Mutex<HashMap<JobId, watch::Sender<Tail>>>>,
}

#[derive(Default)]
struct Tail {
    /// The number of the newest event. Absent until the first reading.
    last: Option<i64>,
    recent: VecDeque<Arc<StoredEvent>>,
    /// As it was before the newest event was read.
    state: Option<JobState>,
}

pub(crate) struct Follower {
    store: Store,
    project: ProjectId,
    job: JobId,
    tail: watch::Receiver<Tail>,
    /// The number of the last event that was given.
    pub after: i64,
    /// Once it is finished, every event has been given.
    pub state: Option<JobState>,
}

impl Feeds {
    pub fn new(store: Store, events: Signal) -> Self {
        Self { store, events, tails: Arc::default() }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<JobId, watch::Sender<Tail>>> {
        self.tails.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The job must be known to be the project's.
    pub(crate) fn follow(&self, project: &ProjectId, job: &JobId, after: i64) -> Follower {
        let mut feeds = self.lock();
        let feed = feeds.entry(job.clone()).or_insert_with(|| {
            let feed = watch::Sender::default();
            tokio::spawn(self.clone().feed(project.clone(), job.clone(), feed.clone()));
            feed
        });
        Follower {
            store: self.store.clone(),
            project: project.clone(),
            job: job.clone(),
            tail: feed.subscribe(),
            after,
            state: None,
        }
    }

    async fn feed(self, project: ProjectId, job: JobId, feed: watch::Sender<Tail>) {
        let mut listener = self.events.listen();
        loop {
            let has_ended = match read_on(&self.store, &project, &job, &feed).await {
                Ok(state) => state.is_finished(),
                Err(error) => matches!(error, StoreError::NotFound { .. }),
            };
            {
                let mut feeds = self.lock();
                if has_ended || feed.is_closed() {
                    feeds.remove(&job);
                    return;
                }
            }
            tokio::join!(listener.wait(), tokio::time::sleep(MIN_PAUSE));
        }
    }
}

async fn read_on(
    store: &Store,
    project: &ProjectId,
    job: &JobId,
    feed: &watch::Sender<Tail>,
) -> Result<JobState, StoreError> {
    // The state first: read second, it could say finished while the last events were missed.
    let state = store.job(project, job).await?.state;
    loop {
        let known = feed.borrow().last;
        let (last, events) = match known {
            Some(last) => (last, store.events(project, job, last).await?),
            None => (store.last_event(job).await?, Vec::new()),
        };
        let is_all = events.len() < MAX_PAGE_SIZE as usize;
        feed.send_if_modified(|tail| {
            let before = (tail.last, tail.state);
            tail.last = Some(events.last().map_or(last, |event| event.number));
            tail.state = if is_all { Some(state) } else { tail.state };
            tail.recent.extend(events.into_iter().map(Arc::new));
            tail.recent.drain(..tail.recent.len().saturating_sub(EVENTS_KEPT));
            before != (tail.last, tail.state)
        });
        if is_all {
            return Ok(state);
        }
    }
}

impl Follower {
    pub fn has_ended(&self) -> bool {
        self.state.is_some_and(JobState::is_finished)
    }

    /// The next events, once there are some. There are none if only the job's state has changed.
    pub async fn next(&mut self) -> Result<Vec<Arc<StoredEvent>>, StoreError> {
        loop {
            let (kept, state) = {
                let tail = self.tail.borrow_and_update();
                let behind = (tail.last.unwrap_or(0) - self.after).max(0) as usize;
                let start = tail.recent.len().checked_sub(behind);
                (
                    start.map(|start| {
                        Vec::from_iter(
                            tail.recent.range(start..).take(MAX_PAGE_SIZE as usize).cloned(),
                        )
                    }),
                    tail.state,
                )
            };
            let events = match kept {
                Some(events) => events,
                None => self
                    .store
                    .events(&self.project, &self.job, self.after)
                    .await?
                    .into_iter()
                    .map(Arc::new)
                    .collect(),
            };
            if let Some(last) = events.last() {
                self.after = last.number;
                return Ok(events);
            } else if state.is_some() && (state != self.state || self.has_ended()) {
                self.state = state;
                return Ok(events);
            } else if self.tail.changed().await.is_err() {
                return Err(StoreError::NotFound { kind: "job", id: self.job.to_string() });
            }
        }
    }
}
