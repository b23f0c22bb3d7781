//! Tree in, findings out.

pub mod advisories;
mod dependencies;
mod unscanned;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use nightmend_core::files::Files;
use nightmend_core::finding::{Problem, Scan};
use nightmend_core::package::Ecosystem;
use nightmend_core::stage::Fault;
use nightmend_ecosystems::Found;
use tokio::sync::OnceCell;

use advisories::{Advisory, Loaded, Supplier};

/// Holds on to the advisories that it first loads, so that a base and its candidates are
/// judged by the same ones.
pub struct Scanner {
    feeds: Box<dyn Supplier>,
    loaded: HashMap<Ecosystem, OnceCell<Loaded>>,
}

pub struct Scanned {
    pub scan: Scan,
    /// By path.
    pub lockfiles: BTreeMap<String, Found>,
}

impl Scanner {
    pub fn new(feeds: impl Supplier + 'static) -> Self {
        Self {
            feeds: Box::new(feeds),
            loaded: Ecosystem::ALL.iter().map(|ecosystem| (*ecosystem, OnceCell::new())).collect(),
        }
    }

    /// `problems` are those met while listing the files.
    pub async fn scan(
        &self,
        files: Arc<dyn Files>,
        problems: &[Problem],
    ) -> Result<Scanned, Fault> {
        let read = tokio::task::spawn_blocking(move || {
            let lockfiles = nightmend_ecosystems::lockfiles(&*files);
            let mut scan = dependencies::inventory(&lockfiles);
            scan.problems.extend(nightmend_ecosystems::manifests_without_lock(&*files, &lockfiles));
            scan.problems.extend(unscanned::problems(&*files));
            Scanned { scan, lockfiles }
        });
        let mut scanned = read.await.map_err(Fault::new)?;
        let scan = &mut scanned.scan;
        for ecosystem in
            scan.packages.iter().map(|locked| locked.package.ecosystem).collect::<BTreeSet<_>>()
        {
            dependencies::match_advisories(scan, ecosystem, self.load(ecosystem).await?);
        }
        scan.problems.extend_from_slice(problems);
        scan.problems.sort();
        scan.problems.dedup();
        Ok(scanned)
    }

    /// Every advisory about a package, whichever versions it affects.
    pub async fn advisories(
        &self,
        ecosystem: Ecosystem,
        package: &str,
    ) -> Result<Vec<Advisory>, Fault> {
        let index = self.load(ecosystem).await?.index.as_ref();
        index.map_or(Ok(Vec::new()), |index| index.advisories(package).map_err(Fault::new))
    }

    async fn load(&self, ecosystem: Ecosystem) -> Result<&Loaded, Fault> {
        self.loaded[&ecosystem].get_or_try_init(|| self.feeds.load(ecosystem)).await
    }
}
