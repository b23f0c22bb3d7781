//! Connections, and the few fragments of SQL in which the databases differ.

use std::collections::BTreeSet;
use std::fs::{File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::TryStreamExt;
use nightmend_core::{ProjectId, RemediationId, RepositoryId, TraceParent};
use serde::de::DeserializeOwned;
use sqlx::any::{AnyArguments, AnyPoolOptions};
use sqlx::pool::PoolConnection;
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, AnyPool, AssertSqlSafe, Connection, Executor, Transaction};

pub(crate) use paging::Listing;
pub use paging::{MAX_PAGE_SIZE, Page, Paging};
use values::placeholders;
pub(crate) use values::{Arg, Row, any_of, json, quoted};

use crate::Result;

/// The location of a row's repository, as a column.
pub(crate) const TARGET: &str =
    "(SELECT location FROM repositories WHERE repositories.id = repository_id) AS target";
pub(crate) const ROWS_AT_ONCE: usize = 200;
const BUSY_TIMEOUT: &str = "PRAGMA busy_timeout = 30000";
/// A process that freezes within a transaction would otherwise keep its rows locked, and its jobs
/// out of reach of a rescue. The rest suits a queue, whose statistics are always out of date: only a
/// plain index scan marks the entries of finished jobs dead, so that the next scan can skip them.
const POSTGRES_SETTINGS: &str = "SET idle_in_transaction_session_timeout = '10s';
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; SET max_parallel_workers_per_gather = 0";

/// The values of `$1`, `$2`, …
macro_rules! args {
    ($($value:expr),* $(,)?) => { vec![$($crate::db::Arg::from($value)),*] };
}

// After the macro, which they use.
mod maintenance;
mod paging;
mod values;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
}

impl Dialect {
    fn render(self, sql: &str) -> AssertSqlSafe<String> {
        let (now, for_update, skip_locked, vacuum_often) = match self {
            // SQLite has one writer at a time, so its rows need no locks.
            Self::Sqlite => ("CAST(unixepoch('subsec') * 1000 AS INTEGER)", "", "", ""),
            // `now()` would stand still for the length of a transaction. The subquery reads the
            // clock once a statement, which also lets an index be searched by it.
            Self::Postgres => (
                "(SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT))",
                "FOR UPDATE",
                "FOR NO KEY UPDATE SKIP LOCKED",
                // By default a table is vacuumed the more seldom the larger it is.
                "WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000)",
            ),
        };
        // Byte by byte, PostgreSQL changes a letter's case several times as fast.
        let (position, bytewise) =
            if self == Self::Sqlite { ("INSTR", "") } else { ("STRPOS", r#"COLLATE "C""#) };
        let sql = sql
            .replace("{position}", position)
            .replace("{bytewise}", bytewise)
            .replace("{vacuum_often}", vacuum_often)
            .replace("{now}", now)
            .replace("{for_update}", for_update);
        // This lock lets other rows go on referring to the one that it holds.
        let sql = sql.replace("{for_change}", &for_update.replace("FOR", "FOR NO KEY"));
        AssertSqlSafe(sql.replace("{skip_locked}", skip_locked))
    }
}

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    pub(crate) dialect: Dialect,
    actor: Option<Arc<str>>,
    trace: Option<TraceParent>,
    /// How many statements its fenced transactions have begun.
    pub(crate) fenced_steps: Arc<AtomicU64>,
}

impl Store {
    /// Opens a SQLite file, creating and migrating it as needed. Only its owner can read it.
    pub async fn open_file(path: &Path) -> Result<Self> {
        keep_private(path).map_err(sqlx::Error::Io)?;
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
                    let setting =
                        if dialect == Dialect::Sqlite { BUSY_TIMEOUT } else { POSTGRES_SETTINGS };
                    connection.execute(setting).await.map(drop)
                })
            })
            // One that was in use a moment ago is not worth a round trip to test.
            .test_before_acquire(false)
            .before_acquire(|connection, history| {
                Box::pin(async move {
                    Ok(history.idle_for < Duration::from_millis(200)
                        || connection.ping().await.is_ok())
                })
            })
            .connect(url)
            .await?;
        let store = Self { pool, dialect, actor: None, trace: None, fenced_steps: Arc::default() };
        store.migrate().await?;
        Ok(store)
    }

    /// The same store, but what is done through it goes into the audit log under this name.
    pub fn acting_as(&self, actor: &str) -> Self {
        Self { actor: Some(actor.into()), ..self.clone() }
    }

    /// The same store, but the jobs that are enqueued through it join this trace.
    pub fn within(self, trace: Option<TraceParent>) -> Self {
        Self { trace, ..self }
    }

    /// The same store, with a count of its own for [`Store::fenced_steps`].
    pub fn for_one_job(&self) -> Self {
        Self { fenced_steps: Arc::default(), ..self.clone() }
    }

    /// While this rises, the job's row is locked, so its lease can be neither renewed nor taken.
    pub fn fenced_steps(&self) -> u64 {
        self.fenced_steps.load(Ordering::Relaxed)
    }

    /// For statements that need no transaction.
    pub(crate) async fn connection(&self) -> Result<Db> {
        Ok(self.db(Link::Plain(self.pool.acquire().await?)))
    }

    pub(crate) async fn transaction(&self) -> Result<Db> {
        let transaction = match self.dialect {
            // A deferred transaction that turns to writing can fail at once, whatever the timeout.
            Dialect::Sqlite => self.pool.begin_with("BEGIN IMMEDIATE").await?,
            Dialect::Postgres => self.pool.begin().await?,
        };
        Ok(self.db(Link::Transaction(transaction)))
    }

    fn db(&self, link: Link) -> Db {
        Db {
            link,
            steps: None,
            dialect: self.dialect,
            actor: self.actor.clone(),
            trace: self.trace.clone(),
            changed: BTreeSet::new(),
            stale: BTreeSet::new(),
        }
    }
}

