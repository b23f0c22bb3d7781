//! Remediations keep their ids and progress from one triage to the next.

mod actions;
mod listing;
mod search;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use nightmend_core::workflow::{Reconciled, reconcile};
use nightmend_core::{
    Candidate, CandidateState, Change, Fingerprint, ITSELF, ProjectId, Remediation, RemediationId,
    RemediationStatus, RepairRequest, Repository, RepositoryId, Scan, rank, time,
};

use crate::db::{Arg, Db, ROWS_AT_ONCE, any_of, json, quoted};
use crate::{Result, Store, StoreError};
pub(crate) use listing::{PLACED, placed};
pub use listing::{RemediationFilter, RemediationOrder, StoredRemediation};

impl Store {
    /// A repository's remediations that are not resolved, most urgent first.
    pub async fn remediations(&self, repository: &Repository) -> Result<Vec<Remediation>> {
        let sql =
            "SELECT document FROM remediations WHERE repository_id = $1 AND status <> 'resolved'";
        let mut found = self.documents(sql, args![&repository.id]).await?;
        rank(&mut found);
        Ok(found)
    }

    /// With the resolved ones, in no order.
    pub async fn all_remediations(&self, repository: &Repository) -> Result<Vec<Remediation>> {
        let sql = "SELECT document FROM remediations WHERE repository_id = $1 ORDER BY id";
        self.documents(sql, args![&repository.id]).await
    }

    /// Those of the ids that another repository's remediations have.
    pub async fn ids_taken(
        &self,
        by_other_than: &Repository,
        ids: &[&RemediationId],
    ) -> Result<HashSet<RemediationId>> {
        let mut taken = HashSet::new();
        for some in ids.chunks(512) {
            let mut args = args![&by_other_than.id];
            let these = any_of("id", some.iter().copied(), &mut args);
            let sql = format!("SELECT id FROM remediations WHERE repository_id <> $1 AND {these}");
            taken.extend(self.read_rows::<RemediationId>(&sql, args, |row| row.id("id")).await?);
        }
        Ok(taken)
    }

    /// Those of them that still exist, most urgent first.
    pub async fn remediations_among(
        &self,
        project: &ProjectId,
        ids: &[RemediationId],
    ) -> Result<Vec<Remediation>> {
        let mut args = args![project];
        let these = any_of("id", ids.iter().take(512), &mut args);
        let sql = format!("SELECT document FROM remediations WHERE project_id = $1 AND {these}");
        let mut found = self.documents(&sql, args).await?;
        rank(&mut found);
        Ok(found)
    }

    pub async fn remediation(
        &self,
        project: &ProjectId,
        id: &RemediationId,
    ) -> Result<Remediation> {
        let sql = "SELECT document FROM remediations WHERE project_id = $1 AND id = $2";
        let found = self.document(sql, args![project, id]).await?;
        found.ok_or_else(|| StoreError::not_found("remediation", id))
    }
}

impl Db {
    /// `unseen` are the findings that the scan lacks, and does not prove gone.
    pub(crate) async fn store_remediations(
        &mut self,
        repository: &Repository,
        current: &[Remediation],
        scan: &Scan,
        unseen: &HashSet<Fingerprint>,
        retry: bool,
    ) -> Result<()> {
        // A person may have acted on one since the triage read it.
        let sql = "SELECT document FROM remediations WHERE repository_id = $1 AND is_posted = 0 ORDER BY id {for_update}";
        let stored = self.documents(sql, args![&repository.id]).await?;
        let fixes = self.live_fixes(&repository.project, &repository.id, false).await?;
        let Reconciled { changed, new } =
            reconcile(stored, current, scan, unseen, &fixes, retry, time::now());
        for (was, remediation) in &changed {
            let is_back = !was.is_open() && remediation.is_open();
            let note = is_back.then(|| "reopened by a triage".to_owned());
            self.update_remediation(remediation, *was, note).await?;
        }
        self.insert_remediations(repository, &new).await
    }

