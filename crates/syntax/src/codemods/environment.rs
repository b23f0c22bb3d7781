//! Reading a secret from the environment instead of from the source.

use std::ops::Range;

use tree_sitter::Node;

use super::can_move_secrets;
use super::change::{Attempt, Change, ensure};
use super::file::{File, descendants, name_words, parent_of_kind};
use crate::Language;
use crate::bindings::Source;
use crate::shapes::{Access, ancestors, field, is_among, parts, words};

const NOT_A_LITERAL: &str = "the secret is not in a plain string";
const UNNAMED: &str = "the secret is not assigned to a name";
/// Something else sets these, or they say too little.
const RESERVED: &str =
    "PWD PATH HOME USER SHELL HOST HOSTNAME PORT LANG TERM KEY PASS VALUE DEFAULT URL URI DATA";

impl File<'_> {
    /// What a browser is sent has no environment, and is no secret even if a bundler fills it in.
    pub(super) fn is_for_browsers(&self) -> bool {
        let is_global = |name| {
            self.mentions(name).iter().any(|used| {
                parent_of_kind(*used, "member_expression").is_some()
                    && self.sources(name, *used).is_empty()
            })
        };
        self.language == Language::Tsx
            || self.imports_any("react react_dom vue svelte angular preact jquery k6")
            || ["window", "document", "localStorage", "angular", "Deno", "$"]
                .into_iter()
                .any(is_global)
            || self.source.contains("import.meta.env")
            || descendants(self.root).iter().any(|node| node.kind().starts_with("jsx"))
    }
}

pub(super) fn secret(file: &File, bytes: &Range<usize>) -> Attempt<Change> {
    ensure(can_move_secrets(file.language), "secrets are not moved in this language")?;
    let secret = file.source.get(bytes.clone()).filter(|secret| !secret.is_empty());
    let secret = secret.ok_or(NOT_A_LITERAL)?;
    let inner =
        file.root.named_descendant_for_byte_range(bytes.start, bytes.end).ok_or(NOT_A_LITERAL)?;
    let literal = [inner].into_iter().chain(ancestors(inner)).take(3).find(|node| is_string(*node));
    let literal = file.node_at(&literal.ok_or(NOT_A_LITERAL)?.byte_range())?;
    // Such as a document or a script that happens to have a secret in it.
    let count = |text: &str| text.split_whitespace().count();
    let is_key =
        file.text(literal).trim_start_matches(['"', '\'', '`', '\n']).starts_with("-----BEGIN");
    ensure(
        is_key || count(file.text(literal)) <= count(secret) + 1,
        "the string holds more than the secret",
    )?;
    let change = moved(file, literal)?;
    ensure(
        !change.variables.iter().any(|(name, _)| name.contains(secret) && secret.len() > 11),
        UNNAMED,
    )?;
    Ok(change)
}

pub(super) fn jwt_key<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    let mut key = file.argument(call, 1)?;
    if key.kind() == "keyword_argument" {
        key = field(key, &["value"]).unwrap_or(key);
    }
    if key.kind() == "identifier" {
        let [Source::Assigned(value)] = file.sources(file.text(key), key)[..] else {
            return Err("the key is set in several places");
        };
        key = value;
    }
    ensure(!file.text(key).contains("PUBLIC KEY"), "a public key is no secret")?;
    let change = moved(file, key)?;
    Ok(change.noting(
        "Tokens that were signed with the old key stop being accepted once it is replaced.",
    ))
}

fn is_string(node: Node) -> bool {
    is_among(node.kind(), "string template_string")
}

fn is_jwt_key<'t>(file: &File<'t>, literal: Node<'t>) -> bool {
    literal.parent().and_then(|list| list.parent()).is_some_and(|call| {
        let function = field(call, &["function"]);
        let name = function.map(|name| file.full_name(name).unwrap_or(file.text(name).into()));
        name.is_some_and(|name| name.contains("jwt.") || name.starts_with("jsonwebtoken."))
            && file.argument(call, 1) == Ok(literal)
    })
}

