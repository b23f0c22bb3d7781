//! What a reader is given, and the small tools that readers share.

use std::any::Any;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use nightmend_core::text::{count, first_few};
use nightmend_core::{Ecosystem, EntryKind, Files, Problem, paths};

/// What is worked out once for many questions about one repository, by its type.
#[derive(Default)]
pub struct Shared(RefCell<Vec<Rc<dyn Any>>>);

impl Shared {
    pub fn get_or_init<T: 'static>(&self, make: impl FnOnce() -> T) -> Rc<T> {
        let known = self.0.borrow().iter().find_map(|one| Rc::clone(one).downcast().ok());
        known.unwrap_or_else(|| {
            let made = Rc::new(make());
            self.0.borrow_mut().push(made.clone());
            made
        })
    }
}

pub struct Input<'a> {
    pub files: &'a dyn Files,
    pub path: &'a str,
    pub text: &'a str,
    pub shared: &'a Shared,
}

impl Input<'_> {
    /// The text of a file in the same folder, whatever the letter case of its name.
    pub fn beside(&self, name: &str) -> Option<String> {
        let folder = paths::parent(self.path);
        let wanted = paths::join(folder, name);
        let text = self.files.text(&wanted).ok().or_else(|| {
            let found = paths_below(self.files, folder).find(|p| p.eq_ignore_ascii_case(&wanted));
            self.files.text(found?).ok()
        });
        text.map(|text| text.unix())
    }

    /// One problem for all the lines that could not be read; the others still count.
    pub fn bad_lines(&self, lines: &[u32], remedy: &str) -> Option<Problem> {
        let (how_many, at) =
            (count(lines.len(), "malformed line"), first_few(lines.iter().map(u32::to_string), 5));
        (!lines.is_empty())
            .then(|| Problem::unread(self.path, format!("has {how_many} (at {at}); {remedy}")))
    }
}

pub fn paths_below<'a>(files: &'a dyn Files, folder: &str) -> impl Iterator<Item = &'a str> {
    let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let from_start = files.listing().range(start.clone()..).map(|(path, _)| path.as_str());
    from_start.take_while(move |path| path.starts_with(&start))
}

/// Ignores letter case. It runs for every file, so it looks only at the path's end.
pub fn ends_with(path: &str, end: &str) -> bool {
    let start = path.len().checked_sub(end.len());
    start.is_some_and(|start| path.as_bytes()[start..].eq_ignore_ascii_case(end.as_bytes()))
}

pub fn is_named(path: &str, name: &str) -> bool {
    ends_with(path, name) && matches!(path.as_bytes()[..path.len() - name.len()], [] | [.., b'/'])
}

/// `stem.extension`, or `stem.ANYTHING.extension`. Both parts come with their dot.
pub fn is_variant(path: &str, stem: &str, extension: &str) -> bool {
    ends_with(path, extension)
        && paths::file_name(path).get(..stem.len()).is_some_and(|s| s.eq_ignore_ascii_case(stem))
}

/// Whether a group of dependencies is, by its name, one that does not ship.
pub fn is_development_group(name: &str) -> bool {
    const WORDS: &str = "dev devel develop development test tests testing lint linting doc docs \
                         documentation typing mypy ci coverage benchmark benchmarks";
    name.split(['-', '_']).any(|part| WORDS.split(' ').any(|word| word.eq_ignore_ascii_case(part)))
}

/// Whether a package in these groups is only for development; `None` if their names do not tell.
pub fn development_by_groups<'a>(groups: impl IntoIterator<Item = &'a str>) -> Option<bool> {
    let groups = Vec::from_iter(groups);
    if groups.iter().any(|group| ["default", "main", "prod", "production"].contains(group)) {
        return Some(false);
    }
    (!groups.is_empty() && groups.into_iter().all(is_development_group)).then_some(true)
}

/// The roots, and all that they lead to.
pub fn reachable<T: Ord + Copy>(
    roots: impl IntoIterator<Item = T>,
    edges: impl IntoIterator<Item = (T, T)>,
) -> BTreeSet<T> {
    let mut next: BTreeMap<T, Vec<T>> = BTreeMap::new();
    edges.into_iter().for_each(|(from, to)| next.entry(from).or_default().push(to));
    let (mut pending, mut seen) = (Vec::from_iter(roots), BTreeSet::new());
    while let Some(node) = pending.pop() {
        seen.insert(node);
        pending.extend(next.remove(&node).unwrap_or_default());
    }
    seen
}

/// Turns places in a text into line numbers.
pub struct Lines(Vec<usize>);

impl Lines {
    pub fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(at, _)| at).collect())
    }

    pub fn at(&self, offset: usize) -> u32 {
        self.0.partition_point(|end| *end < offset) as u32 + 1
    }
}

/// The folders that hold a path, nearest first.
pub fn above(path: &str) -> impl Iterator<Item = &str> {
    paths::ancestors(path).skip(1)
}

/// Installed packages carry lockfiles of their own, which describe nothing that runs here.
pub fn own_paths(files: &dyn Files) -> impl Iterator<Item = &String> {
    let is_own = |(path, kind): &(&String, &EntryKind)| {
        **kind != EntryKind::Submodule && !path.split('/').any(Ecosystem::is_install_folder)
    };
    files.listing().iter().filter(is_own).map(|(path, _)| path)
}
