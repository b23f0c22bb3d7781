//! Express.

use tree_sitter::Node;

use super::{Binding, Mount, Served, UNKNOWN_PREFIX, Wiring, lines};
use crate::shapes::{Access, field, is_function, parts, text, unquoted, walk};

const METHODS: [&str; 8] = ["get", "post", "put", "patch", "delete", "head", "options", "all"];

struct Reader<'t> {
    source: &'t str,
    found: Wiring,
}

pub(super) fn read(root: Node, source: &str) -> Wiring {
    let mut reader = Reader { source, found: Wiring::default() };
    walk(root, |node| {
        match node.kind() {
            "import_statement" => reader.import(node),
            "variable_declarator" => reader.declaration(node),
            "export_statement" | "assignment_expression" => reader.export(node),
            "call_expression" => reader.call(node),
            _ => None,
        };
        true
    });
    // An HTTP client's calls look just like routes.
    let Wiring { applications, routers, routes, .. } = &mut reader.found;
    let is_likely =
        |name: &str| name.ends_with("app") || name.ends_with("router") || name == "server";
    routes.retain(|route| {
        applications.contains(&route.owner)
            || routers.iter().any(|(name, _)| *name == route.owner)
            || is_likely(&route.owner.to_lowercase())
    });
    reader.found
}

impl<'t> Reader<'t> {
    fn literal(&self, node: Node) -> Option<&'t str> {
        let is_plain = node.kind() == "string"
            || (node.kind() == "template_string" && !text(node, self.source).contains("${"));
        is_plain.then(|| unquoted(node, self.source))
    }

    /// The module, if this is `require('…')`.
    fn required(&self, node: Node<'t>) -> Option<&'t str> {
        let call = Access::of(node, self.source)
            .filter(|call| call.name == "require" && call.receiver.is_none())?;
        self.literal(*call.arguments?.first()?)
    }

    fn bind(&mut self, name: Node, module: &str, member: Option<Node>) {
        let written = |node| text(node, self.source).to_owned();
        self.found.bindings.push(Binding {
            name: written(name),
            module: module.to_owned(),
            member: member.map(written),
        });
    }

    fn import(&mut self, node: Node<'t>) -> Option<()> {
        let module = self.literal(field(node, &["source"])?)?;
        walk(node, |part| {
            match (part.kind(), field(part, &["name"])) {
                ("import_specifier", Some(member)) => {
                    self.bind(field(part, &["alias"]).unwrap_or(member), module, Some(member))
                }
                ("identifier", _) => self.bind(part, module, None),
                _ => return true,
            }
            false
        });
        Some(())
    }

    fn declaration(&mut self, node: Node<'t>) -> Option<()> {
        let (name, mut value) = (field(node, &["name"])?, field(node, &["value"])?);
        while value.kind() == "assignment_expression" {
            self.found.exported = Some(text(name, self.source).to_owned());
            value = field(value, &["right"])?;
        }
        // An instance's methods are where its class is.
        if value.kind() == "new_expression" {
            let class = text(field(value, &["constructor"])?, self.source);
            let imported =
                self.found.bindings.iter().find(|binding| binding.name == class).cloned();
            self.found.bindings.extend(
                imported.map(|class| Binding { name: text(name, self.source).to_owned(), ..class }),
            );
        }
        let access = Access::of(value, self.source)?;
        match (self.required(value), access.name) {
            (Some(module), _) if name.kind() == "identifier" => self.bind(name, module, None),
            (Some(module), _) => parts(name).into_iter().for_each(|part| {
                self.bind(
                    field(part, &["value"]).unwrap_or(part),
                    module,
                    field(part, &["key"]).or(Some(part)),
                )
            }),
            (None, "express" | "require('express')" | "require(\"express\")") => {
                self.found.applications.push(text(name, self.source).to_owned())
            }
            (None, "Router") if access.arguments.is_some() => {
                self.found.routers.push((text(name, self.source).to_owned(), String::new()))
            }
            (None, _) => {
                self.bind(name, self.required(access.receiver?)?, field(value, &["property"]))
            }
        }
        Some(())
    }

    fn export(&mut self, node: Node<'t>) -> Option<()> {
        let is_whole =
            field(node, &["left"]).is_none_or(|left| text(left, self.source) == "module.exports");
        let value = field(node, &["value", "right"])
            .filter(|value| is_whole && value.kind() == "identifier")?;
        self.found.exported = Some(text(value, self.source).to_owned());
        Some(())
    }

    fn call(&mut self, node: Node<'t>) -> Option<()> {
        let source = self.source;
        let call = Access::of(node, source)
            .filter(|call| call.name == "use" || METHODS.contains(&call.name))?;
        let (mut owner, arguments, mut path) = (call.receiver?, call.arguments?, None);
        // In `router.route('/a').get(show).post(save)`, the path and the router are further in.
        while let Some(Access { name, receiver: Some(receiver), arguments: Some(given) }) =
            Access::of(owner, source)
        {
            path = path.or(given
                .first()
                .filter(|_| name == "route")
                .and_then(|first| self.literal(*first)));
            owner = receiver;
        }
        let (owner, first, last) =
            (text(owner, source).to_owned(), *arguments.first()?, *arguments.last()?);
        if let Some(module) = self.required(last) {
            self.bind(last, module, None);
        }
        if call.name == "use" {
            let is_middleware = arguments.len() == 1 || first.kind() == "call_expression";
            let prefix = self
                .literal(first)
                .unwrap_or(if is_middleware { "" } else { UNKNOWN_PREFIX })
                .to_owned();
            let router = (!is_function(last)).then(|| text(last, source).to_owned())?;
            self.found.mounts.push(Mount { owner, router, prefix, replaces: false });
            return Some(());
        }
        let path = path
            .or(self.literal(first).filter(|_| arguments.len() > 1))
            .filter(|path| path.starts_with(['/', '*']))?
            .to_owned();
        // A handler that is wrapped, as in `asyncHandler(show)`, or made by a call, as in `show()`.
        let inner = match Access::of(last, source).and_then(|call| call.arguments) {
            Some(given) if self.required(last).is_none() => given
                .last()
                .copied()
                .filter(|given| given.kind() != "object")
                .or(field(last, &["function"]))?,
            _ => last,
        };
        let (is_here, (line, end_line)) = (is_function(inner), lines(node));
        let handler = if is_here {
            format!("{} {path}", call.name.to_uppercase())
        } else {
            text(inner, source).chars().take(200).collect()
        };
        self.found.routes.push(Served {
            owner,
            methods: vec![call.name.to_uppercase()],
            path,
            handler,
            is_here,
            line,
            end_line,
        });
        Some(())
    }
}
