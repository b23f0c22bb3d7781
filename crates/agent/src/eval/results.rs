//! The folder that holds one evaluation. Nothing in it is ever rewritten but the aggregate.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use nightmend_core::StoredEvent;
use nightmend_core::digest::sha256;
use nightmend_core::text::one_line;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Aggregate, EvalError, Protocol, Result, TaskOutcome, TaskResult, failed, names};

const PROTOCOL: &str = "protocol.json";
const MANIFEST: &str = "manifest.json";
const RESULT: &str = "result.json";
const FOLDERS: [&str; 3] = ["leases", "tasks", "errata"];

#[derive(Serialize, Deserialize)]
struct Manifest {
    protocol_sha256: String,
    files: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Erratum {
    task: String,
    outcome: TaskOutcome,
    reason: String,
}

pub struct Results {
    folder: PathBuf,
    protocol: Protocol,
    protocol_sha256: String,
}

impl Results {
    /// Begins an evaluation, or carries on with one whose protocol is the same.
    pub fn freeze(folder: &Path, protocol: &Protocol) -> Result<Self> {
        FOLDERS.iter().try_for_each(|name| {
            std::fs::create_dir_all(folder.join(name)).map_err(failed("create", folder))
        })?;
        create(&folder.join(PROTOCOL), &pretty(protocol))?;
        let results = Self::open(folder)?;
        let (was, now) = (json!(results.protocol), json!(protocol));
        match now.as_object().into_iter().flatten().find(|(key, value)| was[key] != **value) {
            Some((key, _)) => Err(EvalError(format!(
                "the evaluation in {} was frozen with other `{key}`; give --results a new folder",
                folder.display()
            ))),
            None => Ok(results),
        }
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let (protocol, bytes) = read(&folder.join(PROTOCOL))?;
        Ok(Self { folder: folder.to_owned(), protocol, protocol_sha256: sha256(bytes) })
    }

    /// False if the task has had its attempt, even one that never ended.
    pub fn lease(&self, task: &str) -> Result<bool> {
        create(
            &self.folder.join("leases").join(task),
            nightmend_core::time::iso(nightmend_core::time::now()).as_bytes(),
        )
    }

    /// Only for an attempt in which the model said nothing at all.
    pub fn release(&self, task: &str) -> Result<()> {
        let path = self.folder.join("leases").join(task);
        std::fs::remove_file(&path).map_err(failed("remove", &path))
    }

    /// All of a task's files appear at once, or none.
    pub fn publish(&self, result: &TaskResult, events: &[StoredEvent]) -> Result<()> {
        let patch = result
            .checked
            .as_ref()
            .map(|checked| &checked.diff)
            .or(result.repair.as_ref().map(|repair| &repair.tried));
        let log: String = events.iter().map(|event| format!("{}\n", json!(event))).collect();
        let files = [
            (RESULT, pretty(result)),
            ("patch.diff", patch.cloned().unwrap_or_default().into_bytes()),
            ("events.jsonl", log.into_bytes()),
        ];
        let hashes =
            files.iter().map(|(name, content)| (name.to_string(), sha256(content))).collect();
        let manifest =
            pretty(&Manifest { protocol_sha256: self.protocol_sha256.clone(), files: hashes });
        let (draft, published) = (
            self.folder.join("tasks").join(format!(".{}", result.task)),
            self.folder.join("tasks").join(&result.task),
        );
        std::fs::create_dir_all(&draft).map_err(failed("create", &draft))?;
        for (name, content) in files.into_iter().chain([(MANIFEST, manifest)]) {
            create(&draft.join(name), &content)?;
        }
        std::fs::rename(&draft, &published).map_err(failed("publish", &published))
    }

    /// `None` if it has none. One that is not as it was published is an error.
    fn result(&self, task: &str) -> Result<Option<TaskResult>> {
        let folder = self.folder.join("tasks").join(task);
        if !folder.exists() {
            return Ok(None);
        }
        let ((manifest, _), (result, _)): ((Manifest, _), (TaskResult, _)) =
            (read(&folder.join(MANIFEST))?, read(&folder.join(RESULT))?);
        let is_intact = |(name, hash): (&String, &String)| {
            std::fs::read(folder.join(name)).is_ok_and(|bytes| sha256(bytes) == *hash)
        };
        if manifest.protocol_sha256 != self.protocol_sha256
            || result.task != task
            || !manifest.files.contains_key(RESULT)
            || !manifest.files.iter().all(is_intact)
        {
            return Err(EvalError(format!(
                "{} or its protocol has changed since it was published; restore it, and correct it by an erratum",
                folder.display()
            )));
        }
        Ok(Some(result))
    }

    pub fn add_erratum(&self, task: &str, outcome: TaskOutcome, reason: &str) -> Result<()> {
        if self.result(task)?.is_none() || reason.trim().is_empty() {
            return Err(EvalError(format!(
                "an erratum needs a reason, and a result of {task} to correct"
            )));
        } else if outcome == TaskOutcome::Verified {
            return Err(EvalError("only the gates can call a task verified".to_owned()));
        }
        let (erratum, folder) = (
            Erratum { task: task.to_owned(), outcome, reason: one_line(reason, 500) },
            self.folder.join("errata"),
        );
        let mut number = names(&folder)?.len() + 1;
        while !create(&folder.join(format!("{number:04}.json")), &pretty(&erratum))? {
            number += 1;
        }
        Ok(())
    }

    /// From the published results and errata alone. It is written beside them too.
    pub fn aggregate(&self) -> Result<Aggregate> {
        let folder = self.folder.join("errata");
        let errata = names(&folder)?
            .iter()
            .map(|name| Ok(read::<Erratum>(&folder.join(name))?.0))
            .collect::<Result<Vec<_>>>()?;
        let mut aggregate = Aggregate::new(&self.protocol, &self.protocol_sha256);
        for task in self.protocol.tasks.keys() {
            let erratum = errata
                .iter()
                .rfind(|erratum| erratum.task == *task && erratum.outcome != TaskOutcome::Verified);
            let is_leased = self.folder.join("leases").join(task).exists();
            aggregate.add(
                task,
                self.result(task)?,
                is_leased,
                erratum.map(|erratum| (erratum.outcome, erratum.reason.clone())),
            );
        }
        let path = self.folder.join("aggregate.json");
        let file = written(&path, &pretty(&aggregate))?;
        file.persist(&path).map(|_| aggregate).map_err(|error| failed("write", &path)(error.error))
    }
}

fn pretty(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec_pretty(value).unwrap_or_default()
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<(T, Vec<u8>)> {
    let bytes = std::fs::read(path).map_err(failed("read", path))?;
    Ok((
        serde_json::from_slice(&bytes).map_err(|error| {
            EvalError(format!("{} is damaged ({error}); restore it", path.display()))
        })?,
        bytes,
    ))
}

/// Beside `path`, under a hidden name, and on the disk.
fn written(path: &Path, content: &[u8]) -> Result<tempfile::NamedTempFile> {
    let write = || {
        let readable = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let mut file = tempfile::Builder::new()
            .permissions(readable)
            .tempfile_in(path.parent().unwrap_or(path))?;
        file.write_all(content)?;
        file.as_file().sync_all().map(|()| file)
    };
    write().map_err(failed("write", path))
}

/// Makes a whole file, unless one is there. Of several processes, only one is told true.
fn create(path: &Path, content: &[u8]) -> Result<bool> {
    match written(path, content)?.persist_noclobber(path) {
        Ok(_) => Ok(true),
        Err(error) if error.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(failed("write", path)(error.error)),
    }
}
