//! What tree-sitter knows of the code: symbols, their uses, the repository's map and FastAPI's routes.

use std::sync::Arc;

use nightmend_core::text::one_line;
use nightmend_core::{Ecosystem, Files};
use nightmend_scan::places;
use nightmend_scan::syntax::{Grammar, Outline, Symbol, repository_map};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::arguments::{number, root};
use super::browse::at_most;
use super::{Reads, View};
use crate::answer::{Answer, Refusal, ToolOutput};

const NOT_THE_PROJECTS_OWN: [&str; 9] =
    ["vendor", "__pycache__", "venv", ".venv", "dist", "build", ".next", ".cache", "coverage"];
const MAX_PARSED: usize = 500;
const MAX_MAPPED_BYTES: usize = 100 * 1024;

fn is_source(path: &str) -> bool {
    Grammar::of_path(path).is_some()
        && !path
            .split('/')
            .any(|part| NOT_THE_PROJECTS_OWN.contains(&part) || Ecosystem::holds_packages(part))
}

/// A path, its text and its outline.
type Parsed<'v> = (&'v str, String, Arc<Outline>);

/// The source files below a path that have a word in them.
fn mentioning<'v>(view: &'v View, scope: &str, word: &str) -> Result<Vec<Parsed<'v>>, Refusal> {
    let texts = view
        .files(scope)?
        .1
        .into_iter()
        .filter(|path| is_source(path))
        .map(|path| (path, view.tree.text_or_empty(path)));
    let parsed = texts
        .filter(|(_, text)| text.contains(word))
        .take(MAX_PARSED)
        .filter_map(|(path, text)| Some((path, text, view.outline(path).ok()?)));
    Ok(parsed.collect())
}

fn described(symbol: &Symbol) -> String {
    let owner = symbol.parent.as_ref().map(|parent| format!("{parent}.")).unwrap_or_default();
    format!("{} {owner}{} (lines {}-{})", symbol.kind, symbol.name, symbol.line, symbol.end_line)
}

/// List the functions, classes and other symbols that a file defines, with their lines.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Symbols {
    file_path: String,
}

impl Reads for Symbols {
    fn run(self, view: &View) -> Answer {
        let (path, _) = view.file(&self.file_path)?;
        if Grammar::of_path(&path).is_none() {
            let message = format!("{path} is in no language that can be parsed; read it instead");
            return Err(Refusal::new("parse_failed", message));
        }
        Ok(ToolOutput::new(&at_most(500, view.outline(&path)?.symbols.iter().map(described))))
    }
}

/// Find where a function, class or other symbol is defined.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FindDefinition {
    /// A name, or `Class.method`.
    #[schemars(length(min = 1, max = 200))]
    symbol: String,
    /// The folder to look in.
    #[serde(default = "root")]
    scope: String,
}

impl Reads for FindDefinition {
    fn run(self, view: &View) -> Answer {
        let (owner, name) = self
            .symbol
            .rsplit_once('.')
            .map_or((None, self.symbol.as_str()), |(owner, name)| (Some(owner), name));
        let mut lines = Vec::new();
        for (path, _, outline) in mentioning(view, &self.scope, name)? {
            // What comes before the dot may be a module, which no symbol lies in.
            let is_owned = |symbol: &Symbol| {
                owner
                    .zip(symbol.parent.as_deref())
                    .is_none_or(|(owner, parent)| owner.ends_with(parent))
            };
            let own =
                outline.symbols.iter().filter(|symbol| symbol.name == name && is_owned(symbol));
            lines.extend(own.map(|symbol| {
                format!("{path}:{}: {}: {}", symbol.line, described(symbol), symbol.signature)
            }));
        }
        Ok(ToolOutput::new(&at_most(50, lines.into_iter())))
    }
}

/// Find where a name is used. Definitions, comments and strings do not count.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FindReferences {
    #[schemars(length(min = 1, max = 200))]
    symbol: String,
    /// Look only in this file or folder.
    #[serde(default = "root")]
    file_path: String,
}

