//! Patches and diff blocks as numbered lines, with the part of each that changed.

use nightmend_core::diff;
use nightmend_core::text::printable;
use serde::Serialize;
use serde_json::Value;

/// Of one patch. The page says how many it leaves out.
const MAX_LINES: usize = 3_000;

#[derive(Debug, Default, Serialize)]
pub(super) struct FileDiff {
    path: String,
    lines: Vec<Line>,
    added: usize,
    deleted: usize,
    left_out: usize,
    is_binary: bool,
}

#[derive(Debug, Serialize)]
struct Line {
    /// `+`, `-`, a space, or `@` for a note between lines.
    sign: char,
    old: Option<u64>,
    new: Option<u64>,
    /// Before the change, the change, and after it.
    parts: [String; 3],
}

/// The numbers of the next lines.
#[derive(Default)]
struct Position(u64, u64);

impl FileDiff {
    fn push(&mut self, sign: char, text: &str, at: &mut Position, has_room: bool) {
        let next = |number: &mut u64| std::mem::replace(number, number.saturating_add(1));
        let (old, new) = (
            "- ".contains(sign).then(|| next(&mut at.0)),
            "+ ".contains(sign).then(|| next(&mut at.1)),
        );
        (self.added, self.deleted) =
            (self.added + usize::from(sign == '+'), self.deleted + usize::from(sign == '-'));
        if !has_room {
            self.left_out += 1;
            return;
        }
        // A lone carriage return begins a new line in some languages, so it must not pass unseen.
        let text = printable(&text.strip_suffix('\r').unwrap_or(text).replace('\r', "␍"));
        self.lines.push(Line { sign, old, new, parts: [text, String::new(), String::new()] });
    }

    /// Where as many lines were added as deleted, each is set against its counterpart.
    fn marked(mut self) -> Self {
        for run in self
            .lines
            .chunk_by_mut(|a, b| matches!((a.sign, b.sign), ('-', '-' | '+') | ('+', '+')))
        {
            let (deleted, added) = run.split_at_mut(run.partition_point(|line| line.sign == '-'));
            if deleted.len() == added.len() {
                deleted
                    .iter_mut()
                    .zip(added)
                    .for_each(|(old, new)| mark(&mut old.parts, &mut new.parts));
            }
        }
        self
    }
}

fn mark(old: &mut [String; 3], new: &mut [String; 3]) {
    let alike = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
    };
    let start = alike(&mut old[0].chars().zip(new[0].chars()));
    let start = old[0][..start].trim_end_matches(char::is_alphanumeric).len();
    let end = alike(&mut old[0][start..].chars().rev().zip(new[0][start..].chars().rev()));
    let end = old[0][old[0].len() - end..].trim_start_matches(char::is_alphanumeric).len();
    if end > 0 || !old[0][..start].trim().is_empty() {
        for [before, change, after] in [old, new] {
            *after = before.split_off(before.len() - end);
            *change = before.split_off(start);
        }
    }
}

/// Short files come first, so that a lockfile cannot crowd out the code.
pub(super) fn of_patch(patch: &str) -> Vec<FileDiff> {
    let mut parsed = diff::parse(patch.as_bytes()).files;
    parsed.sort_by_key(|file| {
        let lines = file.hunks.iter().flat_map(|hunk| &hunk.lines);
        lines.map(|line| line.bytes.len() + 1).sum::<usize>() > 5_000
    });
    let (mut room, mut files) = (MAX_LINES, Vec::new());
    for diff in parsed {
        let (path, is_binary) = (printable(diff.path()), diff.is_binary);
        let mut file = FileDiff { path, is_binary, ..FileDiff::default() };
        for hunk in &diff.hunks {
            let mut at = Position(hunk.old_start.into(), hunk.new_start.into());
            let mut push = |sign, text: &str| {
                file.push(sign, text, &mut at, room > 0);
                room = room.saturating_sub(1);
            };
            push('@', &hunk.heading);
            for line in &hunk.lines {
                push(line.sign, diff::text_of(line.bytes));
                if !line.bytes.ends_with(b"\n") {
                    push('@', "\\ No newline at end of file");
                }
            }
        }
        files.push(file.marked());
    }
    files
}

pub(super) fn of_block(block: &Value) -> FileDiff {
    let text = |name: &str| block[name].as_str().unwrap_or_default();
    let lines = |name| text(name).split('\n').filter(move |_| !text(name).is_empty());
    let first = block["start_line"]
        .as_u64()
        .unwrap_or(1)
        .saturating_sub(lines("context_before").count() as u64);
    let (mut file, mut at) = (
        FileDiff { path: printable(text("file_path")), ..FileDiff::default() },
        Position(first, first),
    );
    for (sign, name) in
        [(' ', "context_before"), ('-', "old_code"), ('+', "new_code"), (' ', "context_after")]
    {
        lines(name).for_each(|line| file.push(sign, line, &mut at, file.lines.len() < MAX_LINES));
    }
    file.marked()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(file: &FileDiff) -> Vec<String> {
        let line = |Line { sign, old, new, parts }: &Line| {
            format!("{} {} {sign}{}", old.unwrap_or(0), new.unwrap_or(0), parts.join("|"))
        };
        file.lines.iter().map(line).collect()
    }

    #[test]
    fn lines_are_numbered_and_content_cannot_pass_for_a_header() {
        let patch = "diff --git a/é.py b/é.py\n--- a/é.py\n+++ b/é.py\n@@ -7,3 +8,3 @@ def f\n é\r\n-pin==1.10\n--- a/x\n+pin==1.12\n+++ b/x\rhidden\u{202E}\n";
        let [file] = &of_patch(patch)[..] else { panic!("one file") };
        assert_eq!((&*file.path, file.added, file.deleted), ("é.py", 2, 2));
        let expected = [
            "7 8  é||",
            "8 0 -pin==1.|10|",
            "9 0 --- a/x||",
            "0 9 +pin==1.|12|",
            "0 10 +++ b/x␍hidden\u{FFFD}||",
        ];
        assert_eq!(shown(file)[1..], expected);
    }

    #[test]
    fn a_long_file_is_cut_and_says_so_but_hides_no_short_one() {
        let file = |name: &str, lines: usize| {
            format!(
                "diff --git a/{name} b/{name}\n--- /dev/null\n+++ b/{name}\n@@ -0,0 +1,{lines} @@\n{}",
                "+x\n".repeat(lines)
            )
        };
        let files = of_patch(&(file("a.lock", 5_000) + &file("b.py", 9)));
        assert_eq!(
            Vec::from_iter(files.iter().map(|file| (&*file.path, file.added, file.left_out))),
            [("b.py", 9, 0), ("a.lock", 5_000, 2_011)]
        );
    }
}