/// Statements that stand alone, each as on a [`Db`].
impl Store {
    pub(crate) async fn execute(&self, sql: &str, args: Vec<Arg>) -> Result<()> {
        self.connection().await?.execute(sql, args).await
    }

    pub(crate) async fn rows_changed(&self, sql: &str, args: Vec<Arg>) -> Result<u64> {
        self.connection().await?.rows_changed(sql, args).await
    }

    pub(crate) async fn rows(&self, sql: &str, args: Vec<Arg>) -> Result<Vec<Row>> {
        self.connection().await?.rows(sql, args).await
    }

    pub(crate) async fn row(&self, sql: &str, args: Vec<Arg>) -> Result<Option<Row>> {
        self.connection().await?.row(sql, args).await
    }

    pub(crate) async fn exists(&self, sql: &str, args: Vec<Arg>) -> Result<bool> {
        self.connection().await?.exists(sql, args).await
    }

    pub(crate) async fn read_rows<T>(
        &self,
        sql: &str,
        args: Vec<Arg>,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.connection().await?.read_rows(sql, args, read).await
    }

    pub(crate) async fn document<T: DeserializeOwned>(
        &self,
        sql: &str,
        args: Vec<Arg>,
    ) -> Result<Option<T>> {
        self.connection().await?.document(sql, args).await
    }

    pub(crate) async fn documents<T: DeserializeOwned>(
        &self,
        sql: &str,
        args: Vec<Arg>,
    ) -> Result<Vec<T>> {
        self.connection().await?.documents(sql, args).await
    }
}

