//! How much a file counts before any reference is looked at.

use nightmend_core::paths;

const FOREIGN_FOLDERS: &str = "vendor vendored _vendor node_modules bower_components third_party \
    thirdparty third-party external libs dist generated site-packages";

const SIDE_FOLDERS: &str = "test tests __tests__ __mocks__ spec specs e2e testdata testing \
    fixtures mocks examples docs benches benchmarks migrations migrate";

/// The part of each fresh start that goes to the focus, where there is one.
const FOCUS_SHARE: f64 = 0.95;

pub(super) fn is_in(path: &str, focus: &[String]) -> bool {
    focus.iter().any(|focus| {
        let focus = focus.trim_start_matches("./").trim_end_matches('/');
        !matches!(focus, "" | ".") && (path == focus || paths::below(focus, path).is_some())
    })
}

/// 1 for the project's own code. Tests and copied libraries refer to each other a great deal,
/// and would otherwise lead the map.
pub(super) fn of(path: &str, is_focused: bool) -> f64 {
    let name = paths::file_name(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let has_ending = |endings: &str| endings.split(' ').any(|ending| stem.ends_with(ending));
    let folders = || paths::parent(path).split('/');
    let is_under = |names: &str| {
        folders().any(|folder| names.split(' ').any(|name| name.eq_ignore_ascii_case(folder)))
    };
    if is_focused {
        1.0
    } else if is_under(FOREIGN_FOLDERS) || has_ending(".min -min .bundle .pb _pb2 .Designer") {
        0.01
    } else if is_under(SIDE_FOLDERS)
        || folders().any(|folder| {
            folder.starts_with("tests_") || folder.ends_with("_tests") || folder.ends_with("Tests")
        })
        || has_ending("_test _spec .test .spec Test Tests")
        || stem.starts_with("test_")
        || matches!(stem, "test" | "tests" | "conftest")
    {
        0.05
    } else {
        1.0
    }
}

/// Where the random walk starts afresh. The shares add up to 1.
pub(super) fn starts(weights: &[f64], focused: &[bool]) -> Vec<f64> {
    let in_focus = focused.iter().filter(|is_focused| **is_focused).count();
    let shared = if in_focus == 0 { 1.0 } else { 1.0 - FOCUS_SHARE };
    let total: f64 = weights.iter().sum();
    let start = |(weight, is_focused): (&f64, &bool)| {
        shared * weight / total + if *is_focused { FOCUS_SHARE / in_focus as f64 } else { 0.0 }
    };
    weights.iter().zip(focused).map(start).collect()
}
