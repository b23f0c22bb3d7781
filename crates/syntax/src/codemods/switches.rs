//! Settings that need only be turned the other way.

use tree_sitter::Node;

use super::change::{Attempt, Change, UNKNOWN_SHAPE, ensure};
use super::file::{File, assigned, child, has_any};
use crate::shapes::{ancestors, field, is_among, is_function, parts};

const NO_KEY: &str = "there is no key to verify the token with";

/// Turns a boolean that is written out, keeping its spelling.
pub(super) fn flip(file: &File, value: Node, change: Change) -> Attempt<Change> {
    const PAIRS: [(&str, &str); 6] = [
        ("true", "false"),
        ("True", "False"),
        ("TRUE", "FALSE"),
        ("Boolean.TRUE", "Boolean.FALSE"),
        ("1", "0"),
        ("On", "Off"),
    ];
    let old = file.unquoted(value);
    let mut both_ways =
        PAIRS.into_iter().chain([("on", "off")]).flat_map(|(a, b)| [(a, b), (b, a)]);
    let (_, new) = both_ways.find(|(from, _)| *from == old).ok_or("the switch is set elsewhere")?;
    Ok(change.replacing(value, file.text(value).replace(old, new)))
}

/// Code that is unsafe only when asked to be would, once fixed, ignore what it was asked.
pub(super) fn ensure_unconditional(file: &File, node: Node) -> Attempt<()> {
    const CHOICES: &str = "if_statement if unless if_modifier unless_modifier conditional \
        ternary_expression conditional_expression switch_statement expression_switch_statement case \
        match_statement except_clause catch_clause rescue binary_expression";
    const OPTING_OUT: &str =
        "insecure unverified unsafe ignore skip disable noverify no_verify self_signed selfsigned";
    let is_chosen = ancestors(node).any(|outer| {
        let condition = field(outer, &["condition"]).map_or("", |condition| file.text(condition));
        let name = field(outer, &["name", "left"]).map_or("", |name| file.text(name));
        let is_named_so = (is_function(outer) || outer.kind() == "variable_declarator")
            && has_any(name, OPTING_OUT);
        is_named_so || (is_among(outer.kind(), CHOICES) && !condition.contains("__main__"))
    });
    ensure(!is_chosen, "it is so by choice, under a condition or a name that says so")
}

pub(super) fn debugger_off<'t>(file: &File<'t>, node: Node<'t>) -> Attempt<Change> {
    ensure_unconditional(file, node)?;
    let mut change = Change::new("Switch the debugger off").noting(
        "Reloading on change may go off with it. Use the framework's command line for both.",
    );
    let options: Vec<_> =
        ["debug", "use_debugger"].iter().filter_map(|name| file.option(node, name)).collect();
    for setting in if options.is_empty() { vec![node] } else { options } {
        let value = assigned(setting)?;
        if value.kind() != "false" {
            change = flip(file, value, change)?;
        }
    }
    Ok(change)
}

pub(super) fn django_debug_from_environment<'t>(
    file: &File<'t>,
    node: Node<'t>,
) -> Attempt<Change> {
    let mut change = Change::new("Read DEBUG from the environment, off by default")
        .noting("Set DJANGO_DEBUG=1 for development.")
        .noting("Without DEBUG, Django serves no static files and needs ALLOWED_HOSTS to be set.");
    let os = file.module("os", node, &mut change)?;
    let switch = file.requoted(&format!("{os}.environ.get(\"DJANGO_DEBUG\") == \"1\""));
    Ok(change.replacing(assigned(node)?, switch))
}

pub(super) fn gin_release_mode<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    let mode = child(file.argument(call, 0)?, &["field"])?;
    Ok(Change::new("Run Gin in release mode").replacing(mode, "ReleaseMode"))
}

pub(super) fn hide_php_errors<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    ensure_unconditional(file, call)?;
    let change =
        Change::new("Keep errors out of the page").noting("Turn log_errors on to still see them.");
    flip(file, file.argument(call, 1)?, change)
}

fn no_entities() -> Change {
    Change::new("Leave XML entities unresolved")
        .noting("Documents that rely on entities of their own no longer have them filled in.")
}

pub(super) fn entities_off<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    let value = match file.option(call, "resolve_entities noent") {
        Some(option) => assigned(option)?,
        None => file.argument(call, 1)?,
    };
    flip(file, value, no_entities())
}

pub(super) fn drop_xml_resolver<'t>(file: &File<'t>, assignment: Node<'t>) -> Attempt<Change> {
    let resolver = assigned(assignment)?;
    ensure(file.text(resolver) == "new XmlUrlResolver()", "the resolver is set up on purpose")?;
    Ok(no_entities().replacing(resolver, "null"))
}

fn no_unsigned_tokens() -> Change {
    Change::new("Refuse tokens that have no signature")
        .noting("Whatever issues unsigned tokens must sign them from now on.")
}

pub(super) fn require_signed_tokens<'t>(file: &File<'t>, assignment: Node<'t>) -> Attempt<Change> {
    let has_key = file.source.contains("IssuerSigningKey =") || file.source.contains("Authority =");
    ensure(has_key, NO_KEY)?;
    flip(file, assigned(assignment)?, no_unsigned_tokens())
}

pub(super) fn refuse_unsigned_tokens<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    let option = file.option(call, "algorithms").ok_or(NO_KEY)?;
    let list = assigned(option)?;
    ensure(is_among(list.kind(), "list array"), UNKNOWN_SHAPE)?;
    let (none, others): (Vec<_>, Vec<_>) =
        parts(list).into_iter().partition(|name| file.unquoted(*name).eq_ignore_ascii_case("none"));
    ensure(!others.is_empty(), "no other algorithm is allowed")?;
    let mut change = no_unsigned_tokens();
    change.remove_item(*none.first().ok_or(NO_KEY)?, file.source)?;
    Ok(change)
}
