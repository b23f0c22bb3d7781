//! Reads patches as `git apply` does: git's own, and unified diffs, among any other text.
//! libgit2's reader takes little but what git itself writes.

use super::DECODED_MARK;

const NO_FILE: &str = "/dev/null";

/// What a patch does to one file. The names are as written, with any prefix such as `a/`.
#[derive(Default)]
pub(super) struct FilePatch<'a> {
    /// `None` for a file that is created.
    pub old: Option<String>,
    /// `None` for one that is deleted.
    pub new: Option<String>,
    /// Its two names start with different folders, which are then no part of its path.
    pub has_prefix: bool,
    /// The paths from the top, for a rename or a copy.
    pub from: Option<String>,
    pub to: Option<String>,
    pub is_copy: bool,
    pub mode: Option<u32>,
    pub hunks: Vec<Hunk<'a>>,
    /// The whole section, if it is a binary patch.
    pub binary: Option<Vec<u8>>,
    /// Its hunks are of the file's text, not its bytes.
    pub is_decoded: bool,
}

#[derive(Default)]
pub(super) struct Hunk<'a> {
    /// How many lines of the old file come before it.
    pub start: usize,
    pub before: Vec<&'a [u8]>,
    pub after: Vec<&'a [u8]>,
    pub ends_in_context: bool,
}

struct Reader<'a> {
    lines: Vec<&'a [u8]>,
    at: usize,
}

pub(super) fn parse(patch: &[u8]) -> Result<Vec<FilePatch<'_>>, String> {
    let lines = patch.split_inclusive(|byte| *byte == b'\n').collect();
    let (mut reader, mut files) = (Reader { lines, at: 0 }, Vec::new());
    while reader.at < reader.lines.len() {
        let mut file = if reader.sees(0, "diff --git ") {
            reader.git_header()?
        } else if reader.sees(0, "--- ") && reader.sees(1, "+++ ") && reader.sees(2, "@@ -") {
            let mut file = FilePatch::default();
            reader.names(&mut file);
            file
        } else if ranges(&reader.text(0)).is_some() {
            return Err(format!("the hunk at line {} belongs to no file", reader.at + 1));
        } else if reader.sees(0, "Binary files ") && reader.text(0).ends_with(" differ") {
            return Err("it names a binary file and lacks its content".to_owned());
        } else {
            reader.at += 1;
            continue;
        };
        while reader.sees(0, "@@ -") {
            file.is_decoded |= reader.text(0).ends_with(DECODED_MARK);
            file.hunks.push(reader.hunk()?);
        }
        files.push(file);
    }
    Ok(files)
}

impl<'a> Reader<'a> {
    fn sees(&self, ahead: usize, start: &str) -> bool {
        self.lines.get(self.at + ahead).is_some_and(|line| line.starts_with(start.as_bytes()))
    }

    fn text(&self, ahead: usize) -> String {
        let line = self.lines.get(self.at + ahead).copied().unwrap_or_default();
        String::from_utf8_lossy(line).trim_end_matches(['\r', '\n']).to_owned()
    }

