//! Finding files by name, and lines by their text.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use globset::{GlobBuilder, GlobSet};
use nightmend_core::Files;
use nightmend_core::paths::{below, file_name};
use nightmend_core::text::one_line;
use nightmend_scan::syntax::Grammar;
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{invalid, number, root};
use super::browse::at_most;
use super::{Reads, View};
use crate::answer::{Answer, Refusal, ToolOutput};

const MAX_SEARCH: Duration = Duration::from_secs(30);
const MAX_IN_A_FILE: usize = 1_000;

fn glob(field: &str, pattern: &str) -> Result<GlobSet, Refusal> {
    if pattern.len() > 500 {
        return Err(invalid(format!("`{field}` must be at most 500 characters")));
    }
    let glob = GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build();
    glob.and_then(|glob| GlobSet::new([glob]))
        .map_err(|error| invalid(format!("`{field}`: {error}")))
}

/// Find files by a glob such as `**/*.py`. Those that you changed come first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Glob {
    #[schemars(length(min = 1, max = 500))]
    pattern: String,
    /// The folder that the pattern starts from.
    #[serde(default = "root")]
    path: String,
}

impl Reads for Glob {
    fn run(self, view: &View) -> Answer {
        let (pattern, (folder, mut files)) =
            (glob("pattern", &self.pattern)?, view.files(&self.path)?);
        files.retain(|path| pattern.is_match(below(&folder, path).unwrap_or(path)));
        files.sort_by_key(|path| !view.changed.iter().any(|changed| changed == path));
        Ok(ToolOutput::new(&at_most(500, files.into_iter().map(str::to_owned))))
    }
}

#[derive(Default, Deserialize, serde::Serialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
enum OutputMode {
    #[default]
    FilesWithMatches,
    Content,
    Count,
}

/// Search the files' text with a regular expression.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Grep {
    #[schemars(length(min = 1, max = 1000))]
    pattern: String,
    #[serde(default = "root")]
    path: String,
    /// Only files that match, such as `*.py`.
    glob: Option<String>,
    /// Only files of a language or an extension, such as `python` or `js`.
    #[serde(rename = "type")]
    language: Option<String>,
    #[serde(default)]
    output_mode: OutputMode,
    /// Lines to show around each match.
    #[serde(default)]
    #[schemars(range(max = 50))]
    context: usize,
    #[serde(default)]
    case_insensitive: bool,
    /// Lets a match span lines.
    #[serde(default)]
    multiline: bool,
    /// The most lines of output.
    #[serde(default = "number::<50>")]
    #[schemars(range(min = 1, max = 1000))]
    head_limit: usize,
}

impl Reads for Grep {
    fn run(self, view: &View) -> Answer {
        let pattern = RegexBuilder::new(&self.pattern)
            .case_insensitive(self.case_insensitive)
            .multi_line(true)
            .dot_matches_new_line(self.multiline)
            .build();
        let pattern = pattern.map_err(|error| {
            invalid(format!("`pattern`: {}", one_line(&error.to_string(), 300)))
        })?;
        let only = self.glob.as_deref().map(|only| glob("glob", only)).transpose()?;
        let (folder, mut files) = view.files(&self.path)?;
        files.retain(|path| {
            let names = [path, below(&folder, path).unwrap_or(path), file_name(path)];
            only.as_ref().is_none_or(|only| names.iter().any(|name| only.is_match(name)))
                && self.language.as_ref().is_none_or(|wanted| is_of(wanted, path))
        });
        let (started, mut lines) = (Instant::now(), Vec::new());
        for path in files {
            if lines.len() > self.head_limit || started.elapsed() > MAX_SEARCH {
                lines.truncate(self.head_limit);
                return Ok(ToolOutput::new(&format!(
                    "{}\n[the search stopped early; narrow it]",
                    lines.join("\n")
                )));
            }
            let text = view.tree.text_or_empty(path);
            let matching = matching_lines(&text, &pattern, self.multiline);
            match self.output_mode {
                _ if matching.is_empty() => {}
                OutputMode::FilesWithMatches => lines.push(path.to_owned()),
                OutputMode::Count => lines.push(format!("{path}:{}", matching.len())),
                OutputMode::Content => {
                    let is_near = |index: usize| {
                        matching
                            .range(index.saturating_sub(self.context)..=index + self.context)
                            .next()
                            .is_some()
                    };
                    lines.extend(
                        text.lines().enumerate().filter(|(index, _)| is_near(*index)).map(
                            |(index, line)| {
                                let mark = if matching.contains(&index) { ':' } else { '-' };
                                format!(
                                    "{path}{mark}{}{mark}{}",
                                    index + 1,
                                    &line[..line.floor_char_boundary(300)]
                                )
                            },
                        ),
                    );
                }
            }
        }
        Ok(ToolOutput::new(&at_most(self.head_limit, lines.into_iter())))
    }
}

fn is_of(wanted: &str, path: &str) -> bool {
    let grammar = Grammar::of_path(path).map(Grammar::name);
    path.rsplit('.').next() == Some(wanted)
        || grammar.is_some_and(|name| {
            name.eq_ignore_ascii_case(wanted)
                || Grammar::of_path(&format!("a.{wanted}")).map(Grammar::name) == grammar
        })
}

/// Counted from 0.
fn matching_lines(text: &str, pattern: &Regex, multiline: bool) -> BTreeSet<usize> {
    if !multiline {
        return text
            .lines()
            .enumerate()
            .filter(|(_, line)| pattern.is_match(line))
            .map(|(index, _)| index)
            .take(MAX_IN_A_FILE)
            .collect();
    }
    let (mut lines, mut line, mut counted_to) = (BTreeSet::new(), 0, 0);
    for found in pattern.find_iter(text).take(MAX_IN_A_FILE) {
        line += text[counted_to..found.start()].matches('\n').count();
        counted_to = found.start();
        lines.extend(line..=line + found.as_str().trim_end_matches('\n').matches('\n').count());
    }
    lines
}

/// Find the lines that hold some exact text.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SearchCode {
    #[schemars(length(min = 1, max = 200))]
    query: String,
    #[serde(default = "root")]
    path: String,
    #[serde(default = "python_files")]
    glob: String,
    #[serde(default = "yes")]
    case_sensitive: bool,
    #[serde(default = "number::<50>")]
    #[schemars(range(min = 1, max = 100))]
    max_results: usize,
}

fn python_files() -> String {
    "*.py".to_owned()
}

fn yes() -> bool {
    true
}

impl Reads for SearchCode {
    fn run(self, view: &View) -> Answer {
        let grep = Grep {
            pattern: regex::escape(&self.query),
            path: self.path,
            glob: Some(self.glob),
            language: None,
            output_mode: OutputMode::Content,
            context: 0,
            case_insensitive: !self.case_sensitive,
            multiline: false,
            head_limit: self.max_results,
        };
        grep.run(view)
    }
}
