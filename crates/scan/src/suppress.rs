//! Setting aside what a repository's `nightmend.toml` says is not work.

use std::collections::BTreeMap;

use globset::{GlobBuilder, GlobMatcher};
use nightmend_config::Suppression;
use nightmend_core::text::one_line;
use nightmend_core::{Finding, FindingKind, Problem, Scan, paths};

/// `today` is written as a suppression's `expires` is.
pub(crate) fn apply(scan: &mut Scan, by_file: &BTreeMap<String, Vec<Suppression>>, today: &str) {
    for (file, suppression) in
        by_file.iter().flat_map(|(file, all)| all.iter().map(move |one| (file, one)))
    {
        let wanted = suppression
            .path
            .as_deref()
            .map(|path| path.trim_start_matches("./").trim_end_matches('/'));
        let glob = match wanted
            .map(|path| GlobBuilder::new(path).literal_separator(true).build())
            .transpose()
        {
            Ok(glob) => glob.map(|glob| glob.compile_matcher()),
            Err(error) => {
                scan.problems.push(Problem::unchecked(
                    file,
                    format!(
                        "has a suppression that does not count: {}",
                        one_line(&error.to_string(), 200)
                    ),
                ));
                continue;
            }
        };
        let (folder, reason) = (paths::parent(file), one_line(&suppression.reason, 300));
        for finding in scan
            .findings
            .iter_mut()
            .filter(|finding| covers(suppression, glob.as_ref(), folder, finding))
        {
            match suppression.expires.as_deref() {
                Some(last) if last < today => {
                    let advice =
                        finding.advice.take().map(|advice| advice + " ").unwrap_or_default();
                    finding.advice =
                        Some(format!("{advice}Its suppression in {file} ended on {last}."));
                }
                last => {
                    let until = last.map(|last| format!(" until {last}")).unwrap_or_default();
                    finding.noise = Some(format!("suppressed{until}: {reason}"));
                    finding.justification = suppression.justification;
                }
            }
        }
    }
}

fn covers(
    suppression: &Suppression,
    glob: Option<&GlobMatcher>,
    folder: &str,
    finding: &Finding,
) -> bool {
    let Some(path) = paths::below(folder, &finding.path) else { return false };
    let mut path_and_folders =
        std::iter::successors(Some(path), |path| path.rsplit_once('/').map(|(folder, _)| folder));
    let is_package = |name: &String| {
        finding.package.as_ref().is_some_and(|package| {
            package.ecosystem.normalise(name.trim()).eq_ignore_ascii_case(&package.name)
        })
    };
    finding.kind != FindingKind::Malware
        && !finding.malicious
        && suppression
            .rule
            .as_ref()
            .is_none_or(|rule| finding.names().any(|name| name.eq_ignore_ascii_case(rule.trim())))
        && suppression
            .fingerprint
            .as_ref()
            .is_none_or(|print| finding.fingerprint.as_str().eq_ignore_ascii_case(print.trim()))
        && suppression.package.as_ref().is_none_or(is_package)
        && glob.is_none_or(|glob| path_and_folders.any(|path| glob.is_match(path)))
}
