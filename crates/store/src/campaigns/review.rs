//! A campaign's groups, and one decision on all of a group.

use nightmend_core::campaign::{Group, GroupDecided, GroupKind, Member, groups};
use nightmend_core::{Approval, Candidate, CandidateState, Decision, Lane, ProjectId, Refusal};

use crate::{Result, Store, StoreError};

impl Store {
    pub async fn campaign_groups(&self, project: &ProjectId, name: &str) -> Result<Vec<Group>> {
        let mut db = self.connection().await?;
        let campaign = db.campaign(project, name, "").await?;
        let mut groups = groups(db.members(&campaign).await?);
        for group in &mut groups {
            let sql = "SELECT document FROM candidates WHERE id = $1";
            if let Some(first) =
                db.document::<Candidate>(sql, args![group.members[0].candidate.as_ref()]).await?
            {
                (group.diff, group.notes) = (first.checked.diff, first.notes);
            }
        }
        Ok(groups)
    }

    /// Writes a row for each candidate that was listed under this id, bound to the base and patch
    /// that it had then.
    pub async fn decide_group(
        &self,
        project: &ProjectId,
        name: &str,
        group: &str,
        decision: Decision,
        note: &str,
        accept_unverifiable: bool,
    ) -> Result<GroupDecided> {
        let mut db = self.transaction().await?;
        let campaign = db.campaign(project, name, "{for_change}").await?;
        let unknown = || StoreError::not_found("group to review", group);
        let (key, last) = group.trim().split_once('.').ok_or_else(unknown)?;
        let last: u32 = last.parse().map_err(|_| unknown())?;
        let mut members = db.members(&campaign).await?;
        members.retain(|one| one.group().is_some_and(|(_, own)| own.eq_ignore_ascii_case(key)));
        let (listed, later): (Vec<Member>, Vec<Member>) =
            members.into_iter().partition(|one| one.arrival() <= last);
        let Group { kind, shapes, members, .. } = groups(listed).pop().ok_or_else(unknown)?;
        if kind == GroupKind::Failed || decision == Decision::Rollback {
            return Err(StoreError::Conflict(
                "a group that waits for review can be approved or rejected; a failed one, retried",
            ));
        } else if shapes > 1 && decision == Decision::Approve {
            return Err(StoreError::Conflict(
                "its candidates share a cause but make different changes; decide on them one by one",
            ));
        }
        let (actor, mut decided) = (db.actor.as_deref().unwrap_or_default().to_owned(), Vec::new());
        for (id, offer) in members.into_iter().filter_map(|one| one.candidate.zip(one.offer)) {
            if db.lock_candidate(project, &id).await?.state != CandidateState::AwaitingApproval {
                continue;
            }
            let approval = Approval {
                candidate: id.clone(),
                decision,
                actor: actor.clone(),
                note: note.to_owned(),
                base: offer.base,
                patch_sha256: offer.patch_sha256,
                accept_unverifiable,
            };
            match db.decide(project, &approval, Lane::Batch).await {
                Err(StoreError::Refused(Refusal::Changed)) => {}
                outcome => outcome.map(|_| decided.push(id))?,
            }
        }
        db.audit(
            project,
            &format!("campaign.{decision}"),
            format!("{} {key}.{last}", campaign.plan.name),
        )
        .await?;
        db.commit().await?;
        self.advance_campaign(project, name).await?;
        Ok(GroupDecided { decided, later: later.len() })
    }
}
