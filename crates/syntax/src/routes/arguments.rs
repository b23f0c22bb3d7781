//! Python calls and what they are given.

use std::collections::HashMap;

use tree_sitter::Node;

use crate::shapes::{Access, field, first_line, parts, text, walk};

/// A router's are repeated in each of its routes.
const MAX_DEPENDENCIES: usize = 64;

pub(crate) struct Call<'t> {
    pub receiver: Option<&'t str>,
    pub name: &'t str,
    pub line: u32,
    arguments: Vec<Node<'t>>,
    source: &'t str,
}

impl<'t> Call<'t> {
    pub fn of(node: Node<'t>, source: &'t str) -> Option<Self> {
        let Access { receiver, name, arguments } = Access::of(node, source)?;
        Some(Self {
            receiver: receiver.map(|receiver| text(receiver, source)),
            name,
            line: first_line(node),
            arguments: arguments?,
            source,
        })
    }

    pub fn keyword(&self, keyword: &str) -> Option<Node<'t>> {
        let is_it = |name| text(name, self.source) == keyword;
        let found = self.arguments.iter().find(|it| field(**it, &["name"]).is_some_and(is_it))?;
        field(*found, &["value"])
    }

    pub fn argument(&self, position: usize, keyword: &str) -> Option<Node<'t>> {
        let given = self.arguments.get(position).filter(|it| it.kind() != "keyword_argument");
        self.keyword(keyword).or(given.copied())
    }
}

/// What is between the quotes of a string that has nothing put into it.
pub(crate) fn literal<'a>(node: Node, source: &'a str) -> Option<&'a str> {
    let pieces = parts(node);
    if node.kind() != "string" || pieces.iter().any(|piece| piece.kind() == "interpolation") {
        return None;
    }
    source.get(pieces.first()?.end_byte()..pieces.last()?.start_byte())
}

/// A literal's content, or anything else as written.
pub(crate) fn value_of(node: Node, source: &str) -> String {
    literal(node, source).unwrap_or(text(node, source)).to_owned()
}

pub(crate) fn dependencies_in<'t>(
    top: Node<'t>,
    source: &'t str,
    aliases: &HashMap<&str, Vec<String>>,
) -> Vec<String> {
    let (mut found, mut annotation) = (Vec::new(), None);
    walk(top, |node| {
        if found.len() >= MAX_DEPENDENCIES {
            return false;
        }
        match node.kind() {
            "identifier" => {
                found.extend(aliases.get(text(node, source)).into_iter().flatten().cloned());
            }
            "typed_parameter" | "typed_default_parameter" => annotation = field(node, &["type"]),
            "default_parameter" => annotation = None,
            _ => {}
        }
        let is_marker = |call: &Call| matches!(call.name, "Depends" | "Security");
        let Some(call) = Call::of(node, source).filter(is_marker) else { return true };
        // A bare `Depends()` calls the parameter's type.
        let given = call.argument(0, "dependency").map(|given| text(given, source));
        let given = given.or_else(|| {
            let written = text(annotation?, source);
            written.split_once("Annotated[").map_or(written, |(_, rest)| rest).split(',').next()
        });
        found.extend(given.map(str::to_owned));
        false
    });
    found
}
