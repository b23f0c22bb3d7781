//! Where an imported finding is in the repository.

use nightmend_core::{Ecosystem, Evidence, Finding};

use super::fingerprint;
use crate::map::{Route, serving};
use crate::{malicious, places};

const MAX_HANDLERS: usize = 4;

/// The file that a path from another machine means: its longest ending that the repository has.
fn locate(path: &str, has: &dyn Fn(&str) -> bool) -> Option<String> {
    let path = path.replace('\\', "/");
    let mut endings = std::iter::successors(Some(path.as_str()), |rest| {
        rest.split_once('/').map(|(_, rest)| rest)
    });
    // What is installed is not the repository's own file of that name.
    let is_installed = |ending: &&str| {
        path[..path.len() - ending.len()]
            .split('/')
            .any(|part| part == "vendor" || Ecosystem::is_install_folder(part))
    };
    endings.find(|ending| has(ending)).filter(|ending| !is_installed(ending)).map(str::to_owned)
}

/// Gives each finding the repository's own path, or the handler of its URL, where it has one.
pub(crate) fn placed(
    mut findings: Vec<Finding>,
    has: &dyn Fn(&str) -> bool,
    routes: &[Route],
) -> Vec<Finding> {
    for finding in &mut findings {
        // A report may have been stored before malware was told apart.
        malicious::mark(finding);
        let Some(origin) = &mut finding.imported else { continue };
        if origin.evidence == Evidence::Web {
            origin.handlers = serving(routes, &finding.path)
                .iter()
                .take(MAX_HANDLERS)
                .map(|route| route.handler.clone())
                .collect();
            origin.handlers.dedup();
        } else if origin.evidence != Evidence::Host
            && let Some(path) = locate(&finding.path, has)
        {
            let place = if origin.evidence == Evidence::Dependency {
                places::of_lockfile(&path)
            } else {
                places::of_path(&path)
            };
            let place = place.filter(|_| !finding.malicious);
            finding.noise = finding.noise.take().or(place.map(places::Place::reason));
            (origin.in_repository, finding.path) = (true, path);
        }
    }
    fingerprint(&mut findings);
    findings
}

#[cfg(test)]
mod tests {
    use super::locate;

    #[test]
    fn a_path_from_another_machine_finds_its_file() {
        let has = |path: &str| ["package.json", "web/package.json", "app/views.py"].contains(&path);
        for (given, found) in [
            ("/home/runner/work/shop/shop/app/views.py", Some("app/views.py")),
            ("C:\\agent\\_work\\1\\s\\web\\package.json", Some("web/package.json")),
            ("./package.json", Some("package.json")),
            ("/srv/node_modules/left-pad/package.json", None),
            ("/usr/lib/views.py", None),
        ] {
            assert_eq!(locate(given, &has).as_deref(), found, "{given}");
        }
    }
}
