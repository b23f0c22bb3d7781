//! Whether a vulnerable package is imported at all. It only breaks ties, so a good guess will do.

use std::collections::BTreeSet;

use nightmend_core::finding::Finding;
use nightmend_core::package::{Ecosystem, PackageVersion};

/// The modules whose names cannot be had from their distributions'.
const MODULES: [(&str, &str); 14] = [
    ("pillow", "pil"),
    ("beautifulsoup4", "bs4"),
    ("scikit-learn", "sklearn"),
    ("scikit-image", "skimage"),
    ("opencv-python", "cv2"),
    ("protobuf", "google"),
    ("grpcio", "grpc"),
    ("pycryptodome", "crypto"),
    ("pycrypto", "crypto"),
    ("djangorestframework", "rest_framework"),
    ("gitpython", "git"),
    ("dnspython", "dns"),
    ("attrs", "attr"),
    ("mysqlclient", "mysqldb"),
];

/// `imported` has, for each file, its path and the packages that it names.
pub(crate) fn mark_used<'a>(
    findings: &mut [Finding],
    imported: impl Iterator<Item = (&'a String, &'a [String])>,
) {
    if findings.iter().all(|finding| finding.package.is_none()) {
        return;
    }
    let files =
        imported.filter(|(_, packages)| !packages.is_empty()).filter_map(|(path, packages)| {
            Some((nightmend_ecosystems::ecosystem_of_source(path)?, packages))
        });
    let names: BTreeSet<(Ecosystem, &str)> = files
        .flat_map(|(ecosystem, packages)| {
            packages.iter().map(move |name| (ecosystem, name.as_str()))
        })
        .collect();
    for finding in findings {
        finding.in_use = finding.package.as_ref().and_then(|package| is_used(package, &names));
    }
}

fn is_used(
    PackageVersion { ecosystem, name, .. }: &PackageVersion,
    names: &BTreeSet<(Ecosystem, &str)>,
) -> Option<bool> {
    let has = |name: &str| names.contains(&(*ecosystem, name));
    match ecosystem.as_str() {
        "npm" => Some(has(name)),
        "Go" if name == "stdlib" => Some(true),
        "Go" => Some(
            has(name)
                || names.iter().any(|(_, path)| {
                    path.strip_prefix(name.as_str()).is_some_and(|rest| rest.starts_with('/'))
                }),
        ),
        "PyPI" => {
            let bare = name
                .trim_start_matches("python-")
                .trim_end_matches("-python")
                .trim_end_matches("-binary");
            let guesses = [bare.replace('-', "_"), bare.trim_start_matches("py").to_owned()];
            Some(
                guesses.iter().any(|guess| has(guess))
                    || MODULES
                        .iter()
                        .any(|(distribution, module)| distribution == name && has(module)),
            )
        }
        _ => None,
    }
}
