//! Splitting a command into the arguments that a shell would have made of it.

use nightmend_core::Ecosystem;

use super::change::{Attempt, ensure};
use super::file::File;
use super::spliced::{Piece, Spliced, outline};
use crate::shapes::is_among;
use tree_sitter::Node;

/// They exist only in a shell, or only as scripts for one on Windows.
const NEED_A_SHELL: &str = "cd export source . set unset alias exit exec eval ulimit umask type \
    command read wait trap time if for while until case dir copy del move ren start cls md rd call";
/// They run their arguments, so that a list would leave the flaw in place.
const RUN_THEIR_ARGUMENTS: &str = "sh bash zsh dash ksh fish cmd powershell pwsh ssh su sudo doas \
    env xargs nohup nice timeout watch chroot awk gawk sed perl ruby php node python osascript mysql \
    psql sqlite docker kubectl adb";
/// What a value is called when it is one word. Anything else may be a list of options.
const SINGLE: &str = "host hostname ip address addr domain server port url uri file filename \
    filepath path dir dirname directory folder name username user id pid branch tag commit sha ref \
    rev version repo src source dst dest destination target archive image package service device \
    interface count size width height";

/// Each argument as an expression, the program first.
pub(super) fn arguments<'t>(file: &File<'t>, command: &Spliced<'_, 't>) -> Attempt<Vec<String>> {
    const SHELL: &str = "the command uses the shell's own syntax";
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<Piece>>, None);
    for piece in command.pieces.iter().copied().filter(Piece::is_meant) {
        match (piece, quote) {
            (Piece::Char(c, _), Some(open)) if c == open => quote = None,
            (Piece::Char(c @ ('"' | '\''), _), None) => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            (Piece::Char(' ' | '\t', _), None) => words.extend(word.take()),
            _ => {
                match (piece, quote) {
                    (Piece::Value(value), _) => check_value(file, value, quote.is_some())?,
                    (Piece::Char(c, _), Some(_)) => ensure(!"$`\\%".contains(c), SHELL)?,
                    (Piece::Char(c, _), None) => {
                        ensure(c.is_alphanumeric() || "-_./:=,@+".contains(c), SHELL)?
                    }
                    _ => {}
                }
                word.get_or_insert_default().push(piece);
            }
        }
    }
    ensure(quote.is_none(), SHELL)?;
    words.extend(word);
    let program = words.first().map(|program| outline(program)).unwrap_or_default();
    ensure(!program.is_empty() && !program.contains('\0'), "the program itself can vary")?;
    let name = program.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let is_batch = name.ends_with(".bat")
        || name.ends_with(".cmd")
        || Ecosystem::ALL.iter().any(|one| one.names().shell_scripts.contains(&&*name));
    ensure(!program.contains('=') && !is_batch && !is_among(&name, NEED_A_SHELL), SHELL)?;
    let name =
        name.trim_end_matches(".exe").trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    ensure(!is_among(name, RUN_THEIR_ARGUMENTS), "the program may run its arguments as code")?;
    words.iter().map(|word| command.expression(word)).collect()
}

fn check_value<'t>(file: &File<'t>, value: Node<'t>, is_quoted: bool) -> Attempt<()> {
    ensure(!file.is_escaped(value), "a value may be quoted already")?;
    let is_for_the_shell = |origin: &Node| {
        let written = file.text(*origin);
        written.contains(['*', '~']) || written.contains("\".join(") || written.contains("'.join(")
    };
    let is_one_word = is_among(&file.last_word(value), SINGLE)
        && !file.value(value).text.contains([' ', '$', '?', '"', '\''])
        && !file.origins(value).iter().any(is_for_the_shell);
    ensure(is_quoted || is_one_word, "a value may hold several words, or a pattern")
}
