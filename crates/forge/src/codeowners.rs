//! Who a repository's CODEOWNERS file says should review a change.

use std::collections::BTreeSet;

use ignore::gitignore::GitignoreBuilder;
use nightmend_core::files::Files;

/// GitHub takes no more in one request.
const MOST_REVIEWERS: usize = 15;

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
        let rules: Vec<Vec<&str>> = text
            .lines()
            .map(|line| line.split_whitespace().take_while(|word| !word.starts_with('#')).collect())
            .collect();
        let mut owners = BTreeSet::new();
        for path in paths {
            let fitting = rules
                .iter()
                .rev()
                .filter(|rule| rule.first().is_some_and(|pattern| fits(pattern, path, syntax)));
            let counted = fitting.take(if syntax == Syntax::Glob { 1 } else { usize::MAX });
            owners.extend(
                counted.flat_map(|rule| &rule[1..]).filter_map(|owner| owner.strip_prefix('@')),
            );
        }
        let mut reviewers = Self::default();
        for owner in owners.into_iter().take(MOST_REVIEWERS) {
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

fn fits(pattern: &str, path: &str, syntax: Syntax) -> bool {
    if syntax == Syntax::Regex {
        let (negated, pattern) =
            pattern.strip_prefix('!').map_or((false, pattern), |rest| (true, rest));
        let compiled = regex::Regex::new(&format!("^{}$", pattern.replace(r"\\", r"\")));
        return compiled.is_ok_and(|regex| regex.is_match(path) != negated);
    }
    let Ok(rule) = GitignoreBuilder::new("").add_line(None, pattern).and_then(|rule| rule.build())
    else {
        return false;
    };
    // Unlike in `.gitignore`, `docs/*` does not reach into the folders below.
    let found = if pattern.ends_with("/*") {
        rule.matched(path, false)
    } else {
        rule.matched_path_or_any_parents(path, false)
    };
    found.is_ignore()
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
