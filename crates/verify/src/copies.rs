//! Keeps what a repository vendors or bundles in step with its lockfile.

use std::collections::BTreeSet;
use std::sync::PoisonError;

use nightmend_core::text::first_few;
use nightmend_core::{Edits, Files, Move, paths};
use nightmend_ecosystems::{CopyKind, Generated};

use crate::{BaseProject, Result, Revision, blocked};

/// What a candidate lacks to be in step.
#[derive(Default)]
pub struct Renewal {
    pub written: Edits,
    pub removed: Vec<String>,
}

impl BaseProject<'_> {
    async fn generate(&self, revision: &Revision) -> Result<Result<Generated, String>> {
        let last = || self.last_generated.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, known)) = last().as_ref().filter(|(tree, _)| *tree == revision.tree.id) {
            return Ok(known.clone());
        }
        let env = self.env(&revision.tree).await?;
        self.toolchains()
            .await?
            .iter()
            .flatten()
            .take(1)
            .for_each(|toolchain| env.adopt(toolchain));
        let generated = blocked(self.support().generate(&env).await)?;
        *last() = Some((revision.tree.id.clone(), generated.clone()));
        Ok(generated)
    }

    /// What a candidate does to its locked packages.
    pub fn moves(&self, candidate: &Revision) -> Vec<Move> {
        let lockfiles = self.project.lockfiles.iter().map(String::as_str);
        crate::moves::moves(&self.base, candidate, &Vec::from_iter(lockfiles))
    }

    /// Why the repository would be out of step after this patch, if it would.
    pub(crate) async fn stale_copies(&self, candidate: &Revision) -> Result<Option<String>> {
        if let Some(cause) = self.returning_package(candidate).await? {
            return Ok(Some(cause));
        }
        if self.support().copies() == CopyKind::CheckedOnInstall {
            return Ok(None);
        }
        Ok(match self.renewal(candidate).await? {
            Ok(Renewal { written, removed }) => {
                let stale = first_few(written.keys().chain(&removed), 3);
                (!stale.is_empty()).then(|| format!("generating again would change {stale}"))
            }
            Err(cause) => Some(cause),
        })
    }

    /// A flawed package that the lockfile no longer names, and that the build still takes.
    async fn returning_package(&self, candidate: &Revision) -> Result<Option<String>> {
        let mut dropped = self.moves(candidate);
        dropped.retain(|moved| moved.clears && moved.to.is_empty());
        if dropped.is_empty() || !self.support().builds_dropped_packages() {
            return Ok(None);
        }
        let env = self.env(&candidate.tree).await?;
        let outcome = blocked(self.support().returning_package(&env, &dropped).await)?;
        Ok(outcome.unwrap_or_else(|cause| {
            Some(format!("{} may still be needed: {cause}", dropped[0].package))
        }))
    }

    /// The error names a file that cannot follow the candidate's packages.
    pub async fn renewal(&self, candidate: &Revision) -> Result<Result<Renewal, String>> {
        let (project, base, moves) = (&self.project, &*self.base.tree, self.moves(candidate));
        if let Some(file) = moves
            .iter()
            .find_map(|moved| self.support().stale_copy(&*candidate.tree, project, moved))
        {
            return Ok(Err(format!("{file}, and must move with it")));
        }
        let places = if moves.is_empty() {
            Vec::new()
        } else {
            self.support().generated_paths(base, project)
        };
        if places.is_empty() {
            return Ok(Ok(Renewal::default()));
        }
        let is_generated = |path: &&String| places.iter().any(|place| is_within(place, path));
        let all = base.listing().keys().chain(candidate.tree.listing().keys()).filter(is_generated);
        let touched =
            BTreeSet::from_iter(all.filter(|path| base.stamp(path) != candidate.tree.stamp(path)));
        let holders = self.support().bundles_with(base, project, &moves);
        let before = self.generated.get_or_try_init(|| self.generate(&self.base)).await?;
        let both = match before {
            Ok(before) => self.generate(candidate).await?.map(|after| (before, after)),
            Err(cause) => Err(cause.clone()),
        };
        let is_vendored = self.support().copies() != CopyKind::Bundled;
        let (before, after) = match both {
            Ok(both) => both,
            Err(_) if !is_vendored && holders.is_empty() && touched.is_empty() => {
                return Ok(Ok(Renewal::default()));
            }
            Err(cause) => {
                let files =
                    if holders.is_empty() { first_few(&places, 2) } else { first_few(holders, 2) };
                return Ok(Err(format!(
                    "{files} would keep the old code, and cannot be made again: {cause}"
                )));
            }
        };
        if let Some(bundle) = holders.iter().find(|bundle| !after.contains_key(*bundle)) {
            return Ok(Err(format!(
                "{bundle} would keep the old code, and no script of the project writes it"
            )));
        }
        let differs = |tree: &dyn Files, (path, content): (&String, &Vec<u8>)| {
            tree.bytes(path).ok().as_ref() != Some(content)
        };
        // One that is built only for releases, and has no moved package in it, is left for the next.
        let is_current = |unit: &String| {
            is_vendored
                || !holders.is_empty()
                || before.get(unit).into_iter().flatten().all(|file| !differs(base, file))
        };
        let is_committed =
            |unit: &String| is_vendored || base.has(unit) || !before.contains_key(unit);
        let moved = before.keys().chain(after.keys()).filter(|unit| {
            before.get(*unit) != after.get(*unit) && is_committed(unit) && is_current(unit)
        });
        let unit_of = |path: &'_ String| {
            let units = before.keys().chain(after.keys());
            units.into_iter().find(|unit| is_within(unit, path)).unwrap_or(path).clone()
        };
        let units = BTreeSet::from_iter(moved.cloned().chain(touched.into_iter().map(unit_of)));
        let mut renewal = Renewal::default();
        for unit in &units {
            let fresh = after.get(unit).cloned().unwrap_or_default();
            let present = candidate.tree.listing().range(unit.clone()..).map(|(path, _)| path);
            let present = present
                .take_while(|path| path.starts_with(unit))
                .filter(|path| is_within(unit, path));
            renewal.removed.extend(present.filter(|path| !fresh.contains_key(*path)).cloned());
            renewal.written.extend(
                fresh
                    .into_iter()
                    .filter(|(path, content)| differs(&*candidate.tree, (path, content))),
            );
        }
        Ok(Ok(renewal))
    }
}

pub fn is_within(place: &str, path: &str) -> bool {
    place == path || paths::below(place, path).is_some()
}
