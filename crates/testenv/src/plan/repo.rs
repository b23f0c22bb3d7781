//! A repository as one of its projects sees it, and what its ecosystem says of the files there.

use std::cell::RefCell;
use std::collections::BTreeSet;

use nightmend_core::{Ecosystem, Files};
use nightmend_packages::{Project, Reader, Shared, Version, pattern, range};
use serde_json::Value;

/// No file that describes a test environment is larger.
const MAX_FILE_BYTES: usize = 256 * 1024;

pub struct Repo<'a> {
    pub files: &'a dyn Files,
    pub project: &'a Project,
    pub shared: Shared,
    pub(super) conventions: fn(Ecosystem) -> &'static dyn Conventions,
    pub(super) unread: RefCell<BTreeSet<String>>,
}

impl Repo<'_> {
    /// Empty if it is absent or too large.
    pub fn text(&self, path: &str) -> String {
        Some(self.files.text_or_empty(path))
            .filter(|text| text.len() <= MAX_FILE_BYTES)
            .unwrap_or_default()
    }

    pub fn yaml(&self, path: &str) -> Value {
        let text = self.text(path);
        let document = serde_saphyr::from_str(&text).ok().filter(Value::is_object);
        self.unread
            .borrow_mut()
            .extend((document.is_none() && self.files.has(path)).then(|| path.to_owned()));
        document.unwrap_or_default()
    }

    /// Those of these files that the project's folder has, or else the top of the repository.
    pub fn nearby(&self, names: &[&str]) -> Vec<String> {
        let find = |name: &&str| {
            [self.project.path(name), (*name).to_owned()]
                .into_iter()
                .find(|path| self.files.has(path))
        };
        names.iter().filter_map(find).collect()
    }

    pub(super) fn own(&self) -> &'static dyn Conventions {
        (self.conventions)(self.project.ecosystem())
    }

    /// One project's CI may go through another ecosystem's tools.
    pub(super) fn all(&self) -> impl Iterator<Item = &'static dyn Conventions> {
        Ecosystem::ALL.iter().copied().map(self.conventions)
    }
}

/// What CI systems and images call a runtime and its versions. Each may be empty.
pub struct RuntimeNames {
    /// The files that may name a version, the most binding first.
    pub files: &'static [&'static str],
    /// The input of the action that sets it up.
    pub action_input: &'static str,
    pub travis_language: &'static str,
    /// What Travis runs where no script is given.
    pub travis_script: &'static str,
    pub image: &'static str,
    /// In which that image announces its version.
    pub image_variable: &'static str,
    /// How many numbers tell one line of releases from the next.
    pub parts_of_line: usize,
}

impl RuntimeNames {
    pub const NONE: Self = Self {
        files: &[],
        action_input: "",
        travis_language: "",
        travis_script: "",
        image: "",
        image_variable: "",
        parts_of_line: 2,
    };
}

pub enum TestCommand {
    /// The ecosystem's usual command does the same.
    Usual,
    Own(String),
}

/// What one command line installs beside the locked packages.
#[derive(Default)]
pub struct Install {
    pub packages: Vec<String>,
    /// Those of files that it names, which count only if they are few.
    pub listed: Vec<String>,
    /// The project's own optional features.
    pub extras: Vec<String>,
}

/// How an ecosystem's projects say what their tests need.
pub trait Conventions: Reader {
    /// `None` if the command line runs no tests.
    fn test_command(&self, _repo: &Repo<'_>, _command: &str) -> Option<TestCommand> {
        None
    }

    /// Whether one of its own commands leaves no test out.
    fn runs_all_tests(&self, _command: &str) -> bool {
        false
    }

    /// Whether the command line builds or migrates something that the tests need.
    fn prepares(&self, _command: &str) -> bool {
        false
    }

    /// What sets up the project's tables, where its CI does not say.
    fn migration(&self, _repo: &Repo<'_>) -> Option<String> {
        None
    }

    /// Whether the command line installs from files, which must then be read.
    fn installs_from_files(&self, _command: &str) -> bool {
        false
    }

    /// Whether such a command at the top of the repository can be meant only for this project.
    fn installs_this_project(&self, _repo: &Repo<'_>, _command: &str) -> bool {
        false
    }

    fn installs(
        &self,
        _repo: &Repo<'_>,
        _folder: &str,
        _command: &str,
        _may_read: bool,
    ) -> Install {
        Install::default()
    }

    /// Whether tests that run in this subfolder are a nested project's, and would pass over the project's own.
    fn is_nested_project(&self, _repo: &Repo<'_>, _folder: &str) -> bool {
        false
    }

    /// The length of what only finds a command's environment, at the start of a line.
    fn wrapper(&self, _line: &str) -> Option<usize> {
        None
    }

    /// The file that one of its task runners hands over to, and the shell script that this amounts to.
    fn expand(&self, _repo: &Repo<'_>, _folder: &str, _line: &str) -> Option<(String, String)> {
        None
    }

    /// The command lines to look into, for a repository whose CI does not say.
    fn task_runners(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether a variable would steer its tools, so that a repository may not set it.
    fn reserves(&self, _variable: &str) -> bool {
        false
    }

    /// A shell command that imports or starts the project.
    fn entry_point(&self, _repo: &Repo<'_>) -> Option<String> {
        None
    }

    /// The files in which it asks for its services' client libraries.
    fn driver_files(&self, _project: &Project) -> Vec<String> {
        Vec::new()
    }

    /// The variables by which its build takes the version that it would ask git for.
    fn version_variables(&self, _repo: &Repo<'_>) -> Vec<&'static str> {
        Vec::new()
    }

    fn runtime_names(&self) -> &'static RuntimeNames {
        &RuntimeNames::NONE
    }

    /// The version in one of the [`RuntimeNames::files`].
    fn runtime_in(&self, _text: &str) -> Option<String> {
        None
    }

    /// The versions that its task runners try.
    fn runtimes_of_tasks(&self, _repo: &Repo<'_>) -> Vec<String> {
        Vec::new()
    }

    /// The versions that its manifest allows.
    fn runtime_range(&self, _repo: &Repo<'_>) -> Option<String> {
        None
    }

    fn admits_runtime(&self, range: &str, version: &Version) -> bool {
        range::admits(range, version.as_str())
    }

    /// The part of a version that tells one line of releases from the next.
    fn line_of(&self, text: &str) -> Option<String> {
        Some(pattern!(r"^v?(\d\.\d{1,3})\b").captures(text.trim())?[1].to_owned())
    }
}
