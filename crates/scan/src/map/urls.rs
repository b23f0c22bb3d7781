//! The routes that would answer a URL.

use nightmend_syntax::UNKNOWN_PREFIX;

use super::Route;

const MAX_STEPS: usize = 32;

/// Those that fit best: several, if they differ in their methods, which a report need not name.
pub fn serving<'r>(routes: &'r [Route], url: &str) -> Vec<&'r Route> {
    let path = url
        .split_once("://")
        .map_or(url, |(_, rest)| rest.find('/').map_or("", |start| &rest[start..]));
    let asked = steps(path.split(['?', '#']).next().unwrap_or_default());
    let fitting: Vec<_> = routes
        .iter()
        .filter_map(|route| Some((closeness(&steps(&route.path), &asked)?, route)))
        .collect();
    let best = fitting.iter().map(|(closeness, _)| *closeness).max();
    fitting
        .into_iter()
        .filter(|(closeness, _)| Some(*closeness) == best)
        .map(|(_, route)| route)
        .collect()
}

fn steps(path: &str) -> Vec<&str> {
    path.split('/').filter(|step| !step.is_empty()).take(MAX_STEPS).collect()
}

fn is_open_ended(step: &str) -> bool {
    step == &UNKNOWN_PREFIX[1..]
        || step.starts_with('*')
        || step.starts_with("<path:")
        || step.ends_with(":path}")
}

fn is_parameter(step: &str) -> bool {
    step.contains(['{', '<']) || step.starts_with(':')
}

/// How many steps are spelt out, and whether none is open-ended.
fn closeness(pattern: &[&str], asked: &[&str]) -> Option<(usize, bool)> {
    // For each number of the URL's steps, whether the pattern so far can take just those.
    let mut taken: Vec<bool> = (0..=asked.len()).map(|length| length == 0).collect();
    for step in pattern {
        let takes = |length: usize| {
            let one = length > 0
                && taken[length - 1]
                && (is_parameter(step) || step.eq_ignore_ascii_case(asked[length - 1]));
            if is_open_ended(step) {
                taken[..=length].contains(&true)
            } else {
                one || (step.ends_with('?') && taken[length])
            }
        };
        taken = (0..=asked.len()).map(takes).collect();
    }
    let spelt = pattern.iter().filter(|step| !is_open_ended(step) && !is_parameter(step)).count();
    let is_exact = !pattern.iter().any(|step| is_open_ended(step));
    // A route that takes anything says nothing of where a flaw is.
    (taken[asked.len()] && (is_exact || spelt > 0)).then_some((spelt, is_exact))
}
