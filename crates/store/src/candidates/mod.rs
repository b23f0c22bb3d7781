//! Candidates and their approval packages.

mod applied;
mod attempts;
mod codefixes;
mod decisions;
mod withdrawals;

pub use attempts::Attempt;
pub use codefixes::{CodefixRecord, Unreached};

use nightmend_core::{
    Candidate, CandidateId, CandidateState, CandidateSummary, PackageFiles, ProjectId,
    RepositoryId, Verdict,
};

use crate::db::{Db, Listing, Row, any_of, json, quoted};
use crate::{Page, Paging, Result, Store, StoreError};

const SUMMARIES: &str = "SELECT id, created_at, standing, document,
        (SELECT location FROM repositories WHERE repositories.id = repository_id) AS location
    FROM candidates WHERE project_id = $1";

fn summary(row: &Row) -> Result<CandidateSummary> {
    Ok(row.json::<Candidate>("document")?.summary(row.get("location")?))
}

impl Store {
    /// The candidate whose id is, or uniquely starts with, `prefix`.
    pub async fn candidate(&self, project: &ProjectId, prefix: &str) -> Result<Candidate> {
        let sql = "SELECT document FROM candidates WHERE project_id = $1 AND id >= $2 ORDER BY id LIMIT 2";
        let wanted = prefix.to_ascii_lowercase();
        let next: Vec<Candidate> = self.documents(sql, args![project, &wanted]).await?;
        let mut matching =
            next.into_iter().filter(|c| !wanted.is_empty() && c.id.as_str().starts_with(&wanted));
        match (matching.next(), matching.next()) {
            (Some(only), None) => Ok(only),
            (Some(_), Some(_)) => Err(StoreError::Ambiguous(prefix.to_owned())),
            (None, _) => Err(StoreError::not_found("candidate", prefix)),
        }
    }

    /// Newest first.
    pub async fn candidates(
        &self,
        project: &ProjectId,
        state: Option<CandidateState>,
        repository: Option<&RepositoryId>,
        paging: &Paging,
    ) -> Result<Page<CandidateSummary>> {
        Listing::new(SUMMARIES, args![project], &["created_at", "id"])
            .narrow("state", state.map(CandidateState::as_str))
            .narrow("repository_id", repository)
            .descending()
            .page(self, paging, summary)
            .await
    }

    /// Those that await approval outside any campaign: the verified first, and then the most urgent.
    pub async fn inbox(
        &self,
        project: &ProjectId,
        paging: &Paging,
    ) -> Result<Page<CandidateSummary>> {
        let sql = format!("{SUMMARIES} AND state = 'awaiting_approval' AND campaign_id IS NULL");
        Listing::new(&sql, args![project], &["standing", "id"]).page(self, paging, summary).await
    }

    /// The approval package, checked against its manifest.
    pub async fn package(&self, candidate: &Candidate) -> Result<PackageFiles> {
        self.connection().await?.checked_package(candidate).await
    }

    /// Oldest first.
    pub async fn candidates_in(
        &self,
        repository: &RepositoryId,
        states: &[CandidateState],
    ) -> Result<Vec<Candidate>> {
        self.connection().await?.candidates_in(repository, states, "").await
    }
}

impl Db {
    pub(crate) async fn lock_candidate(
        &mut self,
        project: &ProjectId,
        id: &CandidateId,
    ) -> Result<Candidate> {
        let sql = "SELECT document FROM candidates WHERE project_id = $1 AND id = $2 {for_update}";
        let found = self.document(sql, args![project, id]).await?;
        found.ok_or_else(|| StoreError::not_found("candidate", id))
    }

