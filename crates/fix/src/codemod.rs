//! The codemod fixer: mends each file mechanically, and keeps the files that pass the gates.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::text::{first_few, one_line};
use nightmend_core::{
    Checked, Edits, Exercised, Files, Finding, FindingKind, Fingerprint, LeftOut, Remediation,
    Verdict,
};
use nightmend_scan::has_codemod;
use nightmend_scan::syntax::{CodemodOutcome, CodemodResult};
use nightmend_verify::{Claims, Result, StopAt, Verifier};

use crate::Outcome;

/// The candidate that a finding's codemod belongs to. It becomes a branch's name, which must not
/// point to a secret.
pub fn slot_of(finding: &Finding) -> Option<String> {
    let name = if finding.kind == FindingKind::Secret { "configuration" } else { &finding.rule };
    has_codemod(finding).then(|| format!("mend {name}"))
}

/// One file, mended.
struct Draft<'a> {
    path: &'a str,
    content: Vec<u8>,
    findings: Vec<&'a Finding>,
    summary: String,
    notes: Vec<String>,
}

/// Why each finding stays, and whether that is because its fix broke something.
type Obstacles<'a> = BTreeMap<&'a Fingerprint, (&'a Finding, String, bool)>;

/// A slot's fixes. Tests that pass must not lend their word to fixes that they never run.
pub struct Mended {
    /// It names all that is left out of both.
    pub main: Outcome,
    /// The fixes that no test runs.
    pub unreached: Outcome,
}

impl Mended {
    /// For where there is room for one candidate: the best, with the rest left out.
    pub fn into_one(self) -> Outcome {
        let Self { mut main, unreached } = self;
        if unreached.checked.is_none() {
            return main;
        }
        if main.checked.as_ref().is_none_or(|checked| checked.verdict == Verdict::Failed) {
            return Outcome { left_out: main.left_out, ..unreached };
        }
        main.left_out.extend(unreached.as_left_out());
        main
    }
}

/// `remediations` come most urgent first, and are all of one slot.
pub async fn fix(verifier: &Verifier<'_>, remediations: &[Remediation]) -> Result<Mended> {
    let base = &verifier.base;
    let wanted = remediations.iter().flat_map(|remediation| &remediation.findings);
    let wanted = Vec::from_iter(wanted.filter_map(|fingerprint| {
        base.scan.findings.iter().find(|finding| finding.fingerprint == *fingerprint)
    }));
    let mut obstacles = Obstacles::new();
    let mut main = mend(verifier, remediations, &wanted, &mut obstacles).await?;
    let mut unreached = Outcome::default();
    if let Some(checked) = &main.checked
        && checked.verdict != Verdict::Failed
        && checked.exercised != Exercised::Yes
        && checked.findings.len() > 1
    {
        let mut kept = wanted;
        kept.retain(|finding| checked.findings.contains(&finding.fingerprint));
        let missed = verifier.unreached(&kept).await?;
        let (missed, run): (Vec<&Finding>, Vec<&Finding>) =
            kept.iter().partition(|one| missed.contains(one));
        if !missed.is_empty() && !run.is_empty() {
            let tested = mend(verifier, remediations, &run, &mut obstacles).await?;
            if tested.checked.as_ref().is_some_and(|one| one.verdict == Verdict::Verified) {
                main = tested;
                unreached = mend(verifier, remediations, &missed, &mut obstacles).await?;
            }
        }
    }
    if main.checked.as_ref().is_some_and(Checked::is_unreached) {
        unreached = std::mem::take(&mut main);
    }
    let left_out = remediations.iter().filter_map(|remediation| {
        let (finding, reason, broke) =
            remediation.findings.iter().find_map(|fingerprint| obstacles.get(fingerprint))?;
        Some(LeftOut {
            remediation: remediation.id.clone(),
            package: finding.place(),
            version: String::new(),
            reason: reason.clone(),
            broke: *broke,
        })
    });
    main.left_out = left_out.collect();
    if main.checked.is_none() {
        unreached.left_out.clone_from(&main.left_out);
    }
    Ok(Mended { main, unreached })
}

/// One candidate for as many of these findings as pass together.
async fn mend<'a>(
    verifier: &Verifier<'_>,
    remediations: &[Remediation],
    findings: &[&'a Finding],
    obstacles: &mut Obstacles<'a>,
) -> Result<Outcome> {
    let mut by_file: Vec<(&str, Vec<&Finding>)> = Vec::new();
    for &finding in findings {
        match by_file.iter_mut().find(|(path, _)| *path == finding.path) {
            Some((_, findings)) => findings.push(finding),
            None => by_file.push((&finding.path, vec![finding])),
        }
    }
    let mut drafts = Vec::new();
    for (path, findings) in by_file {
        drafts.extend(draft(verifier, path, findings, obstacles).await?);
    }
    let (checked, kept) = search(verifier, &drafts, obstacles).await?;
    let is_answered = |remediation: &&Remediation| {
        checked
            .iter()
            .flat_map(|checked| &checked.findings)
            .any(|finding| remediation.findings.contains(finding))
    };
    let notes = BTreeSet::from_iter(kept.iter().flat_map(|draft| draft.notes.clone()));
    let summary = kept.first().map_or("", |draft| &draft.summary);
    Ok(Outcome {
        title: format!("{summary} in {}", first_few(kept.iter().map(|draft| draft.path), 2)),
        notes: Vec::from_iter(notes),
        remediations: remediations
            .iter()
            .filter(is_answered)
            .map(|remediation| remediation.id.clone())
            .collect(),
        checked,
        ..Outcome::default()
    })
}

async fn draft<'a>(
    verifier: &Verifier<'_>,
    path: &'a str,
    findings: Vec<&'a Finding>,
    obstacles: &mut Obstacles<'a>,
) -> Result<Option<Draft<'a>>> {
    let Verifier { tools, base, .. } = verifier;
    let Ok(text) = base.tree.text(path) else { return Ok(None) };
    let (name, source, owned) =
        (path.to_owned(), text.unix(), findings.iter().copied().cloned().collect::<Vec<_>>());
    let mended = match text.encode_unix(&source) == text.encode(&text.content) {
        true => {
            tools.parse(move |inspector| inspector.run_codemods(&name, &source, &owned)).await?
        }
        false => Err("has mixed line endings, which a codemod would change".to_owned()),
    };
    let CodemodResult { source, outcomes } = mended.unwrap_or_else(|cause| CodemodResult {
        source: String::new(),
        outcomes: vec![CodemodOutcome::Declined(format!("the file {cause}")); findings.len()],
    });
    let mut draft = Draft {
        path,
        content: text.encode_unix(&source),
        findings: Vec::new(),
        summary: String::new(),
        notes: Vec::new(),
    };
    for (finding, outcome) in findings.into_iter().zip(outcomes) {
        match outcome {
            CodemodOutcome::Done { summary, notes } => {
                draft.findings.push(finding);
                draft.notes.extend(notes.iter().map(|note| one_line(note, 300)));
                draft.summary = summary;
            }
            CodemodOutcome::Declined(why) => {
                _ = obstacles.insert(
                    &finding.fingerprint,
                    (finding, format!("the codemod declined: {}", one_line(&why, 200)), false),
                )
            }
        }
    }
    Ok(Some(draft).filter(|draft| !draft.findings.is_empty()))
}

