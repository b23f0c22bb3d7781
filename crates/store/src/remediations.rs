//! Remediations keep their ids and progress from one triage to the next.

use std::collections::{HashMap, HashSet};

use nightmend_core::finding::Scan;
use nightmend_core::ids::{Fingerprint, ProjectId, RemediationId, RepositoryId};
use nightmend_core::remediation::{
    Change, ITSELF, Remediation, RemediationStatus, RulingKind, rank,
};
use nightmend_core::target::Repository;
use nightmend_core::time::{self, Millis};

use crate::db::{Db, ROWS_AT_ONCE};
use crate::values::{Arg, any_of, json};
use crate::{Result, Store, StoreError, search};

impl Store {
    /// A repository's remediations that are not resolved, most urgent first.
    pub async fn remediations(&self, repository: &Repository) -> Result<Vec<Remediation>> {
        let sql =
            "SELECT document FROM remediations WHERE repository_id = $1 AND status <> 'resolved'";
        let mut remediations =
            self.connection().await?.documents(sql, args![&repository.id]).await?;
        rank(&mut remediations);
        Ok(remediations)
    }

    /// With the resolved ones, in no order.
    pub async fn all_remediations(&self, repository: &Repository) -> Result<Vec<Remediation>> {
        let sql = "SELECT document FROM remediations WHERE repository_id = $1 ORDER BY id";
        self.connection().await?.documents(sql, args![&repository.id]).await
    }

    /// Those of the ids that another repository's remediations have.
    pub async fn ids_taken(
        &self,
        by_other_than: &Repository,
        ids: &[&RemediationId],
    ) -> Result<HashSet<RemediationId>> {
        let (mut db, mut taken) = (self.connection().await?, HashSet::new());
        for some in ids.chunks(512) {
            let mut args = args![&by_other_than.id];
            let sql = format!(
                "SELECT id FROM remediations WHERE repository_id <> $1 AND {}",
                any_of("id", some.iter().copied(), &mut args)
            );
            for row in db.rows(&sql, args).await? {
                taken.insert(row.id("id")?);
            }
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
        let mut found = self.connection().await?.documents(&sql, args).await?;
        rank(&mut found);
        Ok(found)
    }

    pub async fn remediation(
        &self,
        project: &ProjectId,
        id: &RemediationId,
    ) -> Result<Remediation> {
        let sql = "SELECT document FROM remediations WHERE project_id = $1 AND id = $2";
        let found = self.connection().await?.documents(sql, args![project, id]).await?.pop();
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
        let (mut fresh, now): (HashMap<_, _>, _) =
            (current.iter().map(|one| (&one.id, one)).collect(), time::now());
        let aside: HashMap<_, _> = scan
            .findings
            .iter()
            .filter_map(|finding| Some((&finding.fingerprint, finding.noise.as_deref()?)))
            .collect();
        let mut changed = Vec::new();
        // A person may have acted on one since the triage read it.
        let sql = "SELECT document FROM remediations WHERE repository_id = $1 AND is_posted = 0 ORDER BY id {for_update}";
        self.each_row(sql, args![&repository.id], |row| {
            let old: Remediation = row.json("document")?;
            let new = match fresh.remove(&old.id).cloned() {
                Some(mut new) => {
                    new.carry_over(&old, retry, now);
                    new
                }
                None => lapsed(old.clone(), unseen, &aside, now),
            };
            changed.extend((new != old).then_some((old.progress.status, new)));
            Ok(())
        })
        .await?;
        for (was, remediation) in &changed {
            let is_back = !was.is_open() && remediation.is_open();
            self.update_remediation(
                remediation,
                *was,
                is_back.then(|| "reopened by a triage".to_owned()),
            )
            .await?;
        }
        let mut fresh = Vec::from_iter(fresh.into_values());
        fresh.sort_by_key(|one| &one.id);
        self.insert_remediations(repository, &fresh).await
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
    pub(crate) async fn rehome(
        &mut self,
        from: &Repository,
        homes: &HashMap<Fingerprint, RepositoryId>,
    ) -> Result<()> {
        let sql = "SELECT document FROM remediations WHERE repository_id = $1 AND is_posted = 0 ORDER BY id";
        let there: Vec<Remediation> = if homes.is_empty() {
            Vec::new()
        } else {
            self.documents(sql, args![&from.id]).await?
        };
        for one in there {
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
        self.any_of_them(ids, |one| one.progress.status == RemediationStatus::Dismissed).await
    }

    /// Whether a person has dismissed one, or turned its fix down.
    pub(crate) async fn any_declined(&mut self, ids: &[RemediationId]) -> Result<bool> {
        let is_dismissed = |one: &Remediation| one.progress.status == RemediationStatus::Dismissed;
        self.any_of_them(ids, |one| one.progress.refused || is_dismissed(one)).await
    }

    async fn any_of_them(
        &mut self,
        ids: &[RemediationId],
        holds: impl Fn(&Remediation) -> bool,
    ) -> Result<bool> {
        let mut args = args![];
        let sql =
            format!("SELECT document FROM remediations WHERE {}", any_of("id", ids, &mut args));
        Ok(self.documents(&sql, args).await?.iter().any(holds))
    }

    /// Changes each of these remediations that exists.
    pub(crate) async fn change_remediations(
        &mut self,
        ids: &[RemediationId],
        change: impl Fn(&mut Remediation),
    ) -> Result<()> {
        // Always locked in the same order, so that two transactions cannot deadlock.
        let mut ids = ids.to_vec();
        ids.sort();
        for id in &ids {
            let sql = "SELECT document FROM remediations WHERE id = $1 {for_update}";
            if let Some(mut remediation) =
                self.documents::<Remediation>(sql, args![id]).await?.pop()
            {
                let was = remediation.progress.status;
                change(&mut remediation);
                let is_undone = matches!(
                    remediation.progress.status,
                    RemediationStatus::Pending | RemediationStatus::NoFix
                );
                remediation.progress.ruling.take_if(|ruling| {
                    is_undone && ruling.kind == RulingKind::Closed && ruling.actor == ITSELF
                });
                // What becomes of a candidate does not undo what a person has ruled.
                if let Some(ruling) =
                    remediation.progress.ruling.as_ref().filter(|_| remediation.is_open())
                {
                    remediation.progress.status = ruling.kind.status();
                }
                self.update_remediation(&remediation, was, None).await?;
            }
        }
        Ok(())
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
            .map(drop)
    }
}

/// What becomes of one that a triage no longer makes. `aside` has the reasons of the findings that are set aside.
fn lapsed(
    mut gone: Remediation,
    unseen: &HashSet<Fingerprint>,
    aside: &HashMap<&Fingerprint, &str>,
    now: Millis,
) -> Remediation {
    match gone
        .findings
        .iter()
        .find_map(|finding| aside.get(finding))
        .filter(|_| gone.progress.status != RemediationStatus::Resolved)
    {
        _ if gone.findings.iter().any(|finding| unseen.contains(finding)) => {}
        Some(reason) if gone.is_open() => gone.rule(RulingKind::SetAside, ITSELF, reason, None),
        Some(_) => {}
        None => gone.resolve(now),
    }
    gone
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
        one.standing(),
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
