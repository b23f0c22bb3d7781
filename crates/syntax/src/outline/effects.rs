//! Statements that achieve nothing.

use tree_sitter::Node;

use super::nodes::{Step, brief, leading};
use crate::Grammar;
use crate::shapes::{is_among, text};

/// Calls that never return.
const ABORTS: &str = "panic panic! todo! unimplemented! unreachable! abort exit _exit die raise \
    fail fatalError preconditionFailure TODO sys.exit os._exit os.abort process.exit \
    process.abort os.Exit System.exit Environment.Exit std::abort std::exit std::process::exit \
    process::exit";

const PRINTS: &str = "print pprint println printf puts p pp echo putchar perror var_dump print_r \
    error_log NSLog debugPrint print! println! eprint! eprintln! dbg! trace! debug! info! warn! \
    error! fmt.Print fmt.Println fmt.Printf warnings.warn traceback.print_exc sys.stdout.write \
    sys.stderr.write process.stdout.write process.stderr.write";

const LOGGERS: &str = "console log logger logging slog tracing out err";

const LEVELS: &str = "log trace debug info information notice warn warning error exception \
    critical fatal print println write writeline d e i w";

const EMPTY_MAKERS: &str = "list dict set tuple frozenset str bytes array Array Map Set Object \
    ArrayList HashMap HashSet List Seq List.of Map.of Set.of Optional.empty emptyList emptyMap \
    emptySet listOf mapOf setOf Collections.emptyList Collections.emptyMap Collections.emptySet \
    Vec::new String::new HashMap::new Default::default vec! Ok Some Promise.resolve";

/// Whether the node only holds the statements or the expression that a function consists of.
pub(super) fn is_transparent(kind: &str) -> bool {
    is_sequence(kind)
        || matches!(
            kind,
            "arrow_expression_clause"
                | "parenthesized_expression"
                | "try_statement"
                | "finally_clause"
        )
}

pub(super) fn is_exit(step: Step, grammar: Grammar, source: &str) -> bool {
    match step.kind {
        "return_statement" | "return_expression" | "return" | "raise_statement"
        | "throw_statement" | "throw_expression" | "break_statement" | "continue_statement"
        | "exit_statement" => true,
        "control_transfer_statement" => !text(step.node, source).starts_with("yield"),
        // Only where the word is the language's own: elsewhere a `fail` may well return.
        _ => matches!(
            (grammar, callee(step.node, source)),
            (Grammar::Ruby, Some("raise"))
                | (Grammar::Go, Some("panic"))
                | (Grammar::Rust, Some("panic!" | "todo!" | "unimplemented!" | "unreachable!"))
                | (Grammar::Swift, Some("fatalError"))
                | (Grammar::Bash, Some("return" | "exit"))
        ),
    }
}

/// Whether a statement, or an expression that stands for one, does nothing but log or give up.
pub(super) fn is_idle(step: Step, source: &str) -> bool {
    let code = text(step.node, source);
    match step.kind {
        "pass_statement" | "empty_statement" | "debugger_statement" | "global_statement"
        | "nonlocal_statement" | "raise_statement" | "throw_statement" | "throw_expression"
        | "throw_keyword" | "exit_statement" | "echo_statement" | "print_intrinsic" => true,
        // With nothing else in the function there is nothing to catch.
        "except_clause" | "catch_clause" => true,
        "control_transfer_statement" if code.starts_with("throw") => true,
        "return_statement" | "return_expression" | "return" | "control_transfer_statement" => {
            leading(step.node).into_iter().all(|value| is_constant(value, source))
        }
        "binary_expression" => {
            ["std::cout", "std::cerr", "cout ", "cerr "].iter().any(|it| code.starts_with(it))
        }
        _ => match callee(step.node, source) {
            Some("return" | ":" | "true" | "false") => true,
            Some(name) if is_among(name, ABORTS) || is_logging(name) => true,
            _ => is_constant(step.node, source),
        },
    }
}

fn is_logging(callee: &str) -> bool {
    let mut names = callee.rsplit(['.', ':', '-', '>', '?']).filter(|name| !name.is_empty());
    let mut next = || names.next().unwrap_or_default().trim_matches(['_', '$', '@', '!']);
    let (method, receiver) = (next().to_lowercase(), next().to_lowercase());
    let level = method.strip_prefix("log").filter(|level| !level.is_empty()).unwrap_or(&method);
    let is_level = is_among(level, LEVELS) || is_among(level.trim_end_matches('f'), LEVELS);
    // `out.write` is only known to print under `System`.
    let is_stream = matches!(&*receiver, "out" | "err") && !callee.starts_with("System.");
    let is_logger = is_among(&receiver, LOGGERS) && !is_stream || receiver.ends_with("logger");
    is_among(callee, PRINTS) || is_level && is_logger
}

