//! Groups: candidates by the shape of their change, and the rest by cause.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Member, MemberState};
use crate::candidate::Exercised;
use crate::digest::short_key;
use crate::ids::CandidateId;

word_enum! {
    GroupKind { Verified = "verified", Unverifiable = "unverifiable", Failed = "failed" }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Group {
    /// Names the members that are listed here, and none that arrives later.
    pub id: String,
    pub kind: GroupKind,
    /// The change, or the cause.
    pub title: String,
    /// How many different changes it has. With more than one, no single diff stands for it.
    pub shapes: usize,
    /// In how many no test reached the change.
    pub unexercised: usize,
    /// The first member's.
    pub diff: String,
    pub notes: Vec<String>,
    pub members: Vec<Member>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct GroupDecided {
    pub decided: Vec<CandidateId>,
    /// Those of the group that came after it was listed, and are left as they are.
    pub later: usize,
}

impl Member {
    pub fn group(&self) -> Option<(GroupKind, String)> {
        let (kind, basis) = match self.state {
            MemberState::InReview => (GroupKind::Verified, &self.offer.as_ref()?.shape),
            MemberState::Unverifiable => (GroupKind::Unverifiable, &self.cause),
            MemberState::Failed => (GroupKind::Failed, &self.cause),
            _ => return None,
        };
        Some((kind, short_key([kind.as_str(), basis])[..12].to_owned()))
    }

    pub fn arrival(&self) -> u32 {
        self.offer.as_ref().map_or(0, |offer| offer.number)
    }
}

/// The verified first, and then the largest. Their diffs are not filled in.
pub fn groups(members: Vec<Member>) -> Vec<Group> {
    let mut by_key = BTreeMap::<_, Vec<Member>>::new();
    for (key, member) in members.into_iter().filter_map(|member| Some((member.group()?, member))) {
        by_key.entry(key).or_default().push(member);
    }
    let mut groups = Vec::from_iter(by_key.into_iter().map(|((kind, key), mut members)| {
        members.sort_by_key(Member::arrival);
        let offers = || members.iter().filter_map(|member| member.offer.as_ref());
        let change =
            offers().next().filter(|_| kind == GroupKind::Verified).map(|offer| &offer.title);
        Group {
            id: format!("{key}.{}", members.last().map_or(0, Member::arrival)),
            kind,
            title: change.unwrap_or(&members[0].cause).clone(),
            shapes: BTreeSet::from_iter(offers().map(|offer| &offer.shape)).len(),
            unexercised: offers().filter(|offer| offer.exercised == Exercised::No).count(),
            diff: String::new(),
            notes: Vec::new(),
            members,
        }
    }));
    groups.sort_by_key(|group| (group.kind, std::cmp::Reverse(group.members.len())));
    groups
}
