//! The project's files, as the revision has them and as the sandbox has them now.

use nightmend_core::text::Text;
use nightmend_core::{Edits, Fault, paths};
use nightmend_packages::Entry;

use crate::env::TestEnv;
use crate::error::{EnvError, Result};

impl<'a> TestEnv<'a> {
    /// What the project's lockfiles lock in this revision.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        let read = |path: &String| self.project.read(&*self.files, path).ok();
        let all = || self.project.lockfiles.iter().filter_map(read).flat_map(|lock| lock.entries);
        self.entries.get_or_init(|| all().collect()).iter()
    }

    /// Whether the repository's CI configuration holds this text.
    pub fn ci_runs(&self, command: &str) -> bool {
        let is_ci =
            |path: &&String| path.starts_with(".github/workflows/") || *path == ".gitlab-ci.yml";
        self.files
            .listing()
            .keys()
            .filter(is_ci)
            .any(|path| self.files.text_or_empty(path).contains(command))
    }

    /// A file as the sandbox has it now.
    pub fn read(&self, path: &str) -> Result<String> {
        let text = self
            .workspace
            .read(&paths::join(Self::CHECKOUT, path))
            .and_then(|bytes| Text::decode(&bytes).ok());
        text.map(|text| text.unix()).ok_or_else(|| EnvError::Blocked(format!("{path} is gone")))
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> Result<(), Fault> {
        self.workspace.write(&paths::join(Self::CHECKOUT, path), content)
    }

    /// A file as the revision has it.
    pub fn original(&self, path: &str) -> Result<Text> {
        self.files.text(path).map_err(|error| EnvError::Blocked(format!("{path} {error}")))
    }

    /// Gives the package manager these files in plain UTF-8, which is all that some can read.
    pub fn write_plain<'p>(&self, paths: impl IntoIterator<Item = &'p String>) -> Result<()> {
        for path in paths.into_iter().filter(|path| self.files.has(path)) {
            let text = self.original(path)?;
            if self.workspace.read(&paths::join(Self::CHECKOUT, path)).as_deref()
                != Some(text.content.as_bytes())
            {
                self.write(path, text.unix())?;
            }
        }
        Ok(())
    }

    pub fn write_edits(&self, edits: &Edits) -> Result<(), Fault> {
        edits.iter().try_for_each(|(path, bytes)| match Text::decode(bytes) {
            Ok(text) => self.write(path, text.unix()),
            Err(_) => self.write(path, bytes),
        })
    }

    /// The project's files, relative to its folder.
    pub fn own_paths(&self) -> impl Iterator<Item = &str> {
        self.files.listing().keys().filter_map(|path| paths::below(&self.project.folder, path))
    }

    pub fn has(&self, name: &str) -> bool {
        self.files.has(&self.project.path(name))
    }

    pub fn text_or_empty(&self, name: &str) -> String {
        self.files.text_or_empty(&self.project.path(name))
    }

    /// What lies at or below `from` in the workspace, by the path that it would have at `to`.
    pub fn collect(&self, from: &str, to: &str) -> Edits {
        let (mut files, mut pending) = (Edits::new(), vec![(from.to_owned(), to.to_owned())]);
        while let Some((from, to)) = pending.pop() {
            match self.workspace.read(&from) {
                Some(content) => _ = files.insert(to, content),
                None => {
                    let names = self.workspace.list(&from);
                    pending.extend(
                        names.iter().map(|name| (paths::join(&from, name), paths::join(&to, name))),
                    );
                }
            }
        }
        files
    }
}
