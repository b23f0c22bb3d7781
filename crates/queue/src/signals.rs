//! Wake-ups. They only save waiting: whoever wakes reads the database.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};

/// Progress never depends on a signal arriving.
const POLL: Duration = Duration::from_millis(500);

#[derive(Clone, Default)]
pub struct Signal {
    local: watch::Sender<()>,
    /// Wakes whatever carries the signal to other processes.
    pub(crate) outgoing: Arc<Notify>,
}

pub struct Listener(watch::Receiver<()>);

impl Signal {
    pub fn notify(&self) {
        self.notify_here();
        self.outgoing.notify_one();
    }

    pub(crate) fn notify_here(&self) {
        self.local.send_replace(());
    }

    /// Listen first and read the database second, so that nothing falls between the two.
    pub fn listen(&self) -> Listener {
        Listener(self.local.subscribe())
    }
}

impl Listener {
    /// Returns at the next signal, or when it is time to look anyway. Says whether it was a signal.
    pub async fn wait(&mut self) -> bool {
        let outcome = tokio::time::timeout(POLL, self.0.changed()).await;
        if let Ok(Err(_closed)) = &outcome {
            tokio::time::sleep(POLL).await;
        }
        matches!(outcome, Ok(Ok(())))
    }
}
