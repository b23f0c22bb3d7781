//! A remediation in CypherFix's shape, and what a client may change of one.

use nightmend_config::Policy;
use nightmend_core::workflow::WorkState;
use nightmend_core::{
    Act, Asset, FixComplexity, INFRASTRUCTURE, Posted, PrStatus, ProjectId, Remediation,
    RemediationId, RemediationStatus, RemediationType, RulingKind, Severity, is_named, time,
};
use nightmend_store::StoredRemediation;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

/// `Remediation::sort_key` has seven digits for it.
const LAST_PRIORITY: u32 = 9_999_999;
/// All that a client may change of a remediation that a triage made.
const OPEN_TO_CHANGE: [&str; 4] = ["status", "agentNotes", "agentSessionId", "fileChanges"];

#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Fields {
    pub title: String,
    pub description: String,
    severity: Severity,
    priority: u32,
    category: String,
    remediation_type: RemediationType,
    affected_assets: Vec<Value>,
    cvss_score: Option<f64>,
    cve_ids: Vec<String>,
    cwe_ids: Vec<String>,
    capec_ids: Vec<String>,
    evidence: String,
    attack_chain_path: String,
    solution: String,
    pub target_repo: String,
    target_branch: String,
    exploit_available: bool,
    cisa_kev: bool,
    fix_complexity: FixComplexity,
    estimated_files: u32,
    status: RemediationStatus,
    pr_status: PrStatus,
    fix_branch: String,
    pr_url: String,
    agent_session_id: String,
    agent_notes: String,
    file_changes: Vec<Value>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    id: RemediationId,
    project_id: ProjectId,
    #[serde(flatten)]
    fields: Fields,
    created_at: String,
    updated_at: String,
}

impl Record {
    pub fn of(
        StoredRemediation { project, placed, created_at, updated_at }: StoredRemediation,
        policy: &Policy,
    ) -> Self {
        let (id, created_at, updated_at) =
            (placed.remediation.id.clone(), time::iso(created_at), time::iso(updated_at));
        Self {
            id,
            project_id: project,
            fields: Fields::of(placed.remediation, &Home::of(&placed.target, policy)),
            created_at,
            updated_at,
        }
    }
}

/// The repository and branch in which a triage's remediation would be fixed.
pub(super) struct Home(String, String);

impl Home {
    pub fn of(target: &str, policy: &Policy) -> Self {
        let repository = if target == INFRASTRUCTURE { &policy.default_repository } else { target };
        let has_branch =
            !policy.default_branch.is_empty() && is_named(repository, &policy.default_repository);
        Self(
            repository.to_owned(),
            if has_branch { &policy.default_branch } else { "main" }.to_owned(),
        )
    }
}

impl Default for Fields {
    fn default() -> Self {
        let category = "vulnerability".to_owned();
        Self::of(
            Remediation { category, ..Remediation::new("".into(), 0) },
            &Home::of("", &Policy::default()),
        )
    }
}

impl Fields {
    pub fn of(one: Remediation, home: &Home) -> Self {
        let without_nulls = |asset: &Asset| {
            let mut asset = json!(asset);
            asset
                .as_object_mut()
                .into_iter()
                .for_each(|fields| fields.retain(|_, value| !value.is_null()));
            asset
        };
        let Posted { target_repo, target_branch, affected_assets } = one.posted.map_or_else(
            || Posted {
                target_repo: home.0.clone(),
                target_branch: home.1.clone(),
                affected_assets: one.affected_assets.iter().map(without_nulls).collect(),
            },
            |posted| *posted,
        );
        Self {
            title: one.title,
            description: one.description,
            severity: one.severity,
            priority: one.priority,
            category: one.category,
            remediation_type: one.remediation_type,
            affected_assets,
            cvss_score: one.cvss_score,
            cve_ids: one.cve_ids,
            cwe_ids: one.cwe_ids,
            capec_ids: one.capec_ids,
            evidence: one.evidence,
            attack_chain_path: one.attack_chain_path,
            solution: one.solution,
            target_repo,
            target_branch,
            exploit_available: one.exploit_available,
            cisa_kev: one.cisa_kev,
            fix_complexity: one.fix_complexity,
            estimated_files: one.estimated_files,
            status: one.progress.status,
            pr_status: one.progress.pr_status,
            fix_branch: one.progress.fix_branch,
            pr_url: one.progress.pr_url,
            agent_session_id: one.progress.agent_session_id,
            agent_notes: one.progress.agent_notes,
            file_changes: one.progress.file_changes,
        }
    }

    /// With the fields that `changes` has. It passes over unknown ones and nulls, as CypherFix's clients expect.
    pub fn with(
        &self,
        changes: &Map<String, Value>,
        mask: fn(&str) -> String,
    ) -> Result<Self, String> {
        let mut all = json!(self);
        for (name, value) in
            changes.iter().filter(|(name, value)| !value.is_null() || *name == "cvssScore")
        {
            if all.get(name).is_some_and(|known| known != value) {
                Self::deserialize(json!({name: value})).map_err(|error| {
                    format!(
                        "`{name}` has a bad value: {}",
                        nightmend_core::text::one_line(&mask(&error.to_string()), 200)
                    )
                })?;
                all[name] = masked(value, mask);
            }
        }
        let fields = Self::deserialize(all).map_err(|error| error.to_string())?;
        if fields.title.trim().is_empty()
            || (fields.title != self.title && fields.title.len() > 1_000)
        {
            Err("`title` is required, and has at most 1,000 bytes".to_owned())
        } else if fields.priority > LAST_PRIORITY {
            Err(format!("`priority` is from 0 to {LAST_PRIORITY}"))
        } else if fields.category.len() > 200
            || (fields.cve_ids != self.cve_ids && fields.cve_ids.concat().len() > 20_000)
        {
            Err("`category` has at most 200 bytes, and `cveIds` 20,000 in all".to_owned())
        } else {
            Ok(fields)
        }
    }

