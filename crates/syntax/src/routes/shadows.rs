//! Routes that no request reaches, because the first route to match takes it.

use std::collections::HashMap;

use super::Route;

/// Keeps the search linear, and is far above what an application has.
const MAX_CANDIDATES: usize = 64;

/// A segment with a parameter, such as `{id:int}` or `v{number}.json`.
#[derive(Clone, Copy, PartialEq)]
struct Pattern<'a> {
    before: &'a str,
    converter: &'a str,
    after: &'a str,
}

/// A node in the tree of the earlier routes' segments.
#[derive(Default)]
struct Fork<'a> {
    literals: HashMap<&'a str, usize>,
    patterns: Vec<(Pattern<'a>, usize)>,
    /// The first route that ends here.
    route: Option<usize>,
}

pub(super) fn mark(routes: &mut [Route]) {
    let (mut forks, mut roots, mut shadowed) = (Vec::new(), HashMap::new(), Vec::new());
    for (index, route) in routes.iter().enumerate() {
        let mut first = None;
        for method in route.methods.iter().take(MAX_CANDIDATES) {
            let root = *roots.entry((&route.owner, method)).or_insert_with(|| grow(&mut forks));
            let earlier = first_match(&forks, root, &route.path).filter(|found| *found != index);
            first = first.into_iter().chain(earlier).min();
            if route.path.contains('{') {
                insert(&mut forks, root, &route.path, index);
            }
        }
        shadowed.push(first.map(|first| routes[first].path.clone()));
    }
    routes.iter_mut().zip(shadowed).for_each(|(route, path)| route.shadowed_by = path);
}

fn grow(forks: &mut Vec<Fork>) -> usize {
    forks.push(Fork::default());
    forks.len() - 1
}

fn insert<'a>(forks: &mut Vec<Fork<'a>>, mut at: usize, path: &'a str, route: usize) {
    for segment in path.split('/') {
        let (fresh, fork) = (forks.len(), &mut forks[at]);
        at = match Pattern::of(segment) {
            None => *fork.literals.entry(segment).or_insert(fresh),
            Some(pattern) => match fork.patterns.iter().find(|(known, _)| *known == pattern) {
                Some((_, next)) => *next,
                None if fork.patterns.len() == MAX_CANDIDATES => return,
                None => {
                    fork.patterns.push((pattern, fresh));
                    fresh
                }
            },
        };
        if at == fresh {
            grow(forks);
        }
    }
    forks[at].route.get_or_insert(route);
}

fn first_match(forks: &[Fork], root: usize, path: &str) -> Option<usize> {
    let (mut reached, mut matches) = (vec![root], Vec::new());
    for segment in path.split('/') {
        let mut next = Vec::new();
        for fork in reached.iter().take(MAX_CANDIDATES).map(|at| &forks[*at]) {
            next.extend(fork.literals.get(segment));
            for (pattern, to) in fork.patterns.iter().filter(|(it, _)| it.swallows(segment)) {
                next.push(*to);
                if pattern.converter == "path" && pattern.after.is_empty() {
                    matches.extend(forks[*to].route);
                }
            }
        }
        reached = next;
    }
    reached.iter().filter_map(|at| forks[*at].route).chain(matches).min()
}

impl<'a> Pattern<'a> {
    fn of(segment: &'a str) -> Option<Self> {
        let (before, rest) = segment.split_once('{')?;
        let (inside, after) = rest.split_once('}')?;
        Some(Self { before, converter: inside.split_once(':').map_or("str", |it| it.1), after })
    }

    /// Only the path's own converter counts: a handler's `id: int` refuses a request after taking it.
    fn swallows(self, segment: &str) -> bool {
        let value = segment.strip_prefix(self.before).and_then(|it| it.strip_suffix(self.after));
        let Some(value) = value else { return false };
        match (self.converter, Pattern::of(value)) {
            ("path", _) => true,
            ("str", Some(other)) => other.converter != "path",
            (_, Some(other)) => other == Pattern { before: "", after: "", ..self },
            (_, None) if value.is_empty() => false,
            ("str", None) => true,
            ("int" | "float", None) => value.bytes().all(|byte| byte.is_ascii_digit()),
            _ => false,
        }
    }
}
