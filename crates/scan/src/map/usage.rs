//! Whether a vulnerable package is imported at all. It only breaks ties, so a good guess will do.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::{Ecosystem, Finding};
use nightmend_packages::Readers;

/// `imported` has, for each file, its path and the packages that it names.
pub(crate) fn mark_used<'a>(
    readers: Readers,
    findings: &mut [Finding],
    imported: impl Iterator<Item = (&'a String, &'a [String])>,
) {
    if findings.iter().all(|finding| finding.package.is_none()) {
        return;
    }
    let mut modules = BTreeMap::<Ecosystem, BTreeSet<&str>>::new();
    for (path, names) in imported.filter(|(_, names)| !names.is_empty()) {
        let Some(reader) = readers.of_source(path) else { continue };
        modules.entry(reader.ecosystem()).or_default().extend(names.iter().map(String::as_str));
    }
    for finding in findings {
        finding.in_use = finding.package.as_ref().and_then(|package| {
            let modules = modules.entry(package.ecosystem).or_default();
            readers.of(package.ecosystem).is_imported(&package.name, modules)
        });
    }
}
