//! Finds where a file's hunks fit, and makes their changes.

use nightmend_core::diff::Hunk;

/// The error is the number of the first hunk that fits nowhere.
pub(super) fn apply(content: &[u8], hunks: &[Hunk<'_>]) -> Result<Vec<u8>, usize> {
    let lines = Vec::from_iter(content.split_inclusive(|byte| *byte == b'\n'));
    let is_crlf = lines.first().is_some_and(|line| line.ends_with(b"\r\n"));
    // A checkout, a mailer or an editor may have changed the line endings of the file or the patch.
    let as_the_file_ends = |line: &&[u8]| match line.strip_suffix(b"\n") {
        Some(bare) => {
            let bare = bare.strip_suffix(b"\r").unwrap_or(bare);
            [bare, if is_crlf { b"\r\n" } else { b"\n" }].concat()
        }
        None => line.to_vec(),
    };
    let mut changes = Vec::<(usize, usize, Vec<u8>)>::new();
    for (number, hunk) in hunks.iter().enumerate() {
        let (before, after) = (hunk.before(), hunk.after());
        let find = |before: &[&[u8]]| {
            place(hunk, before.len(), lines.len(), |at| {
                let end = at + before.len();
                lines.get(at..end) == Some(before)
                    && changes.iter().all(|(start, stop, _)| end <= *start || *stop <= at)
            })
        };
        let (at, after) = match find(&before) {
            Some(at) => (at, after.concat()),
            None => {
                let before = Vec::from_iter(before.iter().map(as_the_file_ends));
                let at = find(&Vec::from_iter(before.iter().map(Vec::as_slice)));
                (at.ok_or(number + 1)?, after.iter().flat_map(as_the_file_ends).collect())
            }
        };
        changes.push((at, at + before.len(), after));
    }
    changes.sort_by_key(|(start, end, _)| (*start, *end));
    let (mut patched, mut done) = (Vec::new(), 0);
    for (start, end, after) in changes {
        patched.extend(lines[done..start].concat());
        patched.extend(after);
        done = end;
    }
    patched.extend(lines[done..].concat());
    Ok(patched)
}

/// Where the hunk says, or else the nearest place. As in git, one from the top of a file stays
/// there, and one that no context follows must be at the end.
fn place(
    hunk: &Hunk<'_>,
    old: usize,
    length: usize,
    fits: impl Fn(usize) -> bool,
) -> Option<usize> {
    let last = length.checked_sub(old)?;
    let start = (hunk.old_start as usize).saturating_sub(old.min(1));
    if start == 0 {
        return Some(0).filter(|top| fits(*top));
    } else if hunk.lines.last().is_none_or(|line| line.sign != ' ') {
        return [start, last].into_iter().find(|at| fits(*at));
    }
    let start = start.min(last);
    let around = (0..=last).flat_map(|away| [Some(start + away), start.checked_sub(away)]);
    around.flatten().find(|at| fits(*at))
}
