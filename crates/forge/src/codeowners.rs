//! Who a repository's CODEOWNERS file says owns a path, and should review a change to it.

use std::collections::BTreeSet;

use nightmend_core::text::one_line;

/// Some forges take no more in one request.
const MAX_REVIEWERS: usize = 15;
const MAX_RULES: usize = 10_000;

pub(crate) type Pattern = Box<dyn Fn(&str) -> bool + Send + Sync>;

pub struct CodeOwners {
    /// The last of the file first.
    rules: Vec<Rule>,
}

struct Rule {
    section: usize,
    fits: Pattern,
    owners: Vec<String>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Reviewers {
    pub users: Vec<String>,
    /// Each with its organisation or parent groups, as in `org/team`.
    pub teams: Vec<String>,
}

impl Reviewers {
    pub fn is_empty(&self) -> bool {
        self.users.is_empty() && self.teams.is_empty()
    }
}

impl CodeOwners {
    /// Each line comes with the number of its section. Of each, the last rule that fits a path counts.
    pub(crate) fn new<'a>(
        lines: impl Iterator<Item = (usize, &'a str)>,
        pattern: fn(&str) -> Option<Pattern>,
    ) -> Self {
        let rule = |(section, line): (usize, &str)| {
            let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
            let fits = pattern(words.next()?)?;
            let owners = words.map(|owner| one_line(owner, 100)).take(MAX_REVIEWERS).collect();
            Some(Rule { section, fits, owners })
        };
        let lines = Vec::from_iter(lines).into_iter().rev();
        Self { rules: lines.filter_map(rule).take(MAX_RULES).collect() }
    }

    /// As they are written, such as `@org/team`.
    pub fn of(&self, path: &str) -> BTreeSet<&str> {
        let sections = self.rules.chunk_by(|one, next| one.section == next.section);
        let rules = sections.filter_map(|rules| rules.iter().find(|rule| (rule.fits)(path)));
        rules.flat_map(|rule| &rule.owners).map(String::as_str).collect()
    }

    /// Owners who are named by e-mail address are passed over: no forge takes those.
    pub(crate) fn reviewers(&self, paths: &[&str]) -> Reviewers {
        let owners = BTreeSet::from_iter(paths.iter().flat_map(|path| self.of(path)));
        let names = owners.into_iter().filter_map(|owner| owner.strip_prefix('@'));
        let (teams, users) =
            names.take(MAX_REVIEWERS).map(str::to_owned).partition(|name| name.contains('/'));
        Reviewers { users, teams }
    }
}
