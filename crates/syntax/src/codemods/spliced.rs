//! Text with values spliced in, taken apart whichever way Python or JavaScript put it together.

use std::ops::Range;

use tree_sitter::Node;

use super::change::{Attempt, Change, ensure};
use super::file::{File, assigned, child, unparenthesised};
use super::variables::Written;
use crate::shapes::{field, is_among, parts};

const NOT_PLAIN: &str = "the text is not put together in a plain way";
const FORMATTED: &str = "a value is formatted in a special way";
const MAX_DEPTH: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Piece<'t> {
    /// A character, and its escape sequence if it has one.
    Char(char, Option<&'t str>),
    Value(Node<'t>),
    /// A backslash that continues a literal on the next line.
    Continuation,
    /// What joins two literals on different lines.
    Break(&'t str),
}

impl Piece<'_> {
    /// Whether it is part of the text, rather than of its layout in the source.
    pub fn is_meant(&self) -> bool {
        matches!(self, Self::Char(..) | Self::Value(_))
    }
}

pub(super) struct Spliced<'f, 't> {
    file: &'f File<'t>,
    pub pieces: Vec<Piece<'t>>,
    pub written: Written<'t>,
    /// The literals, without the parentheses and the `% …` or `.format(…)` that may follow.
    template: Node<'t>,
    tail: Range<usize>,
    quotes: Vec<&'t str>,
    is_interpolated: bool,
    /// Python adds nothing but a string to a string.
    added: Vec<Node<'t>>,
}

impl<'f, 't> Spliced<'f, 't> {
    pub fn of(file: &'f File<'t>, argument: Node<'t>) -> Attempt<Self> {
        let written = file.written(argument)?;
        let whole = written.expression;
        let template = formatting(file, whole).map_or(whole, |(template, _)| template);
        let mut spliced = Self {
            file,
            pieces: Vec::new(),
            written,
            template: unparenthesised(template),
            tail: template.end_byte()..whole.end_byte(),
            quotes: Vec::new(),
            is_interpolated: false,
            added: Vec::new(),
        };
        spliced.read(whole, 0)?;
        ensure(!spliced.quotes.is_empty(), "the text is made elsewhere")?;
        Ok(spliced)
    }

    pub fn values(&self) -> Vec<Node<'t>> {
        values_of(&self.pieces)
    }

    fn read(&mut self, node: Node<'t>, depth: usize) -> Attempt<()> {
        ensure(depth < MAX_DEPTH, NOT_PLAIN)?;
        let operator = field(node, &["operator"]).map_or("", |operator| operator.kind());
        if let Some((template, given)) = formatting(self.file, node) {
            ensure(depth == 0 || template == unparenthesised(template), NOT_PLAIN)?;
            let start = self.pieces.len();
            self.read(unparenthesised(template), depth + 1)?;
            let template = self.pieces.split_off(start);
            ensure(values_of(&template).is_empty(), NOT_PLAIN)?;
            return self.fill(&template, &given, operator == "%");
        }
        let joined = match node.kind() {
            "string" | "template_string" => return self.read_literal(node),
            "concatenated_string" => parts(node),
            "binary_operator" | "binary_expression" if operator == "+" => {
                vec![child(node, &["left"])?, child(node, &["right"])?]
            }
            _ => {
                // In JavaScript, `a + b + "c"` may well add two numbers.
                ensure(!matches!(self.pieces[..], [Piece::Value(_)]), NOT_PLAIN)?;
                self.added.push(unparenthesised(node));
                return self.add_value(node);
            }
        };
        let mut previous: Option<Node> = None;
        for part in joined {
            let gap =
                previous.map_or("", |last| &self.file.source[last.end_byte()..part.start_byte()]);
            self.pieces.extend(gap.contains('\n').then_some(Piece::Break(gap)));
            self.read(part, depth + 1)?;
            previous = Some(part);
        }
        Ok(())
    }

    fn add_value(&mut self, node: Node<'t>) -> Attempt<()> {
        const PLAIN: &str = "identifier attribute subscript call member_expression \
            subscript_expression call_expression non_null_expression";
        let node = unparenthesised(node);
        ensure(is_among(node.kind(), PLAIN), "a value is not a plain variable or call")?;
        self.pieces.push(Piece::Value(node));
        Ok(())
    }

    fn read_literal(&mut self, literal: Node<'t>) -> Attempt<()> {
        let written = self.file.text(literal);
        let body = written.trim_start_matches(|c: char| c.is_ascii_alphabetic());
        let prefix = written[..written.len() - body.len()].to_ascii_lowercase();
        let is_triple =
            self.file.is_python() && (body.starts_with("\"\"\"") || body.starts_with("'''"));
        let quote = body.get(..if is_triple { 3 } else { 1 }).ok_or(NOT_PLAIN)?;
        let is_raw = prefix.contains('r') && body.contains('\\');
        ensure(!is_raw && !prefix.contains(['b', 't']), NOT_PLAIN)?;
        self.quotes.push(quote);
        self.is_interpolated |= prefix.contains('f') || quote == "`";
        let mut at = literal.start_byte() + prefix.len() + quote.len();
        for hole in parts(literal) {
            if is_among(hole.kind(), "interpolation template_substitution") {
                self.read_characters(at..hole.start_byte(), prefix.contains('f'))?;
                ensure(hole.child_count() == 3, FORMATTED)?;
                self.add_value(hole.named_child(0).ok_or(NOT_PLAIN)?)?;
                at = hole.end_byte();
            }
        }
        self.read_characters(at..literal.end_byte() - quote.len(), prefix.contains('f'))
    }

    fn read_characters(&mut self, bytes: Range<usize>, doubles_braces: bool) -> Attempt<()> {
        let text = self.file.source.get(bytes).ok_or(NOT_PLAIN)?;
        let mut chars = text.char_indices();
        while let Some((at, c)) = chars.next() {
            if doubles_braces && matches!(c, '{' | '}') {
                chars.next();
            }
            let escaped = if c == '\\' { chars.next().map(|(_, next)| next) } else { None };
            self.pieces.push(match escaped {
                None => Piece::Char(c, None),
                Some('\n') => Piece::Continuation,
                Some(quote @ ('"' | '\'')) => Piece::Char(quote, None),
                Some('`') if !self.file.is_python() => Piece::Char('`', None),
                Some('n') => Piece::Char('\n', text.get(at..at + 2)),
                Some('t') => Piece::Char('\t', text.get(at..at + 2)),
                Some('\\') => Piece::Char('\\', text.get(at..at + 2)),
                Some(_) => return Err("the text has an unusual escape"),
            });
        }
        Ok(())
    }

    /// Puts the arguments of `%` or `.format` in their places.
    fn fill(
        &mut self,
        template: &[Piece<'t>],
        given: &[Node<'t>],
        is_percent: bool,
    ) -> Attempt<()> {
        let (mut pieces, mut next, mut used) = (template.iter().copied().peekable(), 0, Vec::new());
        while let Some(piece) = pieces.next() {
            let style = if is_percent { "%" } else { "{}" };
            let is_mark = matches!(piece, Piece::Char(c, _) if style.contains(c));
            if !is_mark || pieces.next_if_eq(&piece).is_some() {
                self.pieces.push(piece);
                continue;
            }
            let mut key = String::new();
            loop {
                match pieces.next() {
                    Some(Piece::Char('s', _)) if is_percent => break,
                    Some(Piece::Char('}', _)) if !is_percent => break,
                    Some(Piece::Char(c, _)) if !is_percent => key.push(c),
                    _ => return Err(FORMATTED),
                }
            }
            let is_named = |node: &&Node| {
                node.kind() == "keyword_argument"
                    && field(**node, &["name"]).is_some_and(|name| self.file.text(name) == key)
            };
            let value = match given.iter().find(is_named) {
                Some(named) => assigned(*named)?,
                None if key.is_empty() => *given.get(next).ok_or(FORMATTED)?,
                None => *key.parse().ok().and_then(|nth: usize| given.get(nth)).ok_or(FORMATTED)?,
            };
            // It would be worked out twice.
            ensure(!used.contains(&value) || value.kind() == "identifier", NOT_PLAIN)?;
            next += 1;
            used.push(value);
            self.add_value(value)?;
        }
        used.sort_by_key(Node::start_byte);
        used.dedup();
        ensure(used.len() == given.len(), NOT_PLAIN)
    }

    /// Writes constant text in place of the whole expression, laid out as that was.
    pub fn rewrite(&self, pieces: &[Piece], change: &mut Change) -> Attempt<()> {
        let can_span_lines = |quote: &&&str| quote.len() == 3 || **quote == "`";
        let quote = self.quotes.iter().find(can_span_lines).unwrap_or(&self.quotes[0]);
        change.splice(self.template.byte_range(), literal(pieces, quote)?);
        if !self.tail.is_empty() {
            change.splice(self.tail.clone(), "");
        }
        Ok(())
    }

    /// A value as the text that it was turned into.
    pub fn as_text(&self, value: Node<'t>) -> Attempt<String> {
        let (file, written) = (self.file, self.file.text(value));
        if (file.is_python() && self.added.contains(&value)) || file.is_text(value) {
            return Ok(written.into());
        }
        Ok(format!(
            "{}({written})",
            file.builtin(if file.is_python() { "str" } else { "String" }, value)?
        ))
    }

    /// An expression that gives some of the pieces as one string.
    pub fn expression(&self, pieces: &[Piece<'t>]) -> Attempt<String> {
        let file = self.file;
        let quote = match &self.quotes[0][..1] {
            "`" => file.quote().to_string(),
            quote => quote.into(),
        };
        let values = values_of(pieces);
        let would_clash = |piece: &Piece| match piece {
            Piece::Value(value) => {
                file.text(*value).contains(['"', '\'', '\\', '\n']) && file.is_python()
            }
            Piece::Char(c, _) => "{}$`".contains(*c),
            _ => true,
        };
        if values.is_empty() {
            return literal(pieces, &quote);
        }
        if self.is_interpolated && pieces.len() > 1 && !pieces.iter().any(would_clash) {
            let (prefix, quote, open) =
                if file.is_python() { ("f", &quote[..], "{") } else { ("", "`", "${") };
            let escape = |piece: &Piece| match piece {
                Piece::Value(value) => Ok(format!("{open}{}}}", file.text(*value))),
                _ => escaped(piece, quote),
            };
            let inside = pieces.iter().map(escape).collect::<Attempt<String>>()?;
            return Ok(format!("{prefix}{quote}{inside}{quote}"));
        }
        let runs = pieces.chunk_by(|a, b| matches!((a, b), (Piece::Char(..), Piece::Char(..))));
        let terms = runs.map(|run| match run {
            [Piece::Value(value)] => self.as_text(*value),
            _ => literal(run, &quote),
        });
        Ok(terms.collect::<Attempt<Vec<_>>>()?.join(" + "))
    }
}

/// The template and the arguments of Python's `%` or `.format`.
fn formatting<'t>(file: &File<'t>, node: Node<'t>) -> Option<(Node<'t>, Vec<Node<'t>>)> {
    let (template, given) = match node.kind() {
        "binary_operator" if field(node, &["operator"])?.kind() == "%" => {
            let right = field(node, &["right"])?;
            (
                field(node, &["left"])?,
                if right.kind() == "tuple" { parts(right) } else { vec![right] },
            )
        }
        "call" if file.method(node) == "format" => {
            (file.called(node)?.receiver?, file.arguments(node))
        }
        _ => return None,
    };
    unparenthesised(template).kind().ends_with("string").then_some((template, given))
}

pub(super) fn values_of<'t>(pieces: &[Piece<'t>]) -> Vec<Node<'t>> {
    let value =
        |piece: &Piece<'t>| if let Piece::Value(value) = piece { Some(*value) } else { None };
    pieces.iter().filter_map(value).collect()
}

