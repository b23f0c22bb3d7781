//! Reads patches as `git apply` does: git's own, and unified diffs, among any other text.
//! libgit2 reads little but what git itself writes, and other libraries drop files from such patches.

const NO_FILE: &str = "/dev/null";

#[derive(Debug, Default)]
pub struct Diff<'a> {
    pub files: Vec<FileDiff<'a>>,
    /// The first reason why it cannot be applied. What could be read of it can still be shown.
    pub defect: Option<Defect>,
}

/// Each number is a line of the patch.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum Defect {
    #[error("the hunk at line {0} belongs to no file")]
    StrayHunk(usize),
    #[error("the hunk at line {0} does not have the lines that it counts")]
    Miscounted(usize),
    #[error("the header at line {0} has a bad mode")]
    BadMode(usize),
    #[error("it names a binary file and lacks its content")]
    NoContent,
}

/// What a patch does to one file. The names are as written, with any prefix such as `a/`.
#[derive(Debug, Default)]
pub struct FileDiff<'a> {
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
    pub is_binary: bool,
    /// Its lines before the first hunk. For a binary patch that is all of it.
    pub header: Vec<&'a [u8]>,
    pub hunks: Vec<Hunk<'a>>,
}

#[derive(Debug)]
pub struct Hunk<'a> {
    pub heading: String,
    /// The numbers of its first line before and after, as its heading has them.
    pub old_start: u32,
    pub new_start: u32,
    pub lines: Vec<Line<'a>>,
}

#[derive(Debug)]
pub struct Line<'a> {
    /// `+`, `-` or a space.
    pub sign: char,
    /// With its line ending, unless it ends a file that has none.
    pub bytes: &'a [u8],
}

impl FileDiff<'_> {
    /// In a patch that git wrote, whose names always have a prefix.
    pub fn path(&self) -> &str {
        let name = self.new.as_deref().or(self.old.as_deref()).unwrap_or_default();
        name.split_once('/').map_or(name, |(_, path)| path)
    }
}

impl<'a> Hunk<'a> {
    pub fn before(&self) -> Vec<&'a [u8]> {
        self.lines.iter().filter(|line| line.sign != '+').map(|line| line.bytes).collect()
    }

    pub fn after(&self) -> Vec<&'a [u8]> {
        self.lines.iter().filter(|line| line.sign != '-').map(|line| line.bytes).collect()
    }
}

/// A line of a patch that is text, without its line feed.
pub fn text_of(line: &[u8]) -> &str {
    str::from_utf8(line.strip_suffix(b"\n").unwrap_or(line)).unwrap_or_default()
}

struct Reader<'a> {
    lines: Vec<&'a [u8]>,
    at: usize,
    defect: Option<Defect>,
}

pub fn parse(patch: &[u8]) -> Diff<'_> {
    let lines = patch.split_inclusive(|byte| *byte == b'\n').collect();
    let (mut reader, mut files) = (Reader { lines, at: 0, defect: None }, Vec::new());
    while reader.at < reader.lines.len() {
        let (first, mut file) = (reader.at, FileDiff::default());
        if reader.sees(0, "diff --git ") {
            reader.git_header(&mut file);
        } else if reader.sees(0, "--- ") && reader.sees(1, "+++ ") && reader.sees(2, "@@ -") {
            reader.names(&mut file);
        } else {
            if ranges(&reader.text(0)).is_some() {
                reader.note(Defect::StrayHunk(first + 1));
            }
            reader.at += usize::from(!reader.skip_missing_content());
            continue;
        }
        file.header = reader.lines[first..reader.at.min(reader.lines.len())].to_vec();
        while reader.sees(0, "@@ -") {
            file.hunks.push(reader.hunk());
        }
        files.push(file);
    }
    Diff { files, defect: reader.defect }
}

impl<'a> Reader<'a> {
    fn sees(&self, ahead: usize, start: &str) -> bool {
        self.lines.get(self.at + ahead).is_some_and(|line| line.starts_with(start.as_bytes()))
    }

