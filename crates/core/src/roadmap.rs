//! A repository's open work in order. A model may group and explain it; code ranks it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::finding::Severity;
use crate::ids::RemediationId;
use crate::remediation::Remediation;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Analysis {
    /// Names the evidence that a model saw. Empty if it should be asked again.
    pub key: String,
    /// The model whose words these are.
    pub model: Option<String>,
    /// With no model, why there is none.
    pub summary: String,
    pub themes: Vec<Theme>,
}

/// Remediations that a model has put together, in its words.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Theme {
    pub title: String,
    pub remediations: Vec<RemediationId>,
    pub explanation: String,
    pub solution: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Roadmap {
    /// The model's name, or `rules`.
    pub by: String,
    pub summary: String,
    pub items: Vec<RoadmapItem>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RoadmapItem {
    #[serde(flatten)]
    pub theme: Theme,
    /// Whether the words are the model's.
    pub by_model: bool,
    /// Those of its worst remediation, so that grouping raises nothing.
    pub severity: Severity,
    pub score: u32,
}

impl Analysis {
    pub fn by_rules(why: &str) -> Self {
        Self { summary: format!("Ranked by rules alone: {why}."), ..Self::default() }
    }

    /// Each open remediation is in it once, whatever the model left out.
    pub fn roadmap(&self, ranked: &[Remediation]) -> Roadmap {
        let themes = self.themes.iter().enumerate().rev();
        let theme_of: HashMap<_, _> = themes
            .flat_map(|(index, theme)| theme.remediations.iter().map(move |id| (id, index)))
            .collect();
        let (mut items, mut item_of) = (Vec::new(), HashMap::new());
        for one in ranked.iter().filter(|one| one.is_open()) {
            let theme = theme_of.get(&one.id).copied();
            let place =
                theme.map_or(items.len(), |theme| *item_of.entry(theme).or_insert(items.len()));
            if place == items.len() {
                let words = theme.map(|theme| &self.themes[theme]);
                let pick = |said: Option<&String>, own: &String| {
                    said.filter(|said| !said.is_empty()).unwrap_or(own).clone()
                };
                let theme = Theme {
                    title: pick(words.map(|theme| &theme.title), &one.title),
                    remediations: Vec::new(),
                    explanation: pick(words.map(|theme| &theme.explanation), &one.description),
                    solution: pick(words.map(|theme| &theme.solution), &one.solution),
                };
                items.push(RoadmapItem {
                    theme,
                    by_model: words.is_some(),
                    severity: one.severity,
                    score: one.score,
                });
            }
            items[place].theme.remediations.push(one.id.clone());
            items[place].severity = one.severity.max(items[place].severity);
        }
        Roadmap {
            by: self.model.clone().unwrap_or_else(|| "rules".to_owned()),
            summary: self.summary.clone(),
            items,
        }
    }
}
