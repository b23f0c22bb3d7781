//! Who a repository's CODEOWNERS file says owns a path, and should review a change to it.

use std::collections::BTreeSet;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use nightmend_core::files::Files;
use nightmend_core::text::one_line;

/// GitHub takes no more in one request.
const MAX_REVIEWERS: usize = 15;
const MAX_RULES: usize = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// GitHub's: patterns as in `.gitignore`, and the last rule that fits a path wins.
    Glob,
    /// Gitea's: regular expressions, negated by `!`, and every rule that fits counts.
    Regex,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Reviewers {
    pub users: Vec<String>,
    pub teams: Vec<String>,
}

impl Reviewers {
    /// Owners who are named by e-mail address are passed over: no forge takes those.
    pub fn of(files: &dyn Files, paths: &[&str], syntax: Syntax) -> Self {
        let places = match syntax {
            Syntax::Glob => [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"],
            Syntax::Regex => ["CODEOWNERS", "docs/CODEOWNERS", ".gitea/CODEOWNERS"],
        };
        let text = places
            .iter()
            .find(|place| files.has(place))
            .map(|place| files.text_or_empty(place))
            .unwrap_or_default();
        let rules = CodeOwners::new(&text, syntax);
        let owners: BTreeSet<&str> = paths
            .iter()
            .flat_map(|path| rules.of(path))
            .filter_map(|owner| owner.strip_prefix('@'))
            .collect();
        let mut reviewers = Self::default();
        for owner in owners.into_iter().take(MAX_REVIEWERS) {
            match owner.split_once('/') {
                Some((_, team)) => reviewers.teams.push(team.to_owned()),
                None => reviewers.users.push(owner.to_owned()),
            }
        }
        reviewers
    }

    pub fn is_empty(&self) -> bool {
        self.users.is_empty() && self.teams.is_empty()
    }
}

pub struct CodeOwners {
    /// The last of the file first.
    rules: Vec<(Pattern, Vec<String>)>,
    syntax: Syntax,
}

enum Pattern {
    /// With whether it reaches into the folders below. Unlike in `.gitignore`, `docs/*` does not.
    Glob(Gitignore, bool),
    /// With whether it is negated.
    Regex(regex::Regex, bool),
}

impl CodeOwners {
    pub fn new(text: &str, syntax: Syntax) -> Self {
        let rule = |line: &str| {
            let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
            Some((
                Pattern::new(words.next()?, syntax)?,
                words.map(|owner| one_line(owner, 100)).take(MAX_REVIEWERS).collect(),
            ))
        };
        Self { rules: text.lines().rev().filter_map(rule).take(MAX_RULES).collect(), syntax }
    }

    /// As they are written, such as `@org/team`.
    pub fn of(&self, path: &str) -> BTreeSet<&str> {
        let fitting = self.rules.iter().filter(|(pattern, _)| pattern.fits(path));
        fitting
            .take(if self.syntax == Syntax::Glob { 1 } else { usize::MAX })
            .flat_map(|(_, owners)| owners)
            .map(String::as_str)
            .collect()
    }
}

impl Pattern {
    fn new(pattern: &str, syntax: Syntax) -> Option<Self> {
        if syntax == Syntax::Glob {
            return Some(Self::Glob(
                GitignoreBuilder::new("").add_line(None, pattern).ok()?.build().ok()?,
                !pattern.ends_with("/*"),
            ));
        }
        let bare = pattern.strip_prefix('!').unwrap_or(pattern).replace(r"\\", r"\");
        Some(Self::Regex(
            regex::RegexBuilder::new(&format!("^{bare}$")).size_limit(1 << 18).build().ok()?,
            pattern.starts_with('!'),
        ))
    }

    fn fits(&self, path: &str) -> bool {
        match self {
            Self::Glob(rule, true) => {
                rule.matched_path_or_any_parents(path.trim_start_matches('/'), false).is_ignore()
            }
            Self::Glob(rule, false) => rule.matched(path, false).is_ignore(),
            Self::Regex(rule, is_negated) => rule.is_match(path) != *is_negated,
        }
    }
}

#[cfg(test)]
mod tests {
    use nightmend_core::files::MemoryFiles;

    use super::*;

    fn owners(text: &str, path: &str, syntax: Syntax) -> String {
        let Reviewers { users, teams } =
            Reviewers::of(&MemoryFiles::new([("CODEOWNERS", text)]), &[path], syntax);
        format!("{}|{}", users.join(" "), teams.join(" "))
    }

    #[test]
    fn each_forge_reads_the_file_its_own_way() {
        let text = "\u{FEFF}* @all\r\n\r\n# @nobody\r\n/web/ @org/front a@b.example # @nobody\r\ndocs/* @writer\r\n*.lock\r\n";
        for (path, expected) in [
            ("a.txt", "all|"),
            ("web/x/a.json", "|front"),
            ("docs/a", "writer|"),
            ("docs/x/a", "all|"),
            ("web/uv.lock", "|"),
        ] {
            assert_eq!(owners(text, path, Syntax::Glob), expected, "{path}");
        }
        assert_eq!(
            owners(".* @all\n.*\\\\.txt @text\n!web/.* @back\n( @broken", "a.txt", Syntax::Regex),
            "all back text|"
        );
    }
}