fn moved<'t>(file: &File<'t>, literal: Node<'t>) -> Attempt<Change> {
    let is_constant = |part: &Node| !is_among(part.kind(), "interpolation template_substitution");
    ensure(is_string(literal) && parts(literal).iter().all(is_constant), NOT_A_LITERAL)?;
    ensure(!file.language.is_script() || !file.is_for_browsers(), "the file may run in a browser")?;
    let is_bytes = file
        .text(literal)
        .split(['"', '\''])
        .next()
        .is_some_and(|prefix| prefix.contains(['b', 'B']));
    ensure(
        !(file.is_python() && is_bytes && file.text(literal).contains('\\')),
        "the secret is binary",
    )?;
    let content = file.unquoted(literal);
    let (name, places) = if let Some((name, lookup)) = fallback_of(file, literal) {
        (name, vec![lookup])
    } else if is_jwt_key(file, literal) {
        // What signs and what verifies must change together.
        let mut same = descendants(file.root);
        same.retain(|other| is_string(*other) && file.unquoted(*other) == content);
        ensure(
            same.iter().all(|other| is_jwt_key(file, *other)),
            "the key is also written elsewhere",
        )?;
        (unused_name(file, "JWT_SECRET".into())?, same)
    } else {
        (unused_name(file, variable_for(file, literal)?)?, vec![literal])
    };
    let mut change = Change::new("Read the secret from the environment")
        .noting(format!(
            "Set {name} wherever this code runs, in place of the whole string that was here."
        ))
        .noting("Rotate the secret: the old one stays in the repository's history.");
    if file.language.is_script() {
        change = change
            .noting(format!("If {name} is not set, the value is undefined and nothing throws."));
    }
    for place in places {
        let lookup = match file.language {
            Language::Python => {
                let os = file.module("os", place, &mut change)?;
                format!("{os}.environ[\"{name}\"]{}", if is_bytes { ".encode()" } else { "" })
            }
            Language::Ruby => format!("ENV.fetch(\"{name}\")"),
            _ => {
                let process = file.builtin("process", place)?;
                format!("{process}.env.{name}{}", if file.is_typed() { "!" } else { "" })
            }
        };
        change = change.replacing(place, file.requoted(&lookup));
    }
    change.variables.push((name, content.into()));
    Ok(change)
}

fn unused_name(file: &File, name: String) -> Attempt<String> {
    let lookups = ["env.", "environ[", "environ.get(", "getenv(", "ENV[", "ENV.fetch(", "env["];
    let is_read = file.source.match_indices(&name).any(|(at, _)| {
        let before = file.source[..at].trim_end_matches(['"', '\'']);
        lookups.iter().any(|lookup| before.ends_with(lookup))
            && !file.source[at + name.len()..]
                .starts_with(|c: char| c.is_alphanumeric() || c == '_')
    });
    ensure(!is_read, "the file reads a variable of that name already")?;
    Ok(name)
}

/// The variable for which a literal is the default, and the whole lookup.
fn fallback_of<'t>(file: &File<'t>, literal: Node<'t>) -> Option<(String, Node<'t>)> {
    let is_name = |name: &&str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    if let Some(either) = parent_of_kind(literal, "binary_expression") {
        let name =
            file.text(field(either, &["left"])?).strip_prefix("process.env.").filter(is_name)?;
        return is_among(field(either, &["operator"])?.kind(), "|| ??")
            .then(|| (name.into(), either));
    }
    let call = literal.parent()?.parent()?;
    let [name, default] = file.arguments(call)[..] else { return None };
    let function = file.source.get(call.start_byte()..literal.parent()?.start_byte())?;
    let is_lookup = is_among(function, "os.getenv os.environ.get ENV.fetch") && is_string(name);
    let name = Some(file.unquoted(name)).filter(is_name)?;
    (is_lookup && default == literal).then(|| (name.into(), call))
}

fn variable_for<'t>(file: &File<'t>, literal: Node<'t>) -> Attempt<String> {
    const NAMING: &str = "assignment assignment_expression variable_declarator pair keyword_argument \
        field_definition public_field_definition";
    let owner = parent_of_kind(literal, NAMING).ok_or(UNNAMED)?;
    ensure(field(owner, &["right", "value"]) == Some(literal), UNNAMED)?;
    let target = field(owner, &["left", "name", "key", "property"]).ok_or(UNNAMED)?;
    let is_environment =
        ["os.environ", "process.env", "ENV["].iter().any(|own| file.text(target).starts_with(own));
    ensure(!is_environment, "the code sets the environment itself")?;
    let name = match (Access::of(target, file.source), &parts(target)[..]) {
        (Some(member), _) => member.name,
        (None, [_, key])
            if !is_string(target) && (is_string(*key) || key.kind() == "simple_symbol") =>
        {
            file.text(*key)
        }
        _ if target.kind().contains("subscript") || target.kind().contains("computed") => {
            return Err(UNNAMED);
        }
        _ => file.text(target),
    };
    let is_plain = name.is_ascii() && !name.contains(',') && name.len() < 60;
    let name = name_words(name).join("_").to_ascii_uppercase();
    ensure(is_plain && name.starts_with(|c: char| c.is_ascii_alphabetic()), UNNAMED)?;
    // An unset variable would equal a password that was never sent.
    let is_compared = |mention: &Node| {
        parent_of_kind(*mention, "binary_expression")
            .and_then(|test| field(test, &["operator"]))
            .is_some_and(|operator| is_among(operator.kind(), "== === != !=="))
    };
    let last = field(target, &["property"]).unwrap_or(target);
    let uses = words(file.root, file.source, file.unquoted(last));
    let mut uses = uses.map(|used| {
        parent_of_kind(used, "member_expression")
            .filter(|member| field(*member, &["property"]) == Some(used))
            .unwrap_or(used)
    });
    ensure(
        !file.language.is_script() || !uses.any(|used| is_compared(&used)),
        "the secret is compared with a value that could be undefined too",
    )?;
    Ok(if is_among(&name, RESERVED) || name.len() < 3 { format!("APP_{name}") } else { name })
}
