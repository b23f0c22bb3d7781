//! The approval package: four files, named and shaped as FastFix's, sealed by a manifest.

use nightmend_core::manifest::{self, PATCH, REQUEST, SCHEMA_VERSION, VALIDATION};
use nightmend_core::{Candidate, GateName, Outcome, PackageFiles, RunSummary, time};
use serde_json::{Value, json};

/// Builds the package, moves the gates' logs into it, and records its hash in the candidate.
pub fn seal(candidate: &mut Candidate) -> PackageFiles {
    let request_id = uuid::Uuid::new_v4().to_string();
    let checked = &candidate.checked;
    let gate = |name| checked.gates.iter().find(|gate| gate.name == name);
    let passed = |name| gate(name).is_some_and(|gate| gate.outcome == Outcome::Passed);
    let summary = |name| {
        let mut summary =
            json!(gate(name).and_then(|gate| gate.run.clone()).unwrap_or_else(RunSummary::default));
        summary["passed"] = passed(name).into();
        summary
    };
    let unproven = checked.gates.iter().filter(|gate| gate.outcome != Outcome::Passed);
    let repair = candidate.repair.as_deref();
    let risk_notes: Vec<String> = unproven
        .map(|gate| format!("{} {}: {}", gate.name, gate.outcome, gate.detail))
        .chain(candidate.notes.iter().cloned())
        .chain(repair.into_iter().flat_map(|repair| {
            repair.account.risk_notes.iter().map(|note| format!("the model says: {note}"))
        }))
        .collect();
    let (revision, epoch, reopenings) = repair.map_or((1, 1, &[][..]), |repair| {
        (repair.revision, repair.validation_epoch, &repair.reopenings[..])
    });
    let request = json!({
        "request_id": request_id,
        "schema_version": SCHEMA_VERSION,
        "task_id": candidate.id,
        "created_at": time::iso(candidate.created_at),
        "source_head": candidate.base_commit.as_deref().unwrap_or(checked.base.as_str()),
        "candidate_head": checked.revision,
        "patch_sha256": checked.patch_sha256,
        "changed_files": checked.files.iter().map(|file| &file.path).collect::<Vec<_>>(),
        "added_lines": checked.files.iter().map(|file| file.added_lines).sum::<usize>(),
        "deleted_lines": checked.files.iter().map(|file| file.deleted_lines).sum::<usize>(),
        "targeted_tests_passed": passed(GateName::Targeted),
        "regression_tests_passed": passed(GateName::Regression),
        "ruff_passed": passed(GateName::Lint),
        "validation_revision": revision,
        "validation_epoch": epoch,
        "reopen_count": reopenings.len(),
        "sandbox_image_id": checked.toolchain,
        "sandbox_network_mode": "none",
        "risk_notes": risk_notes,
        "status": "pending",
        "base_tree": checked.base,
        "verdict": checked.verdict,
        "reason": checked.reason,
        "findings": checked.findings,
        "left_out": candidate.left_out,
        "made_by": candidate.made_by,
        "exercised": checked.exercised,
    });
    let validation = json!({
        "schema_version": SCHEMA_VERSION,
        "revision": revision,
        "validation_epoch": epoch,
        "reopen_count": reopenings.len(),
        "last_reopen_reason": reopenings.last().map(|last| &last.reason),
        "reopen_history": reopenings,
        "sandbox_image_id": checked.toolchain,
        "sandbox_network_mode": "none",
        "targeted": summary(GateName::Targeted),
        "regression": summary(GateName::Regression),
        "ruff": summary(GateName::Lint),
        "gates": checked.gates,
    });
    let pretty = |value: &Value| serde_json::to_vec_pretty(value).unwrap_or_default();
    let files = [
        (PATCH, checked.diff.clone().into_bytes()),
        (REQUEST, pretty(&request)),
        (VALIDATION, pretty(&validation)),
    ];
    let mut files: PackageFiles = files.map(|(name, content)| (name.to_owned(), content)).into();
    candidate.manifest_sha256 = manifest::seal(&mut files, &request_id);
    candidate.checked.gates.iter_mut().for_each(|gate| gate.log.clear());
    files
}
