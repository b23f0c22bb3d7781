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
        let name = name.to_lowercase();
        let any = |patterns: &[String]| {
            patterns
                .iter()
                .any(|pattern| wildmatch::WildMatch::new(&pattern.to_lowercase()).matches(&name))
        };
        let has = |wanted: &String| topics.iter().any(|topic| topic.eq_ignore_ascii_case(wanted));
        (self.include.is_empty() || any(&self.include))
            && !any(&self.exclude)
            && (self.topics.is_empty() || self.topics.iter().any(has))
    }
}