    /// Makes a posted remediation say this.
    pub fn write_to(self, one: &mut Remediation) {
        let earlier = one.progress.clone();
        *one = Remediation {
            title: self.title,
            description: self.description,
            severity: self.severity,
            priority: self.priority,
            category: self.category,
            remediation_type: self.remediation_type,
            affected_assets: self.affected_assets.iter().map(asset_of).collect(),
            cvss_score: self.cvss_score,
            cve_ids: self.cve_ids,
            cwe_ids: self.cwe_ids,
            capec_ids: self.capec_ids,
            evidence: self.evidence,
            attack_chain_path: self.attack_chain_path,
            solution: self.solution,
            exploit_available: self.exploit_available,
            cisa_kev: self.cisa_kev,
            fix_complexity: self.fix_complexity,
            estimated_files: self.estimated_files,
            posted: Some(Box::new(Posted {
                target_repo: self.target_repo,
                target_branch: self.target_branch,
                affected_assets: self.affected_assets,
            })),
            ..one.clone()
        };
        let progress = &mut one.progress;
        (progress.status, progress.pr_status, progress.pr_url, progress.fix_branch) =
            (self.status, self.pr_status, self.pr_url, self.fix_branch);
        (progress.agent_session_id, progress.agent_notes, progress.file_changes) =
            (self.agent_session_id, self.agent_notes, self.file_changes);
        progress.ruling.take_if(|_| self.status != earlier.status);
    }

    /// Carries out a `PUT`, and gives what the history is to say. It never approves anything.
    /// `has_fix` is whether nightmend is making or offering one.
    pub fn change(
        self,
        one: &mut Remediation,
        home: &Home,
        actor: &str,
        has_fix: bool,
    ) -> Result<Option<String>, String> {
        let (before, after) = (json!(Self::of(one.clone(), home)), json!(self));
        let changed =
            before.as_object().into_iter().flatten().filter(|(name, value)| after[name] != **value);
        let changed = Vec::from_iter(changed.map(|(name, _)| name.as_str()));
        let is_new_status = changed.contains(&"status");
        let claims_progress = (is_new_status
            && matches!(self.status, RemediationStatus::CodeReview | RemediationStatus::PrCreated))
            || ["prStatus", "prUrl", "fixBranch"].iter().any(|name| changed.contains(name));
        if (claims_progress && (has_fix || one.posted.is_none()))
            || (has_fix && is_new_status && self.status == RemediationStatus::Resolved)
        {
            return Err("that follows from an approval, which no PUT can give; approve the candidate in the inbox, or through /api/v1".to_owned());
        } else if has_fix
            && (changed.iter().any(|name| !OPEN_TO_CHANGE.contains(name))
                || (is_new_status && self.status != RemediationStatus::Dismissed))
        {
            return Err("its fix is under way or on offer, and was made for it as it is; stop or reject that first".to_owned());
        } else if one.posted.is_some() {
            let status = self.status;
            self.write_to(one);
            if is_new_status && status == RemediationStatus::Dismissed {
                one.rule(RulingKind::Dismissed, actor, "", None);
            }
            return Ok(None);
        } else if let Some(name) = changed.iter().find(|name| !OPEN_TO_CHANGE.contains(name)) {
            return Err(format!(
                "`{name}` comes from a triage, and cannot be changed; POST a remediation of your own"
            ));
        }
        let progress = &mut one.progress;
        (progress.agent_session_id, progress.agent_notes, progress.file_changes) =
            (self.agent_session_id, self.agent_notes, self.file_changes);
        if !is_new_status {
            return Ok(None);
        }
        let note = String::new();
        let act = match self.status {
            RemediationStatus::Dismissed => Some(Act::Dismiss { note }),
            RemediationStatus::Resolved => Some(Act::Close { note }),
            _ => (!one.is_open()).then_some(Act::Reopen { note }),
        };
        let said = act
            .map(|act| one.act(&act, actor))
            .transpose()
            .map_err(|refusal| refusal.to_string())?;
        one.record(match self.status {
            RemediationStatus::InProgress => WorkState::Started,
            RemediationStatus::NoFix => WorkState::Failed,
            _ => WorkState::Untried,
        });
        Ok(said)
    }
}

/// CypherFix checks none of an asset's fields, so whatever is there is shown.
fn asset_of(given: &Value) -> Asset {
    let text = |value: &Value| {
        (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    Asset {
        kind: text(&given["type"]).unwrap_or("asset".to_owned()),
        name: text(given.get("name").unwrap_or(given)).unwrap_or_default(),
        url: text(&given["url"]),
        ip: text(&given["ip"]),
        port: text(&given["port"]).and_then(|port| port.parse().ok()),
    }
}

fn masked(value: &Value, mask: fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => mask(text).into(),
        Value::Array(items) => items.iter().map(|item| masked(item, mask)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| (name.clone(), masked(value, mask))).collect()
        }
        plain => plain.clone(),
    }
}
