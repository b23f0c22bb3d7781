//! What package managers say when they fail.

use nightmend_testenv::EnvError;

use super::{messages, output};

#[test]
fn an_outage_is_a_fault_and_a_conflict_is_the_projects_own() {
    let is_fault =
        |text| matches!(messages().require_success(output(1, text)), Err(EnvError::Fault(_)));
    assert!(is_fault("error: Request failed after 3 retries in 43.9s\n  cause: Failed to fetch"));
    assert!(is_fault("npm error code E503"));
    assert!(!is_fault("error: No solution found when resolving dependencies"));
}