/// Tries all the files together, and halves any batch that fails.
async fn search<'d, 'a>(
    verifier: &Verifier<'_>,
    drafts: &'d [Draft<'a>],
    obstacles: &mut Obstacles<'a>,
) -> Result<(Option<Checked>, Vec<&'d Draft<'a>>)> {
    let Verifier { tools, base, .. } = verifier;
    let (mut best, mut fallback) = (None::<(Checked, Vec<&Draft>)>, None);
    let (mut pending, mut runs_left) = (vec![drafts], tools.settings.fix.max_test_runs);
    while let Some(batch) = pending.pop() {
        let mut stop = |reason: &str, broke| {
            let findings = batch.iter().flat_map(|draft| &draft.findings);
            obstacles.extend(
                findings
                    .map(|finding| (&finding.fingerprint, (*finding, reason.to_owned(), broke))),
            );
        };
        if batch.is_empty() || runs_left == 0 {
            stop("not tried: the limit of test runs was reached (`fix.max_test_runs`)", false);
            continue;
        }
        runs_left -= 1;
        let chosen: Vec<&Draft> =
            best.iter().flat_map(|(_, kept)| kept).copied().chain(batch).collect();
        let trying =
            format!("trying a codemod in {}", first_few(batch.iter().map(|draft| draft.path), 3));
        tools.journal.say("implementing_fix", &trying).await?;
        let edits: Edits =
            chosen.iter().map(|draft| (draft.path.to_owned(), draft.content.clone())).collect();
        let tree = tools.mirror.edit(&base.tree.id, &edits)?;
        let claimed: Vec<&Finding> =
            chosen.iter().flat_map(|draft| draft.findings.clone()).collect();
        let checked =
            verifier.verify(&tree, &claimed, &Claims::default(), StopAt::AnyFailure).await?;
        if checked.verdict != Verdict::Failed {
            best = Some((checked, chosen));
        } else if batch.len() > 1 {
            let (first, second) = batch.split_at(batch.len() / 2);
            pending.extend([second, first]);
        } else {
            stop(&checked.reason, checked.broke());
            fallback.get_or_insert((checked, chosen));
        }
    }
    Ok(best.or(fallback).map_or((None, Vec::new()), |(checked, kept)| (Some(checked), kept)))
}
