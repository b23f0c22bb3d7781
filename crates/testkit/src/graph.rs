//! An evidence graph, as an export and in a real Bolt server.

use std::process::Command;

use serde_json::{Value, json};

use crate::{World, required, scratch, succeed};

#[derive(Default)]
pub struct Graph {
    nodes: Vec<(String, Vec<String>, Value)>,
    edges: Vec<[String; 3]>,
}

impl Graph {
    /// Each line is a node, `id:Label {json}`, or a path, `id TYPE id TYPE id`. The nodes are
    /// those of the user `owner`, in the project `p`, unless they name another.
    pub fn with(mut self, owner: &str, lines: &str) -> Self {
        for line in lines.lines().map(str::trim).filter(|line| !line.is_empty()) {
            if let Some(start) = line.find('{') {
                let mut names = line[..start].trim().split(':').map(str::to_owned);
                let mut properties = json!({"user_id": owner, "project_id": "p"});
                properties
                    .as_object_mut()
                    .unwrap()
                    .extend(serde_json::from_str::<serde_json::Map<_, _>>(&line[start..]).unwrap());
                self.nodes.push((names.next().unwrap(), names.collect(), properties));
            } else {
                let words: Vec<&str> = line.split_whitespace().collect();
                self.edges.extend(
                    words
                        .windows(3)
                        .step_by(2)
                        .map(|edge| [0, 1, 2].map(|index| edge[index].to_owned())),
                );
            }
        }
        self
    }

    /// As `apoc.export.json.all` writes it.
    pub fn export(&self) -> String {
        let nodes = self.nodes.iter().map(|(id, labels, properties)| json!({"type": "node", "id": id, "labels": labels, "properties": properties}));
        let edges = self.edges.iter().enumerate().map(|(id, [from, kind, to])| json!({"type": "relationship", "id": id.to_string(), "label": kind, "start": {"id": from}, "end": {"id": to}}));
        nodes.chain(edges).map(|line| format!("{line}\n")).collect()
    }

    /// Writes it to a new database, and has the world's default project read it as `owner`.
    pub fn serve(&self, world: &mut World, owner: &str) {
        let read = |name: &str| {
            std::fs::read_to_string(scratch().join("bolt").join(name)).unwrap().trim().to_owned()
        };
        let post = |path: &str, body: Value| {
            let url = format!("http://127.0.0.1:{}/api/v1/{path}", read("http.port"));
            succeed(Command::new("curl").args([
                "-s",
                "--fail-with-body",
                "-u",
                &format!("root:{}", read("password")),
                "-d",
                &body.to_string(),
                &url,
            ]));
        };
        let nodes = self.nodes.iter().map(|(id, labels, properties)| {
            let literal = |value: &Value| {
                value
                    .as_str()
                    .filter(|text| text.starts_with("datetime("))
                    .map_or(value.to_string(), str::to_owned)
            };
            let fields: Vec<String> = properties
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, value)| format!("`{name}`: {}", literal(value)))
                .collect();
            format!("(n_{id}:{} {{{}}})", labels.join(":"), fields.join(", "))
        });
        let patterns: Vec<String> = nodes
            .chain(
                self.edges.iter().map(|[from, kind, to]| format!("(n_{from})-[:{kind}]->(n_{to})")),
            )
            .collect();
        let database = format!("g{}", uuid::Uuid::new_v4().simple());
        post("server", json!({"command": format!("create database {database}")}));
        post(
            &format!("command/{database}"),
            json!({"language": "opencypher", "command": format!("CREATE {}", patterns.join(", "))}),
        );
        world.set("NEO4J_URI", required("NIGHTMEND_TEST_BOLT"));
        world.set("NEO4J_USER", "root");
        world.set("NEO4J_PASSWORD", read("password"));
        world.set("NIGHTMEND_GRAPH_DATABASE", database);
        world.set(
            "NIGHTMEND_GRAPH_TENANTS",
            json!({"default": {"user_id": owner, "project_id": "p"}}),
        );
    }
}