    fn git_header(&mut self) -> Result<FilePatch<'a>, String> {
        let (first, heading) = (self.at, self.text(0));
        let (old, new) = two_names(&heading["diff --git ".len()..]);
        let has_prefix = differ_at_first(&old, &new);
        let mut file =
            FilePatch { old: Some(old), new: Some(new), has_prefix, ..FilePatch::default() };
        let bad_mode = |_| format!("the header at line {} has a bad mode", first + 1);
        loop {
            self.at += 1;
            let line = self.text(0);
            let after = |starts: &[&str]| starts.iter().find_map(|start| line.strip_prefix(start));
            if let Some(mode) = after(&["new mode ", "new file mode "]) {
                file.mode = Some(u32::from_str_radix(mode.trim(), 8).map_err(bad_mode)?);
                file.old = file.old.filter(|_| !line.starts_with("new file"));
            } else if line.starts_with("deleted file mode ") {
                file.new = None;
            } else if let Some(path) = after(&["rename from ", "rename old ", "copy from "]) {
                (file.from, file.is_copy) = (Some(name(path).0), line.starts_with("copy"));
            } else if let Some(path) = after(&["rename to ", "rename new ", "copy to "]) {
                file.to = Some(name(path).0);
            } else if after(&["index ", "old mode ", "similarity ", "dissimilarity "]).is_none() {
                break;
            }
        }
        if self.sees(0, "--- ") && self.sees(1, "+++ ") {
            self.names(&mut file);
        } else if self.sees(0, "GIT binary patch") {
            self.at += 1;
            while self.sees(0, "literal ") || self.sees(0, "delta ") {
                while !self.text(0).is_empty() {
                    self.at += 1;
                }
                self.at += 1;
            }
            file.binary = Some(self.lines[first..self.at.min(self.lines.len())].concat());
        }
        Ok(file)
    }

    /// The `---` and `+++` lines. `diff -N` dates a file that is absent to the start of 1970.
    fn names(&mut self, file: &mut FilePatch<'_>) {
        let counts = ranges(&self.text(2)).map_or([1, 1], |[(_, old), (_, new)]| [old, new]);
        let lines = [self.text(0), self.text(1)];
        let names = lines.each_ref().map(|line| name(&line["--- ".len()..]));
        file.has_prefix |= differ_at_first(&names[0].0, &names[1].0);
        [file.old, file.new] = [0, 1].map(|side| {
            let (name, date) = names[side].clone();
            let is_epoch = ["1970-01-01 ", "1969-12-31 "].iter().any(|day| date.starts_with(day));
            (name != NO_FILE && !(is_epoch && counts[side] == 0)).then_some(name)
        });
        self.at += 2;
    }

    fn hunk(&mut self) -> Result<Hunk<'a>, String> {
        let heading = self.at + 1;
        let corrupt =
            || format!("the hunk at line {heading} does not have the lines that it counts");
        let [(start, old), (_, new)] = ranges(&self.text(0)).ok_or_else(corrupt)?;
        let mut hunk = Hunk { start: start.saturating_sub(old.min(1)), ..Hunk::default() };
        self.at += 1;
        while hunk.before.len() < old || hunk.after.len() < new {
            let (sign, mut line) = match *self.lines.get(self.at).ok_or_else(corrupt)? {
                // An editor has stripped the space from a blank line of context.
                blank @ (b"\n" | b"\r\n") => (b' ', blank),
                [sign @ (b' ' | b'-' | b'+'), line @ ..] => (*sign, line),
                _ => return Err(corrupt()),
            };
            self.at += 1;
            if self.sees(0, "\\ ") {
                // The line ending is then the patch's own.
                let ending: &[u8] =
                    if self.lines[self.at].ends_with(b"\r\n") { b"\r\n" } else { b"\n" };
                line = line.strip_suffix(ending).unwrap_or(line);
                self.at += 1;
            }
            hunk.before.extend((sign != b'+').then_some(line));
            hunk.after.extend((sign != b'-').then_some(line));
            hunk.ends_in_context = sign == b' ';
        }
        if (hunk.before.len(), hunk.after.len()) == (old, new) { Ok(hunk) } else { Err(corrupt()) }
    }
}

fn differ_at_first(old: &str, new: &str) -> bool {
    let folders = old.split_once('/').zip(new.split_once('/'));
    old != NO_FILE && new != NO_FILE && folders.is_some_and(|(old, new)| old.0 != new.0)
}

/// The first line and the number of lines, before and after, in a hunk's heading.
fn ranges(heading: &str) -> Option<[(usize, usize); 2]> {
    let (old, new) = heading.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    let range = |text: &str| {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        Some((start.parse::<u32>().ok()? as usize, count.parse().ok()?))
    };
    Some([range(old)?, range(new)?])
}

/// The names after `diff --git`. They may hold spaces, and but for a rename or a copy, which
/// names its files again, they differ only in their prefixes.
fn two_names(both: &str) -> (String, String) {
    if let Some((first, rest)) = unquoted(both) {
        return (first, name(rest.trim_start()).0);
    }
    let pairs = || both.match_indices(' ').map(|(at, _)| (&both[..at], &both[at + 1..]));
    let rest = |name: &str| name.split_once('/').map_or(name, |(_, rest)| rest).to_owned();
    let pair = pairs().find(|(old, new)| rest(old) == rest(new)).or_else(|| pairs().next());
    let (old, new) = pair.unwrap_or((both, both));
    (old.to_owned(), name(new).0)
}

/// A file's name, and the date that may follow it after a tab or, once that is lost, spaces.
fn name(text: &str) -> (String, &str) {
    if let Some((name, date)) = unquoted(text) {
        return (name, date.trim_start());
    }
    let is_date = |at: &usize| {
        let shape = text[*at..].bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
        shape.take(14).eq(*b" 0000-00-00 00")
    };
    let end = text.find('\t').or_else(|| text.match_indices(' ').map(|(at, _)| at).find(is_date));
    let (name, date) = text.split_at(end.unwrap_or(text.len()));
    (name.trim_end().to_owned(), date.trim_start())
}

/// A name in C's quotes, and what follows it.
fn unquoted(text: &str) -> Option<(String, &str)> {
    let (mut bytes, mut name) = (text.strip_prefix('"')?.bytes(), Vec::new());
    loop {
        name.push(match bytes.next()? {
            b'"' => {
                return Some((String::from_utf8(name).ok()?, &text[text.len() - bytes.len()..]));
            }
            b'\\' => match bytes.next()? {
                first @ b'0'..=b'3' => {
                    let digits = [first, bytes.next()?, bytes.next()?];
                    u8::from_str_radix(str::from_utf8(&digits).ok()?, 8).ok()?
                }
                letter => match b"abtnvfr".iter().position(|known| *known == letter) {
                    Some(place) => 7 + place as u8,
                    None => letter,
                },
            },
            byte => byte,
        });
    }
}