    pub(crate) async fn insert_remediations(
        &mut self,
        repository: &Repository,
        fresh: &[&Remediation],
    ) -> Result<()> {
        let into =
            format!("remediations ({}, project_id, repository_id, created_at)", COLUMNS.join(", "));
        let place = args![&repository.project, &repository.id, time::now()];
        for some in fresh.chunks(ROWS_AT_ONCE) {
            self.insert_all(
                &into,
                some.iter().map(|one| [columns(one), place.clone()].concat()).collect(),
            )
            .await?;
            self.index_words(&repository.project, some).await?;
        }
        self.changed.insert((repository.project.clone(), repository.id.clone()));
        Ok(())
    }

    /// Work whose findings have all been given to a repository goes with them, and so keeps its id and decisions.
    pub(crate) async fn move_remediations(
        &mut self,
        from: &Repository,
        homes: &HashMap<Fingerprint, RepositoryId>,
    ) -> Result<()> {
        if homes.is_empty() {
            return Ok(());
        }
        let sql = "SELECT document FROM remediations WHERE repository_id = $1 AND is_posted = 0 ORDER BY id";
        for one in self.documents::<Remediation>(sql, args![&from.id]).await? {
            let each: Option<Vec<_>> =
                one.findings.iter().map(|finding| homes.get(finding)).collect();
            if let Some(&home) = each.iter().flatten().next() {
                self.execute(
                    "UPDATE remediations SET repository_id = $2 WHERE id = $1",
                    args![&one.id, home],
                )
                .await?;
                self.changed.extend([&from.id, home].map(|id| (from.project.clone(), id.clone())));
            }
        }
        Ok(())
    }

    pub(crate) async fn any_dismissed(&mut self, ids: &[RemediationId]) -> Result<bool> {
        Ok(self.remediations(ids).await?.iter().any(is_dismissed))
    }

    /// Whether a person has dismissed one, or turned its fix down.
    pub(crate) async fn any_declined(&mut self, ids: &[RemediationId]) -> Result<bool> {
        let work = self.remediations(ids).await?;
        Ok(work.iter().any(|one| one.progress.refused || is_dismissed(one)))
    }

    async fn remediations(&mut self, ids: &[RemediationId]) -> Result<Vec<Remediation>> {
        let mut args = args![];
        let these = any_of("id", ids, &mut args);
        self.documents(&format!("SELECT document FROM remediations WHERE {these}"), args).await
    }

    /// Changes each of these remediations that exists, and derives its status anew.
    /// Their candidates must have been saved first.
    pub(crate) async fn change_remediations(
        &mut self,
        ids: &[RemediationId],
        change: impl Fn(&mut Remediation),
    ) -> Result<()> {
        // Always locked in the same order, so that two transactions cannot deadlock.
        let mut places = BTreeMap::<_, Vec<Remediation>>::new();
        for some in Vec::from_iter(BTreeSet::from_iter(ids)).chunks(ROWS_AT_ONCE) {
            let mut args = args![];
            let these = any_of("id", some.iter().copied(), &mut args);
            let sql = format!(
                "SELECT project_id, repository_id, document FROM remediations WHERE {these} ORDER BY id {{for_update}}"
            );
            for row in self.rows(&sql, args).await? {
                let place = (row.id("project_id")?, row.id("repository_id")?);
                places.entry(place).or_default().push(row.json("document")?);
            }
        }
        for ((project, repository), all) in places {
            let any_posted = all.iter().any(|one| one.posted.is_some());
            let fixes = self.live_fixes(&project, &repository, any_posted).await?;
            for old in all {
                let mut new = old.clone();
                change(&mut new);
                new.derive_status(&fixes);
                self.stale.remove(&new.id);
                if new != old {
                    self.update_remediation(&new, old.progress.status, None).await?;
                }
            }
        }
        Ok(())
    }

