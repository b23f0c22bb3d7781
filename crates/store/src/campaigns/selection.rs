//! What a plan selects, from stored findings alone.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use nightmend_core::campaign::{Campaign, Member, Plan, Preview, Prospect, RemedyKind, Selection};
use nightmend_core::text::{count, first_few};
use nightmend_core::{
    Finding, Fingerprint, ProjectId, Remediation, RepositoryId, ScanStatus, Spend, time,
};

use crate::db::{Arg, Db, Row, any_of};
use crate::{Result, ScanSummary, Store, StoreError};

const PLACES: &str = "repositories.id, location, topics, enrolled, scans.document AS scan
    FROM repositories LEFT JOIN scans ON scans.repository_id = repositories.id";
/// Moves with each scan, and when a person settles or reopens a member's work.
/// A removed repository has the stamp of one that was never looked at.
const STAMP: &str = "CASE WHEN enrolled <> 1 THEN -2 ELSE COALESCE(scans.scanned_at, 0) + CASE WHEN seen.document IS NULL THEN 0
    ELSE (SELECT COUNT(*) FROM remediations WHERE remediations.repository_id = repositories.id AND is_open + 0 = 0) END END";

/// A repository, as far as a selector looks at it.
struct Selectable {
    id: RepositoryId,
    location: String,
    topics: Vec<String>,
    is_enrolled: bool,
    scan: Option<ScanSummary>,
}

fn place(row: &Row) -> Result<Selectable> {
    Ok(Selectable {
        id: row.id("id")?,
        location: row.get("location")?,
        topics: row.json("topics")?,
        is_enrolled: row.count("enrolled")? == 1,
        scan: row.json("scan")?,
    })
}

impl Selectable {
    fn is_reached_by(&self, plan: &Plan) -> bool {
        self.is_enrolled && plan.select.reaches(&self.location, &self.topics)
    }
}

impl Store {
    /// Fails, and says why, if it selects nothing.
    pub async fn preview_campaign(&self, project: &ProjectId, plan: Plan) -> Result<Preview> {
        let mut db = self.connection().await?;
        let (repositories, mut warnings) = db.require_prospects(project, &plan).await?;
        let (policy, mut owners) = (db.policy(project).await?, BTreeMap::new());
        for owner in repositories.iter().flat_map(|one| &one.owners) {
            *owners.entry(owner.clone()).or_default() += 1;
        }
        if !policy.publish {
            warnings.push(
                "publishing is off, so no pull request opens until `policy set publish=true`"
                    .to_owned(),
            );
        } else if repositories.len() > policy.max_per_hour as usize {
            warnings.push(format!(
                "the policy's `max_per_hour` lets {} pull requests open each hour",
                policy.max_per_hour
            ));
        }
        let uses_model = plan.remedy.kind == RemedyKind::Agent;
        let ceiling =
            if uses_model { plan.budget.for_runs(repositories.len()) } else { Spend::default() };
        Ok(Preview { plan, repositories, owners, ceiling, warnings })
    }
}

impl Db {
    /// With what is known to be missing from them.
    pub(super) async fn require_prospects(
        &mut self,
        project: &ProjectId,
        plan: &Plan,
    ) -> Result<(Vec<Prospect>, Vec<String>)> {
        let sql = format!(
            "SELECT {PLACES} WHERE repositories.project_id = $1 AND enrolled = 1 AND kind = 'url' ORDER BY location"
        );
        let places = self.read_rows(&sql, args![project], place).await?;
        let strays =
            plan.select.strays(&Vec::from_iter(places.iter().map(|one| one.location.clone())));
        let reached = Vec::from_iter(places.iter().filter(|one| one.is_reached_by(plan)));
        let unread = reached.iter().filter(|one| {
            plan.select.names_findings()
                && one.scan.as_ref().is_none_or(|scan| scan.status != ScanStatus::Complete)
        });
        let unread = unread.count();
        let warnings = [
            (!strays.is_empty()).then(|| {
                format!(
                    "no added repository fits {}",
                    first_few(strays.iter().map(|entry| format!("`{entry}`")), 5)
                )
            }),
            (unread > 0).then(|| {
                format!(
                    "there is no complete scan of {}, which may be affected too",
                    count(unread, "repository")
                )
            }),
        ];
        let warnings = Vec::from_iter(warnings.into_iter().flatten());
        let mut selections = self.selections(project, plan, &reached).await?;
        let prospect = |one: &&Selectable| {
            let Selection { findings, owners } = selections.remove(&one.id)?;
            Some(Prospect { target: one.location.clone(), owners, findings: findings.len() })
        };
        let prospects = Vec::from_iter(reached.iter().filter_map(prospect));
        let why = match (places.len(), reached.len()) {
            _ if !prospects.is_empty() => return Ok((prospects, warnings)),
            (0, _) => {
                "the project has no added repository; add some with `repo add` or `repo discover`"
                    .to_owned()
            }
            (all, 0) => format!(
                "the patterns and topics fit none of the {}; `repo list` shows them",
                count(all, "added repository")
            ),
            (_, some) => format!(
                "no open finding of the {} fits; `remediations` lists what is open",
                count(some, "repository")
            ),
        };
        let all = [format!("it selects nothing, so nothing was started: {why}")]
            .into_iter()
            .chain(warnings);
        Err(StoreError::BadChange(Vec::from_iter(all).join("; ")))
    }

