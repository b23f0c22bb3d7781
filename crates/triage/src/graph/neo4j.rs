//! Reading one tenant's part of a RedAmon graph over Bolt. Nothing is ever written to it.

use std::collections::HashSet;
use std::time::Duration;

use neo4rs::{ConfigBuilder, query};
use nightmend_config::GraphSettings;
use nightmend_core::graph::{Collection, Graph, Node, REFERENCE_LABELS, Tenant};
use nightmend_core::text::one_line;
use serde_json::Value;

use super::collections::needs;

const MAX_ROWS: usize = 500_000;
const TIME_TO_CONNECT: Duration = Duration::from_secs(15);

pub struct Neo4j {
    client: neo4rs::Graph,
    tenant: Tenant,
    mask: fn(&str) -> String,
    patience: Duration,
    /// The labels and types of edge that `graph` already has.
    read: HashSet<&'static str>,
    graph: Graph,
    /// Why no connection could be made. Trying a wrong password nine times could lock its account.
    refusal: Option<String>,
}

/// Each node of each query passes this, and then the same test again in [`Node::admit`].
fn visible(node: &str) -> String {
    let is_reference = REFERENCE_LABELS.map(|label| format!("{node}:{label}")).join(" OR ");
    format!(
        "(({node}.user_id = $userId AND {node}.project_id = $projectId) OR ({node}.user_id IS NULL AND {node}.project_id IS NULL) OR {is_reference})"
    )
}

fn cause(error: impl ToString) -> String {
    one_line(&error.to_string(), 200)
}

impl Neo4j {
    /// Fails only on a bad setting. The connection is made when it is needed.
    pub async fn new(
        settings: &GraphSettings,
        tenant: &Tenant,
        mask: fn(&str) -> String,
    ) -> Result<Self, String> {
        let given = |setting: &Option<String>, variable| {
            setting.clone().or(std::env::var(variable).ok()).filter(|text| !text.is_empty())
        };
        let uri = given(&settings.uri, "NEO4J_URI")
            .ok_or("`graph.tenants` names this project, but `graph.uri` is not set")?;
        let config = ConfigBuilder::new()
            .uri(uri)
            .user(given(&settings.user, "NEO4J_USER").unwrap_or("neo4j".to_owned()))
            .password(given(&settings.password, "NEO4J_PASSWORD").unwrap_or_default())
            .db(settings.database.as_str())
            .fetch_size(5_000);
        let client = neo4rs::Graph::connect(config.build().map_err(cause)?).await;
        let client =
            client.map_err(|_| "`graph.uri` must be an address such as bolt://host:7687")?;
        let patience = Duration::from_secs(settings.timeout_seconds.clamp(1, 1 << 20));
        Ok(Self {
            client,
            tenant: tenant.clone(),
            mask,
            patience,
            read: HashSet::new(),
            graph: Graph::default(),
            refusal: None,
        })
    }

    /// A graph that has all that the collection needs.
    pub async fn read(&mut self, collection: Collection) -> Result<&Graph, String> {
        if let Some(refusal) = &self.refusal {
            return Err(refusal.clone());
        }
        let ((label, kinds), patience) = (needs(collection), self.patience);
        let nodes = format!(
            "MATCH (a:{label}) WHERE a.user_id = $userId AND a.project_id = $projectId RETURN a"
        );
        let edges = |kind| {
            format!(
                "MATCH (a)-[:{kind}]->(b) WHERE {} AND {} RETURN a, b",
                visible("a"),
                visible("b")
            )
        };
        let reading = async {
            for (name, cypher) in [(label, nodes)]
                .into_iter()
                .chain(kinds.split_whitespace().map(|kind| (kind, edges(kind))))
            {
                if !self.read.contains(name) {
                    self.add(&cypher, name).await?;
                    self.read.insert(name);
                }
            }
            Ok::<_, String>(())
        };
        let late =
            |_| format!("it took more than {} s (`graph.timeout_seconds`)", patience.as_secs());
        tokio::time::timeout(patience, reading).await.map_err(late)?.map(|()| &self.graph)
    }

    async fn add(&mut self, cypher: &str, kind: &str) -> Result<(), String> {
        let asked = query(cypher)
            .param("userId", self.tenant.user_id.as_str())
            .param("projectId", self.tenant.project_id.as_str());
        // Outside a transaction, the client retries a server that is down for a minute a query.
        let begun = tokio::time::timeout(TIME_TO_CONNECT, self.client.start_txn()).await;
        let begun = begun
            .map_err(|_| "it does not answer".to_owned())
            .and_then(|begun| begun.map_err(cause));
        let mut transaction = begun.inspect_err(|refusal| self.refusal = Some(refusal.clone()))?;
        let mut rows = transaction.execute(asked).await.map_err(cause)?;
        for _ in 0..MAX_ROWS {
            let Some(row) = rows.next(transaction.handle()).await.map_err(cause)? else {
                return transaction.rollback().await.map_err(cause);
            };
            let from = self.keep(&row.get("a").map_err(cause)?);
            let to = row.get("b").ok().and_then(|node| self.keep(&node));
            self.graph.edges.extend(from.zip(to).map(|(from, to)| (from, kind.to_owned(), to)));
        }
        Err(format!("it has more than {MAX_ROWS} of {kind}"))
    }

    /// Its id, if the tenant may see it.
    fn keep(&mut self, node: &neo4rs::Node) -> Option<String> {
        let id = node.id().to_string();
        if !self.graph.nodes.contains_key(&id) {
            let properties = node
                .keys()
                .into_iter()
                .map(|name| (name.to_owned(), node.get::<Value>(name).unwrap_or_default()));
            let labels = node.labels().into_iter().map(str::to_owned).collect();
            self.graph.nodes.insert(
                id.clone(),
                Node::admit(labels, properties.collect(), Some(&self.tenant), self.mask)?,
            );
        }
        Some(id)
    }
}