    /// The candidates that bear on the statuses of a repository's remediations. Lock those first:
    /// a rival that changes a candidate then either shows here, or derives the status after this.
    async fn live_fixes(
        &mut self,
        project: &ProjectId,
        repository: &RepositoryId,
        any_posted: bool,
    ) -> Result<Vec<Candidate>> {
        let mut fixes = self.candidates_in(repository, CandidateState::LIVE, "").await?;
        // Such work may be fixed in any of the project's repositories.
        if any_posted || *repository == Repository::graph_of(project).id {
            let sql = format!(
                "SELECT document FROM candidates WHERE project_id = $1 AND state IN ({}) AND slot LIKE '{}%'",
                quoted(CandidateState::LIVE),
                RepairRequest::SLOT_PREFIX
            );
            fixes.extend(self.documents(&sql, args![project]).await?);
        }
        Ok(fixes)
    }

    /// Its history gains an entry if there is a `note`, or the status is not what it `was`.
    pub(crate) async fn update_remediation(
        &mut self,
        remediation: &Remediation,
        was: RemediationStatus,
        note: Option<String>,
    ) -> Result<()> {
        let settings: Vec<String> = COLUMNS
            .iter()
            .enumerate()
            .skip(1)
            .map(|(index, name)| format!("{name} = ${}", index + 1))
            .collect();
        let update = |condition| {
            format!(
                "UPDATE remediations
                 SET {}, resolved_at = CASE WHEN $2 = 'resolved' THEN COALESCE(resolved_at, $11) END
                 WHERE id = $1 {condition} RETURNING project_id, repository_id",
                settings.join(", ")
            )
        };
        let mut row =
            self.row(&update("AND people = $7 AND words = $8"), columns(remediation)).await?;
        let has_new_words = row.is_none();
        if has_new_words {
            row = self.row(&update(""), columns(remediation)).await?;
        }
        let row = row.ok_or_else(|| StoreError::not_found("remediation", &remediation.id))?;
        if has_new_words {
            self.execute(
                "DELETE FROM remediation_words WHERE remediation_id = $1",
                args![&remediation.id],
            )
            .await?;
            self.index_words(&row.id("project_id")?, &[remediation]).await?;
        }
        self.changed.insert((row.id("project_id")?, row.id("repository_id")?));
        let progress = &remediation.progress;
        if note.is_none() && progress.status == was {
            return Ok(());
        }
        let usual = match (&progress.ruling, progress.status) {
            (Some(ruling), status) if ruling.kind.status() == status => ruling.to_string(),
            (_, RemediationStatus::NoFix) => progress.agent_notes.clone(),
            (_, RemediationStatus::PrCreated) => progress.pr_url.clone(),
            _ => String::new(),
        };
        let change = Change {
            at: time::now(),
            status: progress.status,
            actor: self.actor.as_deref().unwrap_or(ITSELF).to_owned(),
            note: note.unwrap_or(usual),
        };
        let sql =
            "INSERT INTO remediation_changes (remediation_id, id, document) VALUES ($1, $2, $3)";
        self.execute(sql, args![&remediation.id, uuid::Uuid::now_v7().to_string(), json(&change)])
            .await
    }
}

fn is_dismissed(one: &Remediation) -> bool {
    one.progress.status == RemediationStatus::Dismissed
}

const COLUMNS: [&str; 13] = [
    "id",
    "status",
    "severity",
    "standing",
    "kind",
    "is_open",
    "people",
    "words",
    "opened_at",
    "due_at",
    "updated_at",
    "is_posted",
    "document",
];

fn columns(one: &Remediation) -> Vec<Arg> {
    args![
        &one.id,
        one.progress.status.as_str(),
        one.severity.as_str(),
        one.sort_key(),
        one.remediation_type.as_str(),
        one.is_open(),
        search::people(one),
        search::words(one),
        one.progress.opened_at,
        one.due_at.unwrap_or(i64::MAX),
        time::now(),
        one.posted.is_some(),
        json(one)
    ]
}
