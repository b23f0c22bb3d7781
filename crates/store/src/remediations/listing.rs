//! Finding remediations: a project's as one list, one by its id, and its history.

use nightmend_core::time::Millis;
use nightmend_core::{
    Change, ITSELF, PlacedRemediation, ProjectId, RemediationId, RemediationStatus,
    RemediationType, RepositoryId, Severity,
};

use super::search;
use crate::db::{Db, Listing, Row};
use crate::{Page, Paging, Result, Store, StoreError};

pub(crate) const PLACED: &str = "SELECT *, (SELECT location FROM repositories WHERE repositories.id = repository_id) AS target FROM remediations";

pub struct StoredRemediation {
    pub project: ProjectId,
    pub placed: PlacedRemediation,
    pub created_at: Millis,
    pub updated_at: Millis,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum RemediationOrder {
    #[default]
    Urgency,
    Opened,
    Due,
    Severity,
    Status,
    Created,
    Updated,
}

#[derive(Debug, Clone, Default)]
pub struct RemediationFilter {
    pub status: Option<RemediationStatus>,
    /// With no `status`, the resolved and dismissed ones too.
    pub with_closed: bool,
    pub severity: Option<Severity>,
    pub kind: Option<RemediationType>,
    pub repository: Option<RepositoryId>,
    /// An owner or an assignee.
    pub person: Option<String>,
    /// Each of its words must begin a word of the title, the category, a CVE or a CWE.
    pub search: Option<String>,
    pub order: RemediationOrder,
    pub descending: bool,
}

impl Store {
    pub async fn list_remediations(
        &self,
        project: &ProjectId,
        filter: &RemediationFilter,
        paging: &Paging,
    ) -> Result<Page<StoredRemediation>> {
        // Reading a whole list to find that nothing fits is the slowest thing it could do.
        if !filter.with_closed
            && self.tallies(project).await?.work(filter.status, filter.severity, filter.kind) == 0
        {
            return Ok(Page { items: Vec::new(), next: None });
        }
        let open =
            if filter.status.is_some() || filter.with_closed { "" } else { "AND is_open = 1" };
        let keys: &[&str] = match filter.order {
            RemediationOrder::Urgency => &["standing", "id"],
            RemediationOrder::Opened => &["opened_at", "id"],
            RemediationOrder::Due => &["due_at", "id"],
            RemediationOrder::Severity => &["severity", "standing", "id"],
            RemediationOrder::Status => &["status", "standing", "id"],
            RemediationOrder::Created => &["created_at", "id"],
            RemediationOrder::Updated => &["updated_at", "id"],
        };
        let listing =
            Listing::new(&format!("{PLACED} WHERE project_id = $1 {open}"), args![project], keys);
        let listing = if filter.descending { listing.descending() } else { listing };
        let few = self.shortlist(project, filter.search.as_ref(), filter.person.as_ref()).await?;
        let terms = filter.search.iter().flat_map(|text| text.split_whitespace());
        terms
            .fold(listing, |listing, term| listing.containing("words", Some(search::spaced(term))))
            .among("id", few.as_ref())
            .narrow("status", filter.status.map(RemediationStatus::as_str))
            .narrow("severity", filter.severity.map(Severity::as_str))
            .narrow("kind", filter.kind.map(RemediationType::as_str))
            .narrow("repository_id", filter.repository.as_ref())
            .containing("people", filter.person.as_deref().map(search::person))
            .page(self, paging, stored)
            .await
    }

    /// By its id, or the beginning of it.
    pub async fn placed_remediation(
        &self,
        project: &ProjectId,
        prefix: &str,
    ) -> Result<PlacedRemediation> {
        self.connection().await?.placed_remediation(project, prefix, "").await
    }

    /// Oldest first, from when it was found.
    pub async fn history(&self, id: &RemediationId) -> Result<Vec<Change>> {
        let row = self.row("SELECT created_at FROM remediations WHERE id = $1", args![id]).await?;
        let at = row.ok_or_else(|| StoreError::not_found("remediation", id))?.get("created_at")?;
        let found = Change {
            at,
            status: RemediationStatus::Pending,
            actor: ITSELF.to_owned(),
            note: "found".to_owned(),
        };
        let later = self
            .documents(
                "SELECT document FROM remediation_changes WHERE remediation_id = $1 ORDER BY id",
                args![id],
            )
            .await?;
        Ok([vec![found], later].concat())
    }

    /// In whichever project. The caller checks that it is theirs.
    pub async fn stored_remediation(&self, id: &RemediationId) -> Result<StoredRemediation> {
        self.connection().await?.stored_remediation(id, "").await
    }
}

impl Db {
    pub(super) async fn placed_remediation(
        &mut self,
        project: &ProjectId,
        prefix: &str,
        lock: &str,
    ) -> Result<PlacedRemediation> {
        let prefix = prefix.trim().to_lowercase();
        let sql = format!(
            "{PLACED} WHERE project_id = $1 AND id >= $2 AND id <= $3 ORDER BY id LIMIT 2 {lock}"
        );
        let mut found =
            self.read_rows(&sql, args![project, &prefix, format!("{prefix}z")], placed).await?;
        found.retain(|one| one.remediation.id.as_str().starts_with(&prefix) && !prefix.is_empty());
        match (found.pop(), found.is_empty()) {
            (Some(one), true) => Ok(one),
            (Some(_), false) => Err(StoreError::Ambiguous(prefix)),
            (None, _) => Err(StoreError::not_found("remediation", prefix)),
        }
    }

    pub(super) async fn stored_remediation(
        &mut self,
        id: &RemediationId,
        lock: &str,
    ) -> Result<StoredRemediation> {
        let row = self.row(&format!("{PLACED} WHERE id = $1 {lock}"), args![id]).await?;
        stored(&row.ok_or_else(|| StoreError::not_found("remediation", id))?)
    }
}

pub(crate) fn placed(row: &Row) -> Result<PlacedRemediation> {
    Ok(PlacedRemediation {
        repository: row.id("repository_id")?,
        target: row.get("target")?,
        remediation: row.json("document")?,
    })
}

fn stored(row: &Row) -> Result<StoredRemediation> {
    Ok(StoredRemediation {
        project: row.id("project_id")?,
        placed: placed(row)?,
        created_at: row.get("created_at")?,
        updated_at: row.get("updated_at")?,
    })
}
