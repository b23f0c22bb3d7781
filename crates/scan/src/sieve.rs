//! One pass over a file for every word that any rule needs, which picks the few that could match.

use std::collections::HashMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use nightmend_core::stage::Fault;
use nightmend_syntax::Needs;

use crate::secrets::Cue;

/// Past this many words, the faster automaton takes too much memory.
const MAX_FOR_A_TABLE: usize = 5_000;

#[derive(Default)]
pub(crate) struct Words {
    numbers: HashMap<String, usize>,
    words: Vec<String>,
    /// For each word.
    cues: Vec<Vec<Cue>>,
}

/// One word from each list, by number.
pub(crate) struct Demand(Vec<Vec<usize>>);

impl Demand {
    pub fn is_met(&self, present: &[bool]) -> bool {
        self.0.iter().all(|list| list.iter().any(|word| present[*word]))
    }
}

impl Words {
    pub fn demand(&mut self, needs: &Needs) -> Demand {
        Demand(
            needs.iter().map(|list| list.iter().map(|word| self.number(word)).collect()).collect(),
        )
    }

    pub fn cue(&mut self, word: &str, cue: Cue) {
        let number = self.number(word);
        self.cues[number].push(cue);
    }

    fn number(&mut self, word: &str) -> usize {
        *self.numbers.entry(word.to_ascii_lowercase()).or_insert_with(|| {
            self.words.push(word.to_owned());
            self.cues.push(Vec::new());
            self.words.len() - 1
        })
    }

    pub fn into_sieve(self) -> Result<Sieve, Fault> {
        let kind = (self.words.len() <= MAX_FOR_A_TABLE).then_some(AhoCorasickKind::DFA);
        let automaton =
            AhoCorasick::builder().ascii_case_insensitive(true).kind(kind).build(&self.words);
        Ok(Sieve { automaton: automaton.map_err(Fault::new)?, cues: self.cues })
    }
}

pub(crate) struct Sieve {
    automaton: AhoCorasick,
    cues: Vec<Vec<Cue>>,
}

impl Sieve {
    /// Which words the content has. Each cue is given with where its word begins.
    pub fn pass(&self, content: &[u8], mut on_cue: impl FnMut(Cue, usize)) -> Vec<bool> {
        let mut present = vec![false; self.cues.len()];
        for found in self.automaton.find_overlapping_iter(content) {
            let word = found.pattern().as_usize();
            present[word] = true;
            self.cues[word].iter().for_each(|cue| on_cue(*cue, found.start()));
        }
        present
    }
}
