//! `nightmend cache clear`

use anyhow::Result;
use nightmend_config::MB;
use nightmend_jobs::Engine;
use nightmend_sandbox::{Downloads, Layers};

use crate::invocation::Invocation;
use crate::{Exit, output};

/// What `doctor` says.
pub fn describe(engine: &Engine) -> String {
    let (layers, downloads) = (engine.layers(), engine.downloads());
    let part = |bytes: u64, what: &str, most: u64| {
        format!("{} MB of {what} (cache.{what}_mb = {})", bytes.div_ceil(MB), most / MB)
    };
    let (installed, downloaded) = (
        part(layers.size(), "environments", layers.most_bytes),
        part(downloads.trim(), "downloads", downloads.most_bytes),
    );
    format!("{installed}, {downloaded}; `nightmend cache clear` drops them")
}

pub async fn clear(invocation: &Invocation) -> Result<Exit> {
    let engine = invocation.engine()?;
    let (layers, downloads) = (engine.layers(), engine.downloads());
    let before = layers.size() + downloads.trim();
    let left =
        Layers { most_bytes: 0, ..layers }.trim() + Downloads { most_bytes: 0, ..downloads }.trim();
    if let Some(store) = invocation.existing_store().await? {
        store.forget_results(&invocation.project).await?;
    }
    let freed = before.saturating_sub(left).div_ceil(MB);
    let mut said = format!(
        "Dropped {freed} MB of environments and downloads, and the project's kept test results."
    );
    if left > 0 {
        said += &format!(" Running jobs still use {} MB.", left.div_ceil(MB));
    }
    output::message(invocation, &said)
}
