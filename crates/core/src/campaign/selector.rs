//! Which findings and repositories a campaign is about.

use crate::wildcard;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::RemedyKind;
use super::remedy::{BadPlan, require};
use crate::finding::{Finding, Severity};
use crate::target::is_named;

/// Everything that is given must hold, and of each list one entry.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Selector {
    /// By any of their ids.
    pub advisories: Vec<String>,
    pub packages: Vec<String>,
    pub rules: Vec<String>,
    pub cwes: Vec<String>,
    /// This or worse.
    pub severity: Option<Severity>,
    /// Only what is known to be exploited.
    pub kev: bool,
    /// URLs, names such as `acme/shop`, or patterns of either with `*` and `?`.
    pub repositories: Vec<String>,
    pub exclude: Vec<String>,
    /// As discovery last saw them.
    pub topics: Vec<String>,
}

impl Selector {
    pub(super) fn tidy(&mut self) -> Result<(), BadPlan> {
        let Self { advisories, packages, rules, cwes, repositories, exclude, topics, .. } = self;
        for cwe in cwes.iter_mut().filter(|cwe| cwe.trim().parse::<u32>().is_ok()) {
            *cwe = format!("CWE-{}", cwe.trim());
        }
        for (list, most) in [
            (advisories, 100),
            (packages, 100),
            (rules, 100),
            (cwes, 100),
            (topics, 100),
            (repositories, 10_000),
            (exclude, 10_000),
        ] {
            list.iter_mut().for_each(|entry| *entry = entry.trim().to_owned());
            // A blank one is refused, since dropping it could leave a list that takes everything.
            let is_plain = |entry: &String| {
                (1..=1_000).contains(&entry.len()) && !entry.contains(char::is_control)
            };
            require(
                list.len() <= most && list.iter().all(is_plain),
                "a selector lists up to 10,000 repositories and 100 of anything else, each on one line and none blank",
            )?;
        }
        Ok(())
    }

    fn ids(&self) -> impl Iterator<Item = &String> {
        [&self.advisories, &self.packages, &self.rules, &self.cwes].into_iter().flatten()
    }

    pub fn names_findings(&self) -> bool {
        self.ids().next().is_some() || self.severity.is_some() || self.kev
    }

    pub(super) fn is_given(&self) -> bool {
        self.names_findings() || !self.repositories.is_empty() || !self.topics.is_empty()
    }

    pub(super) fn suggested_name(&self) -> String {
        let name = self.ids().next().cloned().or(self.kev.then(|| "kev".to_owned()));
        let name = name
            .or(self.severity.map(|least| least.to_string()))
            .unwrap_or_default()
            .to_lowercase();
        let words =
            name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        Vec::from_iter(words).join("-").chars().take(64).collect()
    }

    /// A stored finding that it takes has one of these in its JSON, in lower case. None means any may.
    pub fn clues(&self) -> Vec<String> {
        let list = [&self.advisories, &self.rules, &self.cwes, &self.packages]
            .into_iter()
            .find(|list| !list.is_empty());
        let longest_word = |entry: &String| {
            let words = entry.split(|c: char| !c.is_ascii_alphanumeric());
            words.max_by_key(|word| word.len()).unwrap_or_default().to_lowercase()
        };
        list.into_iter().flatten().map(longest_word).collect()
    }

    /// Another scanner's finding is never taken, since no gate could show that it is gone.
    pub fn takes(&self, finding: &Finding, remedy: RemedyKind) -> bool {
        let any = |wanted: &[String], fits: &dyn Fn(&String) -> bool| {
            wanted.is_empty() || wanted.iter().any(fits)
        };
        let is_its_id = |wanted: &String| finding.names().any(|id| id.eq_ignore_ascii_case(wanted));
        let is_its_package = |wanted: &String| {
            let own = finding.package.as_ref();
            own.is_some_and(|own| own.ecosystem.normalise(wanted).eq_ignore_ascii_case(&own.name))
        };
        let can_mend = match remedy {
            RemedyKind::Upgrade => finding.package.is_some() && finding.fixed_in.is_some(),
            RemedyKind::Codemod => finding.package.is_none(),
            _ => true,
        };
        can_mend
            && finding.noise.is_none()
            && finding.imported.is_none()
            && any(&self.advisories, &is_its_id)
            && any(&self.rules, &is_its_id)
            && any(&self.packages, &is_its_package)
            && any(&self.cwes, &|wanted| {
                finding.cwes.iter().any(|cwe| cwe.eq_ignore_ascii_case(wanted))
            })
            && self.severity.is_none_or(|least| finding.severity >= least)
            && (finding.kev || !self.kev)
    }

    pub fn reaches(&self, location: &str, topics: &[String]) -> bool {
        let any = |entries: &[String]| entries.iter().any(|entry| fits(entry, location));
        let has = |wanted: &String| topics.iter().any(|topic| topic.eq_ignore_ascii_case(wanted));
        (self.repositories.is_empty() || any(&self.repositories))
            && !any(&self.exclude)
            && (self.topics.is_empty() || self.topics.iter().any(has))
    }

    /// The entries that fit none of these repositories, and so may be mistyped.
    pub fn strays(&self, locations: &[String]) -> Vec<String> {
        let entries = self.repositories.iter().chain(&self.exclude);
        entries
            .filter(|entry| !locations.iter().any(|location| fits(entry, location)))
            .cloned()
            .collect()
    }
}

/// A pattern is held against as many of the location's last parts as it has itself.
fn fits(entry: &str, location: &str) -> bool {
    if !entry.contains(['*', '?']) {
        return is_named(location, entry);
    }
    let (entry, location) =
        (entry.trim_end_matches(".git"), location.trim_end_matches('/').trim_end_matches(".git"));
    let cut = location.rmatch_indices(['/', ':']).nth(entry.matches(['/', ':']).count());
    let subject =
        cut.filter(|_| !entry.contains("://")).map_or(location, |(at, _)| &location[at + 1..]);
    wildcard::matches_in_any_case(entry, subject)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::FindingKind;

    #[test]
    fn a_pattern_fits_the_last_parts_of_a_location() {
        let location = "https://git.example/acme/Shop-API.git";
        for entry in [
            "*",
            "shop-*",
            "acme/*",
            "acme/shop-api",
            "git.example/*/*",
            "https://git.example/*",
            location,
        ] {
            assert!(fits(entry, location), "{entry}");
        }
        for entry in ["acme*", "git*", "api", "other/*", "shop-?"] {
            assert!(!fits(entry, location), "{entry}");
        }
    }

    #[test]
    fn all_that_is_given_must_hold() {
        let finding = Finding {
            cwes: vec!["CWE-78".into()],
            ..Finding::new(FindingKind::Code, "shell", "a.py", "")
        };
        let takes = |select: &str, finding: &Finding| {
            let mut selector: Selector = toml::from_str(select).unwrap();
            selector.tidy().unwrap();
            selector.takes(finding, RemedyKind::Automatic)
        };
        for select in [
            "cwes = ['78']",
            "rules = ['other', 'SHELL']",
            "severity = 'low'",
            "severity = 'medium'",
        ] {
            assert!(takes(select, &finding), "{select}");
            assert!(!takes(
                select,
                &Finding { noise: Some("in a test".into()), ..finding.clone() }
            ));
        }
        for select in [
            "cwes = ['7']",
            "rules = ['shell']\nkev = true",
            "severity = 'high'",
            "packages = ['shell']",
        ] {
            assert!(!takes(select, &finding), "{select}");
        }
    }
}
