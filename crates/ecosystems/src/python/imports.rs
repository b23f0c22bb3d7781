//! Guessing a distribution's modules from its name.

use std::collections::BTreeSet;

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

pub(super) fn is_imported(name: &str, modules: &BTreeSet<&str>) -> bool {
    let bare =
        name.trim_start_matches("python-").trim_end_matches("-python").trim_end_matches("-binary");
    let known =
        MODULES.iter().filter(|(distribution, _)| *distribution == name).map(|(_, module)| *module);
    [&*bare.replace('-', "_"), bare.trim_start_matches("py")]
        .into_iter()
        .chain(known)
        .any(|guess| modules.contains(guess))
}
