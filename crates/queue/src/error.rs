//! Why a link could not be made or used.

#[derive(Debug, thiserror::Error)]
pub enum QueueError {
    /// A URL may hold a password, so the value is never repeated.
    #[error("`{0}` must be {1}")]
    Setting(&'static str, &'static str),
    #[error("RabbitMQ: {0}")]
    Broker(#[from] lapin::Error),
    #[error("RabbitMQ {0}")]
    BrokerFailed(&'static str),
    #[error(transparent)]
    Store(#[from] nightmend_store::StoreError),
}

pub(crate) type Result<T, E = QueueError> = std::result::Result<T, E>;
