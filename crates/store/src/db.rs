//! Connections, and the three fragments of SQL in which the databases differ.

use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use nightmend_core::ids::{
    CandidateId, Fingerprint, JobId, ProjectId, RemediationId, RepositoryId, TreeId,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::any::{AnyArguments, AnyPoolOptions, AnyRow};
use sqlx::pool::PoolConnection;
use sqlx::query::Query;
use sqlx::{
    Any, AnyConnection, AnyPool, AssertSqlSafe, Connection, Executor, Row as _, Transaction,
};

use crate::{Result, StoreError};

const BUSY_TIMEOUT: &str = "PRAGMA busy_timeout = 30000";

/// The values of `$1`, `$2`, …
macro_rules! args {
    ($($value:expr),* $(,)?) => { vec![$($crate::db::Arg::from($value)),*] };
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
}

impl Dialect {
    fn render(self, sql: &str) -> AssertSqlSafe<String> {
        let (now, for_update, skip_locked) = match self {
            // SQLite has one writer at a time, so its rows need no locks.
            Self::Sqlite => ("CAST(unixepoch('subsec') * 1000 AS INTEGER)", "", ""),
            // `now()` would stand still for the length of a transaction.
            Self::Postgres => (
                "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)",
                "FOR UPDATE",
                "FOR UPDATE SKIP LOCKED",
            ),
        };
        let sql = sql.replace("{now}", now).replace("{for_update}", for_update);
        AssertSqlSafe(sql.replace("{skip_locked}", skip_locked))
    }
}

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    pub(crate) dialect: Dialect,
}

impl Store {
    /// Opens a SQLite file, creating and migrating it as needed.
    pub async fn open_file(path: &Path) -> Result<Self> {
        let escaped =
            path.to_string_lossy().replace('%', "%25").replace('?', "%3F").replace('#', "%23");
        Self::open(&format!("sqlite://{escaped}?mode=rwc")).await
    }

    /// Opens a `sqlite:` or `postgres:` URL and migrates it.
    pub async fn open(url: &str) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let dialect = if url.starts_with("sqlite:") { Dialect::Sqlite } else { Dialect::Postgres };
        // The pool would retry a failure until it timed out, and then hide the cause.
        let mut first = AnyConnection::connect(url).await?;
        if dialect == Dialect::Sqlite {
            switch_to_wal(&mut first).await?;
        }
        first.close().await?;
        let pool = AnyPoolOptions::new()
            .max_connections(8)
            .acquire_timeout(Duration::from_secs(30))
            .after_connect(move |connection, _| {
                Box::pin(async move {
                    if dialect == Dialect::Sqlite {
                        connection.execute(BUSY_TIMEOUT).await?;
                    }
                    Ok(())
                })
            })
            .connect(url)
            .await?;
        let store = Self { pool, dialect };
        store.migrate().await?;
        Ok(store)
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }

    /// For statements that stand alone.
    pub(crate) async fn connection(&self) -> Result<Db> {
        Ok(Db { link: Link::Plain(self.pool.acquire().await?), dialect: self.dialect })
    }

    pub(crate) async fn transaction(&self) -> Result<Db> {
        let transaction = match self.dialect {
            // A deferred transaction that turns to writing can fail at once, whatever the timeout.
            Dialect::Sqlite => self.pool.begin_with("BEGIN IMMEDIATE").await?,
            Dialect::Postgres => self.pool.begin().await?,
        };
        Ok(Db { link: Link::Transaction(transaction), dialect: self.dialect })
    }
}

