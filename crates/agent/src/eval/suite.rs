//! A suite: a folder for each task, with `task.toml`, `project/` and `reference.patch`.

use std::path::{Path, PathBuf};

use nightmend_config::{Limits, toml_error};
use nightmend_core::digest::{key, sha256};
use nightmend_core::text::{Text, first_few};
use nightmend_core::{Edits, Files, Subject};
use nightmend_git::Folder;
use serde::Deserialize;

use super::{EvalError, Result, failed, names};

const DESCRIPTION: &str = "task.toml";

pub struct Suite {
    pub tasks: Vec<EvalTask>,
}

pub struct EvalTask {
    pub name: String,
    pub issue: String,
    pub tests: Vec<String>,
    folder: PathBuf,
    project: Edits,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    issue: String,
    #[serde(default)]
    tests: Vec<String>,
}

impl Suite {
    pub fn read(folder: &Path) -> Result<Self> {
        let is_task = |name: &String| {
            [DESCRIPTION, "project"].iter().any(|part| folder.join(name).join(part).exists())
        };
        let tasks = names(folder)?
            .into_iter()
            .filter(is_task)
            .map(|name| EvalTask::read(&folder.join(&name), name));
        let tasks = tasks.collect::<Result<Vec<_>>>()?;
        if tasks.is_empty() {
            return Err(EvalError(format!(
                "{} has no task; each is a folder with {DESCRIPTION} and project/",
                folder.display()
            )));
        }
        Ok(Self { tasks })
    }

    /// With no names, all of them.
    pub fn choose(&self, names: &[String]) -> Result<Vec<&EvalTask>> {
        if let Some(unknown) =
            names.iter().find(|name| self.tasks.iter().all(|task| task.name != **name))
        {
            return Err(EvalError(format!(
                "there is no task `{unknown}`; there are {}",
                first_few(self.tasks.iter().map(|task| &task.name), 20)
            )));
        }
        Ok(self
            .tasks
            .iter()
            .filter(|task| names.is_empty() || names.contains(&task.name))
            .collect())
    }
}

impl EvalTask {
    fn read(folder: &Path, name: String) -> Result<Self> {
        let path = folder.join(DESCRIPTION);
        let invalid =
            |cause: String| EvalError(format!("{} is not valid: {cause}", path.display()));
        let bytes = std::fs::read(&path).map_err(failed("read", &path))?;
        let text = Text::decode(&bytes).map_err(|error| invalid(format!("it {error}")))?.unix();
        let Description { issue, tests } =
            toml::from_str(&text).map_err(|error| invalid(toml_error(&error, &text)))?;
        Subject::defect(&issue, tests.clone(), false).map_err(invalid)?;
        let unreadable =
            |cause: String| EvalError(format!("the project of {name} cannot be read: {cause}"));
        let files = Folder::read(&folder.join("project"), &Limits::default())
            .map_err(|error| unreadable(error.to_string()))?;
        let own = files.listing().keys().filter(|path| files.has(path));
        let project = own.map(|path| {
            Ok((
                path.clone(),
                files.bytes(path).map_err(|error| unreadable(format!("{path} {error}")))?,
            ))
        });
        Ok(Self {
            project: project.collect::<Result<_>>()?,
            name,
            issue,
            tests,
            folder: folder.to_owned(),
        })
    }

    /// Changes with anything that the agent is given.
    pub(super) fn hash(&self) -> String {
        let files = self.project.iter().flat_map(|(path, content)| [path.clone(), sha256(content)]);
        key([self.issue.clone()].into_iter().chain(self.tests.clone()).chain(files))
    }

    pub fn reference(&self) -> Result<Vec<u8>> {
        let path = self.folder.join("reference.patch");
        std::fs::read(&path).map_err(failed("read", &path))
    }

    pub fn copy_project_to(&self, folder: &Path) -> Result<()> {
        self.project.iter().try_for_each(|(path, content)| {
            let full = folder.join(path);
            let write = || {
                std::fs::create_dir_all(full.parent().unwrap_or(folder))
                    .and_then(|()| std::fs::write(&full, content))
            };
            write().map_err(failed("write", &full))
        })
    }
}
