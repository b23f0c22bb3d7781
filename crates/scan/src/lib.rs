//! Tree in, findings out.
//!
//! A [`Survey`] is what a revision's files say, and is kept between scans. A `Scan` is a survey
//! judged by today's advisories, suppressions and policy, which needs no file.

pub mod advisories;
mod analysis;
mod blocklist;
mod code;
mod dependencies;
mod holds;
mod imported;
mod imports;
mod inspection;
mod inspector;
mod inventory;
mod malicious;
mod malware;
pub mod map;
mod outside;
pub mod parser;
mod parts;
pub mod places;
mod prefilter;
mod rewrites;
mod rule_set;
mod secrets;
mod suppress;
mod survey;
mod unscanned;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use nightmend_config::ScanPolicy;
use nightmend_core::{Ecosystem, Evidence, Fault, Files, Finding, Imports, Problem, Scan, time};
use nightmend_packages::Found;
use tokio::sync::OnceCell;

use advisories::{Advisory, Feed, FeedSource, Loaded};
pub use analysis::has_codemod;
pub use code::test_rule;
pub use imported::read_report;
pub use inspector::{Inspector, InspectorError, Kinds, Unparsed};
pub use inventory::Slot;
pub use nightmend_syntax::{self as syntax, Language};
pub use outside::{Origin, Outside, ScannerOutput, ScannerRun, ScannerSandbox};
pub use rewrites::Rewrites;
pub use rule_set::{BadRules, RuleSet};
pub use secrets::{Redaction, mask};
pub use survey::Survey;

/// Holds on to the advisories that it first loads, so that a base and its candidates are
/// judged by the same ones.
pub struct Scanner {
    pub inspector: Arc<Inspector>,
    outside: Option<Arc<Outside>>,
    pub scan_policy: ScanPolicy,
    /// Findings from other scanners' reports, which each judgement takes in.
    pub imports: Imports,
    feeds: Box<dyn FeedSource>,
    loaded: HashMap<Ecosystem, OnceCell<Loaded>>,
    constraints: HashMap<Ecosystem, OnceCell<BTreeMap<String, String>>>,
    /// The next survey reads only what differs from this one.
    last: Mutex<Arc<Survey>>,
}

pub struct Scanned {
    pub scan: Scan,
    /// By path.
    pub lockfiles: BTreeMap<String, Found>,
}

impl Scanner {
    pub fn new(
        feeds: Box<dyn FeedSource>,
        inspector: Arc<Inspector>,
        outside: Option<Arc<Outside>>,
        scan_policy: ScanPolicy,
    ) -> Self {
        Self {
            inspector,
            outside,
            scan_policy,
            imports: Imports::default(),
            feeds,
            constraints: Ecosystem::ALL
                .iter()
                .map(|ecosystem| (*ecosystem, OnceCell::new()))
                .collect(),
            loaded: Ecosystem::ALL.iter().map(|ecosystem| (*ecosystem, OnceCell::new())).collect(),
            last: Mutex::default(),
        }
    }

    /// Whether a survey of the very same files can stand in for a new one.
    pub fn accepts(&self, survey: &Survey) -> bool {
        // What an outside scanner says can change with its own rules and data.
        self.outside.is_none() && survey.is_settled() && self.can_judge(survey)
    }

    /// Whether the survey has all that the imported findings need of it.
    pub fn can_judge(&self, survey: &Survey) -> bool {
        survey.routes.is_some() || !self.wants_routes()
    }

    fn wants_routes(&self) -> bool {
        self.imports
            .findings
            .iter()
            .any(|finding| finding.live().is_some_and(|origin| origin.evidence == Evidence::Web))
    }

    /// Takes up a stored survey, unless it is damaged or was made by other rules.
    pub fn resume(&self, stored: &[u8]) -> Option<Arc<Survey>> {
        let survey = Arc::new(Survey::decode(stored, &self.inspector.stamp)?);
        *self.last.lock().unwrap_or_else(PoisonError::into_inner) = Arc::clone(&survey);
        Some(survey)
    }

