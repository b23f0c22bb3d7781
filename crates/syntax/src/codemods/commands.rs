//! Running a program with a list of arguments instead of through a shell.

use tree_sitter::Node;

use super::change::{Attempt, Change, UNKNOWN_SHAPE, ensure};
use super::file::{File, assigned, callee, parent_of_kind};
use super::shell_words;
use super::spliced::Spliced;
use crate::shapes::{is_function, parts};

const OPTIONS: &str = "the call's options may need the shell";

fn without_shell() -> Change {
    Change::new("Run the program with a list of arguments and no shell")
        .noting("Each value is now one argument. One that begins with `-` can still pass for an option.")
        .noting("If the program is missing, that is now an error of the call instead of exit code 127.")
}

fn python_list<'t>(file: &File<'t>, command: Node<'t>) -> Attempt<Change> {
    let spliced = Spliced::of(file, command)?;
    let list = format!("[{}]", shell_words::arguments(file, &spliced)?.join(", "));
    Ok(without_shell().replacing(spliced.written.expression, list))
}

pub(super) fn python_without_shell<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    let is_keyword = |node: &Node| node.kind() == "keyword_argument";
    let mut change = python_list(file, file.argument(call, 0)?)?;
    let is_plain = file.arguments(call)[1..].iter().all(is_keyword);
    ensure(is_plain && file.option(call, "executable").is_none(), OPTIONS)?;
    let shell = file.option(call, "shell").ok_or(UNKNOWN_SHAPE)?;
    ensure(assigned(shell)?.kind() == "true", OPTIONS)?;
    change.remove_item(shell, file.source)?;
    Ok(change)
}

pub(super) fn python_subprocess<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    let [command] = file.arguments(call)[..] else { return Err(OPTIONS) };
    let function = callee(call)?;
    let mut change = python_list(file, command)?;
    let subprocess = file.module("subprocess", call, &mut change)?;
    match file.full_name(function).as_deref() {
        Some("os.system") => {
            // A wait status and an exit code agree only about zero.
            let is_against_zero = parent_of_kind(call, "comparison_operator").is_some_and(|test| {
                matches!(file.source[call.end_byte()..test.end_byte()].trim(), "== 0" | "!= 0")
                    && test.start_byte() == call.start_byte()
            });
            let places = "expression_statement block module if_statement not_operator";
            ensure(
                is_against_zero || parent_of_kind(call, places).is_some(),
                "the wait status that os.system returns is used",
            )?;
            Ok(change.replacing(function, format!("{subprocess}.call")))
        }
        Some("os.popen") => {
            let read = parent_of_kind(call, "attribute").and_then(|member| member.parent());
            let read = read
                .filter(|read| file.method(*read) == "read" && file.arguments(*read).is_empty());
            let read = read.ok_or("the pipe is not simply read to its end")?;
            change.insert(command.end_byte(), format!(", stdout={subprocess}.PIPE, text=True"));
            change.splice(call.end_byte()..read.end_byte(), ".stdout");
            Ok(change.replacing(function, format!("{subprocess}.run")))
        }
        _ => Err("this function has no equivalent without a shell"),
    }
}

pub(super) fn script_exec_file<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    let (function, command) = (callee(call)?, file.argument(call, 0)?);
    let full = file.full_name(function);
    let is_inline = file.text(function).starts_with("require(")
        && file.text(function).contains("child_process");
    let name = match &full {
        Some(full) => full.strip_prefix("child_process."),
        None => is_inline.then(|| file.method(call)),
    };
    let replacement = match name {
        Some("exec") => "execFile",
        Some("execSync") => "execFileSync",
        _ => return Err("only exec and execSync of child_process are rewritten"),
    };
    let is_plain = |node: &Node<'t>| {
        let is_known = |option: &Node| option.kind() != "spread_element";
        is_function(*node)
            || matches!(file.text(*node), "callback" | "cb" | "done")
            || (node.kind() == "object"
                && parts(*node).iter().all(is_known)
                && !file.text(*node).contains("shell"))
    };
    ensure(file.arguments(call)[1..].iter().all(is_plain), OPTIONS)?;
    let spliced = Spliced::of(file, command)?;
    let words = shell_words::arguments(file, &spliced)?;
    let mut change =
        without_shell().replacing(command, format!("{}, [{}]", words[0], words[1..].join(", ")));
    if let Some(statement) = spliced.written.statement {
        file.can_move(&spliced.values(), spliced.written, call)?;
        change.splice(file.own_lines(statement).ok_or(UNKNOWN_SHAPE)?, "");
    }
    file.swap_member(function, replacement, &mut change)?;
    Ok(change)
}
