//! What the grammars' nodes have in common. Their names rarely clash, so one list serves all.

use tree_sitter::Node;

pub(crate) fn text<'a>(node: Node, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

/// A plain string's text without its quotes, or any other node's as it is.
pub(crate) fn unquoted<'a>(node: Node, source: &'a str) -> &'a str {
    text(node, source).trim_matches(['"', '\'', '`'])
}

pub(crate) fn first_line(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}

pub(crate) fn is_among(word: &str, listed: &str) -> bool {
    listed.split_whitespace().any(|known| known == word)
}

/// The named children, comments aside.
pub(crate) fn parts(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

/// The first of these fields that the node has.
pub(crate) fn field<'t>(node: Node<'t>, names: &[&str]) -> Option<Node<'t>> {
    names.iter().find_map(|name| node.child_by_field_name(name))
}

pub(crate) fn ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.parent(), Node::parent)
}

/// The functions around a node, innermost first, and then its file.
pub(crate) fn scopes(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    ancestors(node).filter(|scope| is_function(*scope) || scope.parent().is_none())
}

/// Visits a node and, where `visit` says so, its named descendants in order.
pub(crate) fn walk<'t>(top: Node<'t>, mut visit: impl FnMut(Node<'t>) -> bool) {
    let mut cursor = top.walk();
    loop {
        let node = cursor.node();
        if node.is_named() && visit(node) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}

pub(crate) fn is_variable(node: Node) -> bool {
    matches!(
        node.kind(),
        "identifier"
            | "variable_name"
            | "instance_variable"
            | "constant"
            | "shorthand_property_identifier"
            | "shorthand_property_identifier_pattern"
    )
}

pub(crate) fn is_function(node: Node) -> bool {
    matches!(
        node.kind(),
        "function_definition"
            | "function_declaration"
            | "function_expression"
            | "generator_function_declaration"
            | "arrow_function"
            | "anonymous_function"
            | "lambda"
            | "lambda_expression"
            | "func_literal"
            | "method"
            | "singleton_method"
            | "method_definition"
            | "method_declaration"
            | "constructor_declaration"
            | "local_function_statement"
    )
}

pub(crate) fn is_block(node: Node) -> bool {
    matches!(
        node.kind(),
        "block"
            | "statement_block"
            | "statement_list"
            | "compound_statement"
            | "body_statement"
            | "then"
            | "else"
            | "else_clause"
            | "if_statement"
            | "if_modifier"
            | "unless_modifier"
            | "switch_case"
            | "switch_section"
            | "switch_block_statement_group"
            | "case_statement"
    ) || is_function(node)
}

/// A call, a member or a construction, taken apart.
pub(crate) struct Access<'t, 'a> {
    pub receiver: Option<Node<'t>>,
    pub name: &'a str,
    /// `None` for a member that is not called.
    pub arguments: Option<Vec<Node<'t>>>,
}

impl<'t, 'a> Access<'t, 'a> {
    pub fn of(node: Node<'t>, source: &'a str) -> Option<Self> {
        let member = |node: Node<'t>| {
            let name = field(node, &["attribute", "property", "field", "method", "name"])?;
            let receiver = field(node, &["object", "operand", "receiver", "expression", "scope"]);
            Some((receiver, text(name, source)))
        };
        let arguments = || {
            let listed = || parts(node).into_iter().find(|part| part.kind() == "arguments");
            field(node, &["arguments"]).or_else(listed).map_or(Vec::new(), |list| {
                if list.kind().starts_with("argument") { parts(list) } else { vec![list] }
            })
        };
        match node.kind() {
            "attribute"
            | "member_expression"
            | "selector_expression"
            | "field_access"
            | "member_access_expression" => {
                member(node).map(|(receiver, name)| Self { receiver, name, arguments: None })
            }
            "call"
            | "call_expression"
            | "invocation_expression"
            | "function_call_expression"
            | "method_invocation"
            | "member_call_expression"
            | "nullsafe_member_call_expression"
            | "scoped_call_expression" => {
                let (receiver, name) = match field(node, &["function"]) {
                    Some(callee) => member(callee).unwrap_or((None, text(callee, source))),
                    None => member(node)?,
                };
                Some(Self { receiver, name, arguments: Some(arguments()) })
            }
            "new_expression" | "object_creation_expression" => {
                let class = field(node, &["constructor", "type"]).or(node.named_child(0))?;
                let name = text(class, source).rsplit(['.', '\\']).next().unwrap_or_default();
                Some(Self { receiver: None, name, arguments: Some(arguments()) })
            }
            _ => None,
        }
    }

    /// Whether its name is one of these words, whatever its letter case and underscores.
    pub fn is_named(&self, words: &str) -> bool {
        is_among(&self.plain_name(), words)
    }

    pub fn name_contains(&self, words: &str) -> bool {
        let plain = self.plain_name();
        words.split_whitespace().any(|word| plain.contains(word))
    }

    fn plain_name(&self) -> String {
        let letters = self.name.chars().take(60).filter(char::is_ascii_alphanumeric);
        letters.map(|c| c.to_ascii_lowercase()).collect()
    }
}

/// The tokens that are exactly this word. Searching the text is far cheaper than walking the tree.
pub(crate) fn words<'t>(
    root: Node<'t>,
    source: &'t str,
    word: &'t str,
) -> impl Iterator<Item = Node<'t>> {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    source
        .match_indices(word)
        .map(move |(start, _)| start..start + word.len())
        .filter(move |at| {
            !source[..at.start].ends_with(is_letter) && !source[at.end..].starts_with(is_letter)
        })
        .filter_map(move |at| {
            root.descendant_for_byte_range(at.start, at.end).filter(|node| node.byte_range() == at)
        })
}
