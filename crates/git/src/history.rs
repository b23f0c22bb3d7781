//! Every version of every file that a repository's branches and tags have held.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use git2::{FileMode, Oid, Repository, Sort};
use nightmend_config::{Git, Limits};
use nightmend_core::{EntryKind, FileError, Files, Listing, Problem, paths};

use crate::fetch::{Depth, Fetch};
use crate::objects::Objects;
use crate::tree::check_size;
use crate::{GitError, Mirror, Result};

/// Lists each version once, as `ORDINAL-COMMIT/PATH` under the oldest commit that has it.
pub struct History {
    pub problems: Vec<Problem>,
    objects: Objects,
    listing: Listing,
    blobs: HashMap<String, Oid>,
    file_mb: u64,
}

impl History {
    /// Of the checkout that `folder` lies in, as far as it concerns that folder.
    pub fn of_folder(folder: &Path, limits: &Limits) -> Result<Self> {
        let repository = Repository::discover(folder)
            .map_err(|_| GitError::NoHistory(folder.display().to_string()))?;
        let top = repository.workdir().and_then(|top| top.canonicalize().ok());
        let below = top.and_then(|top| Some(folder.strip_prefix(top).ok()?.to_str()?.to_owned()));
        Self::read(repository, &below.unwrap_or_default(), limits)
    }

    /// Fetches all of it into `scratch`, an empty folder.
    pub fn of_url(url: &str, scratch: &Path, git: &Git, limits: &Limits) -> Result<Self> {
        let repository = Mirror::open(scratch, limits)?.repository()?;
        let all = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
        Fetch { repository: &repository, url, git, limits }.transfer(&all, Depth::Whole)?;
        Self::read(repository, "", limits)
    }

    /// The commit and the path that a listed name stands for.
    pub fn split(name: &str) -> (&str, &str) {
        let (version, path) = name.split_once('/').unwrap_or(("", name));
        (version.rsplit('-').next().unwrap_or_default(), path)
    }

    fn read(repository: Repository, below: &str, limits: &Limits) -> Result<Self> {
        let (mut blobs, mut seen) = (HashMap::new(), HashSet::new());
        let mut commits = repository.revwalk()?;
        commits.set_sorting(Sort::TOPOLOGICAL | Sort::TIME | Sort::REVERSE)?;
        commits.push_glob("*")?;
        // It is unborn in a checkout with no commit.
        let _ = commits.push_head();
        for (ordinal, commit) in commits.enumerate() {
            let commit = commit?;
            let mut pending = vec![(String::new(), repository.find_commit(commit)?.tree_id())];
            while let Some((folder, tree)) = pending.pop() {
                for entry in &repository.find_tree(tree)? {
                    let path = paths::join(&folder, &String::from_utf8_lossy(entry.name_bytes()));
                    let is_folder = entry.filemode() == i32::from(FileMode::Tree);
                    let is_wanted = paths::below(below, &path).is_some()
                        || (is_folder && format!("{below}/").starts_with(&format!("{path}/")));
                    if !is_wanted
                        || entry.filemode() == i32::from(FileMode::Commit)
                        || !seen.insert(entry.id())
                    {
                        continue;
                    }
                    match paths::below(below, &path) {
                        Some(path) if !is_folder => {
                            _ = blobs.insert(format!("{ordinal:09}-{commit}/{path}"), entry.id())
                        }
                        _ => pending.push((path, entry.id())),
                    }
                }
                check_size(blobs.len(), 0, limits)?;
            }
        }
        let cut = "has a shallow history, and older commits were not searched; run `git fetch --unshallow`";
        Ok(Self {
            problems: Vec::from_iter(repository.is_shallow().then(|| Problem::unread(".", cut))),
            objects: Objects::new(repository),
            listing: blobs.keys().map(|name| (name.clone(), EntryKind::File)).collect(),
            blobs,
            file_mb: limits.file_mb,
        })
    }
}

impl Files for History {
    fn listing(&self) -> &Listing {
        &self.listing
    }

    fn bytes(&self, name: &str) -> Result<Vec<u8>, FileError> {
        self.objects.blob(*self.blobs.get(name).ok_or(FileError::Missing)?, self.file_mb)
    }
}
