//! The base's install: what each candidate's starts from, and what later jobs find on this machine.

use std::sync::Arc;

use nightmend_core::time::Millis;
use nightmend_sandbox::{Layer, Layers, Origin, Workspace};
use nightmend_testenv::TestEnv;
use serde::{Deserialize, Serialize};

use crate::inputs::Inputs;

/// How much of the base's install a tree's starts with.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reuse {
    /// And what was compiled from them.
    Downloads,
    /// Also the installed packages, where the package manager can add just the difference.
    Packages,
}

/// How a tree is installed, where that can differ from tree to tree.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Manner {
    pub reuse: Reuse,
    /// The earliest date for the packages that no file pins.
    pub as_of: Option<Millis>,
}

impl Manner {
    pub fn of(env: &TestEnv<'_>) -> Self {
        Self {
            reuse: if env.is_layered { Reuse::Packages } else { Reuse::Downloads },
            as_of: env.as_of,
        }
    }
}

impl From<Reuse> for Manner {
    fn from(reuse: Reuse) -> Self {
        Self { reuse, as_of: None }
    }
}

pub(crate) struct Install {
    pub place: Place,
    pub note: Note,
}

pub(crate) enum Place {
    Kept(Layer),
    /// This job's, which is kept under this name when the job is done with it.
    Own(Arc<Workspace>, Layers, String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Note {
    /// Names the machine's part in it.
    pub surroundings: String,
    /// Names the toolchain and the recipe.
    pub method: String,
    /// The files that went into it; `None` if they are not known.
    pub inputs: Option<Inputs>,
    /// Those of the installed packages, if others can be installed over them.
    pub folders: Vec<String>,
    /// When the oldest of its downloads were made.
    pub begun_at: Millis,
    pub was_healthy: bool,
}

impl Drop for Install {
    fn drop(&mut self) {
        if let Place::Own(workspace, layers, name) = &self.place {
            let note = serde_json::to_string(&self.note).unwrap_or_default();
            if let Err(error) = layers.keep(name, workspace, &self.folders(Reuse::Packages), &note)
            {
                tracing::debug!(%error, "the environment is not kept");
            }
        }
    }
}

impl Install {
    pub fn origin(&self) -> &dyn Origin {
        match &self.place {
            Place::Kept(layer) => layer,
            Place::Own(workspace, ..) => &**workspace,
        }
    }

    pub fn folders(&self, reuse: Reuse) -> Vec<String> {
        let packages = self.note.folders.iter().filter(|_| reuse == Reuse::Packages);
        packages.cloned().chain([TestEnv::CACHE.to_owned()]).collect()
    }
}
