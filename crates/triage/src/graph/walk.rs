//! Following a graph's edges, in either direction.

use std::collections::{BTreeMap, HashMap};

use nightmend_core::graph::{Graph, Node};
use serde_json::{Map, Value};

/// By a node's id and a type of edge, the nodes at the other end.
type Ends<'g> = HashMap<(&'g str, &'g str), Vec<&'g str>>;

pub struct Walk<'g> {
    graph: &'g Graph,
    outgoing: Ends<'g>,
    incoming: Ends<'g>,
}

/// A node, from which to walk on.
#[derive(Clone, Copy)]
pub(super) struct At<'g> {
    walk: &'g Walk<'g>,
    pub id: &'g str,
    node: &'g Node,
}

impl<'g> Walk<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        let (mut outgoing, mut incoming) = (Ends::new(), Ends::new());
        for (from, kind, to) in &graph.edges {
            outgoing.entry((from, kind)).or_default().push(to);
            incoming.entry((to, kind)).or_default().push(from);
        }
        Self { graph, outgoing, incoming }
    }

    /// The tenant's own nodes with this label.
    pub(super) fn roots(&'g self, label: &'g str) -> impl Iterator<Item = At<'g>> {
        let own = self.graph.nodes.iter().filter(|(_, node)| !node.is_shared);
        own.map(|(id, node)| At { walk: self, id, node }).filter(|at| at.is(label))
    }
}

impl<'g> At<'g> {
    /// `labels` are alternatives, with bars between them.
    fn is(self, labels: &str) -> bool {
        self.label_among(labels).is_some()
    }

    pub fn label_among(self, labels: &str) -> Option<&str> {
        labels.split('|').find(|label| self.node.labels.iter().any(|own| own == label))
    }

    /// Follows a path such as `>FOUND_AT Endpoint <HAS_ENDPOINT BaseURL`. Each node at its end comes once.
    pub fn go(self, path: &'g str) -> Vec<Self> {
        let (words, mut here) = (Vec::from_iter(path.split_whitespace()), vec![self]);
        for step in words.chunks_exact(2) {
            let (arrow, kind) = step[0].split_at(1);
            let ends = if arrow == ">" { &self.walk.outgoing } else { &self.walk.incoming };
            let ids = here.iter().filter_map(|at| ends.get(&(at.id, kind))).flatten();
            let next = ids
                .filter_map(|id| Some(Self { id, node: self.walk.graph.nodes.get(*id)?, ..self }));
            here = Self::distinct(next.filter(|at| at.is(step[1])));
        }
        here
    }

    pub fn distinct(nodes: impl IntoIterator<Item = Self>) -> Vec<Self> {
        BTreeMap::from_iter(nodes.into_iter().map(|at| (at.id, at))).into_values().collect()
    }

    /// The first of these properties that it has, which have bars between them.
    pub fn get(self, names: &str) -> Value {
        let mut values = names.split('|').filter_map(|name| self.node.properties.get(name));
        values.find(|value| !value.is_null()).cloned().unwrap_or_default()
    }

    /// Whether the property has one of these values.
    pub fn has(self, name: &str, values: &[&str]) -> bool {
        self.get(name).as_str().is_some_and(|own| values.contains(&own))
    }

    /// An object of fields, each written `name` or `name=properties`.
    pub fn row(self, fields: &str) -> Value {
        let field = |field: &str| {
            let (name, properties) = field.split_once('=').unwrap_or((field, field));
            (name.to_owned(), self.get(properties))
        };
        Map::from_iter(fields.split_whitespace().map(field)).into()
    }

    /// Those properties of each node at the end of the path.
    pub fn each(self, path: &'g str, names: &str) -> Value {
        sorted(self.go(path).iter().map(|at| at.get(names))).into()
    }
}

/// With no repeats or nulls, and in an order that owes nothing to the graph's ids.
pub(super) fn sorted(values: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let present = values.into_iter().filter(|value| !value.is_null());
    BTreeMap::from_iter(present.map(|value| (value.to_string(), value))).into_values().collect()
}

pub(super) fn with(mut row: Value, more: Value) -> Value {
    if let (Value::Object(row), Value::Object(more)) = (&mut row, more) {
        row.extend(more);
    }
    row
}