    fn text(&self, ahead: usize) -> String {
        let line = self.lines.get(self.at + ahead).copied().unwrap_or_default();
        String::from_utf8_lossy(line).trim_end_matches(['\r', '\n']).to_owned()
    }

    fn note(&mut self, defect: Defect) {
        self.defect.get_or_insert(defect);
    }

    fn skip_missing_content(&mut self) -> bool {
        let is_missing = self.sees(0, "Binary files ") && self.text(0).ends_with(" differ");
        if is_missing {
            self.note(Defect::NoContent);
            self.at += 1;
        }
        is_missing
    }

    fn git_header(&mut self, file: &mut FileDiff<'_>) {
        let (first, heading) = (self.at, self.text(0));
        let (old, new) = two_names(&heading["diff --git ".len()..]);
        (file.has_prefix, file.old, file.new) = (differ_at_first(&old, &new), Some(old), Some(new));
        loop {
            self.at += 1;
            let line = self.text(0);
            let after = |starts: &[&str]| starts.iter().find_map(|start| line.strip_prefix(start));
            if let Some(mode) = after(&["new mode ", "new file mode "]) {
                file.mode = u32::from_str_radix(mode.trim(), 8).ok();
                if file.mode.is_none() {
                    self.note(Defect::BadMode(first + 1));
                }
                file.old.take_if(|_| line.starts_with("new file"));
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
            self.names(file);
        } else if self.sees(0, "GIT binary patch") {
            self.at += 1;
            while self.sees(0, "literal ") || self.sees(0, "delta ") {
                while !self.text(0).is_empty() {
                    self.at += 1;
                }
                self.at += 1;
            }
            file.is_binary = true;
        }
        self.skip_missing_content();
    }

    /// The `---` and `+++` lines. `diff -N` dates a file that is absent to the start of 1970.
    fn names(&mut self, file: &mut FileDiff<'_>) {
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

    fn hunk(&mut self) -> Hunk<'a> {
        let (first, heading) = (self.at, self.text(0));
        let ranges = ranges(&heading);
        let [(old_start, old), (new_start, new)] = ranges.unwrap_or_default();
        let (mut lines, mut before, mut after) = (Vec::new(), 0, 0);
        self.at += 1;
        while before < old || after < new {
            let (sign, mut bytes) = match self.lines.get(self.at).copied() {
                // An editor has stripped the space from a blank line of context.
                Some(blank @ (b"\n" | b"\r\n")) => (' ', blank),
                Some([sign @ (b' ' | b'-' | b'+'), bytes @ ..]) => (char::from(*sign), bytes),
                _ => break,
            };
            self.at += 1;
            if self.sees(0, "\\ ") {
                // The line ending is then the patch's own.
                let ending: &[u8] =
                    if self.lines[self.at].ends_with(b"\r\n") { b"\r\n" } else { b"\n" };
                bytes = bytes.strip_suffix(ending).unwrap_or(bytes);
                self.at += 1;
            }
            (before, after) = (before + usize::from(sign != '+'), after + usize::from(sign != '-'));
            lines.push(Line { sign, bytes });
        }
        if ranges.is_none() || (before, after) != (old, new) {
            self.note(Defect::Miscounted(first + 1));
        }
        Hunk { heading, old_start, new_start, lines }
    }
}

fn differ_at_first(old: &str, new: &str) -> bool {
    let folders = old.split_once('/').zip(new.split_once('/'));
    old != NO_FILE && new != NO_FILE && folders.is_some_and(|(old, new)| old.0 != new.0)
}

/// The first line and the number of lines, before and after, in a hunk's heading.
fn ranges(heading: &str) -> Option<[(u32, usize); 2]> {
    let (old, new) = heading.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    let range = |text: &str| {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        Some((start.parse().ok()?, count.parse().ok()?))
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
