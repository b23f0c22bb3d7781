//! The fixer that applies a user's own ast-grep rules, and the proof that they have nothing left to do.

use nightmend_core::text::count;
use nightmend_core::{Edits, Files, Gate, GateName};
use nightmend_scan::syntax::Rewritten;
use nightmend_scan::{Language, Rewrites};

use crate::gates::scope::{Change, is_own_source};
use crate::{Result, Revision, Tools, VerifyError};

/// Of the repository's own source, less its tests. The inner error names a file that could not be done.
pub async fn rewrite(
    tools: Tools<'_>,
    base: &Revision,
    rules: &str,
) -> Result<Result<Edits, String>> {
    let (rules, mut edits) = (Rewrites::read(rules).map_err(VerifyError::Invalid)?, Edits::new());
    for path in base.tree.listing().keys().filter(|path| base.tree.has(path) && is_own_source(path))
    {
        let done = match in_file(tools, base, path, &rules).await? {
            Ok(done) if done.matches == 0 => continue,
            Ok(done) => done,
            Err(cause) => return Ok(Err(cause)),
        };
        let Ok(text) = base.tree.text(path) else { continue };
        if text.encode_unix(&text.unix()) != text.encode(&text.content) {
            return Ok(Err(format!("{path} has mixed line endings, which the rule would change")));
        }
        edits.insert(path.clone(), text.encode_unix(&done.source));
    }
    Ok(Ok(edits))
}

async fn in_file(
    tools: Tools<'_>,
    revision: &Revision,
    path: &str,
    rules: &Rewrites,
) -> Result<Result<Rewritten, String>> {
    let applying =
        Language::of_file(path, b"").map(|language| (language, rules.for_file(path, language)));
    let Some((language, rules)) = applying.filter(|(_, rules)| !rules.is_empty()) else {
        return Ok(Ok(Rewritten::default()));
    };
    let done = match revision.tree.text(path).map(|text| text.unix()) {
        Ok(source) => {
            tools.parse(move |inspector| inspector.rewrite(language, rules, &source)).await?
        }
        Err(error) => Err(error.to_string()),
    };
    Ok(done.map_err(|cause| format!("{path} {cause}")))
}

/// `resolved`, for a change that claims no finding: the rules matched in the changed files, and no longer do.
pub(crate) async fn resolved(tools: Tools<'_>, change: &Change<'_>, rules: &str) -> Result<Gate> {
    let (gate, rules, mut matches) =
        (GateName::Resolved, Rewrites::read(rules).map_err(VerifyError::Invalid)?, [0, 0]);
    for file in change.files {
        for (sum, revision) in matches.iter_mut().zip([change.base, change.candidate]) {
            match in_file(tools, revision, &file.path, &rules).await? {
                Ok(done) => *sum += done.matches,
                Err(cause) => return Ok(gate.unverifiable(cause)),
            }
        }
    }
    Ok(match matches {
        [0, _] => gate.failed("the campaign's rule matches nothing in the changed files"),
        [before, 0] => gate.passed(format!(
            "the campaign's rule matched in {}, and now in none",
            count(before, "place")
        )),
        [_, after] => {
            gate.failed(format!("the campaign's rule still matches in {}", count(after, "place")))
        }
    })
}
