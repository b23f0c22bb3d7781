//! The files that a repository leans on most, with what is used of them.

mod graph;
#[cfg(test)]
mod tests;
mod weight;

use std::collections::HashSet;

use self::graph::Graph;
use crate::{Outline, Symbol};

const CHARACTERS_PER_TOKEN: usize = 4;
/// So that a budget goes to many files, and not to the whole of the first.
const SIGNATURES_PER_FILE: usize = 6;
const SIGNATURES_PER_FOCUSED_FILE: usize = 20;

/// Paths in order of PageRank over "refers to a name defined in", personalised towards `focus`
/// (files or folders), each with its most used signatures. The order of `files` does not matter.
pub fn repository_map(files: &[(&str, &Outline)], focus: &[String], max_tokens: usize) -> String {
    let mut files = files.to_vec();
    files.sort_by_key(|(path, _)| *path);
    let focused: Vec<bool> = files.iter().map(|(path, _)| weight::is_in(path, focus)).collect();
    let weights: Vec<f64> = (files.iter().zip(&focused))
        .map(|((path, _), is_focused)| weight::of(path, *is_focused))
        .collect();
    let graph = Graph::new(&files, &weights);
    let ranks = graph.page_rank(&weight::starts(&weights, &focused));
    let demand = graph.demand(&ranks);
    let mut order: Vec<usize> = (0..files.len()).collect();
    order.sort_by(|a, b| (ranks[*b] * weights[*b]).total_cmp(&(ranks[*a] * weights[*a])));

    let (mut map, mut room) = (String::new(), max_tokens.saturating_mul(CHARACTERS_PER_TOKEN));
    for index in order {
        let (path, outline) = files[index];
        if outline.symbols.is_empty() && !focused[index] {
            continue;
        }
        let mut symbols: Vec<(f64, &Symbol)> = (outline.symbols.iter())
            .map(|symbol| (graph.name(path, symbol).map_or(0.0, |name| demand[name]), symbol))
            .collect();
        symbols.sort_by(|a, b| b.0.total_cmp(&a.0));
        let most = if focused[index] { SIGNATURES_PER_FOCUSED_FILE } else { SIGNATURES_PER_FILE };
        let Some(entry) = entry(path, symbols.iter().map(|it| it.1), most, room) else { break };
        room -= entry.chars().count();
        map.push_str(&entry);
    }
    map
}

/// A path and the first of these symbols that fit, in the order of their lines.
fn entry<'a>(
    path: &str,
    symbols: impl Iterator<Item = &'a Symbol>,
    most: usize,
    room: usize,
) -> Option<String> {
    let mut room = room.checked_sub(path.chars().count() + 1)?;
    let (mut names, mut lines, mut rows) = (HashSet::new(), HashSet::new(), Vec::new());
    for symbol in symbols.filter(|it| names.insert(&it.name) && lines.insert(it.line)).take(most) {
        let signature = symbol.signature.trim_end_matches(['{', ' ']);
        let row = format!("  {}: {signature}\n", symbol.line);
        match room.checked_sub(row.chars().count()) {
            Some(left) => room = left,
            None if rows.is_empty() => return None,
            None => break,
        }
        rows.push((symbol.line, row));
    }
    rows.sort();
    Some(rows.into_iter().fold(format!("{path}\n"), |entry, (_, row)| entry + &row))
}
