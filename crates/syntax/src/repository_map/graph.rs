//! Files joined through names. Rank flows from a file to the names that it uses and on to the
//! files that define them, which takes far fewer edges than joining the files themselves.

use std::collections::{BTreeMap, HashMap};

use crate::{Grammar, Outline, Symbol};

const DAMPING: f64 = 0.85;
/// The weight of an edge to nowhere that every file has, as if for the libraries that it uses.
const LEAK: f64 = 3.0;
const MAX_ROUNDS: usize = 200;
const TOLERANCE: f64 = 1e-10;

#[derive(Default)]
struct Name {
    /// Files, each with its share of what flows to the name.
    definers: Vec<(usize, f64)>,
    users: usize,
    /// How likely a use of the word is to mean a definition in this repository.
    certainty: f64,
}

pub(super) struct Graph<'a> {
    numbers: HashMap<(Option<Grammar>, &'a str), usize>,
    names: Vec<Name>,
    /// For each file, the names that it uses and their shares of its rank: 1 at most in all.
    uses: Vec<Vec<(usize, f64)>>,
}

fn family(path: &str) -> Option<Grammar> {
    Grammar::of_path(path).map(Grammar::family)
}

impl<'a> Graph<'a> {
    pub fn new(files: &[(&str, &'a Outline)], weights: &[f64]) -> Self {
        let mut graph = Self { numbers: HashMap::new(), names: Vec::new(), uses: Vec::new() };
        for (file, (path, outline)) in files.iter().enumerate() {
            let family = family(path);
            for symbol in &outline.symbols {
                graph.define(family, symbol, file, weights[file]);
            }
        }
        for (file, (path, outline)) in files.iter().enumerate() {
            graph.count_uses(family(path), outline, file);
        }
        graph.weigh();
        graph
    }

    fn define(&mut self, family: Option<Grammar>, symbol: &'a Symbol, file: usize, weight: f64) {
        let number = *self.numbers.entry((family, &symbol.name)).or_insert_with(|| {
            self.names.push(Name::default());
            self.names.len() - 1
        });
        let name = &mut self.names[number];
        name.certainty = name.certainty.max(certainty(symbol) * weight);
        if name.definers.last().is_none_or(|(last, _)| *last != file) {
            name.definers.push((file, certainty(symbol) * weight));
        }
    }

    fn count_uses(&mut self, family: Option<Grammar>, outline: &Outline, file: usize) {
        // Ordered, so that the sums come out the same on every run.
        let mut counts = BTreeMap::new();
        for (name, _) in &outline.references {
            if let Some(number) = self.numbers.get(&(family, name.as_str())) {
                *counts.entry(*number).or_insert(0.0) += 1.0;
            }
        }
        // A file that defines a name most likely means its own.
        counts.retain(|number, _| {
            self.names[*number].definers.binary_search_by_key(&file, |it| it.0).is_err()
        });
        counts.keys().for_each(|number| self.names[*number].users += 1);
        self.uses.push(counts.into_iter().collect());
    }

    fn weigh(&mut self) {
        let files = self.uses.len().max(20) as f64;
        let mut weights = Vec::new();
        for name in &mut self.names {
            let total: f64 = name.definers.iter().map(|it| it.1).sum();
            name.definers.iter_mut().for_each(|it| it.1 /= total);
            let (rivals, commonness) = (total / name.certainty, name.users as f64 / files);
            weights.push(name.certainty / rivals / (1.0 + 4.0 * commonness));
        }
        for uses in &mut self.uses {
            uses.iter_mut().for_each(|(name, count)| *count = count.sqrt() * weights[*name]);
            // Two files that only mention each other must not trap rank between them.
            let total = uses.iter().map(|it| it.1).sum::<f64>() + LEAK;
            uses.iter_mut().for_each(|it| it.1 /= total);
        }
    }

    pub fn name(&self, path: &str, symbol: &'a Symbol) -> Option<usize> {
        self.numbers.get(&(family(path), symbol.name.as_str())).copied()
    }

    /// The rank that flows to each name.
    pub fn demand(&self, ranks: &[f64]) -> Vec<f64> {
        let mut demand = vec![0.0; self.names.len()];
        for (uses, rank) in self.uses.iter().zip(ranks) {
            uses.iter().for_each(|(name, share)| demand[*name] += rank * share);
        }
        demand
    }

    pub fn page_rank(&self, starts: &[f64]) -> Vec<f64> {
        let mut ranks = starts.to_vec();
        for _ in 0..MAX_ROUNDS {
            let mut next = vec![0.0; ranks.len()];
            for (name, flow) in self.names.iter().zip(self.demand(&ranks)) {
                name.definers
                    .iter()
                    .for_each(|(file, share)| next[*file] += DAMPING * flow * share);
            }
            // What followed no edge starts afresh, the rank of dangling files included.
            let rest = 1.0 - next.iter().sum::<f64>();
            next.iter_mut().zip(starts).for_each(|(rank, start)| *rank += rest * start);
            let change: f64 = next.iter().zip(&ranks).map(|(new, old)| (new - old).abs()).sum();
            ranks = next;
            if change < TOLERANCE {
                break;
            }
        }
        ranks
    }
}

/// A plain word such as `name` or `get` is mostly some variable's or some library's.
fn certainty(symbol: &Symbol) -> f64 {
    let name = symbol.name.as_str();
    let is_compound = name.contains('_')
        || name.contains(char::is_lowercase) && name.chars().skip(1).any(char::is_uppercase);
    let is_local = symbol.kind == "function" && symbol.parent.is_some();
    match symbol.kind.as_str() {
        _ if name.len() < 3 || name.starts_with('_') => 0.02,
        // Namespaces are opened by many files and tell little about any.
        "module" => 0.2,
        "method" if is_compound => 0.3,
        "method" => 0.02,
        _ if is_compound => 1.0,
        _ if name.starts_with(char::is_uppercase) => 1.0,
        _ if is_local => 0.02,
        _ => 0.1,
    }
}
