//! FastAPI and Flask.

use tree_sitter::Node;

use super::{Binding, Mount, Served, UNKNOWN_PREFIX, Wiring, lines};
use crate::routes::arguments::{Call, literal};
use crate::routes::{METHODS, methods};
use crate::shapes::{field, parts, text, walk};

struct Reader<'t> {
    source: &'t str,
    found: Wiring,
}

pub(super) fn read(root: Node, source: &str) -> Wiring {
    let mut reader = Reader { source, found: Wiring::default() };
    walk(root, |node| {
        match node.kind() {
            "import_statement" | "import_from_statement" => reader.import(node),
            "assignment" => reader.assignment(node),
            "decorated_definition" => reader.decorated(node),
            "expression_statement" => reader.statement(node),
            _ => None,
        };
        true
    });
    reader.found
}

impl<'t> Reader<'t> {
    fn import(&mut self, node: Node<'t>) -> Option<()> {
        let from = field(node, &["module_name"]).map(|module| text(module, self.source));
        for item in node.children_by_field_name("name", &mut node.walk()) {
            let written = text(field(item, &["name"]).unwrap_or(item), self.source);
            let alias = field(item, &["alias"]);
            // `import a.b` binds only `a`.
            let is_whole = from.is_some() || alias.is_some();
            let written = if is_whole { written } else { written.split('.').next()? };
            let module = from.map_or(written.to_owned(), |from| {
                format!("{from}{}{written}", if from.ends_with('.') { "" } else { "." })
            });
            let name = alias.map_or(written, |alias| text(alias, self.source)).to_owned();
            self.found.bindings.push(Binding { name, module, member: None });
        }
        Some(())
    }

    fn prefix(&self, call: &Call<'t>) -> Option<String> {
        let given = call.keyword("prefix").or(call.keyword("url_prefix"));
        given.map(|prefix| literal(prefix, self.source).unwrap_or(UNKNOWN_PREFIX).to_owned())
    }

    fn assignment(&mut self, node: Node<'t>) -> Option<()> {
        let name = text(field(node, &["left"])?, self.source).to_owned();
        let call = Call::of(field(node, &["right"])?, self.source)?;
        match call.name {
            "FastAPI" | "Flask" | "Quart" => self.found.applications.push(name),
            "APIRouter" | "Blueprint" => {
                self.found.routers.push((name, self.prefix(&call).unwrap_or_default()))
            }
            _ => {}
        }
        Some(())
    }

    fn decorated(&mut self, node: Node<'t>) -> Option<()> {
        let (source, name) =
            (self.source, text(field(field(node, &["definition"])?, &["name"])?, self.source));
        let calls = parts(node)
            .into_iter()
            .filter(|part| part.kind() == "decorator")
            .filter_map(|part| Call::of(part.named_child(0)?, source));
        for call in calls.filter(|call| {
            matches!(call.name, "route" | "api_route") || METHODS.contains(&call.name)
        }) {
            self.route(&call, name, node);
        }
        Some(())
    }

    fn statement(&mut self, node: Node<'t>) -> Option<()> {
        let (source, call) = (self.source, Call::of(node.named_child(0)?, self.source)?);
        let (router, prefix) = match call.name {
            "add_api_route" => {
                return self.route(&call, text(call.argument(1, "endpoint")?, source), node);
            }
            "add_url_rule" => {
                return self.route(&call, text(call.argument(2, "view_func")?, source), node);
            }
            "include_router" => (call.argument(0, "router")?, self.prefix(&call)),
            "register_blueprint" => (call.argument(0, "blueprint")?, self.prefix(&call)),
            "mount" => (
                call.argument(1, "app")?,
                Some(literal(call.argument(0, "path")?, source)?.to_owned()),
            ),
            _ => return None,
        };
        let replaces = call.name == "register_blueprint" && prefix.is_some();
        self.found.mounts.push(Mount {
            owner: call.receiver?.to_owned(),
            router: text(router, source).to_owned(),
            prefix: prefix.unwrap_or_default(),
            replaces,
        });
        Some(())
    }

    fn route(&mut self, call: &Call<'t>, handler: &str, at: Node<'t>) -> Option<()> {
        let path = literal(call.argument(0, "path").or(call.keyword("rule"))?, self.source)
            .filter(|path| path.is_empty() || path.starts_with('/'))?;
        let ((line, end_line), owner) = (lines(at), call.receiver?.to_owned());
        self.found.routes.push(Served {
            owner,
            methods: methods(call, self.source),
            path: path.to_owned(),
            handler: handler.to_owned(),
            is_here: at.kind() == "decorated_definition",
            line,
            end_line,
        });
        Some(())
    }
}
