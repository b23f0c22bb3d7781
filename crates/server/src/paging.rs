//! The query parameters of every list.

use nightmend_core::page::Paging;
use serde::Deserialize;
use utoipa::IntoParams;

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
