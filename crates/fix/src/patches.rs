//! Stored patches hold stand-ins for the secrets of their base, which only that base can undo.

use nightmend_core::ids::TreeId;
use nightmend_core::text::Text;
use nightmend_git::{GitError, Mirror};
use nightmend_scan::Veil;

/// The tree that `base` becomes under a patch, with its secrets put back. It blocks.
pub fn apply_patch(mirror: &Mirror, base: &TreeId, patch: &[u8]) -> Result<TreeId, GitError> {
    match Text::decode(patch).map(|text| text.content) {
        Ok(text) if Veil::may_be_in(&text) => {
            let veil = Veil::over_all(&mirror.tree(base)?);
            mirror.apply(base, veil.reveal(&text).as_bytes())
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
    let patch = mirror.diff(revision, base)?;
    let hidden = Veil::over_all(&mirror.tree(revision)?).hide_in_patch(&patch.text);
    let gone = Veil::over(&mirror.tree(base)?, patch.files.iter().map(|file| &file.path));
    Ok(if gone.hide(&hidden) == hidden { gone.hide_in_patch(&hidden) } else { String::new() })
}
