//! One block of a patch as a pattern of tokens, and what is put in its place.

use std::collections::HashMap;
use std::ops::Range;

use nightmend_core::patch::{self, Block, Edit, is_word};

use super::Fit;

/// Of trying the lengths of holes, for one place in a file.
const MAX_STEPS: usize = 20_000;
const STRUCTURE: &str = "()[]{},=\"'\n";

#[derive(Debug)]
enum Piece {
    Kept(String),
    Deleted(String),
    Inserted(Vec<String>),
    /// Any one operand. It has the text that stood there, which what is inserted may repeat.
    Hole(String),
}

pub(super) struct Template {
    pieces: Vec<Piece>,
    /// Whole lines that come before and after those that it fits.
    around: [Vec<String>; 2],
    is_whole_lines: bool,
}

impl Template {
    pub fn of(block: &Block<'_>, fit: Fit) -> Self {
        let [old, new] = block.texts();
        let (lines, length) = (Vec::from_iter(new.split('\n')), block.old.len());
        let mut own = 0..lines.len();
        if lines.len() > length && old.len() + new.len() < 4_000 {
            let words = Vec::from_iter(patch::tokens(&old).into_iter().filter(|own| is_word(own)));
            // Shared names first: letters alone favour a short line that is about something else.
            let distance = |start: &usize| {
                let other = lines[*start..start + length].join("\n");
                let tokens = patch::tokens(&other);
                let lost = words.iter().filter(|word| !tokens.contains(word)).count();
                (lost, strsim::levenshtein(&old, &other))
            };
            let start = (0..=lines.len() - length).min_by_key(distance).unwrap_or(0);
            // A line that is wrapped, or broken in two, is one edit.
            if patch::indentation(lines[start]).is_empty()
                && is_balanced(&patch::tokens(&lines[start..start + length].join("\n")))
            {
                own = start..start + length;
            }
        }
        let owned =
            |tokens: &[&str]| Vec::from_iter(tokens.iter().map(|token| (*token).to_owned()));
        let ended = |lines: &[&str], with: fn(&&str) -> String| {
            owned(&patch::tokens(&String::from_iter(lines.iter().map(with))))
        };
        let around = [
            ended(&lines[..own.start], |line| format!("{line}\n")),
            ended(&lines[own.end..], |line| format!("\n{line}")),
        ];
        let new = lines[own].join("\n");
        let (old, new) = (patch::tokens(&old), patch::tokens(&new));
        let edits = patch::edits(&old, &new);
        let window = window(&old, &new, &edits).filter(|_| fit == Fit::Loose);
        let (mut pieces, Range { start: mut at, end }) =
            (Vec::new(), window.clone().unwrap_or(0..old.len()));
        let subjects =
            Vec::from_iter(edits.iter().map(|edit| patch::with_subject(&old, &new, edit)));
        let last = Edit { old: end..end, new: 0..0 };
        for edit in edits.iter().chain([&last]) {
            while at < edit.old.start {
                let length = old[at..edit.old.start]
                    .iter()
                    .take_while(|token| !STRUCTURE.contains(**token))
                    .count();
                let run = at..at + if old[at].trim().is_empty() { 1 } else { length.max(1) };
                let is_operand = window
                    .as_ref()
                    .is_some_and(|window| window.start < run.start && run.end < window.end)
                    && old[run.clone()].iter().any(|token| is_word(token))
                    && !matches!(old[run.end], "(" | "=")
                    && !subjects
                        .iter()
                        .any(|subject| subject.start < run.end && run.start < subject.end);
                match is_operand {
                    true => pieces.push(Piece::Hole(old[run.clone()].concat())),
                    false => pieces.extend(owned(&old[run.clone()]).into_iter().map(Piece::Kept)),
                }
                at = run.end;
            }
            pieces.extend(owned(&old[edit.old.clone()]).into_iter().map(Piece::Deleted));
            pieces.push(Piece::Inserted(owned(&new[edit.new.clone()])));
            at = edit.old.end;
        }
        Self { pieces, around, is_whole_lines: window.is_none() }
    }

    /// Where each piece ends, if they fit from `at` on.
    fn fit(&self, tokens: &[&str], at: usize, ends: &mut Vec<usize>, steps: &mut usize) -> bool {
        let Some(piece) = self.pieces.get(ends.len()) else {
            return !self.is_whole_lines || tokens.get(at).is_none_or(|next| *next == "\n");
        };
        let is_space = |token: &str| token.starts_with([' ', '\t']);
        let tries = match piece {
            Piece::Inserted(_) => vec![at],
            Piece::Kept(own) | Piece::Deleted(own) => {
                let is_same = tokens
                    .get(at)
                    .is_some_and(|token| token == own || (is_space(token) && is_space(own)));
                // Lines after the first are indented as the place is.
                let indent = usize::from(
                    own == "\n"
                        && tokens.get(at + 1).is_some_and(|next| is_space(next))
                        && !self.expects_space(ends.len() + 1),
                );
                Vec::from_iter(is_same.then_some(at + 1 + indent))
            }
            Piece::Hole(_) => operand_ends(tokens, at),
        };
        tries.into_iter().any(|end| {
            *steps += 1;
            ends.push(end);
            (*steps < MAX_STEPS && self.fit(tokens, end, ends, steps)) || ends.pop().is_none()
        })
    }

    fn expects_space(&self, from: usize) -> bool {
        let next = self.pieces[from..].iter().find(|piece| !matches!(piece, Piece::Inserted(_)));
        matches!(next, Some(Piece::Kept(own) | Piece::Deleted(own)) if own.starts_with([' ', '\t']))
    }

