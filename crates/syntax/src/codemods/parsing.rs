//! Reading text as data where it was run, or could build any object.

use tree_sitter::Node;

use super::change::{Attempt, Change, UNKNOWN_SHAPE, ensure};
use super::file::{File, callee, has_any, parent_of_kind};
use super::spliced::{Spliced, outline};
use crate::shapes::{field, is_among};

const MAY_BE_CODE: &str = "the text may be meant as code";

pub(super) fn safe_yaml<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    const CUSTOM: &str =
        "add_constructor add_multi_constructor yamlobject !!python add_implicit_resolver";
    ensure(!has_any(file.source, CUSTOM), "the file relies on tags that the safe loader lacks")?;
    ensure(!file.imports_any("ruamel"), "the module is not PyYAML")?;
    let function = callee(call)?;
    let name = file.full_name(function).unwrap_or(file.text(function).into());
    let mut change = Change::new("Load YAML with the safe loader")
        .noting("Documents with Python tags, such as !!python/tuple, are now refused.");
    match file.arguments(call)[..] {
        [only] if !only.kind().ends_with("splat") => {}
        [_, loader] if has_any(file.text(loader), "loader") => {
            change.remove_item(loader, file.source)?
        }
        _ => return Err(UNKNOWN_SHAPE),
    }
    let safe = if name.ends_with("_all") { "safe_load_all" } else { "safe_load" };
    file.swap_member(function, safe, &mut change)?;
    Ok(change)
}

/// Only where the code itself says that it expects a container of data.
pub(super) fn literal_eval<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    let function = callee(call)?;
    let [text] = file.arguments(call)[..] else { return Err(MAY_BE_CODE) };
    ensure(file.text(function) == file.builtin("eval", call)?, MAY_BE_CODE)?;
    let is_declared = parent_of_kind(call, "assignment")
        .and_then(|node| field(node, &["type"]))
        .is_some_and(|declared| {
            is_among(
                &file.text(declared).split('[').next().unwrap_or_default().to_lowercase(),
                "dict list tuple",
            )
        });
    let is_mapping = parent_of_kind(call, "dictionary_splat").is_some()
        || parent_of_kind(call, "attribute")
            .is_some_and(|member| file.text(member).ends_with(".items"));
    ensure((is_declared || is_mapping) && !file.value(text).has_string, MAY_BE_CODE)?;
    let mut change = Change::new("Read the text as a literal instead of running it")
        .noting("Text with names, calls or arithmetic in it now raises ValueError.");
    let ast = file.module("ast", call, &mut change)?;
    Ok(change.replacing(function, format!("{ast}.literal_eval")))
}

/// `eval("(" + text + ")")` is how JSON was read before there was `JSON.parse`.
pub(super) fn json_parse<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    let [argument] = file.arguments(call)[..] else { return Err(MAY_BE_CODE) };
    ensure(file.method(call) == "eval", MAY_BE_CODE)?;
    let spliced = Spliced::of(file, argument).map_err(|_| MAY_BE_CODE)?;
    let ([text], "(\0)") = (&spliced.values()[..], &outline(&spliced.pieces)[..]) else {
        return Err(MAY_BE_CODE);
    };
    ensure(has_any(file.text(*text), "json responsetext"), MAY_BE_CODE)?;
    Ok(Change::new("Parse the text as JSON instead of running it")
        .noting("Text that is not strict JSON, such as with unquoted keys, now throws.")
        .replacing(callee(call)?, format!("{}.parse", file.builtin("JSON", call)?))
        .replacing(spliced.written.expression, file.text(*text)))
}
