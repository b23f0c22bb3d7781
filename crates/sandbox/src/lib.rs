//! Runs repository code under caps, with no secrets and no network but an allow-listing proxy.

mod bubblewrap;
mod cgroup;
mod command;
mod connector;
mod container_init;
mod docker;
mod downloads;
mod environment;
mod error;
mod forwarder;
mod gateway;
pub mod helper;
mod layers;
mod observed;
mod outcome;
mod proxy;
mod supervise;
mod trust;
mod usage;
mod watch;
mod workspace;

use async_trait::async_trait;
use nightmend_core::Fault;

pub use bubblewrap::Bubblewrap;
pub use command::{Cap, Command, Egress, Exit, Image, Mount, Output};
pub use docker::Docker;
pub use downloads::{Downloads, Locked};
pub use error::Unavailable;
pub use forwarder::PROXY_ADDRESS;
pub use gateway::{Gateway, Upstream};
pub use layers::{Layer, Layers};
pub use observed::{Observed, timed};
pub use trust::certificate_bundle;
pub use watch::Watch;
pub use workspace::{Origin, ROOT, Workspace};

#[async_trait]
pub trait Sandbox: Send + Sync {
    /// The kind and version, as recorded with each result.
    fn name(&self) -> &str;

    /// The caps that the kernel enforces. A watchdog enforces the others, a moment late.
    fn hard_caps(&self) -> Vec<Cap>;

    fn workspace(&self) -> Result<Workspace, Fault>;

    /// The image of this name, or the default one. `None` if commands see this machine's own toolchains.
    async fn image(&self, _name: Option<&str>) -> Result<Option<Image>, Fault> {
        Ok(None)
    }

    /// Nothing that the command started outlives this future, even if it is dropped.
    async fn run(&self, workspace: &Workspace, command: &Command) -> Result<Output, Fault>;
}
