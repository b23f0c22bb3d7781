//! Keeps text from advisories, repositories and people from acting on a forge.

use nightmend_core::text::one_line;

/// Invisible, and enough to stop a forge from seeing a mention or a reference.
const BREAK: char = '\u{200B}';

/// For titles and commit messages, which have no markup to escape into.
pub(crate) fn plain(text: &str, limit: usize) -> String {
    const BEFORE_A_NUMBER: [&str; 6] = ["#", "!", "gh-", "/issues/", "/pull/", "/pulls/"];
    // A bracket could say `[skip ci]`, and so keep the forge's own checks from running.
    const BEFORE_A_WORD: [&str; 3] = ["@", "[", "skip-checks"];
    let mut out = String::new();
    for c in one_line(text, limit).chars() {
        let ends = |tail: &str| {
            out.get(out.len().saturating_sub(tail.len())..)
                .is_some_and(|end| end.eq_ignore_ascii_case(tail))
        };
        if (c.is_ascii_digit() && BEFORE_A_NUMBER.into_iter().any(ends))
            || BEFORE_A_WORD.into_iter().any(ends)
        {
            out.push(BREAK);
        }
        out.push(c);
    }
    out
}

/// A code span, in which Markdown, HTML, links and mentions are all only text.
/// A squashed merge makes a body into a commit message, so it must be harmless there too.
pub(crate) fn code(text: &str, limit: usize) -> String {
    match plain(text, limit).replace('`', "'").trim() {
        "" => String::new(),
        text => format!("`{text}`"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_foreign_text_stays_live() {
        let hostile = "`\n\n<img src=x> @admin Fixes #1, closes GH-2 and https://h.example/o/r/issues/3 [skip ci]";
        let (span, title) = (code(hostile, 200), plain(hostile, 200));
        assert!(
            span.starts_with('`') && span.ends_with('`') && span.matches(['`', '\n']).count() == 2,
            "{span}"
        );
        for live in ["#1", "GH-2", "issues/3", "@admin", "[skip ci]"] {
            assert!(!span.contains(live) && !title.contains(live), "{live}");
        }
    }
}
