//! The values that go into statements and come out of rows.

use std::str::FromStr;
use std::time::Duration;

use nightmend_core::{
    CandidateId, Fingerprint, JobId, ProjectId, PullRequestId, RemediationId, RepositoryId,
    RequestId, TokenId, TreeId,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::any::AnyRow;
use sqlx::{Any, Row as _};

use crate::{Result, StoreError};

/// "$3, $4, $5"
pub(crate) fn placeholders(first: usize, count: usize) -> String {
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
    // Each length is a statement of its own to prepare, so the last value is repeated to a round one.
    if let Some(last) = args[before..].last().cloned() {
        args.resize(before + (args.len() - before).next_power_of_two(), last);
    }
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
arg_from!(Text, text, &RemediationId, &Fingerprint, &TreeId, &RequestId, &TokenId, &PullRequestId);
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

pub(crate) struct Row(pub AnyRow);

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

    /// A negative one reads as zero.
    pub fn duration(&self, column: &str) -> Result<Duration> {
        Ok(Duration::from_millis(self.get::<i64>(column)?.max(0).unsigned_abs()))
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

/// `'a', 'b'`, for a list of an enum's words.
pub(crate) fn quoted(words: &[impl std::fmt::Display]) -> String {
    Vec::from_iter(words.iter().map(|word| format!("'{word}'"))).join(", ")
}