impl Reads for FindReferences {
    fn run(self, view: &View) -> Answer {
        let (name, mut lines) = (self.symbol.rsplit('.').next().unwrap_or_default(), Vec::new());
        for (path, text, outline) in mentioning(view, &self.file_path, name)? {
            let (source, uses): (Vec<&str>, _) = (
                text.lines().collect(),
                outline.references.iter().filter(|(used, _)| used == name),
            );
            let quote = |line: u32| {
                one_line(source.get((line as usize).wrapping_sub(1)).unwrap_or(&""), 200)
            };
            lines.extend(uses.map(|(_, line)| format!("{path}:{line}: {}", quote(*line))));
        }
        Ok(ToolOutput::new(&at_most(100, lines.into_iter())))
    }
}

/// Show the files that the rest of the code depends on most, with their main definitions.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RepoMap {
    #[serde(default = "number::<2000>")]
    #[schemars(range(min = 50, max = 5000))]
    max_tokens: usize,
    /// Files or folders to rank the map around.
    #[serde(default)]
    #[schemars(length(max = 20))]
    focus_paths: Vec<String>,
}

impl Reads for RepoMap {
    fn run(self, view: &View) -> Answer {
        let focused =
            self.focus_paths.iter().map(|path| view.files(path)).collect::<Result<Vec<_>, _>>()?;
        let is_focused =
            |path: &str| focused.iter().any(|(_, files)| files.binary_search(&path).is_ok());
        let mut files: Vec<&str> =
            view.files("")?.1.into_iter().filter(|path| is_source(path)).collect();
        files.sort_by_cached_key(|path| {
            (!is_focused(path), places::of_path(path).is_some(), path.matches('/').count())
        });
        let fits = |path: &&str| {
            is_focused(path)
                || view.tree.bytes(path).is_ok_and(|bytes| bytes.len() <= MAX_MAPPED_BYTES)
        };
        let outlines: Vec<_> = files
            .into_iter()
            .filter(fits)
            .take(MAX_PARSED)
            .filter_map(|path| Some((path, view.outline(path).ok()?)))
            .collect();
        let outlines: Vec<(&str, &Outline)> =
            outlines.iter().map(|(path, outline)| (*path, &**outline)).collect();
        let focus: Vec<String> = focused.iter().map(|(path, _)| path.clone()).collect();
        let map = repository_map(&outlines, &focus, self.max_tokens);
        Ok(ToolOutput::new(if map.is_empty() { "No file defines a symbol." } else { &map }))
    }
}

/// List a FastAPI application's routes in the order that they are declared, without running it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct InspectRoutes {
    #[serde(default = "root")]
    path: String,
    #[serde(default = "number::<50>")]
    #[schemars(range(min = 1, max = 200))]
    max_files: usize,
    #[serde(default = "number::<100>")]
    #[schemars(range(min = 1, max = 500))]
    max_routes: usize,
}

impl Reads for InspectRoutes {
    fn run(self, view: &View) -> Answer {
        let python = view
            .files(&self.path)?
            .1
            .into_iter()
            .filter(|path| path.ends_with(".py") && is_source(path));
        let may_route = |(_, text): &(&str, String)| {
            ["FastAPI", "fastapi", "router", "@app."].iter().any(|word| text.contains(word))
        };
        let mut lines = Vec::new();
        for (path, text) in python
            .map(|path| (path, view.tree.text_or_empty(path)))
            .filter(may_route)
            .take(self.max_files)
        {
            let found = view
                .inspector
                .routes(&text)
                .map_err(|error| Refusal::new("parse_failed", format!("{path} {error}")))?;
            for mut item in found
                .routes
                .iter()
                .map(|route| json!(route))
                .chain(found.inclusions.iter().map(|inclusion| json!(inclusion)))
            {
                item.as_object_mut().into_iter().for_each(|fields| {
                    fields.retain(|_, value| !value.is_null() && *value != json!([]))
                });
                lines.push(format!("{path}: {item}"));
            }
        }
        Ok(ToolOutput::new(&at_most(self.max_routes, lines.into_iter())))
    }
}
