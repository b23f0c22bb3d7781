//! Reading a graph as Neo4j's `apoc.export.json` writes it.

use std::collections::BTreeSet;

use nightmend_core::graph::{Graph, Node, REFERENCE_LABELS, Tenant};
use nightmend_core::text::{Text, first_few, one_line};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::text;

/// An export has these one to a line, in a list, or under `nodes` and `rels`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Piece {
    id: Value,
    labels: Option<Vec<String>>,
    properties: Map<String, Value>,
    label: Option<String>,
    start: Value,
    end: Value,
    nodes: Option<Vec<Piece>>,
    #[serde(alias = "relationships")]
    rels: Vec<Piece>,
}

/// The error reads on from the file's name. With no `tenant`, the file may have only one.
pub fn read_export(
    bytes: &[u8],
    tenant: Option<&Tenant>,
    mask: fn(&str) -> String,
) -> Result<Graph, String> {
    let pieces = pieces(&Text::decode(bytes).map_err(|error| error.to_string())?.content)?;
    let is_reference = |piece: &&Piece| {
        piece.labels.iter().flatten().any(|label| REFERENCE_LABELS.contains(&label.as_str()))
    };
    let tenants: BTreeSet<Tenant> = pieces
        .iter()
        .filter(|piece| piece.labels.is_some() && !is_reference(piece))
        .filter_map(|piece| Tenant::of(&piece.properties))
        .collect();
    let named = first_few(
        tenants
            .iter()
            .map(|tenant| one_line(&format!("{}/{}", tenant.user_id, tenant.project_id), 80)),
        5,
    );
    if tenant.map_or(tenants.len() > 1, |tenant| !tenants.contains(tenant)) {
        return Err(format!(
            "has nodes of these tenants: {}; name one of them as USER/PROJECT",
            if named.is_empty() { "none" } else { &named }
        ));
    }
    let mut graph = Graph::default();
    for Piece { id, labels, properties, label, start, end, .. } in pieces {
        match (text(&id).zip(labels), label.zip(text(&start["id"]).zip(text(&end["id"])))) {
            (Some((id, labels)), _) => graph.nodes.extend(Node::admit(labels, properties, tenant, mask).map(|node| (id, node))),
            (None, Some((kind, (from, to)))) => _ = graph.edges.insert((from, one_line(&kind, 100), to)),
            (None, None) => return Err("has an entry that is neither a node nor a relationship; write it with apoc.export.json.all".to_owned()),
        }
    }
    Ok(within_reach(graph))
}

/// Without the shared nodes that only other tenants lead to, which would tell what flaws those have.
fn within_reach(mut graph: Graph) -> Graph {
    let own = graph.nodes.iter().filter(|(_, node)| !node.is_shared);
    let (mut pending, mut reached) =
        (Vec::from_iter(own.map(|(id, _)| id.clone())), BTreeSet::new());
    while let Some(id) = pending.pop() {
        if graph.nodes.contains_key(&id) && reached.insert(id.clone()) {
            let edges = graph.edges.range((id.clone(), String::new(), String::new())..);
            pending.extend(edges.take_while(|(from, ..)| *from == id).map(|(.., to)| to.clone()));
        }
    }
    graph.nodes.retain(|id, _| reached.contains(id));
    graph.edges.retain(|(from, _, to)| reached.contains(from) && reached.contains(to));
    graph
}

fn pieces(content: &str) -> Result<Vec<Piece>, String> {
    // A failed export leaves such a file, and taking it would close all the graph's work.
    if content.trim().is_empty() {
        return Err("is empty; export it again, or load `[]` to clear this source".to_owned());
    }
    let read: Result<Vec<Piece>, _> = match content.trim_start().starts_with('[') {
        true => serde_json::from_str(content),
        false => serde_json::Deserializer::from_str(content).into_iter().collect(),
    };
    // serde's own words could quote a secret.
    let read = read.map_err(|error| {
        let fault = if error.is_eof() { "is cut off" } else { "is not an export in JSON" };
        format!("{fault} at line {}; write it again with apoc.export.json.all", error.line())
    })?;
    let unpacked = |mut piece: Piece| match piece.nodes.take() {
        Some(nodes) => nodes.into_iter().chain(piece.rels).collect(),
        None => vec![piece],
    };
    Ok(read.into_iter().flat_map(unpacked).collect())
}
