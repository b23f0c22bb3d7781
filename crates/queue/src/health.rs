//! Whether a role is making progress, and whether its links are up.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use nightmend_core::metrics::process::LINK_UP;

const MAX_SILENCE: Duration = Duration::from_secs(20);

/// When a role last got through its round with the database.
#[derive(Clone, Default)]
pub struct Liveness(Arc<Mutex<Option<Instant>>>);

impl Liveness {
    pub fn beat(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    pub fn stop(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    pub fn is_alive(&self) -> bool {
        let last = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        last.is_some_and(|last| last.elapsed() < MAX_SILENCE)
    }
}

/// Logs a link's going down once, not at each try, and spaces the tries.
pub(crate) struct LinkHealth {
    link: &'static str,
    failures: u32,
}

impl LinkHealth {
    pub fn of(link: &'static str) -> Self {
        Self { link, failures: 0 }
    }

    pub fn up(&mut self) {
        if std::mem::take(&mut self.failures) > 0 {
            tracing::info!(link = self.link, "it works again");
        }
        LINK_UP.set([self.link], 1.0);
    }

    /// Returns how long to wait before the next try.
    pub fn down(&mut self, error: impl std::fmt::Display) -> Duration {
        if self.failures == 0 {
            tracing::warn!(link = self.link, %error, "trying again until it works");
        }
        self.failures = self.failures.saturating_add(1);
        LINK_UP.set([self.link], 0.0);
        Duration::from_millis(250) * self.failures.min(12)
    }
}
