//! A project with its parents, and the properties that they give it.

use super::model::{Pom, Section};

/// Limits on the expansion of one value, since properties may form cycles or double at each step.
const MAX_EXPANSIONS: usize = 64;
const MAX_VALUE_LEN: usize = 1024;

pub(super) struct Lineage<'a> {
    pub pom: &'a Pom,
    /// Strongest first.
    pub sections: Vec<&'a Section>,
}

impl<'a> Lineage<'a> {
    /// What cannot be expanded stays as `${…}`.
    pub fn expand(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for _ in 0..MAX_EXPANSIONS {
            let Some((before, rest)) = text.split_once("${") else { break };
            let Some((key, after)) = rest.split_once('}') else { break };
            match self.property(key) {
                Some(value) if text.len() + value.len() <= MAX_VALUE_LEN => {
                    text = format!("{before}{value}{after}")
                }
                _ => break,
            }
        }
        text
    }

    fn property(&self, key: &str) -> Option<&'a str> {
        let own = key.strip_prefix("project.").or(key.strip_prefix("pom."));
        let defined = || {
            self.sections.iter().find_map(|section| section.properties.get(key)).map(String::as_str)
        };
        match own {
            Some(own) => self.coordinate(own).or_else(defined),
            None => defined().or_else(|| self.coordinate(key)),
        }
    }

    fn coordinate(&self, key: &str) -> Option<&'a str> {
        let parent = self.pom.parent.as_ref();
        match key {
            "groupId" => Some(&self.pom.group),
            "artifactId" => Some(&self.pom.artifact),
            "version" => Some(&self.pom.version),
            "parent.version" => Some(&parent?.version),
            "parent.groupId" => Some(parent?.name.split_once(':')?.0),
            "parent.artifactId" => Some(parent?.name.split_once(':')?.1),
            _ => None,
        }
    }
}
