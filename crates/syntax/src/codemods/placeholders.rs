//! Reading just enough SQL to tell where a placeholder may stand for a spliced value.

use super::change::{Attempt, ensure};
use super::spliced::{Piece, outline, values_of};
use crate::shapes::is_among;

const NOT_A_VALUE: &str = "something other than a single value is spliced into the query";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ParamStyle {
    Question,
    Numbered,
    /// `%s`, with `%%` for a percent sign.
    Percent,
    /// `%s`, where drivers differ over what becomes of a percent sign.
    PercentAlone,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Database {
    Sqlite,
    Postgres,
    MySql,
    Unknown,
}

pub(super) struct Parameter<'t> {
    pub pieces: Vec<Piece<'t>>,
    pub was_quoted: bool,
}

/// The query with placeholders, and what each stands for.
pub(super) fn parameterise<'t>(
    pieces: &[Piece<'t>],
    style: ParamStyle,
    database: Database,
) -> Attempt<(Vec<Piece<'t>>, Vec<Parameter<'t>>)> {
    let whole = outline(pieces);
    ensure(!whole.contains('\\'), "the query has backslashes")?;
    ensure(!whole.contains(['?', '$']), "the query may have parameters already")?;
    let (mut query, mut parameters, mut at) = (Vec::new(), Vec::new(), 0);
    // The query without what is in quotes, and where each parameter is in that.
    let (mut bare, mut places) = (String::new(), Vec::new());
    while let Some(&piece) = pieces.get(at) {
        let (end, quote) = match piece {
            Piece::Char(quote @ ('\'' | '"' | '`'), _) => {
                (closing(pieces, at, quote)?, Some(quote))
            }
            _ => (at, None),
        };
        let token = &pieces[at..=end];
        at = end + 1;
        if values_of(token).is_empty() {
            bare.push_str(&if quote.is_some() { "_".into() } else { outline(token) });
            for piece in token {
                let is_percent = matches!(piece, Piece::Char('%', _));
                ensure(
                    !is_percent || style != ParamStyle::PercentAlone,
                    "the query has a percent sign",
                )?;
                let times = 1 + usize::from(is_percent && style == ParamStyle::Percent);
                query.extend(std::iter::repeat_n(*piece, times));
            }
            continue;
        }
        let is_string = |quote| quote == '\'' || (quote == '"' && database == Database::MySql);
        ensure(quote.is_none_or(is_string), NOT_A_VALUE)?;
        let inside = if quote.is_some() { &token[1..token.len() - 1] } else { token };
        ensure(!outline(inside).contains(['\'', '"']), NOT_A_VALUE)?;
        let (meant, layout): (Vec<_>, Vec<_>) = inside.iter().partition(|piece| piece.is_meant());
        parameters.push(Parameter { pieces: meant, was_quoted: quote.is_some() });
        let mark = match style {
            ParamStyle::Question => "?".into(),
            ParamStyle::Numbered => format!("${}", parameters.len()),
            ParamStyle::Percent | ParamStyle::PercentAlone => "%s".into(),
        };
        query.extend(mark.chars().map(|c| Piece::Char(c, None)));
        query.extend(layout.first());
        places.push(bare.len());
        bare.push('?');
    }
    let bare = bare.to_ascii_lowercase();
    check_statement(&bare)?;
    for (place, parameter) in places.into_iter().zip(&parameters) {
        let (before, after) = (&bare[..place], &bare[place + 1..]);
        ensure(takes_value(before, after, parameter.was_quoted, database), NOT_A_VALUE)?;
    }
    Ok((without_empty_lines(query), parameters))
}

/// A literal that held only a closing quote has nothing left.
fn without_empty_lines(mut query: Vec<Piece<'_>>) -> Vec<Piece<'_>> {
    query.dedup_by(|a, b| matches!((a, b), (Piece::Break(_), Piece::Break(_))));
    query.pop_if(|last| matches!(last, Piece::Break(_)));
    query
}

fn closing(pieces: &[Piece], opening: usize, quote: char) -> Attempt<usize> {
    let closes = |piece: &Piece| matches!(piece, Piece::Char(c, _) if *c == quote);
    let length = pieces[opening + 1..].iter().position(closes);
    Ok(opening + 1 + length.ok_or("a quote in the query is not closed")?)
}

fn check_statement(bare: &str) -> Attempt<()> {
    let verb = bare.split_whitespace().next().unwrap_or_default();
    ensure(
        is_among(verb, "select insert update delete replace with"),
        "this kind of statement takes no parameters",
    )?;
    let body = bare.trim_end().trim_end_matches(';');
    ensure(
        ![";", "--", "/*", "#"].iter().any(|sign| body.contains(sign)),
        "the query has comments or several statements",
    )?;
    ensure(
        !body.replace("::", "").contains(':') && !body.contains("%s") && !body.contains("%("),
        "the query may have parameters already",
    )
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn takes_value(before: &str, after: &str, was_quoted: bool, database: Database) -> bool {
    let stands_alone = !before.ends_with(is_word)
        && after.chars().next().is_none_or(|c| c.is_whitespace() || ",);".contains(c))
        && !after.trim_start().starts_with(['_', '?', '(', '.', ':', '+', '-', '*', '/', '|']);
    let before = before.trim_end();
    let words: Vec<_> = before.rsplit(|c| !is_word(c)).filter(|word| !word.is_empty()).collect();
    let keyword = words.first().filter(|_| before.ends_with(is_word)).copied().unwrap_or_default();
    let clause = words.iter().copied().find(|word| {
        is_among(word, "select where set on values having order group limit offset returning")
    });
    let operand = before.trim_end_matches(['=', '<', '>', '!']);
    let is_compared = is_among(&before[operand.len()..], "= == <> != < > <= >=");
    stands_alone
        && match clause.unwrap_or_default() {
            // SQLite turns text into a number only to compare it with a column.
            "where" | "set" | "on" if is_compared => was_quoted || is_column(operand),
            "having" if is_compared => was_quoted,
            "where" | "on" | "having" => {
                let ends_range = keyword == "and"
                    && before.contains("between ? and")
                    && words.get(1) == Some(&"between");
                was_quoted && (is_among(keyword, "like ilike between") || ends_range)
            }
            "values" => is_in_row(before, after, was_quoted),
            // MySQL refuses a number that comes as text there.
            "limit" | "offset" => {
                is_among(keyword, "limit offset")
                    && matches!(database, Database::Sqlite | Database::Postgres)
            }
            _ => false,
        }
}

fn is_column(operand: &str) -> bool {
    let operand = operand.trim_end();
    let rest = operand.trim_end_matches(|c| is_word(c) || c == '.');
    operand[rest.len()..].starts_with(|c: char| c.is_alphabetic() || c == '_')
        && !rest.trim_end().ends_with(['+', '-', '*', '/', '%', '|', '&', ':'])
}

fn is_in_row(before: &str, after: &str, was_quoted: bool) -> bool {
    let Some((columns, row)) = before.rsplit_once("values") else { return false };
    let is_item = before.ends_with(['(', ','])
        && after.trim_start().starts_with([',', ')'])
        && row.matches('(').count() == row.matches(')').count() + 1;
    // Otherwise one spliced value may hold several.
    let commas = |text: &str| text.matches(',').count();
    let rest_of_row = after.split(')').next().unwrap_or_default();
    let fills_one_column = columns.contains('(')
        && !rest_of_row.contains('(')
        && commas(columns) == commas(row) + commas(rest_of_row);
    is_item && (was_quoted || fills_one_column)
}