    /// Holds the selector against each repository that is new, rescanned, added, removed, or has work dismissed.
    pub(super) async fn select_members(
        &mut self,
        campaign: &Campaign,
        members: &mut Vec<Member>,
    ) -> Result<()> {
        let (project, plan) = (&campaign.project, &campaign.plan);
        let sql = format!(
            "SELECT {STAMP} AS stamp, {PLACES}
             LEFT JOIN campaign_members seen ON seen.project_id = $1 AND seen.campaign_id = $2 AND seen.repository_id = repositories.id
             WHERE repositories.project_id = $1 AND kind = 'url'
               AND COALESCE(seen.stamp, -2) <> {STAMP}
             ORDER BY location"
        );
        let rows = self.rows(&sql, args![project, &plan.name]).await?;
        let places = rows.iter().map(place).collect::<Result<Vec<_>>>()?;
        let reached = Vec::from_iter(places.iter().filter(|one| one.is_reached_by(plan)));
        let mut selections = self.selections(project, plan, &reached).await?;
        let known: HashMap<_, _> =
            members.iter().enumerate().map(|(at, one)| (one.repository.clone(), at)).collect();
        for place in &places {
            let (selection, mut at) = (selections.remove(&place.id), known.get(&place.id).copied());
            if at.is_none() && selection.is_some() {
                at = Some(members.len());
                members.push(Member::new(place.id.clone(), String::new(), time::now()));
            }
            let Some(member) = at.map(|at| &mut members[at]) else { continue };
            member.target.clone_from(&place.location);
            match selection {
                Some(selection) => {
                    member.select(selection, &plan.remedy);
                    if let Some(scan) = &place.scan {
                        member.note_tree(&scan.base.tree, plan.remedy.kind);
                    }
                }
                None => {
                    let open = self.unclosed_findings(&place.id, &member.findings).await?;
                    member.deselect(open.is_empty() && !member.findings.is_empty());
                }
            }
        }
        let seen = |row: &Row| {
            Ok(args![project, &plan.name, row.get::<String>("id")?, row.get::<i64>("stamp")?])
        };
        self.upsert_all(
            "campaign_members (project_id, campaign_id, repository_id, stamp)",
            rows.iter().map(seen).collect::<Result<_>>()?,
            "ON CONFLICT (project_id, campaign_id, repository_id) DO UPDATE SET stamp = excluded.stamp",
        )
        .await
    }

    async fn selections(
        &mut self,
        project: &ProjectId,
        plan: &Plan,
        places: &[&Selectable],
    ) -> Result<HashMap<RepositoryId, Selection>> {
        let (policy, mut selections) = (self.policy(project).await?, HashMap::new());
        for some in places.chunks(128) {
            let mut found = match plan.select.names_findings() {
                true => self.open_findings(plan, some).await?,
                false => some.iter().map(|one| (one.id.clone(), Selection::default())).collect(),
            };
            for place in some {
                let Some(mut selection) = found.remove(&place.id) else { continue };
                if selection.owners.is_empty() {
                    selection.owners.extend(policy.owner_of(&place.location).map(str::to_owned));
                }
                selections.insert(place.id.clone(), selection);
            }
        }
        Ok(selections)
    }

    /// One that an incomplete scan has missed still counts.
    async fn open_findings(
        &mut self,
        plan: &Plan,
        places: &[&Selectable],
    ) -> Result<HashMap<RepositoryId, Selection>> {
        let mut args = args![];
        let these = any_of("repository_id", places.iter().map(|one| &one.id), &mut args);
        let clues = Vec::from_iter(plan.select.clues().into_iter().map(|clue| {
            args.push(Arg::from(clue));
            format!("{{position}}(LOWER(document {{bytewise}}), ${}) > 0", args.len())
        }));
        let clues = if clues.is_empty() { "1 = 1".to_owned() } else { clues.join(" OR ") };
        let mut taken = BTreeMap::<RepositoryId, BTreeSet<Fingerprint>>::new();
        let sql = format!(
            "SELECT repository_id, document FROM findings WHERE {these} AND state <> 'closed' AND ({clues})"
        );
        self.each_row(&sql, args, |row| {
            let finding: Finding = row.json("document")?;
            if plan.select.takes(&finding, plan.remedy.kind) {
                taken.entry(row.id("repository_id")?).or_default().insert(finding.fingerprint);
            }
            Ok(())
        })
        .await?;
        let (mut args, mut selections) = (args![], HashMap::<RepositoryId, Selection>::new());
        let these = any_of("repository_id", taken.keys(), &mut args);
        let sql = format!(
            "SELECT repository_id, document FROM remediations WHERE {these} AND is_open + 0 = 1"
        );
        self.each_row(&sql, args, |row| {
            let (repository, work): (RepositoryId, Remediation) =
                (row.id("repository_id")?, row.json("document")?);
            let own = Vec::from_iter(
                work.findings.into_iter().filter(|one| taken[&repository].contains(one)),
            );
            if !own.is_empty() {
                let selection = selections.entry(repository).or_default();
                selection.findings.extend(own);
                selection.owners.extend(work.owners);
            }
            Ok(())
        })
        .await?;
        for Selection { findings, owners } in selections.values_mut() {
            findings.sort();
            owners.sort();
            owners.dedup();
        }
        Ok(selections)
    }
}
