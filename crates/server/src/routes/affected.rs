//! Which repositories have an advisory or a package.

use axum::Json;
use axum::extract::Query;
use axum::http::StatusCode;
use nightmend_core::text::one_line;
use nightmend_core::{Counted, Exposure, Unscanned};
use nightmend_formats::read::Component;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::error::{ApiError, Result};
use crate::guard::{Caller, InProject};

const MAX_UNCHECKED: u32 = 20;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct AffectedQuery {
    /// An advisory's id or alias, a package's name, `NAME@VERSION`, or a package URL.
    #[serde(default)]
    name: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Affected {
    pub items: Vec<Exposure>,
    /// The repositories whose newest triage was not complete, and which may have it too.
    pub unchecked: Counted<Unscanned>,
}

/// The repositories that have an advisory or a package, by their newest triages
#[utoipa::path(get, path = "/affected", security(("token" = ["viewer"])), params(AffectedQuery),
    responses((status = OK, description = "All of them", body = Affected)))]
pub(super) async fn list_affected(
    InProject(Caller { api, store, .. }, project): InProject,
    Query(AffectedQuery { name }): Query<AffectedQuery>,
) -> Result<Json<Affected>> {
    let unchecked = store.unscanned(&project, MAX_UNCHECKED).await?;
    if name.is_empty() {
        return Ok(Json(Affected { items: Vec::new(), unchecked }));
    }
    let query = parse(&one_line(&name, 300))?;
    let mut items = store.affected(&project, &query).await?;
    if query.may_be_id() {
        // An advisory may be newer than a repository's last triage.
        match api.advisories.exposures(&project, &query.name).await {
            Ok(Some(current)) => {
                let place = |one: &Exposure| {
                    [&one.target, &one.path, &one.package, &one.version].map(String::clone)
                };
                let known = std::collections::HashSet::<_>::from_iter(items.iter().map(place));
                items.extend(current.into_iter().filter(|one| !known.contains(&place(one))));
            }
            _ if !items.is_empty() => {}
            Ok(None) => return Err(unknown(&query.name, "none that nightmend holds has this id")),
            Err(fault) => return Err(unknown(&query.name, &fault.message)),
        }
    }
    Ok(Json(Affected { items: items.into_iter().collect(), unchecked }))
}

fn parse(given: &str) -> Result<nightmend_store::Query> {
    let Some(Component { ecosystem, name, version }) = Component::from_purl(given) else {
        return nightmend_store::Query::parse(given).map_err(ApiError::invalid);
    };
    let plain = if version.is_empty() { name } else { format!("{name}@{version}") };
    Ok(nightmend_store::Query {
        ecosystem,
        ..nightmend_store::Query::parse(&plain).map_err(ApiError::invalid)?
    })
}

fn unknown(id: &str, cause: &str) -> ApiError {
    let message = format!(
        "nothing can be said of the advisory {id}: {cause}; check its spelling, or ask for its package by name"
    );
    ApiError::new(StatusCode::NOT_FOUND, message)
}
