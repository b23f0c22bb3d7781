//! The append-only record of a run. Each entry is stored as it happens, with the state after it,
//! so that any worker can carry on without paying for a step again.

use nightmend_core::{Fault, Journal, JournalScope, Spend};
use nightmend_llm::{Block, Reply, ToolCall};
use serde::{Deserialize, Serialize};

use crate::state::{Check, State};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Entry {
    Reply(Reply),
    Result(Observation),
    /// Guidance from a person, or a reminder.
    Note(String),
}

/// What one call came to.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Observation {
    pub call: String,
    pub tool: String,
    pub text: String,
    pub is_error: bool,
    pub about: About,
    /// The validation epoch after it.
    pub epoch: u32,
    pub card: String,
}

/// What a result depends on, or changes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum About {
    #[default]
    Other,
    /// A file, and the lines that were shown.
    Read(String, (usize, usize)),
    Diff,
    Validation(Check),
    Edit(Vec<String>),
}

pub(crate) struct Record<'a> {
    journal: &'a dyn Journal,
    /// A run on another base is another record.
    name: String,
    pub entries: Vec<Entry>,
}

impl<'a> Record<'a> {
    pub async fn open(journal: &'a dyn Journal, name: String) -> Result<(Self, State), Fault> {
        let (mut record, mut state) =
            (Self { journal, name, entries: Vec::new() }, State::default());
        while let Some(stored) = journal.recall(JournalScope::Job, &record.next_key()).await? {
            let entry;
            (entry, state) = serde_json::from_str(&stored).map_err(|error| {
                Fault::new(format!("the agent's record cannot be read: {error}"))
            })?;
            record.entries.push(entry);
        }
        Ok((record, state))
    }

    fn next_key(&self) -> String {
        format!("agent {} {}", self.name, self.entries.len())
    }

    pub async fn append(&mut self, entry: Entry, state: &State) -> Result<(), Fault> {
        let stored = serde_json::to_string(&(&entry, state)).map_err(Fault::new)?;
        self.journal.remember(JournalScope::Job, &self.next_key(), &stored).await?;
        self.entries.push(entry);
        Ok(())
    }

    pub fn replies(&self) -> impl DoubleEndedIterator<Item = &Reply> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Reply(reply) => Some(reply),
            _ => None,
        })
    }

    pub fn last_reply(&self) -> Option<&Reply> {
        self.replies().next_back()
    }

    pub fn steps(&self) -> u32 {
        self.replies().count() as u32
    }

    pub fn spent(&self) -> Spend {
        self.replies().fold(Spend::default(), |sum, reply| sum + reply.spent)
    }

    /// How many entries follow the last reply.
    pub fn answered(&self) -> usize {
        self.entries.iter().rev().take_while(|entry| !matches!(entry, Entry::Reply(_))).count()
    }
}

pub(crate) fn text_of(reply: &Reply) -> String {
    let texts = reply.blocks.iter().filter_map(|block| match block {
        Block::Text(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}

pub(crate) fn calls_of(reply: &Reply) -> impl Iterator<Item = &ToolCall> {
    reply.blocks.iter().filter_map(|block| match block {
        Block::Call(call) => Some(call),
        _ => None,
    })
}
