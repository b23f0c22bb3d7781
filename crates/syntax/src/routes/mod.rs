//! A FastAPI application's routes, read without running it.

pub(crate) mod arguments;
mod shadows;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use self::arguments::{Call, dependencies_in, literal, value_of};
use crate::Grammar;
use crate::shapes::{field, parts, text, walk};

pub(crate) const METHODS: [&str; 9] =
    ["get", "post", "put", "patch", "delete", "head", "options", "trace", "websocket"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Route {
    /// In capitals; `WEBSOCKET` for a socket.
    pub methods: Vec<String>,
    /// With the prefix of an `APIRouter` made in the same file. What is not a literal is as written.
    pub path: String,
    pub owner: String,
    pub handler: String,
    /// That of the decorator or the call.
    pub line: u32,
    pub is_async: bool,
    pub response_model: Option<String>,
    pub status_code: Option<String>,
    /// As written.
    pub parameters: Vec<String>,
    /// What `Depends` and `Security` are given by the owner, the route and the parameters.
    pub dependencies: Vec<String>,
    /// The path of an earlier route of the same owner and method whose parameters swallow this one.
    pub shadowed_by: Option<String>,
}

/// A call of `include_router`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Inclusion {
    pub owner: String,
    pub router: String,
    pub prefix: Option<String>,
    pub line: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Routes {
    pub routes: Vec<Route>,
    pub inclusions: Vec<Inclusion>,
}

/// An application or a router made in this file.
struct Owner {
    is_fastapi: bool,
    prefix: String,
    dependencies: Vec<String>,
}

#[derive(Default)]
struct Reader<'t> {
    source: &'t str,
    owners: HashMap<&'t str, Owner>,
    /// The dependencies behind names like `Session = Annotated[…, Depends(…)]`.
    aliases: HashMap<&'t str, Vec<String>>,
    functions: HashMap<&'t str, Node<'t>>,
    found: Routes,
}

pub fn fastapi_routes(source: &str) -> Routes {
    let Some(tree) = Grammar::Python.parse(source) else { return Routes::default() };
    let mut reader = Reader { source, ..Reader::default() };
    walk(tree.root_node(), |node| {
        match node.kind() {
            "assignment" => reader.assignment(node),
            "decorated_definition" => reader.decorated(node),
            "function_definition" => reader.function(node),
            "expression_statement" => reader.statement(node),
            _ => None,
        };
        true
    });
    shadows::mark(&mut reader.found.routes);
    reader.found
}

impl<'t> Reader<'t> {
    fn assignment(&mut self, node: Node<'t>) -> Option<()> {
        let (name, value) = (text(field(node, &["left"])?, self.source), field(node, &["right"])?);
        if value.kind() == "subscript" {
            self.aliases.insert(name, dependencies_in(value, self.source, &self.aliases));
        }
        let call = Call::of(value, self.source)?;
        let is_fastapi = matches!(call.name, "FastAPI" | "APIRouter");
        if is_fastapi || matches!(call.name, "Flask" | "Blueprint" | "Sanic" | "Quart") {
            let prefix = call.keyword("prefix").map(|prefix| value_of(prefix, self.source));
            let dependencies = self.dependencies(call.keyword("dependencies"));
            let owner = Owner { is_fastapi, prefix: prefix.unwrap_or_default(), dependencies };
            self.owners.insert(name, owner);
        }
        Some(())
    }

    fn function(&mut self, node: Node<'t>) -> Option<()> {
        self.functions.insert(text(field(node, &["name"])?, self.source), node);
        Some(())
    }

    fn decorated(&mut self, node: Node<'t>) -> Option<()> {
        let function = field(node, &["definition"])?;
        let handler = text(field(function, &["name"])?, self.source);
        // The decorator nearest to the function registers first.
        for decorator in parts(node).into_iter().rev().filter(|it| it.kind() == "decorator") {
            if let Some(call) = decorator.named_child(0).and_then(|it| Call::of(it, self.source))
                && (call.name == "api_route" || METHODS.contains(&call.name))
            {
                self.route(&call, handler, Some(function));
            }
        }
        Some(())
    }

    fn statement(&mut self, node: Node<'t>) -> Option<()> {
        let source = self.source;
        let call = Call::of(node.named_child(0)?, source)?;
        match call.name {
            "add_api_route" | "add_api_websocket_route" => {
                let handler = text(call.argument(1, "endpoint")?, source);
                self.route(&call, handler, self.functions.get(handler).copied())
            }
            "include_router" => {
                self.found.inclusions.push(Inclusion {
                    owner: call.receiver?.to_owned(),
                    router: text(call.argument(0, "router")?, source).to_owned(),
                    prefix: call.keyword("prefix").map(|prefix| value_of(prefix, source)),
                    line: call.line,
                });
                Some(())
            }
            _ => None,
        }
    }

    fn route(&mut self, call: &Call<'t>, handler: &str, function: Option<Node<'t>>) -> Option<()> {
        let (source, owner, path) = (self.source, call.receiver?, call.argument(0, "path")?);
        let known = self.owners.get(owner);
        // An owner from another file is told from the likes of `mock.patch` by name or by path.
        let is_likely = || {
            owner.ends_with("router")
                || call.name.contains("api_")
                || literal(path, source).is_some_and(|it| it.is_empty() || it.starts_with('/'))
        };
        if !known.map_or_else(is_likely, |known| known.is_fastapi) {
            return None;
        }
        let parameters = function.and_then(|function| field(function, &["parameters"]));
        let mut dependencies = known.map(|known| known.dependencies.clone()).unwrap_or_default();
        for more in [call.keyword("dependencies"), parameters] {
            for dependency in self.dependencies(more) {
                if !dependencies.contains(&dependency) {
                    dependencies.push(dependency);
                }
            }
        }
        let written = |node| text(node, source).to_owned();
        let parameters = parameters.map(parts).unwrap_or_default().into_iter();
        self.found.routes.push(Route {
            methods: methods(call, source),
            path: format!("{}{}", known.map_or("", |it| &it.prefix), value_of(path, source)),
            owner: owner.to_owned(),
            handler: handler.to_owned(),
            line: call.line,
            is_async: function.is_some_and(|function| text(function, source).starts_with("async")),
            response_model: call.keyword("response_model").map(written),
            status_code: call.keyword("status_code").map(written),
            parameters: parameters
                .filter(|it| !it.kind().ends_with("separator"))
                .map(written)
                .collect(),
            dependencies,
            shadowed_by: None,
        });
        Some(())
    }

    fn dependencies(&self, node: Option<Node<'t>>) -> Vec<String> {
        node.map(|node| dependencies_in(node, self.source, &self.aliases)).unwrap_or_default()
    }
}

pub(crate) fn methods(call: &Call, source: &str) -> Vec<String> {
    match (call.name, call.keyword("methods")) {
        ("add_api_websocket_route", _) => vec!["WEBSOCKET".to_owned()],
        (name, _) if METHODS.contains(&name) => vec![name.to_uppercase()],
        (_, Some(list)) if matches!(list.kind(), "list" | "tuple" | "set") => {
            parts(list).into_iter().map(|method| value_of(method, source).to_uppercase()).collect()
        }
        (_, Some(other)) if other.kind() != "none" => vec![text(other, source).to_owned()],
        _ => vec!["GET".to_owned()],
    }
}
