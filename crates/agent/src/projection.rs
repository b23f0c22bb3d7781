//! What the model is sent of the record. No message is dropped, but results that no longer matter
//! become stubs. A provider caches a request's unchanged beginning, so stubs are made in batches:
//! when an edit has made something untrue, or when enough has gathered to be worth a cache miss.

use nightmend_llm::{Block, Message, Role, ToolResult};

use crate::record::{About, Entry, Observation};

/// The newest results are always kept.
const RECENT: usize = 4;
/// A file's newest read is kept for this many results, since it is probably still in use.
const LIFE_OF_A_READ: usize = 10;
/// Shorter results are stubbed only when the context is full.
const LARGE: usize = 2_000;
/// A batch must save this many characters, and a quarter of all that would be sent.
const WORTHWHILE: usize = 8_000;

#[derive(Clone, Copy)]
pub(crate) struct Projection {
    pub enabled: bool,
    /// Past this size, anything that is not protected goes.
    pub max_characters: usize,
    /// Results go as plain text, for a model with no tools.
    pub as_text: bool,
}

/// The decisions so far. They depend on the record alone, so every worker comes to the same.
#[derive(Default)]
struct Plan {
    stubbed: Vec<bool>,
    /// Before this entry, state cards and thinking are left out.
    trimmed_to: usize,
}

impl Projection {
    pub fn messages(self, opening: &str, entries: &[Entry]) -> Vec<Message> {
        let mut plan = Plan { stubbed: vec![false; entries.len()], ..Plan::default() };
        let requests = (1..=entries.len())
            .filter(|end| entries.get(*end).is_none_or(|next| matches!(next, Entry::Reply(_))));
        requests.filter(|_| self.enabled).for_each(|end| self.compact(&entries[..end], &mut plan));
        let mut messages =
            vec![Message { role: Role::User, blocks: vec![Block::Text(opening.to_owned())] }];
        for (index, entry) in entries.iter().enumerate() {
            let is_trimmed = index < plan.trimmed_to;
            let (role, blocks) = match entry {
                // Thinking is signed over all that came before it.
                Entry::Reply(reply) => {
                    let kept =
                        |block: &&Block| !(is_trimmed && matches!(block, Block::Private { .. }));
                    (Role::Assistant, reply.blocks.iter().filter(kept).cloned().collect())
                }
                Entry::Note(text) => (Role::User, vec![Block::Text(text.clone())]),
                Entry::Result(result) => {
                    (Role::User, vec![self.block(result, index, plan.stubbed[index], is_trimmed)])
                }
            };
            match messages.last_mut().filter(|last| last.role == Role::User && role == Role::User) {
                Some(last) => last.blocks.extend(blocks),
                None => messages.push(Message { role, blocks }),
            }
        }
        messages
    }

    fn block(
        self,
        result: &Observation,
        index: usize,
        is_stubbed: bool,
        is_trimmed: bool,
    ) -> Block {
        let mut text = match is_stubbed {
            true => format!(
                "[Left out: the result of {}, entry {index}, {} characters. Call it again if you need it.]",
                result.tool,
                result.text.len()
            ),
            false => result.text.clone(),
        };
        if self.as_text {
            return Block::Text(text);
        }
        if !is_trimmed && !result.card.is_empty() {
            text += &format!("\n\nState: {}", result.card);
        }
        Block::Result(ToolResult { id: result.call.clone(), text, is_error: result.is_error })
    }

    /// Decides what the request that follows these entries leaves out.
    fn compact(self, entries: &[Entry], plan: &mut Plan) {
        let results: Vec<(usize, &Observation)> = entries
            .iter()
            .enumerate()
            .filter_map(|(index, entry)| match entry {
                Entry::Result(result) => Some((index, result)),
                _ => None,
            })
            .collect();
        let Some(&(newest, _)) = results.last() else { return };
        let unseen_from =
            entries.iter().rposition(|entry| matches!(entry, Entry::Reply(_))).unwrap_or(0);
        let (mut stale, mut large, mut small, mut size, mut cards) =
            (Vec::new(), Vec::new(), Vec::new(), 0, 0);
        for (place, &(index, result)) in results.iter().enumerate() {
            let later = || results[place + 1..].iter().map(|(_, later)| *later);
            cards +=
                if index >= plan.trimmed_to && index != newest { result.card.len() } else { 0 };
            if plan.stubbed[index] {
                continue;
            }
            size += result.text.len();
            if is_stale(result, later()) {
                stale.push((index, result.text.len()));
            } else if index < unseen_from && !is_protected(result, later()) {
                (if result.text.len() > LARGE { &mut large } else { &mut small })
                    .push((index, result.text.len()));
            }
        }
        let saved = |batch: &[(usize, usize)]| batch.iter().map(|(_, size)| size).sum::<usize>();
        let saving = saved(&large) + cards;
        let is_full = size + cards > self.max_characters && saving + saved(&small) >= WORTHWHILE;
        if stale.is_empty() && !is_full && saving < WORTHWHILE.max((size + cards) / 4) {
            return;
        }
        if size - saved(&stale) - saved(&large) <= self.max_characters {
            small.clear();
        }
        stale
            .into_iter()
            .chain(large)
            .chain(small)
            .for_each(|(index, _)| plan.stubbed[index] = true);
        plan.trimmed_to = newest;
    }
}

