//! A project's settings, the tokens and the audit log.

use nightmend_core::Role;
use serde_json::json;

use super::visit::{Result, Visit};
use crate::guard::require;
use crate::routes::tokens::visible;

pub(super) async fn settings(visit: Visit) -> Result {
    let (store, project, settings) = (visit.store(), &visit.project, &visit.api().settings);
    let credentials = settings
        .git
        .named
        .iter()
        .filter(|(_, named)| named.projects.iter().any(|id| id == project.as_str()));
    let content = json!({
        "policy": store.policy(project).await?,
        "schedules": store.schedules(Some(project)).await?,
        "models": settings.model.choices,
        "credentials": Vec::from_iter(credentials.map(|(name, _)| name)),
    });
    visit.show("settings.html", content).await
}

pub(super) async fn tokens(visit: Visit) -> Result {
    require(visit.role, Role::Admin)?;
    let mut tokens = visible(&visit.caller).await?;
    tokens.retain(|token| {
        token.projects.as_ref().is_none_or(|projects| projects.contains(&visit.project))
    });
    tokens.sort_by_key(|token| -token.created_at);
    visit
        .show("tokens.html", json!({"tokens": tokens, "governs_all": visit.caller.governs(None)}))
        .await
}

pub(super) async fn audit(visit: Visit) -> Result {
    require(visit.role, Role::Admin)?;
    let page = visit
        .store()
        .audit_log(&visit.project, visit.caller.governs(None), &visit.paging()?)
        .await?;
    visit.show("audit.html", json!({"entries": page.items, "more": visit.more(&page)})).await
}
