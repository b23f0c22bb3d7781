//! Values and names that nobody else can guess or take first.

use tree_sitter::Node;

use super::change::{Attempt, Change, TAKEN, UNKNOWN_SHAPE, ensure};
use super::file::{File, callee, child, has_any, parent_of_kind};
use crate::shapes::field;

const SUMMARY: &str = "Draw the secret from the system's secure source";
const EARLIER: &str =
    "Secrets that were made before this change could be guessed: replace those still in use.";

pub(super) fn python_secrets<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    ensure(
        !file.source.contains("seed("),
        "the generator is seeded, so its values may have to repeat",
    )?;
    let function = callee(call)?;
    let full = file.full_name(function).unwrap_or_default();
    let name = full.strip_prefix("random.").ok_or("the module is not the standard library's")?;
    let mut change = Change::new(SUMMARY).noting(EARLIER);
    let secrets = file.module("secrets", call, &mut change)?;
    let replacement = match name {
        "choice" => format!("{secrets}.choice"),
        "getrandbits" => format!("{secrets}.randbits"),
        _ => format!("{secrets}.SystemRandom().{name}"),
    };
    Ok(change.replacing(function, replacement))
}

pub(super) fn script_crypto<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    const SERVERS: &str = "crypto fs http https os child_process express koa fastify nestjs mongoose \
        pg mysql mysql2 sqlite3 sequelize jsonwebtoken bcrypt nodemailer";
    ensure(
        file.imports_any(SERVERS) && !file.is_for_browsers(),
        "the file is not known to run on Node.js",
    )?;
    let mut change = Change::new(SUMMARY).noting(EARLIER);
    let crypto = file.module("crypto", call, &mut change)?;
    // `Math.floor(Math.random() * letters.length)`
    if let Some(product) = parent_of_kind(call, "binary_expression")
        && field(product, &["operator"]).is_some_and(|operator| operator.kind() == "*")
        && let Some(bound) = field(product, &["right"]).map(|bound| file.text(bound))
        && (bound.parse::<u32>().is_ok_and(|bound| bound > 0) || is_length(bound))
        && let Some(floor) = product.parent().and_then(|list| list.parent())
        && callee(floor).is_ok_and(|function| file.text(function) == "Math.floor")
    {
        return Ok(change.replacing(floor, format!("{crypto}.randomInt({bound})")));
    }
    let fraction = format!("({crypto}.randomBytes(6).readUIntBE(0, 6) / 2 ** 48)");
    // Without semicolons, a parenthesis that opens a line would call the line before.
    ensure(file.indentation(call).is_none() || !file.semicolon().is_empty(), UNKNOWN_SHAPE)?;
    Ok(change
        .noting("The value keeps its format, so each draw has at most 48 bits. A long-lived secret needs more.")
        .replacing(call, fraction))
}

fn is_length(bound: &str) -> bool {
    bound.ends_with(".length") && bound.chars().all(|c| c.is_alphanumeric() || "._$".contains(c))
}

/// The file now exists at once, which is harmless only if the next step overwrites it.
pub(super) fn mkstemp<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    const NOT_OPENED: &str = "the name is not simply opened for writing, so it may have to be free";
    let assignment = parent_of_kind(call, "assignment").ok_or(NOT_OPENED)?;
    let name = child(assignment, &["left"])?;
    ensure(name.kind() == "identifier" && field(assignment, &["type"]).is_none(), NOT_OPENED)?;
    let next =
        file.mentions(file.text(name)).into_iter().find(|next| next.start_byte() > call.end_byte());
    let open = next.and_then(|next| next.parent()?.parent()).ok_or(NOT_OPENED)?;
    let is_overwritten = callee(open).is_ok_and(|function| file.text(function) == "open")
        && file.argument(open, 1).is_ok_and(|mode| {
            mode.kind() == "string" && file.unquoted(mode).starts_with(['w', 'a'])
        });
    ensure(is_overwritten && !has_any(file.source, "umask"), NOT_OPENED)?;
    let indent = file.indentation(assignment).ok_or(UNKNOWN_SHAPE)?;
    let is_free = |handle: &&'static str| {
        file.mentions(handle).iter().all(|mention| {
            let line = file.source[mention.start_byte()..file.after_line(*mention)].trim_end();
            line.contains("mkstemp(") || file.source[..mention.start_byte()].ends_with(".close(")
        })
    };
    let handle = ["fd", "descriptor"].into_iter().find(is_free).ok_or(TAKEN)?;
    let end = file.after_line(call);
    let rest = file.source[call.end_byte()..end].trim_start_matches(' ');
    ensure(rest.starts_with(['\n', '#']), UNKNOWN_SHAPE)?;
    let mut change = Change::new("Create the temporary file along with its name")
        .noting("Only its owner can read the file now.");
    let os = file.module("os", call, &mut change)?;
    file.swap_member(callee(call)?, "mkstemp", &mut change)?;
    change.insert(end, format!("{indent}{os}.close({handle})\n"));
    Ok(change.replacing(name, format!("{handle}, {}", file.text(name))))
}