    /// `problems` are those met while listing the files.
    pub async fn survey(
        &self,
        files: Arc<dyn Files>,
        problems: &[Problem],
    ) -> Result<Arc<Survey>, Fault> {
        let last = Arc::clone(&self.last.lock().unwrap_or_else(PoisonError::into_inner));
        let (inspector, earlier, read) =
            (Arc::clone(&self.inspector), Arc::clone(&last), Arc::clone(&files));
        let with_routes = self.wants_routes();
        let mut survey =
            blocking(move || Survey::take(&inspector, &*read, &earlier, with_routes)).await?;
        survey.listing_problems = problems.to_vec();
        if let Some(outside) = &self.outside {
            let own = self.own_scan(&survey).await?;
            let is_quarantined = |outcomes: &_| {
                let mut so_far = own.clone();
                outside::merge(&mut so_far, outcomes);
                holds::of(&so_far, outcomes, &self.scan_policy).iter().any(|hold| hold.quarantines)
            };
            outside
                .add_to(
                    &mut survey.outside,
                    &files,
                    &last.outside,
                    self.inspector.kinds,
                    is_quarantined,
                )
                .await?;
        }
        let survey = Arc::new(survey);
        *self.last.lock().unwrap_or_else(PoisonError::into_inner) = Arc::clone(&survey);
        Ok(survey)
    }

    pub async fn judge(&self, survey: &Survey) -> Result<Scan, Fault> {
        self.judge_with(survey, self.imports.clone()).await
    }

    /// The imports move into the scan, since a copy of large ones would double the memory.
    pub async fn judge_once(&mut self, survey: &Survey) -> Result<Scan, Fault> {
        let imports = std::mem::take(&mut self.imports);
        self.judge_with(survey, imports).await
    }

    /// What nightmend's own rules and advisories say.
    async fn own_scan(&self, survey: &Survey) -> Result<Scan, Fault> {
        let readers = self.inspector.readers;
        let mut scan = Scan { added_rules: self.inspector.added_rules.clone(), ..survey.as_scan() };
        let ecosystems = BTreeSet::from_iter(scan.packages.iter().map(|one| one.package.ecosystem));
        for ecosystem in ecosystems {
            let loaded = self.load(ecosystem).await?;
            dependencies::match_advisories(&mut scan, readers.of(ecosystem), loaded);
        }
        for (ecosystem, one) in &survey.inventory.floating {
            let loaded = self.load(*ecosystem).await?;
            dependencies::match_unpinned(&mut scan, readers.of(*ecosystem), one, loaded);
        }
        Ok(scan)
    }

    async fn judge_with(&self, survey: &Survey, imports: Imports) -> Result<Scan, Fault> {
        let mut scan = self.own_scan(survey).await?;
        outside::merge(&mut scan, &survey.outside);
        scan.problems.extend(imports.problems);
        if !imports.findings.is_empty() {
            imported::merge(&mut scan, survey.place(imports.findings), &|finding| {
                self.has_advisory_for(finding)
            });
        }
        // Before the suppressions, since a repository has no say in its own quarantine.
        scan.holds = holds::of(&scan, &survey.outside, &self.scan_policy);
        if scan
            .findings
            .iter()
            .any(|finding| finding.imported.is_some() && finding.cves().next().is_some())
        {
            imported::add_threats(&mut scan, &self.feeds.load(Feed::Threats).await?);
        }
        map::mark_used(self.inspector.readers, &mut scan.findings, survey.imports());
        if !self.scan_policy.ignore_suppressions {
            let today = time::day(time::now());
            suppress::apply(&mut scan, &survey.inventory.suppressions, &today);
        }
        scan.problems.sort();
        scan.problems.dedup();
        Ok(scan)
    }

    /// Both steps, with the lockfiles as they were read.
    pub async fn scan(
        &self,
        files: Arc<dyn Files>,
        problems: &[Problem],
    ) -> Result<Scanned, Fault> {
        let scan = self.judge(&*self.survey(Arc::clone(&files), problems).await?).await?;
        let readers = self.inspector.readers;
        let lockfiles = blocking(move || Ok(readers.lockfiles(&*files))).await?;
        Ok(Scanned { scan, lockfiles })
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

    /// Among those that are loaded.
    fn has_advisory_for(&self, finding: &Finding) -> bool {
        let advisories = finding.package.as_ref().and_then(|package| {
            self.loaded[&package.ecosystem].get()?.index.as_ref()?.advisories(&package.name).ok()
        });
        advisories
            .iter()
            .flatten()
            .flat_map(|advisory| advisory.aliases.iter().chain([&advisory.id]))
            .any(|id| finding.names().any(|name| name == id))
    }

    async fn load(&self, ecosystem: Ecosystem) -> Result<&Loaded, Fault> {
        self.loaded[&ecosystem]
            .get_or_try_init(|| self.feeds.load(Feed::Advisories(ecosystem)))
            .await
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
) -> Result<T, Fault> {
    tokio::task::spawn_blocking(work).await.map_err(Fault::new)?
}