/// SQLite gives the files that it makes beside a database that database's permissions.
fn keep_private(path: &Path) -> std::io::Result<()> {
    // Closing a database that exists would drop the locks that this process has on it.
    if !path.exists() {
        File::options().create(true).append(true).mode(0o600).open(path)?;
    }
    for suffix in ["", "-wal", "-shm"] {
        let mut file = path.canonicalize()?.into_os_string();
        file.push(suffix);
        match std::fs::set_permissions(file, Permissions::from_mode(0o600)) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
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
    /// Set once it is fenced.
    pub steps: Option<Arc<AtomicU64>>,
    dialect: Dialect,
    pub actor: Option<Arc<str>>,
    pub trace: Option<TraceParent>,
    /// The repositories to count again before the commit.
    pub changed: BTreeSet<(ProjectId, RepositoryId)>,
    /// The remediations whose candidates have changed since their statuses were derived.
    pub stale: BTreeSet<RemediationId>,
}

impl Db {
    fn connection(&mut self) -> &mut AnyConnection {
        match &mut self.link {
            Link::Plain(connection) => connection,
            Link::Transaction(transaction) => transaction,
        }
    }

    fn query(&self, sql: &str, args: Vec<Arg>) -> Query<'static, Any, AnyArguments> {
        self.steps.iter().for_each(|steps| _ = steps.fetch_add(1, Ordering::Relaxed));
        args.into_iter().fold(sqlx::query(self.dialect.render(sql)), |query, arg| match arg {
            Arg::Text(text) => query.bind(text),
            Arg::Integer(integer) => query.bind(integer),
            Arg::Bytes(bytes) => query.bind(bytes),
        })
    }

    pub async fn execute(&mut self, sql: &str, args: Vec<Arg>) -> Result<()> {
        self.rows_changed(sql, args).await.map(drop)
    }

    /// Executes it, and returns how many rows changed.
    pub async fn rows_changed(&mut self, sql: &str, args: Vec<Arg>) -> Result<u64> {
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

    /// For a statement that always gives a row.
    pub async fn one_row(&mut self, sql: &str, args: Vec<Arg>) -> Result<Row> {
        Ok(self.row(sql, args).await?.ok_or(sqlx::Error::RowNotFound)?)
    }

    pub async fn exists(&mut self, sql: &str, args: Vec<Arg>) -> Result<bool> {
        Ok(self.row(sql, args).await?.is_some())
    }

    pub async fn read_rows<T>(
        &mut self,
        sql: &str,
        args: Vec<Arg>,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.rows(sql, args).await?.iter().map(read).collect()
    }

    /// For a statement that gives at most one row.
    pub async fn document<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        args: Vec<Arg>,
    ) -> Result<Option<T>> {
        Ok(self.documents(sql, args).await?.pop())
    }

    /// The `document` column of every row.
    pub async fn documents<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        args: Vec<Arg>,
    ) -> Result<Vec<T>> {
        let mut documents = Vec::new();
        self.each_row(sql, args, |row| {
            row.json("document").map(|document| documents.push(document))
        })
        .await?;
        Ok(documents)
    }

    /// Holds one row at a time.
    pub async fn each_row(
        &mut self,
        sql: &str,
        args: Vec<Arg>,
        mut visit: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let mut rows = self.query(sql, args).fetch(self.connection());
        while let Some(row) = rows.try_next().await? {
            visit(Row(row))?;
        }
        Ok(())
    }

    /// The number of rows of `table WHERE …`.
    pub async fn count(&mut self, rows: &str, args: Vec<Arg>) -> Result<usize> {
        let row = self.one_row(&format!("SELECT COUNT(*) AS number FROM {rows}"), args).await?;
        Ok(row.count("number")? as usize)
    }

    /// The `name` and `amount` of each row.
    pub async fn amounts(&mut self, sql: &str, args: Vec<Arg>) -> Result<Vec<(String, i64)>> {
        self.read_rows(sql, args, |row| Ok((row.get("name")?, row.get("amount")?))).await
    }

    pub async fn insert_all(&mut self, into: &str, rows: Vec<Vec<Arg>>) -> Result<()> {
        self.upsert_all(into, rows, "").await
    }

    /// Inserts many rows in few statements, well under both databases' limits on binds.
    pub async fn upsert_all(
        &mut self,
        into: &str,
        rows: Vec<Vec<Arg>>,
        on_conflict: &str,
    ) -> Result<()> {
        for chunk in rows.chunks(ROWS_AT_ONCE) {
            let width = chunk[0].len();
            let tuples: Vec<String> = (0..chunk.len())
                .map(|row| match self.dialect {
                    // SQLite looks each numbered one up among all the others.
                    Dialect::Sqlite => format!("({})", vec!["?"; width].join(", ")),
                    Dialect::Postgres => format!("({})", placeholders(row * width + 1, width)),
                })
                .collect();
            self.execute(
                &format!("INSERT INTO {into} VALUES {} {on_conflict}", tuples.join(", ")),
                chunk.concat(),
            )
            .await?;
        }
        Ok(())
    }

    pub async fn commit(mut self) -> Result<()> {
        let stale = Vec::from_iter(std::mem::take(&mut self.stale));
        self.change_remediations(&stale, |_| {}).await?;
        self.recount().await?;
        match self.link {
            Link::Plain(_) => Ok(()),
            Link::Transaction(transaction) => Ok(transaction.commit().await?),
        }
    }
}
