//! A project's remediations as one list, and what people do with them.

use nightmend_core::finding::Severity;
use nightmend_core::ids::{ProjectId, RemediationId, RepositoryId};
use nightmend_core::remediation::{
    Act, Change, ITSELF, PlacedRemediation, RemediationStatus, RemediationType,
};

use crate::db::Db;
use crate::paging::Listing;
use crate::values::Row;
use crate::{Page, Paging, Result, Store, StoreError, search};

pub(crate) const PLACED: &str = "SELECT *, (SELECT location FROM repositories WHERE repositories.id = repository_id) AS target FROM remediations";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum WorkOrder {
    #[default]
    Urgency,
    Newest,
    Due,
}

#[derive(Debug, Clone, Default)]
pub struct WorkFilter {
    /// With none, all that are open.
    pub status: Option<RemediationStatus>,
    pub severity: Option<Severity>,
    pub kind: Option<RemediationType>,
    pub repository: Option<RepositoryId>,
    /// An owner or an assignee.
    pub person: Option<String>,
    /// Each of its words must begin a word of the title, the category, a CVE or a CWE.
    pub search: Option<String>,
    pub order: WorkOrder,
}

impl Store {
    pub async fn work(
        &self,
        project: &ProjectId,
        filter: &WorkFilter,
        paging: &Paging,
    ) -> Result<Page<PlacedRemediation>> {
        // Reading a whole list to find that nothing fits is the slowest thing it could do.
        if self.tallies(project).await?.work(filter.status, filter.severity, filter.kind) == 0 {
            return Ok(Page { items: Vec::new(), next: None });
        }
        let sql = format!(
            "{PLACED} WHERE project_id = $1{}",
            if filter.status.is_some() { "" } else { " AND is_open = 1" }
        );
        let listing = match filter.order {
            WorkOrder::Urgency => Listing::new(&sql, args![project], &["standing", "id"]),
            WorkOrder::Newest => {
                Listing::new(&sql, args![project], &["opened_at", "id"]).descending()
            }
            WorkOrder::Due => Listing::new(&sql, args![project], &["due_at", "id"]),
        };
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
            .page(self, paging, placed)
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
        let mut db = self.connection().await?;
        let row = db.row("SELECT created_at FROM remediations WHERE id = $1", args![id]).await?;
        let at = row.ok_or_else(|| StoreError::not_found("remediation", id))?.get("created_at")?;
        let found = Change {
            at,
            status: RemediationStatus::Pending,
            actor: ITSELF.to_owned(),
            note: "found".to_owned(),
        };
        let later = db
            .documents(
                "SELECT document FROM remediation_changes WHERE remediation_id = $1 ORDER BY id",
                args![id],
            )
            .await?;
        Ok([vec![found], later].concat())
    }

    /// In the name of whoever the store acts for.
    pub async fn act_on(
        &self,
        project: &ProjectId,
        prefix: &str,
        act: &Act,
    ) -> Result<PlacedRemediation> {
        let mut db = self.transaction().await?;
        if matches!(act, Act::Dismiss { .. } | Act::AcceptRisk { .. }) {
            // Candidates are locked before remediations, as in a decision.
            let placed = db.placed_remediation(project, prefix, "").await?;
            db.withdraw_fixes_of(&placed.repository, &placed.remediation.id).await?;
        }
        let mut placed = db.placed_remediation(project, prefix, "{for_update}").await?;
        let (remediation, actor) =
            (&mut placed.remediation, db.actor.as_deref().unwrap_or(ITSELF).to_owned());
        let was = remediation.progress.status;
        let note = remediation.act(act, &actor)?;
        db.update_remediation(remediation, was, Some(note)).await?;
        if matches!(act, Act::Reopen { .. }) {
            db.forget_refusals_of(&placed.repository, &remediation.id).await?;
        }
        db.audit(project, &format!("remediation.{}", act.name()), &remediation.id).await?;
        db.commit().await.map(|()| placed)
    }
}

impl Db {
    async fn placed_remediation(
        &mut self,
        project: &ProjectId,
        prefix: &str,
        lock: &str,
    ) -> Result<PlacedRemediation> {
        let prefix = prefix.trim().to_lowercase();
        let sql = format!(
            "{PLACED} WHERE project_id = $1 AND id >= $2 AND id <= $3 ORDER BY id LIMIT 2 {lock}"
        );
        let rows = self.rows(&sql, args![project, &prefix, format!("{prefix}z")]).await?;
        let mut found = rows.iter().map(placed).collect::<Result<Vec<_>>>()?;
        found.retain(|one| one.remediation.id.as_str().starts_with(&prefix) && !prefix.is_empty());
        match (found.pop(), found.is_empty()) {
            (Some(one), true) => Ok(one),
            (Some(_), false) => Err(StoreError::Ambiguous(prefix)),
            (None, _) => Err(StoreError::not_found("remediation", prefix)),
        }
    }
}

pub(crate) fn placed(row: &Row) -> Result<PlacedRemediation> {
    Ok(PlacedRemediation {
        repository: row.id("repository_id")?,
        target: row.get("target")?,
        remediation: row.json("document")?,
    })
}
