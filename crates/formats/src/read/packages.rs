//! Packages as each tool names them.

use nightmend_core::{Ecosystem, PackageVersion};
use percent_encoding::percent_decode_str;

use super::Record;
use super::record::tidy;

/// From a purl's type, a tool's word for a package manager, or the name of a lockfile.
pub fn ecosystem(word: &str) -> Option<Ecosystem> {
    Ecosystem::ALL.iter().copied().find(|one| {
        let mut words = [one.as_str(), one.names().purl_type]
            .into_iter()
            .chain(one.names().aliases.iter().copied());
        words.any(|known| known.eq_ignore_ascii_case(word))
    })
}

pub fn ecosystem_of_file(path: &str) -> Option<Ecosystem> {
    path.rsplit(['/', '\\']).next().filter(|name| name.contains('.')).and_then(ecosystem)
}

#[derive(Debug, Clone, Default)]
pub struct Component {
    pub ecosystem: Option<Ecosystem>,
    pub name: String,
    pub version: String,
}

impl Component {
    pub fn new(ecosystem: Option<Ecosystem>, name: &str, version: &str) -> Self {
        Self { ecosystem, name: tidy(name, 300), version: tidy(version, 100) }
    }

    /// The `packageurl` crate lowers the case of names, and `purl` refuses a scope with no version.
    pub fn from_purl(purl: &str) -> Option<Self> {
        let purl = purl.trim().strip_prefix("pkg:")?.split(['?', '#']).next()?;
        let (kind, rest) = purl.trim_start_matches('/').split_once('/')?;
        // A scope's `@` is not always escaped.
        let versioned = rest.rsplit_once('@').filter(|(name, _)| !name.is_empty());
        let (name, version) = versioned.unwrap_or((rest, ""));
        let decoded = |part| percent_decode_str(part).decode_utf8_lossy();
        let (ecosystem, name) = (ecosystem(kind), decoded(name));
        let name = match ecosystem.map(|known| known.names().group_separator) {
            Some(Some(separator)) => name.replacen('/', &separator.to_string(), 1),
            Some(None) => name.into_owned(),
            None => name.rsplit('/').next()?.to_owned(),
        };
        Some(Self::new(ecosystem, &name, &decoded(version)))
    }

    /// The purl gives the ecosystem and a group or scope that the name lacks. Otherwise the name
    /// stands, since purls lose the letter case of Go modules.
    pub fn with_purl(self, purl: &str) -> Self {
        let Some(other) = Self::from_purl(purl) else { return self };
        let is_fuller = other.ecosystem.is_some() && other.name.len() > self.name.len();
        Self {
            ecosystem: other.ecosystem.or(self.ecosystem),
            name: if is_fuller || self.name.is_empty() { other.name } else { self.name },
            version: if self.version.is_empty() { other.version } else { self.version },
        }
    }
}

impl Record {
    /// Call it after `fixed_in` is set, which is then spelled like the installed version.
    pub(super) fn with_component(mut self, component: Component) -> Self {
        let Component { ecosystem, mut name, mut version } = component;
        if name.is_empty() {
            return self;
        }
        if let Some(ecosystem) = ecosystem {
            let bare = |version: &str| (ecosystem.names().bare_version)(version).to_owned();
            (version, self.fixed_in) = (bare(&version), self.fixed_in.as_deref().map(bare));
            name = ecosystem.normalise(&name);
            let (name, version) = (name.clone(), version.clone());
            self.package = Some(PackageVersion { ecosystem, name, version });
        }
        Self { component: Some((name, version)), ..self }
    }
}
