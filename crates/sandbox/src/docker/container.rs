//! One container's life: created, watched, killed at the first breach of a cap, and removed.

use std::path::Path;
use std::time::Duration;

use bollard::errors::Error as DockerError;
use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{AttachContainerOptions, RemoveContainerOptions};
use futures_util::{StreamExt, TryStreamExt};
use nightmend_config::{MB, SandboxSettings};
use nightmend_core::Fault;
use nightmend_core::text::{one_line, root_cause};

use crate::container_init::Report;
use crate::supervise::DiskWatch;
use crate::{Cap, Exit};

/// Removed when dropped, if not before.
struct Container {
    client: bollard::Docker,
    id: String,
}

pub(super) async fn run(
    client: &bollard::Docker,
    description: ContainerCreateBody,
    workspace: &Path,
    settings: &SandboxSettings,
) -> Result<(Exit, Vec<u8>), Fault> {
    let mut disk = DiskWatch::new(workspace, settings);
    let id = client.create_container(None, description).await.map_err(fault)?.id;
    let mut container = Container { client: client.clone(), id: id.clone() };
    let streams = AttachContainerOptions {
        stdin: true,
        stdout: true,
        stderr: true,
        stream: true,
        ..Default::default()
    };
    let mut attached = client.attach_container(&id, Some(streams)).await.map_err(fault)?;
    client.start_container(&id, None).await.map_err(fault)?;
    let mut bytes = Vec::new();
    let read = async {
        while let Some(chunk) = attached.output.try_next().await? {
            bytes.extend_from_slice(chunk.as_ref());
            if bytes.len() as u64 > settings.output_mb * MB {
                return Ok(Some(Cap::Output));
            }
        }
        // Its error is only a nonzero exit code, or else one that the inspection will meet too.
        client.wait_container(&id, None).next().await;
        Ok(None)
    };
    let mut breach = tokio::select! {
        ended = read => ended.map_err(fault)?,
        () = disk.until_over() => Some(Cap::Disk),
        () = tokio::time::sleep(Duration::from_secs(settings.command_seconds)) => Some(Cap::Time),
    };
    // An attachment that nobody reads would hold up the kill.
    drop(attached);
    let report = Report::take_from(&mut bytes);
    if breach.is_none() && report.is_none() {
        let state = client.inspect_container(&id, None).await.map_err(fault)?.state;
        breach = state.and_then(|state| state.oom_killed?.then_some(Cap::Memory));
    }
    // Only when its last process has died is the workspace safe to read.
    remove(client, &id).await.map_err(fault)?;
    container.id.clear();
    let breach = match breach.or(report.as_ref().and_then(|report| report.breach)) {
        None => disk.is_over().await.then_some(Cap::Disk),
        breach => breach,
    };
    match (breach, report) {
        (Some(cap), _) => Ok((Exit::Breach { cap, description: cap.describe(settings) }, bytes)),
        (None, Some(report)) => Ok((Exit::Code(report.code), bytes)),
        // The engine was stopped, say. That is nothing to blame a patch for.
        (None, None) => {
            let last_words = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(200)..]);
            Err(Fault::new(format!(
                "a container ended before its command did: {}",
                one_line(&last_words, 200)
            )))
        }
    }
}

pub(super) async fn remove(client: &bollard::Docker, id: &str) -> Result<(), DockerError> {
    let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
    match client.remove_container(id, Some(options)).await {
        Err(DockerError::DockerResponseServerError { status_code: 404, .. }) => Ok(()),
        other => other,
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        if let (false, Ok(runtime)) = (self.id.is_empty(), tokio::runtime::Handle::try_current()) {
            let (client, id) = (self.client.clone(), std::mem::take(&mut self.id));
            runtime.spawn(async move { remove(&client, &id).await });
        }
    }
}

pub(super) fn fault(error: DockerError) -> Fault {
    Fault::new(format!("Docker: {}", one_line(&root_cause(&error), 300)))
}
