//! Requirements files that their names do not give away, and the inputs that they are compiled from.

use nightmend_core::{Files, paths};
use nightmend_packages::pattern;

use super::family::above_requirements;

/// Whether it has pins, and its heading or its place says that they are for pip.
pub(crate) fn is_compiled(files: &dyn Files, path: &str) -> bool {
    let name = paths::file_name(path);
    let is_placed = match path.rsplit_once('.') {
        Some((stem, "txt")) => {
            above_requirements(path).is_some() || files.has(&format!("{stem}.in"))
        }
        Some((_, "lock")) if name.contains("requirements") => true,
        _ => return false,
    };
    let text = files.text_or_empty(path);
    let says_so =
        |line: &str| pattern!(r"^#.*\b(pip-compile|uv pip compile|uv export)\b").is_match(line);
    (is_placed || text.lines().take(10).any(says_so))
        && pattern!(r"(?m)^[\w.-]+(\[.*\])?==\d").is_match(&text)
}

pub(crate) fn is_input(path: &str) -> bool {
    path.ends_with(".in")
        && !["MANIFEST.in", "Makefile.in"].contains(&paths::file_name(path))
        && (paths::file_name(path).contains("requirements") || above_requirements(path).is_some())
}
