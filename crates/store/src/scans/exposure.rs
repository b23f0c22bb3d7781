//! Asking which repositories have an advisory or a package.

use async_trait::async_trait;
use nightmend_core::text::one_line;
use nightmend_core::{Candidate, Ecosystem, Exposure, Fault, PackageVersion, ProjectId};

/// Today's advisories, for those who hold none themselves.
#[async_trait]
pub trait Advisories: Send + Sync {
    /// The stored packages that an advisory affects. `None` if no advisory has this id.
    async fn exposures(
        &self,
        project: &ProjectId,
        id: &str,
    ) -> Result<Option<Vec<Exposure>>, Fault>;

    /// What has become known, since its gates ran, against a version that a candidate brings.
    async fn objection(&self, candidate: &Candidate) -> Result<Option<String>, Fault>;
}

/// An advisory's id, or a package with as much as is said of it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Query {
    pub ecosystem: Option<Ecosystem>,
    pub name: String,
    /// Its first parts will do: `2.1` stands for 2.1.0 and 2.1.2.
    pub version: Option<String>,
}

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error(
    "`{0}` is not an advisory's id, a package's name, NAME@VERSION or a package URL; for a range of versions, give the name alone"
)]
pub struct BadQuery(String);

impl Query {
    /// Takes `ms`, `@scope/name@1.2`, `jinja2==3.1.2`, `ms 2.1.2` and `group:artifact:1.0`.
    pub fn parse(given: &str) -> Result<Self, BadQuery> {
        let text = given.trim();
        let split = text
            .split_once("==")
            .or_else(|| text.rsplit_once('@').filter(|(name, _)| !name.is_empty()))
            .or_else(|| text.rsplit_once([' ', ':']).filter(|(_, last)| is_version(last)));
        let (name, version) = split.map_or((text, None), |(name, version)| {
            (name.trim(), Some(version.trim().trim_end_matches(".*").trim_end_matches(".x")))
        });
        if name.is_empty() || name.contains(RANGE_SIGNS) || !version.is_none_or(is_version) {
            return Err(BadQuery(one_line(given, 100)));
        }
        Ok(Self { ecosystem: None, name: name.to_owned(), version: version.map(str::to_owned) })
    }

    /// Such as CVE-2024-3651 or GHSA-jjg7-2v4v-x38h. A package may be named so too.
    pub fn may_be_id(&self) -> bool {
        const DATABASES: [&str; 8] = ["CVE", "GHSA", "GO", "GSD", "MAL", "OSV", "PYSEC", "RUSTSEC"];
        let Some((database, rest)) = self.name.split_once('-') else { return false };
        let is_numbered = rest.starts_with(|c: char| c.is_ascii_digit());
        let is_known = DATABASES.iter().any(|known| known.eq_ignore_ascii_case(database));
        self.version.is_none()
            && self.ecosystem.is_none()
            && (database.eq_ignore_ascii_case("GHSA")
                || (is_numbered && (is_known || database.chars().all(|c| c.is_ascii_uppercase()))))
    }

    pub fn names(&self, PackageVersion { ecosystem, name, version }: &PackageVersion) -> bool {
        self.ecosystem.is_none_or(|wanted| wanted == *ecosystem)
            && self.takes_version(version)
            && self.spelling(*ecosystem).eq_ignore_ascii_case(
                name.rsplit(self.name_start(*ecosystem)).next().unwrap_or(name),
            )
    }

    /// The name as an ecosystem stores it.
    pub fn spelling(&self, ecosystem: Ecosystem) -> String {
        ecosystem.normalise(&self.name)
    }

    /// People call a package by its own name alone, without its group.
    fn name_start(&self, ecosystem: Ecosystem) -> &'static [char] {
        let separator = ecosystem.names().group_separator.as_slice();
        if self.name.contains(separator) { &[] } else { separator }
    }

    pub fn takes_version(&self, version: &str) -> bool {
        let bare = |version: &str| version.trim_start_matches('v').to_lowercase();
        self.version.as_deref().map(bare).is_none_or(|wanted| {
            let version = bare(version);
            version
                .strip_prefix(&wanted)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-', '+']))
                || wanted
                    .strip_prefix(&version)
                    .is_some_and(|rest| rest.split(".0").all(str::is_empty))
        })
    }
}

const RANGE_SIGNS: [char; 9] = ['<', '>', '=', '^', '~', '*', ',', '|', '['];

fn is_version(text: &str) -> bool {
    text.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
        && !text.contains(RANGE_SIGNS)
        && !text.contains(' ')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(query: &str, ecosystem: Ecosystem, name: &str, version: &str) -> bool {
        let package = PackageVersion { ecosystem, name: name.into(), version: version.into() };
        Query::parse(query).unwrap().names(&package)
    }

    #[test]
    fn a_package_is_found_however_it_is_written() {
        for query in ["ms", "MS@2.1.2", "ms@v2.1.2", "ms==2.1.2", "ms 2.1.2", "ms@2.1", "ms@2.x"] {
            assert!(names(query, Ecosystem::Npm, "ms", "2.1.2"), "{query}");
        }
        for query in ["ms@2.1.3", "ms@2.1.20", "ms@2.1.2.1", "@types/ms", "m"] {
            assert!(!names(query, Ecosystem::Npm, "ms", "2.1.2"), "{query}");
        }
        assert!(names("@types/ms@1.0.0", Ecosystem::Npm, "@types/ms", "1.0.0"));
        assert!(names("Zope.Event==5.0.0", Ecosystem::PyPi, "zope-event", "5.0"));
        for query in ["org.example:lamp:2.14", "org.example:lamp", "lamp", "lamp:2.14.1"] {
            assert!(names(query, Ecosystem::Maven, "org.example:lamp", "2.14.1"), "{query}");
        }
    }

    #[test]
    fn a_range_is_refused_and_never_answered_with_nothing() {
        for query in ["", "ms@^2", "ms<2.1.3", "ms >= 2", "ms@latest", "ms@", "ms*", "a[b]==1"] {
            assert!(Query::parse(query).is_err(), "{query}");
        }
    }

    #[test]
    fn ids_are_told_from_names() {
        let is_id = |query| Query::parse(query).unwrap().may_be_id();
        assert!(
            ["cve-2024-1", "GHSA-jjg7-2v4v-x38h", "MAL-2025-1", "DSA-5"].into_iter().all(is_id)
        );
        assert!(!["go-redis", "utf-8-validate", "ms", "sha-1"].into_iter().any(is_id));
    }
}
