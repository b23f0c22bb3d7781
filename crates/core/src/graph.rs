//! The evidence graph: what scanners and pentests have learnt of running systems, in RedAmon's labels.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::text::one_line;

/// Public knowledge, of which RedAmon keeps one copy for all its tenants.
pub const REFERENCE_LABELS: [&str; 3] = ["CVE", "MitreData", "Capec"];

/// All that the collections read. The rest, which has raw requests and credentials, is never kept.
const PROPERTIES: &str = "id name severity source category type cvss_score cvss description matched_at template_id solution \
    solution_type qod qod_type cisa_kev cve_ids cves cwe_ids remediated target_ip target_port target_hostname path method url \
    is_injectable version cwe_id capec_id full_name secret_type sample address number protocol product finding_id finding_type \
    title evidence confidence phase attack_type chain_id status attack_path_type objective total_steps successful_steps \
    failed_steps phases_reached final_outcome subject_cn issuer not_before not_after san key_type key_bits signature_algorithm \
    self_signed";

word_enum! {
    Collection {
        Vulnerabilities = "vulnerabilities",
        CveChains = "cve_chains",
        Secrets = "secrets",
        Exploits = "exploits",
        Assets = "assets",
        ChainFindings = "chain_findings",
        AttackChains = "attack_chains",
        Certificates = "certificates",
        SecurityChecks = "security_checks",
    }
}

word_enum! { GraphSource { Store = "store", Neo4j = "neo4j" } }

/// The rows of each collection.
pub type Collections = BTreeMap<Collection, Vec<Value>>;

/// Whose nodes of a RedAmon graph a project may see.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tenant {
    pub user_id: String,
    pub project_id: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub labels: Vec<String>,
    pub properties: Map<String, Value>,
    /// It is not the tenant's own, and so counts only where one of those leads to it.
    pub is_shared: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    pub nodes: BTreeMap<String, Node>,
    /// From, type, to.
    pub edges: BTreeSet<(String, String, String)>,
}

/// What the graph knows that bears on findings from any source.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intel {
    /// The CVEs that have a confirmed exploit.
    pub exploited: BTreeSet<String>,
    /// By CVE.
    pub capecs: BTreeMap<String, BTreeSet<String>>,
    /// The hosts that resolve to a public address.
    pub exposed: BTreeSet<String>,
}

impl Tenant {
    /// `None` for a node that names nobody.
    pub fn of(properties: &Map<String, Value>) -> Option<Self> {
        let text = |name| {
            properties
                .get(name)
                .filter(|value| !value.is_null())
                .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        };
        let (user_id, project_id) = (text("user_id"), text("project_id"));
        (user_id.is_some() || project_id.is_some()).then(|| Self {
            user_id: user_id.unwrap_or_default(),
            project_id: project_id.unwrap_or_default(),
        })
    }
}

impl Node {
    /// What may be kept of a node from outside. `None` if it is muted, or another tenant's.
    pub fn admit(
        labels: Vec<String>,
        mut properties: Map<String, Value>,
        tenant: Option<&Tenant>,
        mask: fn(&str) -> String,
    ) -> Option<Self> {
        let is_reference = labels.iter().any(|label| REFERENCE_LABELS.contains(&label.as_str()));
        let owner = Tenant::of(&properties);
        let is_shared = tenant.is_some() && owner.as_ref() != tenant;
        if labels.iter().any(|label| label == "Muted")
            || (is_shared && owner.is_some() && !is_reference)
        {
            return None;
        }
        properties.retain(|name, _| PROPERTIES.split_whitespace().any(|known| known == name));
        properties.values_mut().for_each(|value| *value = tidy(value.take(), mask));
        // No pattern could tell the password in these from the words around it.
        let is_credential =
            properties.get("finding_type").is_some_and(|kind| kind == "credential_found");
        let hidden: &[&str] = if is_credential {
            &["sample", "title", "description", "evidence"]
        } else {
            &["sample"]
        };
        for name in hidden {
            properties.get_mut(*name).into_iter().for_each(|value| *value = "[withheld]".into());
        }
        Some(Self { labels, properties, is_shared })
    }
}

fn tidy(value: Value, mask: fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => one_line(&mask(&text), 1_000).into(),
        Value::Array(items) => items.into_iter().take(500).map(|item| tidy(item, mask)).collect(),
        Value::Object(_) => Value::Null,
        plain => plain,
    }
}

impl Graph {
    /// Ids mean nothing outside their own graph, so `name` keeps the other's apart.
    pub fn absorb(&mut self, name: &str, other: Self) {
        let own = |id: String| format!("{name} {id}");
        self.nodes.extend(other.nodes.into_iter().map(|(id, node)| (own(id), node)));
        self.edges
            .extend(other.edges.into_iter().map(|(from, kind, to)| (own(from), kind, own(to))));
    }
}
