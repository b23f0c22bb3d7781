//! Holds what the sandbox really installed against what the candidate locks.

use std::collections::BTreeMap;

use nightmend_core::text::first_few;
use nightmend_core::{Exercised, Gate, GateName, Move, Outcome};
use nightmend_testenv::TestEnv;

use crate::claims::Proposal;
use crate::{BaseProject, Revision};

/// Tests vouch only for the versions that they ran against. Returns whether that was none
/// of the candidate's.
pub(super) fn note(
    of: &BaseProject<'_>,
    gate: &mut Gate,
    env: &TestEnv<'_>,
    proposal: &Proposal<'_>,
) -> bool {
    let Proposal { candidate, changes, .. } = *proposal;
    let (installed, moves) = (env.installed(), of.moves(candidate));
    let same = |a: &str, b: &str| env.runtime.version(a) == env.runtime.version(b);
    let is_locked = |name: &str, version: &str| {
        let mut locked = candidate
            .scan
            .packages
            .iter()
            .filter(|locked| of.project.lockfiles.contains(&locked.path));
        locked.any(|locked| locked.package.name == name && same(&locked.package.version, version))
    };
    let stray = installed.iter().find(|(name, version)| {
        moves.iter().any(|moved| moved.package == *name) && !is_locked(name, version)
    });
    let support = nightmend_ecosystems::of(env.project.ecosystem());
    let may_remain =
        |moved: &&Move| !moved.to.is_empty() || (moved.clears && support.builds_dropped_packages());
    let (tested, untested): (Vec<_>, Vec<_>) = moves.iter().filter(may_remain).partition(|moved| {
        installed.iter().any(|(name, version)| {
            *name == moved.package && moved.to.iter().any(|to| same(to, version))
        })
    });
    let only_dependencies = super::scope::beyond_packages(&of.base, candidate, changes).is_empty();
    // A package that only came along does not vouch for the fix that brought it.
    let has_a_fix = |moves: &[&Move]| moves.iter().any(|moved| moved.clears);
    let unexercised = (tested.is_empty() && !untested.is_empty() && only_dependencies)
        || (has_a_fix(&untested) && !has_a_fix(&tested));
    let untested = first_few(untested.iter().map(|moved| &moved.package), 4);
    if gate.outcome == Outcome::Passed {
        if let Some((name, version)) = stray {
            *gate = GateName::Regression.unverifiable(format!(
                "the tests ran with {name} {version}, which the candidate does not lock"
            ));
        } else if unexercised {
            *gate =
                GateName::Regression.unverifiable(format!("the tests do not install {untested}"));
        } else if !untested.is_empty() {
            gate.detail += &format!("; not installed, so not tested: {untested}");
        }
    }
    unexercised
}

/// For each moved package, whether the build or the tests loaded its new version; and the same of those that clear findings, together.
pub(super) fn loaded(
    of: &BaseProject<'_>,
    env: &TestEnv<'_>,
    candidate: &Revision,
) -> (BTreeMap<String, Exercised>, Option<Exercised>) {
    let mut moves = of.moves(candidate);
    // A flawed copy that merged into another is answered for by that one.
    for moved in moves.iter_mut().filter(|moved| moved.clears && moved.to.is_empty()) {
        let copies = candidate.scan.packages.iter().filter(|locked| {
            locked.package.name == moved.package && of.project.lockfiles.contains(&locked.path)
        });
        moved.to = copies.map(|locked| locked.package.version.clone()).collect();
    }
    let drops_a_flaw = moves.iter().any(|moved| moved.clears && moved.to.is_empty());
    moves.retain(|moved| !moved.to.is_empty());
    let loaded = if moves.is_empty() { None } else { env.loaded() };
    let answer = |moved: &Move| {
        let Some(loaded) = &loaded else { return Exercised::Unknown };
        let is_loaded = |to: &String| {
            loaded.iter().any(|(name, version)| {
                *name == moved.package && env.runtime.version(to) == env.runtime.version(version)
            })
        };
        let copies =
            moved.to.iter().map(|to| if is_loaded(to) { Exercised::Yes } else { Exercised::No });
        copies.reduce(super::exercise::together).unwrap_or_default()
    };
    // Where a raised parent drops the flawed package, the parent is the fix.
    let has_fix = moves.iter().any(|moved| moved.clears);
    let together = moves
        .iter()
        .filter(|moved| moved.clears || !has_fix || (drops_a_flaw && !moved.from.is_empty()))
        .map(answer)
        .reduce(super::exercise::together);
    (moves.iter().map(|moved| (moved.package.clone(), answer(moved))).collect(), together)
}
