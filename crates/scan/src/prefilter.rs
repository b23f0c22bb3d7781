//! One pass over a file for every word that any rule needs, which picks the few that could match.

use std::collections::HashMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use nightmend_core::Fault;
use nightmend_syntax::Needs;

/// What a word suggests may be near it.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Trigger {
    Provider(usize),
    PrivateKey,
    Url,
    Assignment,
}

/// Past this many words, the faster automaton takes too much memory.
const MAX_FOR_A_TABLE: usize = 5_000;

#[derive(Default)]
pub(crate) struct Keywords {
    numbers: HashMap<String, usize>,
    words: Vec<String>,
    /// For each word.
    triggers: Vec<Vec<Trigger>>,
}

/// One word from each list, by number.
pub(crate) struct Requirement(Vec<Vec<usize>>);

impl Requirement {
    pub fn is_met(&self, present: &[bool]) -> bool {
        self.0.iter().all(|list| list.iter().any(|word| present[*word]))
    }
}

impl Keywords {
    pub fn require(&mut self, needs: &Needs) -> Requirement {
        Requirement(
            needs.iter().map(|list| list.iter().map(|word| self.number(word)).collect()).collect(),
        )
    }

    pub fn trigger(&mut self, word: &str, trigger: Trigger) {
        let number = self.number(word);
        self.triggers[number].push(trigger);
    }

    fn number(&mut self, word: &str) -> usize {
        *self.numbers.entry(word.to_ascii_lowercase()).or_insert_with(|| {
            self.words.push(word.to_owned());
            self.triggers.push(Vec::new());
            self.words.len() - 1
        })
    }

    pub fn build(self) -> Result<Prefilter, Fault> {
        let kind = (self.words.len() <= MAX_FOR_A_TABLE).then_some(AhoCorasickKind::DFA);
        let automaton =
            AhoCorasick::builder().ascii_case_insensitive(true).kind(kind).build(&self.words);
        Ok(Prefilter { automaton: automaton.map_err(Fault::new)?, triggers: self.triggers })
    }
}

pub(crate) struct Prefilter {
    automaton: AhoCorasick,
    triggers: Vec<Vec<Trigger>>,
}

impl Prefilter {
    /// Which words the content has. Each trigger is given with where its word begins.
    pub fn pass(&self, content: &[u8], mut on_trigger: impl FnMut(Trigger, usize)) -> Vec<bool> {
        let mut present = vec![false; self.triggers.len()];
        for found in self.automaton.find_overlapping_iter(content) {
            let word = found.pattern().as_usize();
            present[word] = true;
            self.triggers[word].iter().for_each(|trigger| on_trigger(*trigger, found.start()));
        }
        present
    }
}
