//! Stored patches hold stand-ins for the secrets of their base, which only that base can undo.

use nightmend_core::text::Text;
use nightmend_core::{Edits, FileError, Files, Gate, TreeId};
use nightmend_git::{DECODED_MARK, GitError, Mirror, Tree};
use nightmend_scan::Redaction;

const BINARY: &str = "GIT binary patch\n";

/// The patch between two trees, with a stand-in for each of the redaction's secrets. It blocks.
pub(crate) fn masked_patch(
    mirror: &Mirror,
    trees: [&Tree; 2],
    redaction: &Redaction,
) -> Result<String, GitError> {
    let patch = mirror.diff(&trees[0].id, &trees[1].id)?;
    let mut masked = String::new();
    for (file, section) in patch.files.iter().zip(patch.sections()) {
        let texts = trees.map(|tree| tree.text(&file.path));
        let has_secret = |text: &Text| !redaction.within(&text.content).is_empty();
        if texts.iter().any(|text| !matches!(text, Ok(_) | Err(FileError::Missing))) {
            // Nothing can be masked in what is not text, and `scope` fails such a patch anyway.
            let is_header = |line: &&str| *line != BINARY && !line.starts_with("--- ");
            masked.extend(section.split_inclusive('\n').take_while(is_header));
            masked += &format!("Binary files a/{0} and b/{0} differ\n", file.path.escape_debug());
        } else if section.contains(&format!("\n{BINARY}")) && texts.iter().flatten().any(has_secret)
        {
            masked += &decoded_section(mirror, trees, &file.path, redaction)?;
        } else {
            masked += section;
        }
    }
    Ok(redaction.hide_in_patch(&masked))
}

/// A file that is not UTF-8 would be packed whole, secrets and all. Its text is compared instead.
fn decoded_section(
    mirror: &Mirror,
    trees: [&Tree; 2],
    path: &str,
    redaction: &Redaction,
) -> Result<String, GitError> {
    let [old, new] = trees.map(|tree| match tree.text(path) {
        Ok(text) => {
            mirror.edit(&trees[0].id, &Edits::from([(path.to_owned(), text.content.into())]))
        }
        Err(_) if tree.id == trees[0].id => Ok(tree.id.clone()),
        Err(_) => mirror.remove(&trees[0].id, &[path]),
    });
    let section = redaction.hide(&mirror.diff(&old?, &new?)?.text);
    let marked = |line: &str| match line.strip_prefix("@@ ").and_then(|rest| rest.split_once(" @@"))
    {
        Some((place, _)) => format!("@@ {place} @@ {DECODED_MARK}\n"),
        None => line.to_owned(),
    };
    Ok(section.split_inclusive('\n').map(marked).collect())
}

/// The tree that `base` becomes under a patch, with its secrets put back. It blocks.
pub fn apply_patch(mirror: &Mirror, base: &TreeId, patch: &[u8]) -> Result<TreeId, GitError> {
    match Text::decode(patch).map(|text| text.content) {
        Ok(text) if Redaction::may_be_in(&text) => {
            let redaction = Redaction::behind(&text, &mirror.tree(base)?);
            mirror.apply(base, redaction.reveal(&text).as_bytes())
        }
        _ => mirror.apply(base, patch),
    }
}

/// The patch that takes `revision` back to `base`. It is empty, and so never applies, if that
/// would put a secret back. It blocks.
pub fn reverse_patch(
    mirror: &Mirror,
    base: &TreeId,
    revision: &TreeId,
) -> Result<String, GitError> {
    let (old, new) = (mirror.tree(revision)?, mirror.tree(base)?);
    let paths = mirror.diff(revision, base)?.files.into_iter().map(|file| file.path);
    let kept = Redaction::over_all(&old);
    let gone = Redaction::over(&new, paths).beyond(&kept);
    if gone.is_empty() { masked_patch(mirror, [&old, &new], &kept) } else { Ok(String::new()) }
}

/// A failing test may print any line of the repository.
pub(crate) fn masked_gate(gate: Gate, redaction: &Redaction) -> Gate {
    Gate { detail: redaction.mask(&gate.detail), log: redaction.mask(&gate.log), ..gate }
}