fn is_stale<'a>(result: &Observation, mut later: impl Iterator<Item = &'a Observation>) -> bool {
    match &result.about {
        About::Read(path, _) => {
            later.any(|other| matches!(&other.about, About::Edit(paths) if paths.contains(path)))
        }
        About::Diff => later.any(|other| matches!(other.about, About::Edit(_))),
        About::Validation(_) => later.any(|other| other.epoch != result.epoch),
        About::Edit(_) | About::Other => false,
    }
}

fn is_protected<'a>(
    result: &Observation,
    mut later: impl ExactSizeIterator<Item = &'a Observation>,
) -> bool {
    let age = later.len();
    age < RECENT
        || match &result.about {
            _ if result.is_error && !matches!(result.about, About::Validation(_)) => {
                !later.any(|other| other.is_error)
            }
            // Another range of the same file does not take its place.
            About::Read(path, (first, last)) => {
                let covers = |other: &Observation| matches!(&other.about, About::Read(same, (from, to)) if same == path && from <= first && to >= last);
                age < LIFE_OF_A_READ && !later.any(covers)
            }
            About::Diff | About::Validation(_) => !later.any(|other| other.about == result.about),
            About::Edit(_) | About::Other => false,
        }
}

#[cfg(test)]
mod tests {
    use nightmend_llm::{Ending, Reply, ToolCall};

    use super::*;
    use crate::state::Check;

    const PROJECTION: Projection =
        Projection { enabled: true, max_characters: 60_000, as_text: false };

    fn record(results: impl IntoIterator<Item = (About, usize)>) -> Vec<Entry> {
        let (mut entries, mut epoch) = (Vec::new(), 0);
        for (step, (about, size)) in results.into_iter().enumerate() {
            epoch += u32::from(matches!(about, About::Edit(_)));
            let call =
                ToolCall { id: step.to_string(), name: "tool".into(), arguments: "{}".into() };
            let blocks =
                vec![Block::Private { model: "m".into(), value: step.into() }, Block::Call(call)];
            entries.push(Entry::Reply(Reply {
                model: "m".into(),
                blocks,
                ending: Ending::Finished,
                usage: Default::default(),
                spent: Default::default(),
            }));
            let (call, text, card) = (step.to_string(), "x".repeat(size), "c".repeat(600));
            entries.push(Entry::Result(Observation {
                call,
                tool: "tool".into(),
                text,
                is_error: false,
                about,
                epoch,
                card,
            }));
        }
        entries
    }

    fn kept(entries: &[Entry]) -> Vec<bool> {
        let blocks =
            PROJECTION.messages("", entries).into_iter().flat_map(|message| message.blocks);
        blocks
            .filter_map(|block| match block {
                Block::Result(result) => Some(result.text.starts_with('x')),
                _ => None,
            })
            .collect()
    }

    fn read(path: &str, lines: (usize, usize)) -> (About, usize) {
        (About::Read(path.into(), lines), 3_000)
    }

    #[test]
    fn an_edit_drops_what_it_made_untrue_and_nothing_else() {
        let edit = (About::Edit(vec!["a".into()]), 50);
        let entries = record([
            read("a", (1, 9)),
            read("b", (1, 9)),
            read("b", (10, 19)),
            (About::Validation(Check::Lint), 50),
            (About::Diff, 50),
            edit,
            read("a", (1, 9)),
        ]);
        assert_eq!(kept(&entries), [false, true, true, false, false, true, true]);
    }

    #[test]
    fn most_requests_begin_with_the_one_before_and_thinking_never_follows_a_change() {
        let entries = record((0..40).map(|step| read(&step.to_string(), (1, 9))));
        let requests: Vec<_> =
            (1..=40).map(|steps| PROJECTION.messages("", &entries[..steps * 2])).collect();
        let broken: Vec<_> =
            requests.windows(2).filter(|pair| !pair[1].starts_with(&pair[0])).collect();
        assert!((1..=10).contains(&broken.len()), "{}", broken.len());
        for pair in broken {
            assert!(
                !pair[1]
                    .iter()
                    .flat_map(|message| &message.blocks)
                    .any(|block| matches!(block, Block::Private { .. }))
            );
        }
        assert!(kept(&entries).into_iter().filter(|kept| *kept).count() < 20);
    }
}
