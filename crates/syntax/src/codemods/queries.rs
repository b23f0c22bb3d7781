//! Passing the values of an SQL query as its parameters.

use tree_sitter::Node;

use super::change::{Attempt, Change, UNKNOWN_SHAPE, ensure};
use super::file::{File, child, has_any, parent_of_kind};
use super::placeholders::{Database, ParamStyle, Parameter, parameterise};
use super::spliced::{Piece, Spliced};
use crate::shapes::{is_among, is_function};

/// Its modules, the methods that take parameters after the query, and how it wants them.
type Driver = (&'static str, &'static str, ParamStyle, Database);

const PYTHON_DRIVERS: &[Driver] = &[
    ("sqlite3 aiosqlite", "execute", ParamStyle::Question, Database::Sqlite),
    ("pyodbc", "execute", ParamStyle::Question, Database::Unknown),
    ("psycopg2 psycopg", "execute", ParamStyle::Percent, Database::Postgres),
    ("pymysql MySQLdb aiomysql", "execute", ParamStyle::Percent, Database::MySql),
    ("mysql", "execute", ParamStyle::PercentAlone, Database::MySql),
    ("django.db", "execute raw", ParamStyle::Percent, Database::Unknown),
];
const SCRIPT_DRIVERS: &[Driver] = &[
    ("pg", "query", ParamStyle::Numbered, Database::Postgres),
    ("mysql mysql2", "query execute", ParamStyle::Question, Database::MySql),
    ("sqlite3", "run all get each", ParamStyle::Question, Database::Sqlite),
    ("better_sqlite3", "prepare", ParamStyle::Question, Database::Sqlite),
];
/// With one of these in the file, the call may be theirs.
const OTHER_LIBRARIES: &str = "sqlalchemy flask_sqlalchemy sqlmodel asyncpg peewee databases duckdb \
    oracledb cx_Oracle pymssql sequelize knex typeorm prisma mssql pg_promise";
const ALREADY: &str = "the call has other arguments already";

pub(super) fn python_parameters<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    let [query] = file.arguments(call)[..] else { return Err(ALREADY) };
    let (mut change, values) = with_placeholders(file, call, query, PYTHON_DRIVERS)?;
    let list = match &values[..] {
        _ if file.method(call) == "raw" => format!("[{}]", values.join(", ")),
        [only] => format!("({only},)"),
        _ => format!("({})", values.join(", ")),
    };
    file.add_item_after(query, &list, &mut change);
    Ok(change)
}

pub(super) fn script_parameters<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    let query = file.argument(call, 0)?;
    let is_callback =
        |node: &Node| is_function(*node) || is_among(file.text(*node), "callback cb done");
    ensure(file.arguments(call)[1..].iter().all(is_callback), ALREADY)?;
    let (mut change, values) = with_placeholders(file, call, query, SCRIPT_DRIVERS)?;
    let list = format!("[{}]", values.join(", "));
    if file.method(call) == "prepare" {
        let run = parent_of_kind(call, "member_expression").and_then(|member| member.parent());
        let run = run.filter(|run| is_among(file.method(*run), "run get all iterate"));
        let run = run.ok_or("the prepared statement is run elsewhere")?;
        ensure(file.arguments(run).is_empty(), ALREADY)?;
        change.insert(child(run, &["arguments"])?.start_byte() + 1, list);
    } else {
        file.add_item_after(query, &list, &mut change);
    }
    Ok(change)
}

fn with_placeholders<'t>(
    file: &File<'t>,
    call: Node<'t>,
    query: Node<'t>,
    drivers: &[Driver],
) -> Attempt<(Change, Vec<String>)> {
    let imported: Vec<_> =
        drivers.iter().filter(|(modules, ..)| file.imports_any(modules)).collect();
    let (&[&(_, methods, style, database)], false) =
        (&imported[..], file.imports_any(OTHER_LIBRARIES))
    else {
        return Err("the file's imports do not tell which placeholders its driver takes");
    };
    ensure(is_among(file.method(call), methods), "this method takes no parameters")?;
    let spliced = Spliced::of(file, query)?;
    let (pieces, parameters) = parameterise(&spliced.pieces, style, database)?;
    ensure(!parameters.is_empty(), UNKNOWN_SHAPE)?;
    file.can_move(&spliced.values(), spliced.written, call)?;
    let is_escaped = spliced.values().into_iter().any(|value| file.is_escaped(value));
    ensure(!is_escaped, "a value may be escaped already")?;
    let values = parameters.iter().map(|parameter| passed(file, &spliced, parameter, database));
    let values = values.collect::<Attempt<_>>()?;
    let mut change = Change::new("Pass the query's values as parameters");
    if parameters.iter().any(|parameter| !parameter.was_quoted) {
        change = change.noting(
            "A value that had no quotes around it is now data: SQL in it, such as NULL, is no longer run.",
        );
    }
    spliced.rewrite(&pieces, &mut change)?;
    Ok((change, values))
}

/// What was in quotes reached the database as text, and still does.
fn passed<'t>(
    file: &File<'t>,
    spliced: &Spliced<'_, 't>,
    parameter: &Parameter<'t>,
    database: Database,
) -> Attempt<String> {
    const FRAGMENTS: &str = "sql clause expr cond column field subquery select";
    let (false, &[Piece::Value(value)]) = (parameter.was_quoted, &parameter.pieces[..]) else {
        return spliced.expression(&parameter.pieces);
    };
    let (word, judged) = (file.last_word(value), file.value(value));
    let is_fragment =
        judged.has_string || has_any(&word, FRAGMENTS) || is_among(&word, "col query values");
    ensure(!is_fragment, "a spliced value may itself be SQL")?;
    // These drivers write an object out as SQL, and a boolean would not survive as text.
    if database == Database::MySql && !file.is_python() {
        ensure(word == "id", "the driver would write an object in this place out as SQL")?;
        return spliced.as_text(value);
    }
    Ok(file.text(value).into())
}
