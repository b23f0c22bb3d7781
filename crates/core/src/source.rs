//! An organisation or user on a forge, whose repositories a project follows.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// Such as `https://github.com/acme`. A bare name will do if only one forge is configured.
    pub url: String,
    /// Patterns for repository names, with `*` and `?`. None means all.
    #[serde(default)]
    pub include: Vec<String>,
    #[serde(default)]
    pub exclude: Vec<String>,
    /// A repository needs one of these. None means all.
    #[serde(default)]
    pub topics: Vec<String>,
}

impl Source {
    pub fn selects(&self, name: &str, topics: &[String]) -> bool {
        let any = |patterns: &[String]| {
            patterns.iter().any(|pattern| crate::wildcard::matches_in_any_case(pattern, name))
        };
        let has = |wanted: &String| topics.iter().any(|topic| topic.eq_ignore_ascii_case(wanted));
        (self.include.is_empty() || any(&self.include))
            && !any(&self.exclude)
            && (self.topics.is_empty() || self.topics.iter().any(has))
    }
}
