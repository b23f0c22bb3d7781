//! The upgraded packages that a failure points to, which spares a search its blind halving.

use std::collections::BTreeSet;

type Edge<'a> = (&'a str, &'a str);

/// What a failure said, and what was moved.
pub(super) struct Evidence<'a> {
    pub reason: &'a str,
    /// Of the commands, with their tracebacks.
    pub log: &'a str,
    /// The packages that were to be upgraded.
    pub wanted: BTreeSet<&'a str>,
    /// With all that came along.
    pub moved: BTreeSet<&'a str>,
    /// Who needs whom.
    pub edges: Vec<Edge<'a>>,
}

/// As packages and their modules are spelled alike.
fn plain(text: &str) -> String {
    text.to_lowercase().replace(['_', '.'], "-")
}

/// Whether `name` stands in `text` as a word of its own.
pub(super) fn has_word(text: &str, name: &str) -> bool {
    let is_apart = |next: Option<char>| next.is_none_or(|c| !c.is_alphanumeric());
    text.match_indices(name).any(|(at, _)| {
        is_apart(text[..at].chars().next_back()) && is_apart(text[at + name.len()..].chars().next())
    })
}

impl<'a> Evidence<'a> {
    /// Those of `wanted` that it names, or else that brought what it names.
    pub fn suspects(&self) -> Vec<String> {
        let (reason, log) = (plain(self.reason), plain(self.log));
        let all = || self.wanted.union(&self.moved).copied();
        let mut named = BTreeSet::from_iter(all().filter(|name| has_word(&reason, &plain(name))));
        if named.is_empty() {
            named.extend(all().filter(|name| log.contains(&format!("/{}/", plain(name)))));
        }
        if named.is_disjoint(&self.wanted) {
            // It came with a parent, which was raised for the sake of something else below it.
            let parents = self.spread(named, |(parent, child)| (child, parent));
            named = self.spread(parents, |edge| edge);
        }
        named.intersection(&self.wanted).map(|name| (*name).to_owned()).collect()
    }

    /// With all the moved packages that they lead to.
    fn spread(
        &self,
        mut reached: BTreeSet<&'a str>,
        direction: fn(Edge<'a>) -> Edge<'a>,
    ) -> BTreeSet<&'a str> {
        let edges = Vec::from_iter(
            self.edges.iter().copied().map(direction).filter(|(_, to)| self.moved.contains(to)),
        );
        while let Some((_, to)) =
            edges.iter().find(|(from, to)| reached.contains(from) && !reached.contains(to))
        {
            reached.insert(to);
        }
        reached
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn suspects(reason: &str, log: &str) -> Vec<String> {
        let wanted = BTreeSet::from(["web-kit", "ws", "yaml"]);
        let moved = wanted.iter().copied().chain(["manager", "agent", "loner"]).collect();
        let edges =
            vec![("manager", "ws"), ("manager", "agent"), ("still", "agent"), ("still", "yaml")];
        Evidence { reason, log, wanted, moved, edges }.suspects()
    }

    #[test]
    fn the_reason_speaks_first_and_then_the_traceback() {
        let traceback = "installed web-kit, ws\nFile /env/site-packages/yaml/loader.py, line 3";
        assert_eq!(suspects("No module named 'Web_Kit.urls'", traceback), ["web-kit"]);
        assert_eq!(suspects("test_news fails", traceback), ["yaml"]);
        assert!(suspects("test_news fails", "").is_empty());
    }

    #[test]
    fn a_package_that_came_along_points_to_what_moved_with_it() {
        assert_eq!(suspects("agent 7.1.4 needs a newer runtime", ""), ["ws"]);
        assert!(suspects("loner 2.0.0 needs a newer runtime", "").is_empty());
    }
}
