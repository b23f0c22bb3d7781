//! Whether a finding is really gone, and not merely moved or out of the scanner's sight.

use std::collections::HashSet;

use nightmend_core::{Finding, Hides, Problem, Scan};
use nightmend_scan::Language;

use crate::revision::Revision;

/// The base's findings that the candidate really lacks.
pub fn cleared<'a>(base: &'a Revision, candidate: &Revision) -> Vec<&'a Finding> {
    let staying: HashSet<_> =
        candidate.scan.findings.iter().map(|finding| &finding.fingerprint).collect();
    // Looked up first, since most findings stay and an objection to each would be slow.
    let gone = base.scan.findings.iter().filter(|one| !staying.contains(&one.fingerprint));
    gone.filter(|finding| objection(finding, &base.scan, &candidate.scan).is_none()).collect()
}

/// Why a base's finding cannot be called gone, if it cannot.
pub(crate) fn objection(finding: &Finding, old: &Scan, new: &Scan) -> Option<String> {
    if let Some(scanner) = finding.scanner.as_ref().filter(|scanner| !new.outside.contains(scanner))
    {
        return Some(format!(
            "{scanner} gave no result, so {} may still be there",
            finding.label()
        ));
    }
    let Some(name) = finding.package_name() else { return objection_in_source(finding, old, new) };
    let mut same_flaw = new.findings.iter().filter(|other| other.same_flaw(finding));
    let mut here = same_flaw.clone().filter(|other| other.path == finding.path);
    if let Some(still) = here.next().filter(|_| !is_one_copy_fixed(finding, old, new)) {
        return Some(format!("{} is still there", still.label()));
    }
    if let Some(moved) =
        same_flaw.find(|other| !old.findings.iter().any(|known| known.same_flaw_and_file(other)))
    {
        return Some(format!("{} has only moved to {}", finding.label(), moved.path));
    }
    if new.has_unpinned(finding)
        || new.unpinned.iter().any(|one| one.name == name && !old.unpinned.contains(one))
    {
        return Some(format!("{name} is no longer pinned, which fixes nothing"));
    }
    let is_about_it = |problem: &Problem| matches!(problem.hides, Hides::Package(_));
    let mut hiding = new.problems.iter().filter(|problem| problem.could_hide(finding));
    hiding.find(|problem| is_about_it(problem) || !old.problems.contains(problem)).map(describe)
}

/// Whether a copy of the package has reached a safe version, while the others stayed where they were.
fn is_one_copy_fixed(finding: &Finding, old: &Scan, new: &Scan) -> bool {
    let [before, after] = [old, new].map(|scan| {
        Vec::from_iter(scan.findings.iter().filter(|other| other.same_flaw_and_file(finding)))
    });
    let stayed = |copy: &&Finding| {
        copy.fingerprint != finding.fingerprint
            && before.iter().any(|old| old.package == copy.package)
    };
    let mut copies = new.packages.iter().filter(|locked| {
        locked.path == finding.path && Some(&*locked.package.name) == finding.package_name()
    });
    after.iter().all(stayed)
        && copies
            .any(|locked| after.iter().all(|copy| copy.package.as_ref() != Some(&locked.package)))
}

/// A flaw that is reworded or moved has another fingerprint, so no new one of its rule may appear.
fn objection_in_source(finding: &Finding, old: &Scan, new: &Scan) -> Option<String> {
    let mut same_flaw = new.findings.iter().filter(|other| other.same_flaw(finding));
    if let Some(still) = same_flaw.clone().find(|other| other.fingerprint == finding.fingerprint) {
        return Some(format!("{} is still there", still.label()));
    }
    if let Some(moved) = same_flaw
        .find(|other| !old.findings.iter().any(|known| known.fingerprint == other.fingerprint))
    {
        return Some(format!("{} has only moved to {}", finding.label(), moved.place()));
    }
    let could_hide_it = |problem: &&Problem| {
        !problem.path.is_empty()
            && (problem.path == finding.path || Language::of_file(&problem.path, b"").is_some())
    };
    new.problems
        .iter()
        .filter(could_hide_it)
        .find(|problem| !old.problems.contains(problem))
        .map(describe)
}

pub(crate) fn describe(problem: &Problem) -> String {
    format!("{} {}", problem.path, problem.message)
}

#[cfg(test)]
mod tests {
    use nightmend_core::FindingKind;

    use super::*;

    #[test]
    fn a_finding_that_is_moved_or_hidden_is_not_gone() {
        let flaw = |path| Finding::new(FindingKind::Code, "rule", path, "");
        let scan = |findings, problems| Scan { findings, problems, ..Scan::default() };
        let old = scan(vec![flaw("a.py")], vec![]);
        let why = |new| objection(&old.findings[0], &old, &new).unwrap_or_default();
        assert_eq!(why(Scan::default()), "");
        assert_eq!(why(old.clone()), "rule in a.py:1 is still there");
        assert_eq!(
            why(scan(vec![flaw("b.py")], vec![])),
            "rule in a.py:1 has only moved to b.py:1"
        );
        assert_eq!(
            why(scan(vec![], vec![Problem::unread("b.py", "is too large")])),
            "b.py is too large"
        );
        let reported = Finding { scanner: Some("other".to_owned()), ..flaw("a.py") };
        assert!(objection(&reported, &old, &Scan::default()).unwrap().contains("gave no result"));
    }
}
