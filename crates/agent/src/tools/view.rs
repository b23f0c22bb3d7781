//! The draft as the reading tools see it.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use nightmend_core::paths::below;
use nightmend_core::{Files, Stamp};
use nightmend_git::Tree;
use nightmend_scan::Inspector;
use nightmend_scan::syntax::Outline;
use tokio::task::JoinHandle;

use super::Reading;
use crate::actions::Session;
use crate::answer::{Answer, Refusal};
use crate::paths;

/// By path and content, for the whole run.
pub(crate) type Outlines = Mutex<HashMap<(String, Option<Stamp>), Arc<Outline>>>;

pub(crate) struct View {
    pub(super) tree: Arc<Tree>,
    pub(super) inspector: Arc<Inspector>,
    pub(super) changed: Vec<String>,
    withheld: BTreeSet<String>,
    outlines: Arc<Outlines>,
}

impl View {
    pub fn of(session: &Session<'_>, outlines: &Arc<Outlines>) -> Self {
        Self {
            tree: Arc::clone(&session.draft.tree),
            inspector: Arc::clone(&session.task.verifier.tools.scanner.inspector),
            changed: session.state.changed_files.clone(),
            withheld: session.draft.secrets.withheld.clone(),
            outlines: Arc::clone(outlines),
        }
    }

    pub fn run(self: Arc<Self>, reading: Reading) -> JoinHandle<Answer> {
        tokio::task::spawn_blocking(move || reading(&self))
    }

    /// The resolved path, and the text with plain line feeds.
    pub(super) fn file(&self, given: &str) -> Result<(String, String), Refusal> {
        let path = paths::resolve(&*self.tree, &self.withheld, given)?;
        let text = self.tree.text(&path).map_err(|error| {
            Refusal::new("path_not_found", format!("the file `{path}` {error}"))
        })?;
        Ok((path, text.unix()))
    }

    /// The resolved path, and the files at or below it.
    pub(super) fn files(&self, given: &str) -> Result<(String, Vec<&str>), Refusal> {
        let path = paths::resolve(&*self.tree, &self.withheld, given)?;
        let own = self.tree.listing().iter().filter(|(other, kind)| {
            kind.is_file() && (**other == path || below(&path, other).is_some())
        });
        let files: Vec<&str> = own.map(|(path, _)| path.as_str()).collect();
        if files.is_empty() {
            Err(Refusal::new("path_not_found", format!("`{path}` does not exist")))
        } else {
            Ok((path, files))
        }
    }

    pub(super) fn outline(&self, path: &str) -> Result<Arc<Outline>, Refusal> {
        let (known, key) = (
            || self.outlines.lock().unwrap_or_else(PoisonError::into_inner),
            (path.to_owned(), self.tree.stamp(path)),
        );
        if let Some(outline) = known().get(&key) {
            return Ok(Arc::clone(outline));
        }
        let outline = self.inspector.outline(path, &self.tree.text_or_empty(path));
        let outline = Arc::new(
            outline.map_err(|error| Refusal::new("parse_failed", format!("{path} {error}")))?,
        );
        known().insert(key, Arc::clone(&outline));
        Ok(outline)
    }
}
