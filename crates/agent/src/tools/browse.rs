//! Reading files and listing folders.

use std::collections::BTreeSet;

use nightmend_core::Files;
use nightmend_core::paths::below;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{invalid, number, root};
use super::{Reads, View};
use crate::answer::{Answer, MAX_RESULT_LEN, ToolOutput};
use crate::record::About;

const MAX_LINE_LEN: usize = 2_000;

/// Read a file. Each line comes as its number, a tab and its text.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Read {
    file_path: String,
    /// The first line, counted from 1.
    #[serde(default = "number::<1>")]
    offset: usize,
    #[serde(default = "number::<2000>")]
    #[schemars(range(min = 1))]
    limit: usize,
}

impl Reads for Read {
    fn run(self, view: &View) -> Answer {
        numbered(view, &self.file_path, self.offset.max(1), self.limit)
    }
}

/// Read some lines of a file. Each comes as its number, a tab and its text.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReadFile {
    path: String,
    #[serde(default = "number::<1>")]
    #[schemars(range(min = 1))]
    start_line: usize,
    end_line: Option<usize>,
    #[serde(default = "number::<200>")]
    #[schemars(range(min = 1, max = 400))]
    max_lines: usize,
}

impl Reads for ReadFile {
    fn run(self, view: &View) -> Answer {
        let wanted = self
            .end_line
            .unwrap_or(usize::MAX)
            .checked_sub(self.start_line)
            .ok_or_else(|| invalid("`end_line` is before `start_line`"))?;
        numbered(view, &self.path, self.start_line, self.max_lines.min(wanted + 1))
    }
}

fn numbered(view: &View, given: &str, first: usize, most: usize) -> Answer {
    let (path, text) = view.file(given)?;
    let (total, mut last, mut shown) = (text.lines().count(), first - 1, String::new());
    for line in text.lines().skip(first - 1).take(most) {
        let kept = &line[..line.floor_char_boundary(MAX_LINE_LEN)];
        if shown.len() + kept.len() > MAX_RESULT_LEN - 100 {
            break;
        }
        last += 1;
        shown += &format!("{last}\t{kept}{}\n", if kept.len() < line.len() { "…" } else { "" });
    }
    if last < total || shown.is_empty() {
        shown += &format!("[the file has {total} lines]");
    }
    Ok(ToolOutput { about: About::Read(path, (first, last)), ..ToolOutput::new(&shown) })
}

/// List one folder: its folders first, then its files.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ListDir {
    #[serde(default = "root")]
    path: String,
}

impl Reads for ListDir {
    fn run(self, view: &View) -> Answer {
        let (folder, files) = view.files(&self.path)?;
        let entry = |path: &&str| match below(&folder, path).unwrap_or(path).split_once('/') {
            Some((name, _)) => (false, format!("{name}/")),
            None => (true, below(&folder, path).unwrap_or(path).to_owned()),
        };
        let entries: BTreeSet<(bool, String)> = files.iter().map(entry).collect();
        Ok(ToolOutput::new(&at_most(200, entries.into_iter().map(|(_, name)| name))))
    }
}

/// List the files and folders below a path, to some depth.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ShowTree {
    #[serde(default = "root")]
    path: String,
    #[serde(default = "number::<3>")]
    #[schemars(range(max = 6))]
    depth: usize,
    #[serde(default = "number::<200>")]
    #[schemars(range(min = 1, max = 500))]
    max_entries: usize,
}

impl Reads for ShowTree {
    fn run(self, view: &View) -> Answer {
        Ok(ToolOutput::new(&tree_listing(
            &*view.tree,
            &view.files(&self.path)?.0,
            self.depth,
            self.max_entries,
        )))
    }
}

/// In order. Where there are too many, the shallowest are the ones kept.
pub(crate) fn tree_listing(files: &dyn Files, folder: &str, depth: usize, most: usize) -> String {
    let mut entries = BTreeSet::new();
    for path in
        files.listing().keys().filter(|path| *path == folder || below(folder, path).is_some())
    {
        let ends = path
            .match_indices('/')
            .map(|(at, _)| at + 1)
            .chain([path.len()])
            .filter(|end| *end > folder.len() + 1 || *end == path.len() || folder.is_empty());
        entries
            .extend(ends.take(depth.max(1)).enumerate().map(|(level, end)| (level, &path[..end])));
    }
    let mut kept: Vec<&str> = entries.iter().take(most).map(|(_, path)| *path).collect();
    kept.sort_unstable();
    kept.join("\n") + &more(entries.len().saturating_sub(most))
}

/// One a line, with a count of the rest.
pub(super) fn at_most(most: usize, mut lines: impl Iterator<Item = String>) -> String {
    let kept: Vec<String> = lines.by_ref().take(most).collect();
    if kept.is_empty() {
        "Nothing was found.".to_owned()
    } else {
        kept.join("\n") + &more(lines.count())
    }
}

fn more(left_out: usize) -> String {
    if left_out == 0 { String::new() } else { format!("\n[and {left_out} more]") }
}