/// What a call calls, as written, unless that is long or is itself the result of a call.
fn callee<'a>(node: Node, source: &'a str) -> Option<&'a str> {
    let kind = node.kind();
    let is_call = matches!(kind, "call" | "command" | "new_expression")
        || ["call_expression", "invocation", "invocation_expression", "creation_expression"]
            .iter()
            .any(|ending| kind.ends_with(ending));
    let code = text(node, source);
    let code = is_call.then(|| code.strip_prefix("new ").unwrap_or(code))?;
    if let Some(inner) = node.named_child(0).filter(|_| kind != "command")
        && brief(inner, source).contains('(')
    {
        return None;
    }
    let ends = |byte: u8| matches!(byte, b'(' | b'[' | b'{' | b'<' | b' ' | b'\n' | b'"' | b'\'');
    code.get(..code.bytes().take(80).position(ends).unwrap_or(code.len().min(80)))
}

/// Constants, and collections that are empty or hold only a few constants.
fn is_constant(value: Node, source: &str) -> bool {
    let mut pending = vec![value];
    for _ in 0..24 {
        let Some(node) = pending.pop() else { return true };
        let code = brief(node, source);
        if is_among(code, "true false null nil None undefined nullptr NULL Nil Unit ??? () [:]") {
            continue;
        }
        if node.named_child_count() > 12 {
            return false;
        }
        match node.kind() {
            "true"
            | "false"
            | "none"
            | "null"
            | "boolean"
            | "ellipsis"
            | "integer"
            | "float"
            | "number"
            | "simple_symbol"
            | "hash_key_symbol"
            | "property_identifier"
            | "string_start"
            | "string_end"
            | "string_content"
            | "string_fragment"
            | "escape_sequence"
            | "line_str_text"
            | "character" => {}
            "composite_literal" => pending.extend(node.child_by_field_name("body")),
            "expression_list"
            | "argument_list"
            | "parenthesized_expression"
            | "list"
            | "tuple"
            | "dictionary"
            | "array"
            | "object"
            | "hash"
            | "pair"
            | "literal_value"
            | "array_expression"
            | "array_creation_expression"
            | "collection_expression"
            | "initializer_list"
            | "unary_operator" => pending.extend(leading(node)),
            "unary_expression" if code.starts_with(['-', '!']) || code.starts_with("void") => {
                pending.extend(leading(node));
            }
            "func_literal" | "lambda_literal" | "object_literal" => return false,
            kind if kind.contains("literal") || kind.contains("string") => {
                pending.extend(leading(node));
            }
            _ if makes_nothing(node, source) => {}
            _ => return false,
        }
    }
    pending.is_empty()
}

/// As `dict()`, `new ArrayList<>()` and `Ok(())` do.
fn makes_nothing(node: Node, source: &str) -> bool {
    let code = brief(node, source);
    let given = code.find(['(', '[']).map(|start| code[start..].trim_matches(['(', ')', '[', ']']));
    callee(node, source).is_some_and(|name| is_among(name, EMPTY_MAKERS))
        && matches!(given, Some("" | "true" | "false" | "null" | "None" | "0"))
}

/// A string that stands as a statement: a docstring, or `"use strict"`.
pub(super) fn is_prose(step: Step, grammar: Grammar) -> bool {
    let is_plain = |string: &Node| {
        matches!(string.kind(), "string" | "concatenated_string")
            && leading(*string).iter().all(|part| part.kind() != "interpolation")
    };
    matches!(grammar.family(), Grammar::Python | Grammar::JavaScript)
        && step.kind == "expression_statement"
        && leading(step.node).iter().all(is_plain)
}

pub(super) fn is_sequence(kind: &str) -> bool {
    matches!(
        kind,
        "block"
            | "statement_block"
            | "statement_list"
            | "statements"
            | "compound_statement"
            | "constructor_body"
            | "function_body"
            | "body_statement"
            | "block_body"
            | "indented_block"
            | "colon_block"
            | "then"
            | "else"
            | "else_clause"
            | "expression_statement"
    )
}
