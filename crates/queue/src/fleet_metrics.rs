//! One scheduler at a time counts the fleet, so that its figures do not double.

use std::time::Duration;

use nightmend_core::JobId;
use nightmend_core::metrics::FleetMetrics;
use nightmend_store::{Store, StoreError};
use tokio::time::{Instant, timeout};

const ROLE: &str = "census";
/// For counting a large fleet on a busy database.
const SLACK: Duration = Duration::from_secs(10);

pub(crate) struct FleetCollector<'a> {
    store: &'a Store,
    name: String,
    term: Duration,
}

impl<'a> FleetCollector<'a> {
    pub fn new(store: &'a Store, interval: Duration) -> Self {
        Self { store, name: JobId::generate().to_string(), term: 3 * interval + SLACK }
    }

    pub async fn take(&self) -> Result<(), StoreError> {
        let asked = Instant::now();
        if self.store.hold_leadership(ROLE, &self.name, self.term).await? {
            // It lapses with the term, and so before another scheduler can show its own.
            self.store.fleet_metrics().await?.show_for(self.term.saturating_sub(asked.elapsed()));
        }
        Ok(())
    }

    /// Lets another take over at once.
    pub async fn resign(&self) {
        FleetMetrics::default().show_for(Duration::ZERO);
        let ended = self.store.hold_leadership(ROLE, &self.name, Duration::ZERO);
        let _ = timeout(Duration::from_secs(2), ended).await;
    }
}
