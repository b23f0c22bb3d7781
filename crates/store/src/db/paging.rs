//! Keyset paging: a page starts after the last row of the one before, so its cost does not grow.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::values::{Arg, Row, any_of, placeholders};
use crate::{Result, Store, StoreError};

pub const MAX_PAGE_SIZE: u32 = 500;

#[derive(Debug, Clone, Default)]
pub struct Paging {
    /// The `next` of the page before.
    pub after: Option<String>,
    pub limit: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Give it as `cursor` to get the next page. Null on the last.
    pub next: Option<String>,
}

impl Paging {
    pub fn first(limit: u32) -> Self {
        Self { after: None, limit }
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next: self.next }
    }
}

/// A query that ends in its `WHERE` clause, and the columns that order its rows without ties.
pub(crate) struct Listing {
    sql: String,
    args: Vec<Arg>,
    /// Those that end in `_at` are times; the others are text.
    keys: &'static [&'static str],
    descending: bool,
}

impl Listing {
    pub fn new(sql: &str, args: Vec<Arg>, keys: &'static [&'static str]) -> Self {
        Self { sql: sql.to_owned(), args, keys, descending: false }
    }

    pub fn descending(self) -> Self {
        Self { descending: true, ..self }
    }

    /// Keeps only the rows with this value, if one is given.
    pub fn narrow(mut self, column: &str, value: Option<impl Into<Arg>>) -> Self {
        if let Some(value) = value {
            self.args.push(value.into());
            self.sql += &format!(" AND {column} = ${}", self.args.len());
        }
        self
    }

    /// Keeps only the rows with one of these values, if any list is given.
    pub fn among(
        mut self,
        column: &str,
        values: Option<impl IntoIterator<Item: Into<Arg>>>,
    ) -> Self {
        if let Some(values) = values {
            let these = any_of(column, values, &mut self.args);
            self.sql += &format!(" AND {these}");
        }
        self
    }

    /// Keeps only the rows that have this text in the column, if one is given.
    pub fn containing(mut self, column: &str, text: Option<String>) -> Self {
        if let Some(text) = text {
            self.args.push(text.into());
            self.sql += &format!(" AND {{position}}({column}, ${}) > 0", self.args.len());
        }
        self
    }

    pub async fn page<T>(
        self,
        store: &Store,
        paging: &Paging,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Page<T>> {
        let Self { mut sql, mut args, keys, descending } = self;
        let (beyond, direction) = if descending { ("<", "DESC") } else { (">", "ASC") };
        if let Some(cursor) = &paging.after {
            let places = placeholders(args.len() + 1, keys.len());
            args.extend(decode(cursor, keys).ok_or(StoreError::BadCursor)?);
            sql += &format!(" AND ({}) {beyond} ({places})", keys.join(", "));
        }
        let limit = paging.limit.clamp(1, MAX_PAGE_SIZE) as usize;
        let order: Vec<String> = keys.iter().map(|key| format!("{key} {direction}")).collect();
        args.push(Arg::from(limit as i64 + 1));
        sql += &format!(" ORDER BY {} LIMIT ${}", order.join(", "), args.len());
        let rows = store.rows(&sql, args).await?;
        let next = (rows.len() > limit).then(|| encode(&rows[limit - 1], keys)).transpose()?;
        Ok(Page { items: rows.iter().take(limit).map(read).collect::<Result<_>>()?, next })
    }
}

fn encode(row: &Row, keys: &[&str]) -> Result<String> {
    let values = keys.iter().map(|key| {
        if key.ends_with("_at") {
            row.get::<i64>(key).map(Value::from)
        } else {
            row.get::<String>(key).map(Value::from)
        }
    });
    Ok(hex::encode(values.collect::<Result<Value>>()?.to_string()))
}

fn decode(cursor: &str, keys: &[&str]) -> Option<Vec<Arg>> {
    let values: Vec<Value> = serde_json::from_slice(&hex::decode(cursor).ok()?).ok()?;
    let typed = |(key, value): (&&str, &Value)| {
        if key.ends_with("_at") {
            value.as_i64().map(Arg::from)
        } else {
            value.as_str().map(Arg::from)
        }
    };
    (values.len() == keys.len()).then(|| keys.iter().zip(&values).map(typed).collect())?
}
