//! Names the content that is not in the repository itself, and so was not scanned.

use nightmend_core::{EntryKind, FileError, Files, Problem, paths};

/// More LFS files than this are counted, and not named one by one.
const MAX_NAMED: usize = 20;

pub(crate) fn problems(files: &dyn Files) -> Vec<Problem> {
    let listing = files.listing();
    let submodules = listing.iter().filter(|(_, kind)| **kind == EntryKind::Submodule);
    let mut problems: Vec<Problem> = submodules
        .map(|(path, _)| {
            Problem::unread(
                path,
                "is a submodule, and was not scanned; give it as a target of its own",
            )
        })
        .collect();
    let attributes = listing.keys().filter(|path| paths::file_name(path) == ".gitattributes");
    if attributes.into_iter().any(|path| files.text_or_empty(path).contains("filter=lfs")) {
        let pointers: Vec<&String> = listing
            .keys()
            .filter(|path| matches!(files.text(path), Err(FileError::LfsPointer)))
            .collect();
        let named = pointers.iter().take(MAX_NAMED);
        problems.extend(
            named.map(|path| Problem::unchecked(path, "is stored in Git LFS, and was not scanned")),
        );
        if let Some(more) = pointers.len().checked_sub(MAX_NAMED).filter(|more| *more > 0) {
            problems.push(Problem::unchecked(
                "",
                format!("{more} more files are stored in Git LFS, and were not scanned"),
            ));
        }
    }
    problems
}