    /// What comes before the line, in place of the tokens, and after the line.
    fn filled(&self, tokens: &[&str], start: usize, ends: &[usize], indent: &str) -> [String; 3] {
        let spans = Vec::from_iter(
            [start].iter().chain(ends).zip(ends).map(|(from, to)| tokens[*from..*to].concat()),
        );
        let bound: HashMap<&str, &str> = (self.pieces.iter().zip(&spans))
            .filter_map(|(piece, span)| {
                if let Piece::Hole(own) = piece {
                    Some((own.as_str(), span.as_str()))
                } else {
                    None
                }
            })
            .collect();
        let written = |own: &[String]| {
            String::from_iter(own.iter().enumerate().map(|(at, token)| match token.as_str() {
                "\n" if own.get(at + 1).is_none_or(|next| next != "\n") => format!("\n{indent}"),
                token => (*bound.get(token).unwrap_or(&token)).to_owned(),
            }))
        };
        let middle = self.pieces.iter().zip(&spans).map(|(piece, span)| match piece {
            Piece::Inserted(own) => written(own),
            Piece::Deleted(_) => String::new(),
            Piece::Kept(_) | Piece::Hole(_) => span.clone(),
        });
        [written(&self.around[0]), middle.collect(), written(&self.around[1])]
    }
}

/// `None` if no template fits. With `lines`, only places at those lines count.
pub(super) fn apply(templates: &[Template], text: &str, lines: Option<&[u32]>) -> Option<String> {
    let tokens = patch::tokens(text);
    let (mut edited, mut after, mut fitted) = (String::new(), String::new(), false);
    let (mut at, mut number, mut line_start) = (0, 1, 0);
    while at < tokens.len() {
        let indent = Some(tokens[line_start])
            .filter(|first| first.starts_with([' ', '\t']))
            .unwrap_or_default();
        let is_first = at == line_start + usize::from(!indent.is_empty());
        let is_flagged = lines.is_none_or(|lines| {
            lines.contains(&number) || is_within_statement(&tokens[..at], number, lines)
        });
        let found = templates
            .iter()
            .filter(|own| is_flagged && (is_first || !own.is_whole_lines))
            .find_map(|own| {
                let mut ends = Vec::new();
                own.fit(&tokens, at, &mut ends, &mut 0)
                    .then_some((own, ends))
                    .filter(|(_, ends)| ends.last() > Some(&at))
            });
        let mut end = at + 1;
        match found {
            Some((own, ends)) => {
                let [before, middle, below] = own.filled(&tokens, at, &ends, indent);
                let start = (edited.rfind('\n').map_or(0, |feed| feed + 1) + indent.len())
                    .min(edited.len());
                edited.insert_str(edited.floor_char_boundary(start), &before);
                (edited, after, fitted, end) =
                    (edited + &middle, after + &below, true, ends[ends.len() - 1]);
            }
            None if tokens[at] == "\n" => edited.extend([&std::mem::take(&mut after), "\n"]),
            None => edited += tokens[at],
        }
        for feed in (at..end).filter(|place| tokens[*place] == "\n") {
            (number, line_start) = (number + 1, feed + 1);
        }
        at = end;
    }
    fitted.then(|| edited + &after)
}

/// Whether a bracket that a flagged line opened just above is still open.
fn is_within_statement(before: &[&str], number: u32, flagged: &[u32]) -> bool {
    flagged.iter().filter(|line| (1..=3).contains(&number.saturating_sub(**line))).any(|line| {
        let mut feeds = (0..before.len()).rev().filter(|at| before[*at] == "\n");
        let own_start = feeds.next().unwrap_or(0);
        !is_balanced(&before[feeds.nth((number - line - 1) as usize).unwrap_or(0)..own_start])
    })
}

fn depth_change(token: &str) -> i32 {
    i32::from("([{".contains(token)) - i32::from(")]}".contains(token))
}

fn is_balanced(tokens: &[&str]) -> bool {
    tokens.iter().map(|token| depth_change(token)).sum::<i32>() == 0
}

fn operand_ends(tokens: &[&str], start: usize) -> Vec<usize> {
    let (mut depth, mut ends) = (0, Vec::new());
    for (at, token) in tokens.iter().enumerate().skip(start).take(200) {
        depth += depth_change(token);
        if depth < 0 || (depth == 0 && matches!(*token, "," | "\n")) {
            break;
        }
        ends.extend((depth == 0).then_some(at + 1));
    }
    ends
}

/// The edits, with enough around them to say what they are about: their own names, or the call
/// that they are within. `None` if only the whole line does.
fn window(old: &[&str], new: &[&str], edits: &[Edit]) -> Option<Range<usize>> {
    let mut start = patch::with_subject(old, new, edits.first()?).start;
    let mut end = patch::with_subject(old, new, edits.last()?).end;
    let is_call = start < end
        && is_word(old[start])
        && old.get(start..(end + 1).min(old.len()))?.contains(&"(");
    let mut depth = 0;
    let opener = (0..start).rev().find(|at| {
        depth += depth_change(old[*at]);
        depth > 0
    });
    if let Some(opener) = opener.filter(|_| !is_call) {
        start = opener
            - old[..opener]
                .iter()
                .rev()
                .take_while(|token| is_word(token) || **token == ".")
                .count();
    }
    end = (end.max(start)..=old.len()).find(|end| is_balanced(&old[start..*end]))?;
    (start < end
        && is_word(old[start])
        && (is_call || opener.is_some() || old[start..end].len() > 2))
        .then_some(start..end)
}
