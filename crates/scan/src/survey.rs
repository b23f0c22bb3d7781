//! What one revision's files say, in a form that is stored and built upon.

use std::collections::{BTreeMap, HashSet};
use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use nightmend_core::{Fault, Files, Finding, FindingKind, Problem, Scan, Stamp};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::inspection::Inspection;
use crate::inspector::Inspector;
use crate::inventory::{Inventory, Slot};
use crate::map::{self, Route};
use crate::outside::Outcome;
use crate::places::{self, Place};

/// At the top, in `docs` or in a hidden folder. Which of them counts is for the forge to say.
fn is_codeowners(path: &str) -> bool {
    let (folder, name) = path.split_once('/').unwrap_or((".", path));
    name == "CODEOWNERS" && (folder == "docs" || folder.starts_with('.'))
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Survey {
    /// Names the build, the rules and the limits that made it.
    rules: String,
    /// A file with no stamp is read again next time.
    files: BTreeMap<String, (Option<Stamp>, Inspection)>,
    pub(crate) inventory: Inventory,
    pub(crate) listing_problems: Vec<Problem>,
    /// By scanner.
    pub(crate) outside: BTreeMap<String, Outcome>,
    /// Read only for a repository that has web findings to tie to them.
    pub(crate) routes: Option<(Vec<Route>, Vec<Problem>)>,
    #[serde(default)]
    codeowners_files: BTreeMap<String, String>,
    #[serde(skip)]
    past: Inspection,
    /// How many files were not as in the earlier survey, and so were read.
    #[serde(skip)]
    pub files_read: usize,
}

impl Survey {
    /// Blocks, on every core.
    pub(crate) fn take(
        inspector: &Inspector,
        files: &dyn Files,
        earlier: &Self,
        with_routes: bool,
    ) -> Result<Self, Fault> {
        let own =
            files.listing().iter().filter(|(_, kind)| kind.is_file() && inspector.reads_files());
        let (mut known, mut changed) = (BTreeMap::new(), Vec::new());
        for (path, stamp) in own.map(|(path, _)| (path, files.stamp(path))) {
            match earlier.files.get(path).filter(|(old, _)| stamp.is_some() && *old == stamp) {
                Some(same) => _ = known.insert(path.clone(), same.clone()),
                None => changed.push((path, stamp)),
            }
        }
        let inspect = |&(path, stamp): &(&String, Option<Stamp>)| {
            let inspection = inspector.inspect(files, path)?;
            Ok((path.clone(), (stamp.filter(|_| !inspection.may_differ), inspection)))
        };
        let (inventory, fresh) = rayon::join(
            || {
                Inventory::take(
                    inspector.readers,
                    files,
                    inspector.kinds.dependencies,
                    &earlier.inventory,
                )
            },
            || changed.par_iter().with_max_len(8).map(inspect).collect::<Result<Vec<_>, Fault>>(),
        );
        known.extend(fresh?);
        Ok(Self {
            rules: inspector.stamp.clone(),
            files: known,
            inventory,
            routes: with_routes.then(|| map::routes(inspector, files)).transpose()?,
            codeowners_files: (files.listing().keys())
                .filter(|path| is_codeowners(path) && files.has(path))
                .map(|path| (path.clone(), files.text_or_empty(path)))
                .collect(),
            files_read: changed.len(),
            ..Self::default()
        })
    }

    /// This survey, and the secrets that only `versions` have. `split` gives the commit and the
    /// path that a name of theirs stands for. Blocks.
    pub fn with_past(
        &self,
        inspector: &Inspector,
        versions: &dyn Files,
        split: fn(&str) -> (&str, &str),
        problems: &[Problem],
    ) -> Self {
        let search = |name: &String| {
            let (commit, path) = split(name);
            let mut inspection = inspector.find_secrets(path, versions.bytes(name));
            inspection
                .findings
                .iter_mut()
                .for_each(|finding| finding.commit = Some(commit.to_owned()));
            inspection
        };
        let found: Vec<Inspection> =
            versions.listing().keys().collect::<Vec<_>>().into_par_iter().map(search).collect();
        let present = self.inspections().flat_map(|inspection| &inspection.findings);
        let mut seen: HashSet<_> = present.map(|finding| &finding.fingerprint).collect();
        let first_seen = found
            .iter()
            .flat_map(|one| &one.findings)
            .filter(|finding| seen.insert(&finding.fingerprint));
        let past = Inspection {
            findings: first_seen.cloned().collect(),
            problems: found.iter().flat_map(|one| &one.problems).chain(problems).cloned().collect(),
            may_differ: true,
            imports: Vec::new(),
        };
        Self { past, ..self.clone() }
    }

    /// Whether reading the same files again could add nothing.
    pub(crate) fn is_settled(&self) -> bool {
        self.outside.is_empty() && self.files.values().all(|(stamp, _)| stamp.is_some())
    }

    /// Which lockfiles move together with this one, and whether they can be upgraded.
    pub fn slot_of(&self, lockfile: &str) -> Option<&Slot> {
        self.inventory.slots.get(lockfile)
    }

    /// Imported findings, with the paths that they have in this revision.
    pub fn place(&self, imported: Vec<Finding>) -> Vec<Finding> {
        let routes = self.routes.as_ref().map_or(&[][..], |(routes, _)| routes);
        crate::imported::placed(
            imported,
            &|path| self.files.contains_key(path) || self.inventory.slots.contains_key(path),
            routes,
        )
    }

    /// By file.
    pub(crate) fn imports(&self) -> impl Iterator<Item = (&String, &[String])> {
        self.files.iter().map(|(path, (_, inspection))| (path, &inspection.imports[..]))
    }

    /// Changes with the file.
    pub fn stamp_of(&self, path: &str) -> Option<Stamp> {
        self.files.get(path)?.0
    }

    pub(crate) fn inspections(&self) -> impl Iterator<Item = &Inspection> {
        self.files.values().map(|(_, inspection)| inspection).chain([&self.past])
    }

    /// All but the vulnerable packages and what outside scanners found.
    pub(crate) fn as_scan(&self) -> Scan {
        let upgradable = self
            .inventory
            .slots
            .iter()
            .filter(|(_, slot)| slot.can_upgrade)
            .map(|(path, _)| path.clone())
            .collect();
        let mut scan = Scan {
            files: self.files.len(),
            upgradable,
            codeowners_files: self.codeowners_files.clone(),
            ..self.inventory.as_scan()
        };
        scan.problems.extend(self.routes.iter().flat_map(|(_, problems)| problems).cloned());
        scan.problems.extend_from_slice(&self.listing_problems);
        for inspection in self.inspections() {
            scan.findings.extend_from_slice(&inspection.findings);
            scan.problems.extend_from_slice(&inspection.problems);
        }
        let bundles = places::bundles(self.files.keys());
        for finding in &mut scan.findings {
            if (finding.kind == FindingKind::Code || finding.rule == "generic-secret")
                && bundles.iter().any(|folder| finding.path.starts_with(folder))
            {
                finding.noise = Some(Place::Vendored.reason());
            }
        }
        scan
    }

    /// The same survey always gives the same bytes.
    pub fn encode(&self) -> Vec<u8> {
        let mut packed = ZlibEncoder::new(self.rules.clone().into_bytes(), Compression::fast());
        let written = packed.write_all(&postcard::to_stdvec(self).unwrap_or_default());
        written.and_then(|()| packed.finish()).unwrap_or_default()
    }

    pub(crate) fn decode(stored: &[u8], rules: &str) -> Option<Self> {
        let mut plain = Vec::new();
        ZlibDecoder::new(stored.strip_prefix(rules.as_bytes())?).read_to_end(&mut plain).ok()?;
        postcard::from_bytes(&plain).ok()
    }
}
