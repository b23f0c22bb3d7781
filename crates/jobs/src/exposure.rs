//! Holding what is stored against today's advisories, with no scan.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use nightmend_core::{Candidate, Ecosystem, Exposure, Fault, Finding, Move, ProjectId};
use nightmend_ecosystems::READERS;
use nightmend_packages::Version;
use nightmend_scan::advisories::{Advisory, Feed, Loaded};
use nightmend_store::{Advisories, Store};

use crate::{Engine, Result};

/// What the API asks.
pub struct Lookup {
    pub engine: Arc<Engine>,
    pub store: Store,
}

#[async_trait]
impl Advisories for Lookup {
    async fn exposures(
        &self,
        project: &ProjectId,
        id: &str,
    ) -> Result<Option<Vec<Exposure>>, Fault> {
        let (feed_source, mut exposures) = (self.engine.feed_source(), None);
        let used = self.store.ecosystems_in_use(project).await.map_err(Fault::new)?;
        // The others can only show that the id is known, which is not worth downloading them for.
        let others = Ecosystem::ALL
            .iter()
            .filter(|one| !used.contains(one) && !self.engine.downloads_advisories());
        for &ecosystem in used.iter().chain(others) {
            if exposures.is_some() && !used.contains(&ecosystem) {
                break;
            }
            let Some(index) = feed_source.load(Feed::Advisories(ecosystem)).await?.index else {
                continue;
            };
            for (package, advisory) in index.named(id).map_err(Fault::new)? {
                let affected = advisory.exposure(READERS.of(ecosystem));
                let copies =
                    self.store.copies(project, ecosystem, &package).await.map_err(Fault::new)?;
                let judge = |copy: Exposure| {
                    let version = READERS.of(ecosystem).version(&copy.version)?;
                    let fixed_in = affected.fix_for(&version).map(Version::to_string);
                    (copy.package == package && affected.affects(&version)).then(|| Exposure {
                        fixed_in,
                        noise: advisory.notice.clone(),
                        ..copy
                    })
                };
                exposures.get_or_insert_with(Vec::new).extend(copies.into_iter().filter_map(judge));
            }
        }
        Ok(exposures)
    }

    async fn objection(&self, candidate: &Candidate) -> Result<Option<String>, Fault> {
        objection(&self.engine, &self.store, candidate).await.map_err(Fault::new)
    }
}

/// What has become known, since its gates ran, against a version that a candidate brings.
/// Without advisories to hold it against, it fails.
pub(crate) async fn objection(
    engine: &Engine,
    store: &Store,
    candidate: &Candidate,
) -> Result<Option<String>> {
    let checked = &candidate.checked;
    if checked.moves.is_empty() {
        return Ok(None);
    }
    let claimed =
        Vec::from_iter(store.claimed_findings(candidate).await?.into_iter().map(|(one, _)| one));
    let ecosystems = checked
        .files
        .iter()
        .filter_map(|file| READERS.of_lockfile(&file.path).map(|one| one.ecosystem()));
    let packages = claimed.iter().filter_map(|finding| finding.package.as_ref());
    let feed_source = engine.feed_source_for(candidate);
    for ecosystem in BTreeSet::from_iter(ecosystems.chain(packages.map(|one| one.ecosystem))) {
        let Loaded { index, gaps, .. } = feed_source.load(Feed::Advisories(ecosystem)).await?;
        let index = index.ok_or_else(|| {
            Fault::new(format!("the patch of {} {}", candidate.id, gaps.join("; ")))
        })?;
        for moved in &checked.moves {
            let advisories = index.advisories(&moved.package).map_err(Fault::new)?;
            let mut found =
                advisories.iter().filter_map(|one| against(one, ecosystem, moved, &claimed));
            if let Some(objection) = found.next() {
                return Ok(Some(objection));
            }
        }
    }
    Ok(None)
}

/// A flaw that the old version has too is no objection, unless the candidate claims to fix it.
fn against(
    advisory: &Advisory,
    ecosystem: Ecosystem,
    moved: &Move,
    claimed: &[Finding],
) -> Option<String> {
    let exposure = advisory.exposure(READERS.of(ecosystem));
    let is_affected = |version: &&String| {
        READERS.of(ecosystem).version(version).is_some_and(|version| exposure.affects(&version))
    };
    let version = moved.to.iter().find(is_affected).filter(|_| advisory.notice.is_none())?;
    let (id, package) = (&advisory.id, &moved.package);
    let claims =
        claimed.iter().filter(|one| one.rule == *id && one.package_name() == Some(package)).count();
    let before = moved.from.iter().filter(is_affected).count();
    if advisory.malicious {
        Some(format!("{package} {version} has been declared malicious ({id})"))
    } else {
        (moved.to.iter().filter(is_affected).count() > before.saturating_sub(claims))
            .then(|| format!("{package} {version} is now known to have {id}"))
    }
}