/// The text, with a NUL for each value.
pub(super) fn outline(pieces: &[Piece]) -> String {
    let shown = |piece: &Piece| match piece {
        Piece::Char(c, _) => Some(*c),
        Piece::Value(_) => Some('\0'),
        _ => None,
    };
    pieces.iter().filter_map(shown).collect()
}

fn literal(pieces: &[Piece], quote: &str) -> Attempt<String> {
    let inside = pieces.iter().map(|piece| escaped(piece, quote)).collect::<Attempt<String>>()?;
    ensure(quote != "`" || !inside.contains("${"), NOT_PLAIN)?;
    // Only a quote that touches the closing three would end them early.
    let plain = inside.replace(&format!("\\{}", &quote[..1]), &quote[..1]);
    let is_safe = quote.len() == 3
        && !inside.contains("\\\\")
        && !plain.ends_with(&quote[..1])
        && !plain.contains(&quote[..2]);
    Ok(format!("{quote}{}{quote}", if is_safe { plain } else { inside }))
}

fn escaped(piece: &Piece, quote: &str) -> Attempt<String> {
    Ok(match piece {
        Piece::Char(_, Some(spelling)) => (*spelling).into(),
        Piece::Char(c, None) if quote.starts_with(*c) => format!("\\{c}"),
        Piece::Char('\n', None) if quote.len() == 1 && quote != "`" => "\\n".into(),
        Piece::Char(c, None) => c.to_string(),
        Piece::Continuation => "\\\n".into(),
        Piece::Break(gap) => format!("{quote}{gap}{quote}"),
        Piece::Value(_) => return Err(NOT_PLAIN),
    })
}