async fn switch_to_wal(connection: &mut AnyConnection) -> Result<(), sqlx::Error> {
    connection.execute(BUSY_TIMEOUT).await?;
    // Switching a new file to WAL ignores the busy timeout when two processes race to do it.
    for _ in 0..100 {
        match connection.execute("PRAGMA journal_mode = WAL").await {
            Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some("5") => {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            other => return other.map(drop),
        }
    }
    Err(sqlx::Error::PoolTimedOut)
}

enum Link {
    Plain(PoolConnection<Any>),
    Transaction(Transaction<'static, Any>),
}

pub(crate) struct Db {
    link: Link,
    dialect: Dialect,
}

impl Db {
    fn connection(&mut self) -> &mut AnyConnection {
        match &mut self.link {
            Link::Plain(connection) => connection,
            Link::Transaction(transaction) => transaction,
        }
    }

    fn query(&self, sql: &str, args: Vec<Arg>) -> Query<'static, Any, AnyArguments> {
        args.into_iter().fold(sqlx::query(self.dialect.render(sql)), |query, arg| match arg {
            Arg::Text(text) => query.bind(text),
            Arg::Integer(integer) => query.bind(integer),
            Arg::Bytes(bytes) => query.bind(bytes),
        })
    }

    /// Returns how many rows changed.
    pub async fn execute(&mut self, sql: &str, args: Vec<Arg>) -> Result<u64> {
        Ok(self.query(sql, args).execute(self.connection()).await?.rows_affected())
    }

    pub async fn script(&mut self, sql: &str) -> Result<()> {
        let script = sqlx::raw_sql(self.dialect.render(sql));
        Ok(self.connection().execute(script).await.map(drop)?)
    }

    pub async fn rows(&mut self, sql: &str, args: Vec<Arg>) -> Result<Vec<Row>> {
        Ok(self.query(sql, args).fetch_all(self.connection()).await?.into_iter().map(Row).collect())
    }

    /// Reads to the end, since SQLite commits a `RETURNING` statement only there.
    pub async fn row(&mut self, sql: &str, args: Vec<Arg>) -> Result<Option<Row>> {
        Ok(self.rows(sql, args).await?.into_iter().next())
    }

    /// The `document` column of every row.
    pub async fn documents<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        args: Vec<Arg>,
    ) -> Result<Vec<T>> {
        self.rows(sql, args).await?.iter().map(|row| row.json("document")).collect()
    }

    /// Inserts many rows in few statements, well under both databases' limits on binds.
    pub async fn insert_all(&mut self, into: &str, rows: Vec<Vec<Arg>>) -> Result<()> {
        for chunk in rows.chunks(200) {
            let width = chunk[0].len();
            let tuples: Vec<String> = (0..chunk.len())
                .map(|row| format!("({})", placeholders(row * width + 1, width)))
                .collect();
            self.execute(
                &format!("INSERT INTO {into} VALUES {}", tuples.join(", ")),
                chunk.concat(),
            )
            .await?;
        }
        Ok(())
    }

    pub async fn commit(self) -> Result<()> {
        match self.link {
            Link::Plain(_) => Ok(()),
            Link::Transaction(transaction) => Ok(transaction.commit().await?),
        }
    }
}

/// "$3, $4, $5"
fn placeholders(first: usize, count: usize) -> String {
    (first..first + count).map(|n| format!("${n}")).collect::<Vec<_>>().join(", ")
}

/// `column IN (…)`, appending the values to `args`.
pub(crate) fn any_of(
    column: &str,
    values: impl IntoIterator<Item: Into<Arg>>,
    args: &mut Vec<Arg>,
) -> String {
    let before = args.len();
    args.extend(values.into_iter().map(Into::into));
    match args.len() - before {
        0 => "1 = 0".to_owned(),
        count => format!("{column} IN ({})", placeholders(before + 1, count)),
    }
}

#[derive(Clone)]
pub(crate) enum Arg {
    Text(Option<String>),
    Integer(Option<i64>),
    Bytes(Option<Vec<u8>>),
}

macro_rules! arg_from {
    ($variant:ident, $convert:expr, $($kind:ty),+) => {$(
        impl From<$kind> for Arg {
            fn from(value: $kind) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$kind>> for Arg {
            fn from(value: Option<$kind>) -> Self {
                Self::$variant(value.map($convert))
            }
        }
    )+};
}

/// PostgreSQL's text cannot hold NUL.
fn text(value: impl ToString) -> String {
    value.to_string().replace('\0', "\u{FFFD}")
}

arg_from!(Text, text, &str, &String, String, &ProjectId, &RepositoryId, &JobId, &CandidateId);
arg_from!(Text, text, &RemediationId, &Fingerprint, &TreeId);
arg_from!(Integer, i64::from, i64, u32, bool);
arg_from!(
    Integer,
    |duration| i64::try_from(duration.as_millis()).unwrap_or(i64::MAX / 2),
    Duration
);
arg_from!(Bytes, <[u8]>::to_vec, &[u8]);

pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

pub(crate) struct Row(AnyRow);

impl Row {
    pub fn get<'a, T: sqlx::Decode<'a, Any> + sqlx::Type<Any>>(
        &'a self,
        column: &str,
    ) -> Result<T> {
        Ok(self.0.try_get(column)?)
    }

    pub fn id<T: From<String>>(&self, column: &str) -> Result<T> {
        self.get::<String>(column).map(T::from)
    }

    pub fn count(&self, column: &str) -> Result<u32> {
        u32::try_from(self.get::<i64>(column)?).map_err(corrupt)
    }

    pub fn word<T: FromStr<Err: ToString>>(&self, column: &str) -> Result<T> {
        self.get::<String>(column)?.parse().map_err(corrupt)
    }

    /// NULL reads as JSON's `null`.
    pub fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        serde_json::from_str(self.get::<Option<String>>(column)?.as_deref().unwrap_or("null"))
            .map_err(corrupt)
    }
}

fn corrupt(cause: impl ToString) -> StoreError {
    StoreError::Corrupt(cause.to_string())
}