    /// The statuses of its remediations follow, by the commit at the latest.
    pub(crate) async fn put_candidate(&mut self, candidate: &Candidate) -> Result<()> {
        let sql = "INSERT INTO candidates (id, project_id, repository_id, slot, state, verdict, document, created_at, standing, campaign_id, changed_at)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, {now})
                   ON CONFLICT (id) DO UPDATE SET state = excluded.state, verdict = excluded.verdict, standing = excluded.standing,
                       document = excluded.document,
                       changed_at = CASE WHEN candidates.state = excluded.state THEN candidates.changed_at ELSE excluded.changed_at END";
        let Candidate { id, project, repository, slot, state, checked, created_at, .. } = candidate;
        let args = args![
            id,
            project,
            repository,
            slot,
            state.as_str(),
            checked.verdict.as_str(),
            json(candidate),
            *created_at,
            self.place_in_inbox(candidate).await?,
            candidate.campaign.as_ref()
        ];
        self.changed.insert((project.clone(), repository.clone()));
        self.stale.extend(candidate.remediations.iter().cloned());
        self.execute(sql, args).await
    }

    pub(crate) async fn put_in_state(
        &mut self,
        candidate: Candidate,
        state: CandidateState,
    ) -> Result<()> {
        self.put_candidate(&Candidate { state, ..candidate }).await
    }

    pub(crate) async fn put_sealed(
        &mut self,
        candidate: &Candidate,
        package: &PackageFiles,
    ) -> Result<()> {
        self.put_candidate(candidate).await?;
        self.put_package(candidate, package).await
    }

    async fn place_in_inbox(&mut self, candidate: &Candidate) -> Result<String> {
        if candidate.state != CandidateState::AwaitingApproval {
            return Ok(String::new());
        }
        let mut args = args![];
        let these = any_of("id", candidate.remediations.iter().take(512), &mut args);
        let sql = format!("SELECT standing FROM remediations WHERE {these}");
        let standings: Vec<String> = self.read_rows(&sql, args, |row| row.get("standing")).await?;
        let is_unproven = u8::from(candidate.checked.verdict != Verdict::Verified);
        Ok(format!("{is_unproven}{}", standings.into_iter().min().unwrap_or_default()))
    }

    /// Tells other systems, if the candidate now awaits a person.
    pub(crate) async fn request_approval(&mut self, candidate: &Candidate) -> Result<()> {
        if candidate.state != CandidateState::AwaitingApproval || candidate.campaign.is_some() {
            return Ok(());
        }
        let sql = "SELECT location FROM repositories WHERE id = $1";
        let summary = candidate
            .summary(self.one_row(sql, args![&candidate.repository]).await?.get("location")?);
        self.announce("approval.requested", &candidate.project, summary).await
    }

    pub(crate) async fn put_package(
        &mut self,
        candidate: &Candidate,
        package: &PackageFiles,
    ) -> Result<()> {
        self.execute("DELETE FROM package_files WHERE candidate_id = $1", args![&candidate.id])
            .await?;
        let rows = package
            .iter()
            .map(|(name, content)| args![&candidate.id, name, &candidate.project, &content[..]]);
        self.insert_all("package_files (candidate_id, name, project_id, content)", rows.collect())
            .await
    }

    pub(crate) async fn checked_package(&mut self, candidate: &Candidate) -> Result<PackageFiles> {
        let sql = "SELECT name, content FROM package_files WHERE candidate_id = $1";
        let read = |row: &Row| Ok((row.get("name")?, row.get("content")?));
        let files = PackageFiles::from_iter(self.read_rows(sql, args![&candidate.id], read).await?);
        nightmend_core::manifest::check(candidate, &files)?;
        Ok(files)
    }

    pub(crate) async fn supersede(&mut self, candidates: Vec<Candidate>) -> Result<()> {
        for candidate in
            candidates.into_iter().filter(|c| c.state.may_become(CandidateState::Superseded))
        {
            self.put_in_state(candidate, CandidateState::Superseded).await?;
        }
        Ok(())
    }

    pub(crate) async fn candidates_in(
        &mut self,
        repository: &RepositoryId,
        states: &[CandidateState],
        lock: &str,
    ) -> Result<Vec<Candidate>> {
        // Locked in the order of their ids, as everywhere.
        let sql = format!(
            "SELECT document FROM candidates WHERE repository_id = $1 AND state || '' IN ({}) ORDER BY id {lock}",
            quoted(states)
        );
        let mut found: Vec<Candidate> = self.documents(&sql, args![repository]).await?;
        found.sort_by_key(|one| one.created_at);
        Ok(found)
    }
}
