//! Campaigns: the list with a preview of a new one, and each one's review and progress.

use nightmend_core::campaign::{GroupKind, Plan, Selector};
use serde::Deserialize;
use serde_json::{Value, json};

use super::diff;
use super::visit::{Result, Visit};
use crate::error::ApiError;
use crate::routes::campaigns::{MemberQuery, checked};

/// Each field lists its entries with commas or spaces between them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Draft {
    advisories: String,
    packages: String,
    rules: String,
    repositories: String,
}

impl Draft {
    fn plan(&self) -> Option<Plan> {
        let list = |text: &str| {
            text.split([',', ' ']).filter(|entry| !entry.is_empty()).map(str::to_owned).collect()
        };
        let select = Selector {
            advisories: list(&self.advisories),
            packages: list(&self.packages),
            rules: list(&self.rules),
            repositories: list(&self.repositories),
            ..Selector::default()
        };
        (select != Selector::default()).then(|| Plan { select, ..Plan::default() })
    }
}

pub(super) async fn campaigns(visit: Visit) -> Result {
    let (store, project) = (visit.store(), &visit.project);
    let page = store.campaigns(project, &visit.paging()?).await?;
    let mut content = json!({"campaigns": page.items, "more": visit.more(&page)});
    if let Some(plan) = visit.query::<Draft>()?.plan() {
        let preview = async {
            Ok::<_, ApiError>(
                store.preview_campaign(project, checked(visit.api(), plan).await?).await?,
            )
        };
        match preview.await {
            Ok(preview) => content["preview"] = json!(preview),
            Err(error) if error.status.is_server_error() => return Err(error.into()),
            Err(error) => content["obstacle"] = error.message.into(),
        }
    }
    visit.show("campaigns.html", content).await
}

pub(super) async fn campaign(visit: Visit) -> Result {
    let (store, project) = (visit.store(), &visit.project);
    let (progress, _) = store.campaign_progress(project, &visit.id).await?;
    let page = store
        .campaign_members(&progress.campaign, visit.query::<MemberQuery>()?.state, &visit.paging()?)
        .await?;
    let groups = store.campaign_groups(project, &visit.id).await?.into_iter().map(|group| {
        let is_one_change = group.kind != GroupKind::Failed && group.shapes == 1;
        json!({"files": is_one_change.then(|| diff::of_patch(&group.diff)), "group": group})
    });
    let content = json!({
        "groups": Value::from_iter(groups),
        "members": page.items,
        "more": visit.more(&page),
        "has_ended": progress.campaign.state.has_ended(),
        "campaign": progress,
    });
    visit.show("campaign.html", content).await
}
