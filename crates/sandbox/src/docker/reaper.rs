//! Removes the containers of dead workers. They have already stopped, when their lifelines closed.

use std::collections::HashMap;
use std::sync::Weak;
use std::time::Duration;

use bollard::query_parameters::ListContainersOptions;
use nightmend_config::SandboxSettings;
use nightmend_core::time;

use super::container;
use crate::workspace::Area;

const FAMILY: &str = "nightmend.family";
const AREA: &str = "nightmend.area";
const DEADLINE: &str = "nightmend.deadline";
const GRACE_SECONDS: u64 = 300;

pub(super) fn labels(area: &Area, settings: &SandboxSettings) -> HashMap<String, String> {
    let deadline = (time::now() / 1000)
        .saturating_add_unsigned(settings.command_seconds.saturating_add(GRACE_SECONDS));
    let labels =
        [(FAMILY, area.family.clone()), (AREA, area.name()), (DEADLINE, deadline.to_string())];
    labels.map(|(name, value)| (name.to_owned(), value)).into()
}

/// A process that shares our folder is known dead by its lock; any other, once its time cap is long past.
pub(super) async fn reap(client: &bollard::Docker, area: &Area) {
    let filters = HashMap::from([("label".to_owned(), vec![DEADLINE.to_owned()])]);
    let options = ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
    for found in client.list_containers(Some(options)).await.unwrap_or_default() {
        let (Some(id), Some(labels)) = (found.id, found.labels) else { continue };
        let label = |name| labels.get(name).map_or("", String::as_str);
        let overdue =
            label(DEADLINE).parse::<i64>().is_ok_and(|deadline| deadline < time::now() / 1000);
        let orphaned = label(FAMILY) == area.family && !area.has_living_sibling(label(AREA));
        if (overdue || orphaned) && container::remove(client, &id).await.is_ok() {
            tracing::info!(container = id, "removed what a dead worker left");
        }
    }
}

pub(super) async fn keep_reaping(client: bollard::Docker, area: Weak<Area>) {
    loop {
        tokio::time::sleep(Duration::from_secs(60)).await;
        let Some(area) = area.upgrade() else { return };
        reap(&client, &area).await;
    }
}
