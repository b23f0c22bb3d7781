//! Wake-ups. They only save waiting: whoever wakes reads the database.

use std::time::Duration;

use tokio::sync::watch;

/// Progress never depends on a signal arriving.
const POLL: Duration = Duration::from_millis(500);

#[derive(Clone, Default)]
pub struct Signals(watch::Sender<()>);

pub struct Listener(watch::Receiver<()>);

impl Signals {
    /// Says that some job was added, has changed or has a new event.
    pub fn notify(&self) {
        self.0.send_replace(());
    }

    /// Listen first and read the database second, so that nothing falls between the two.
    pub fn listen(&self) -> Listener {
        Listener(self.0.subscribe())
    }
}

impl Listener {
    /// Returns at the next signal, or when it is time to look anyway.
    pub async fn wait(&mut self) {
        if let Ok(Err(_closed)) = tokio::time::timeout(POLL, self.0.changed()).await {
            tokio::time::sleep(POLL).await;
        }
    }
}
