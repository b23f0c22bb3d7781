//! The query parameters of every list.

use axum::http::{StatusCode, Uri};
use nightmend_core::text::one_line;
use nightmend_store::Paging;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::form_urlencoded;
use utoipa::IntoParams;

use crate::error::{ApiError, Result};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct PageQuery {
    /// The `next` of the page before.
    cursor: Option<String>,
    /// The most items on the page: 100 unless given, and never more than 500.
    limit: Option<u32>,
}

impl From<PageQuery> for Paging {
    fn from(query: PageQuery) -> Self {
        Self {
            after: query.cursor.filter(|cursor| !cursor.is_empty()),
            limit: query.limit.unwrap_or(100),
        }
    }
}

/// A form sends the fields that were left empty too.
fn filled(uri: &Uri, except: &str) -> form_urlencoded::Serializer<'static, String> {
    let mut query = form_urlencoded::Serializer::new(String::new());
    let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    query.extend_pairs(pairs.filter(|(name, value)| name != except && !value.is_empty()));
    query
}

pub(crate) fn parse_query<T: DeserializeOwned>(uri: &Uri) -> Result<T> {
    serde_urlencoded::from_str(&filled(uri, "").finish()).map_err(|error| {
        ApiError::new(
            StatusCode::BAD_REQUEST,
            format!("the address has a bad query: {}", one_line(&error.to_string(), 300)),
        )
    })
}

/// The address of the list's next page.
pub(crate) fn with_cursor(uri: &Uri, cursor: &str) -> String {
    format!("{}?{}", uri.path(), filled(uri, "cursor").append_pair("cursor", cursor).finish())
}
